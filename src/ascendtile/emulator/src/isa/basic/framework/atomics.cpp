// Stores to GM that combine with what is there.
#include <mutex>

#include "instructions/call.h"
#include "instructions/conversions.h"
#include "instructions/simd.h"
#include "isa/basic/framework/steps.h"

namespace ascendtile {
namespace {

// GM is locked in chunks, so that an update can use whole host vectors.
constexpr uint64_t kChunkBytes = 2048;
struct alignas(64) Lock : std::mutex {};
Lock locks[256];

Lock& LockOf(uint64_t address) { return locks[address / kChunkBytes % std::size(locks)]; }

template <typename T>
void CombineVector(AtomicOperation operation, uint8_t* to, const uint8_t* from) {
  using Element = simd::Element<T>;
  const auto held = Element::Load(to), given = Element::Load(from);
  if (operation == AtomicOperation::kAdd) return Element::Store(to, held + given);
  const auto wins = operation == AtomicOperation::kMax ? given > held : given < held;
  Element::Store(to, (wins | (given != given)) ? given : held);
}

template <typename T>
void Combine(AtomicOperation operation, uint8_t* to, const uint8_t* from, uint64_t bytes) {
  constexpr uint64_t kStep = simd::Element<T>::kCount * sizeof(T);
  for (; bytes >= kStep; bytes -= kStep, to += kStep, from += kStep) CombineVector<T>(operation, to, from);
  if (!bytes) return;
  uint8_t held[kStep] = {}, given[kStep] = {};
  std::memcpy(held, to, bytes);
  std::memcpy(given, from, bytes);
  CombineVector<T>(operation, held, given);
  std::memcpy(to, held, bytes);
}

// Null for a dtype that has no atomics.
auto CombinerOf(DType dtype) -> decltype(&Combine<float>) {
  switch (dtype) {
    case DType::kI8:
      return Combine<int8_t>;
    case DType::kI16:
      return Combine<int16_t>;
    case DType::kI32:
      return Combine<int32_t>;
    case DType::kF16:
      return Combine<half>;
    case DType::kBF16:
      return Combine<bfloat16_t>;
    case DType::kF32:
      return Combine<float>;
    default:
      return nullptr;
  }
}

struct ScalarUpdate {
  ScalarAtomic operation;
  uint64_t value, expected;
  uint64_t* old;
};

uint64_t Updated(const ScalarUpdate& update, DType dtype, uint64_t old) {
  const Number held = LoadNumber(dtype, &old), given = LoadNumber(dtype, &update.value);
  switch (update.operation) {
    case ScalarAtomic::kAdd:
      return dtype == DType::kF32 ? BitsOf(float(held) + float(given)) : old + update.value;
    case ScalarAtomic::kMax:
      return given > held || given != given ? update.value : old;
    case ScalarAtomic::kMin:
      return given < held || given != given ? update.value : old;
    case ScalarAtomic::kExchange:
      return update.value;
    default:
      return old == update.expected ? update.value : old;
  }
}

void ExecuteUpdate(const Instruction& instruction) {
  const Access& element = instruction.accesses[0];
  const ScalarUpdate& update = instruction.Params<ScalarUpdate>();
  const std::lock_guard<std::mutex> lock(LockOf(uintptr_t(element.host)));
  std::memcpy(update.old, element.host, element.pattern.run);
  const uint64_t result = Updated(update, element.operand.dtype, *update.old);
  std::memcpy(element.host, &result, element.pattern.run);
}

}  // namespace

uint64_t UpdateAtomically(ScalarAtomic operation, void* address, DType dtype, uint64_t value,
                          uint64_t expected, Site site) {
  static constexpr const char* kNames[] = {"AtomicAdd", "AtomicMax", "AtomicMin", "AtomicExch", "AtomicCas"};
  Call call(kNames[int(operation)], PIPE_S, site);
  call.RequireTypes(dtype);
  call.record.traits = kUncached;
  const uint64_t at = uintptr_t(address);
  call.Add(Mode::kAtomic, {at, at, 0, Space::kGm, dtype}, {Bytes(dtype)}, Bytes(dtype));
  uint64_t old = 0;
  call.Issue(Bytes(dtype), ExecuteUpdate, ScalarUpdate{operation, value, expected, &old});
  call.core.NoteGmRead(at, old, call.record.site);
  return old;
}

void EnableAtomics(AtomicOperation operation, DType dtype, Site site) {
  static constexpr const char* kNames[] = {"SetAtomicAdd", "SetAtomicMax", "SetAtomicMin", "SetAtomicType"};
  Call call(kNames[int(operation)], PIPE_S, site);
  call.RequireTypes(dtype, CombinerOf(dtype));
  Atomic& atomic = RegistersOf(call.core).atomic;
  if (!atomic.IsOn() || operation != AtomicOperation::kUnchanged)
    RegistersOf(call.core).atomicSite = call.record.site;
  atomic = {dtype, operation == AtomicOperation::kUnchanged ? atomic.operation : operation};
}

void DisableAtomics() { RegistersOf(Core::Current()).atomic.dtype = DType::kOther; }

void StoreAtomically(Atomic atomic, uint8_t* to, const uint8_t* from, uint64_t bytes) {
  if (!atomic.IsOn()) return void(std::memcpy(to, from, bytes));
  const auto combine = CombinerOf(atomic.dtype);
  while (bytes) {
    // An element belongs to the chunk in which it starts.
    const uint64_t address = reinterpret_cast<uint64_t>(to);
    const uint64_t piece = std::min(bytes, RoundUp(kChunkBytes - address % kChunkBytes, Bytes(atomic.dtype)));
    const std::lock_guard<std::mutex> lock(LockOf(address));
    combine(atomic.operation, to, from, piece);
    to += piece, from += piece, bytes -= piece;
  }
}

void CombineRuns(const Instruction& instruction) {
  ForEachRunPair(instruction, [&](uint8_t* to, const uint8_t* from, uint64_t bytes) {
    StoreAtomically(instruction.Params<Atomic>(), to, from, bytes);
  });
}

}  // namespace ascendtile
