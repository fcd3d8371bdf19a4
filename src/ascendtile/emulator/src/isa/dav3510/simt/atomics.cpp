// Atomic updates are the host's own, since the threads of other cores may run on its other threads.
#include "ascendtile/simt/atomics.h"

#include "instructions/call.h"
#include "instructions/conversions.h"
#include "isa/dav3510/simt/threads.h"

namespace ascendtile::simt {
namespace {

// A failed update counts for this many reads, so that a thread that wants a lock soon lets its holder run.
constexpr uint32_t kRetryWeight = 64;

// The parts of a pair are updated one by one.
uint64_t Arithmetic(const AtomicCall& call, uint64_t old) {
  uint64_t result = 0;
  for (uint32_t part = 0; part < call.bytes / Bytes(call.dtype); ++part) {
    const Number a = LoadNumber(call.dtype, &old, part), b = LoadNumber(call.dtype, &call.value, part);
    StoreNumber(call.dtype, &result, part,
                call.op == AtomicOp::kAdd   ? a + b
                : call.op == AtomicOp::kSub ? a - b
                : call.op == AtomicOp::kMax ? (a > b || a != a ? a : b)
                                            : (a < b || a != a ? a : b));
  }
  return result;
}

uint64_t Updated(const AtomicCall& call, uint64_t old) {
  const uint64_t value = call.value;
  const bool wraps = IsInteger(call.dtype);
  // clang-format off
  switch (call.op) {
    case AtomicOp::kAdd:  return wraps ? old + value : Arithmetic(call, old);
    case AtomicOp::kSub:  return wraps ? old - value : Arithmetic(call, old);
    case AtomicOp::kAnd:  return old & value;
    case AtomicOp::kOr:   return old | value;
    case AtomicOp::kXor:  return old ^ value;
    case AtomicOp::kInc:  return old >= value ? 0 : old + 1;
    case AtomicOp::kDec:  return !old || old > value ? value : old - 1;
    case AtomicOp::kExch: return value;
    case AtomicOp::kCas:  return old == call.expected ? value : old;
    default:              return Arithmetic(call, old);
  }
  // clang-format on
}

// Returns the old value and the new.
template <typename Word>
std::pair<uint64_t, uint64_t> Apply(const void* address, const AtomicCall& call) {
  Word* const word = static_cast<Word*>(const_cast<void*>(address));
  Word old = __atomic_load_n(word, __ATOMIC_ACQUIRE), updated;
  do updated = Word(Updated(call, old));
  while (!__atomic_compare_exchange_n(word, &old, updated, true, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE));
  return {old, updated};
}

// Only GM has atomics on 64 bits.
bool IsAllowed(const AtomicCall& call, bool isInUb) {
  if (call.bytes == 8) return IsInteger(call.dtype) && !isInUb;
  if (IsInteger(call.dtype)) return call.bytes == 4;
  const bool isBitwise = call.op >= AtomicOp::kAnd && call.op <= AtomicOp::kDec;
  return !isBitwise && (call.dtype == DType::kF32 || call.dtype == DType::kF16 || call.dtype == DType::kBF16);
}

}  // namespace

uint64_t UpdateAtomically(const void* pointer, const AtomicCall& call, Site site) {
  ThreadBlock& block = ThreadBlock::Running(call.name, site);
  const uintptr_t address = uintptr_t(pointer);
  const bool isInUb = AddressSpaceOf(pointer) == AddressSpace::kUb;
  if (!IsAllowed(call, isInUb))
    Call(call.name, PIPE_V, site)
        .Refuse(Format("does not take %s in %s", Name(call.dtype), isInUb ? "UB" : "GM"));
  if (address % call.bytes)
    Call(call.name, PIPE_V, site)
        .Fail(ErrorKind::kMisaligned, Format("needs an address that is a multiple of %u", call.bytes));
  if (!block.Check(call.name, Mode::kAtomic, address, call.bytes, site))
    Call(call.name, PIPE_V, site)
        .Fail(ErrorKind::kOutOfBounds,
              "updates memory outside UB and every tensor that the kernel may write");
  const auto [old, updated] = (call.bytes == 2   ? Apply<uint16_t>
                               : call.bytes == 4 ? Apply<uint32_t>
                                                 : Apply<uint64_t>)(pointer, call);
  if (call.op >= AtomicOp::kExch) block.footprint.NoteRelease(block.number(), false);
  old != updated ? block.NoteChange()
                 : block.NoteRead(address, site, call.op >= AtomicOp::kExch ? kRetryWeight : 1);
  return old;
}

void Fence(Site site) {
  ThreadBlock& block = ThreadBlock::Running("a fence", site);
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  block.footprint.NoteRelease(block.number(), true);
}

extern "C" void ascendtile_load(const void* from, size_t bytes, Site site);
extern "C" void ascendtile_store(void* to, size_t bytes, Site site);

void Announce(const void* address, uint32_t bytes, bool stores, Site site) {
  stores ? ascendtile_store(const_cast<void*>(address), bytes, site) : ascendtile_load(address, bytes, site);
}

AddressSpace AddressSpaceOf(const void* pointer) {
  const Core& core = Core::Current();
  const uintptr_t address = uintptr_t(pointer);
  if (address - uintptr_t(core.Memory(Space::kUb)) < core.Capacity(Space::kUb)) return AddressSpace::kUb;
  const bool isLocal = ThreadBlock::Running("a test of an address").current().fibre->Holds(address);
  return isLocal ? AddressSpace::kLocal : AddressSpace::kGlobal;
}

}  // namespace ascendtile::simt
