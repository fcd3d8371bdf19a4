// The scalar pipe's reads and writes of UB and GM. They are done by the time `Issue` returns.
#include "ascendtile/framework/cache.h"
#include "ascendtile/framework/scalar_calls.h"
#include "instructions/call.h"
#include "instructions/rounding.h"
#include "isa/basic/framework/steps.h"
#include "isa/basic/opcodes.h"
#include "machine/launch.h"

namespace ascendtile {
namespace {

void Read(const Instruction& instruction) {
  std::memcpy(instruction.Params<void*>(), instruction.accesses[0].host, instruction.size);
}

void Write(const Instruction& instruction) {
  std::memcpy(instruction.accesses[0].host, instruction.Params<const void*>(), instruction.size);
}

struct Nibble {
  uint8_t value, shift;
};

void WriteNibble(const Instruction& instruction) {
  const auto [value, shift] = instruction.Params<Nibble>();
  uint8_t& byte = *instruction.accesses[0].host;
  byte = (byte & ~(15 << shift)) | value << shift;
}

// Adds the bytes that hold an element. Returns false if they are on the other kind of core.
bool AddElement(Call& call, Mode mode, const Operand& tensor, int64_t index, uint32_t bits) {
  call.RequireIn(tensor, {Space::kUb, Space::kGm});
  if (!call.Serves(tensor.space)) return false;
  call.Add(mode, Advance(tensor, bits < 8 ? index >> 1 : index * (bits / 8)), {CeilDiv(bits, 8)}, 1);
  return true;
}

void PickNibble(void* value, int64_t index) {
  uint8_t& byte = *static_cast<uint8_t*>(value);
  byte = byte >> (index & 1) * 4 & 15;
}

void ReadElement(Call& call, const Operand& from, int64_t index, void* value, uint32_t bits) {
  const uint32_t bytes = CeilDiv(bits, 8);
  if (!AddElement(call, Mode::kRead, from, index, bits)) return void(std::memset(value, 0, bytes));
  call.Issue(bytes, Read, value);
  if (bits < 8) PickNibble(value, index);
  if (from.space != Space::kGm) return;
  uint64_t word = 0;
  std::memcpy(&word, value, std::min<size_t>(bytes, sizeof(word)));
  call.core.NoteGmRead(call.record.accesses[0].operand.address, word, call.record.site);
}

Call Uncached(const Opcode& opcode, const Operand& operand, Site site) {
  Call call(opcode, site);
  call.RequireType(operand);
  call.record.traits = kUncached;
  return call;
}

}  // namespace

// See `toolchain/sources/remainders.py`.
extern "C" ASCENDTILE_API void ascendtile_remainder_by_zero(Site site) {
  if (!Core::Running()) return;
  Call("`%`", PIPE_S, site)
      .ReportIllegal(
          Severity::kLatent, "remainder",
          "has a divisor of zero, for which the chip's result is not known; Clang's build gives the dividend",
          "test the divisor first, since C++ leaves the result undefined");
}

void ReadScalar(const Operand& from, int64_t index, void* value, uint32_t bits, Site site) {
  Call call("GetValue", PIPE_S, site);
  ReadElement(call, from, index, value, bits);
}

void PeekScalar(const Operand& from, int64_t index, void* value, uint32_t bits, Site site) {
  Call call("operator()", PIPE_S, site);
  call.core.NeedResults();
  if (!AddElement(call, Mode::kRead, from, index, bits)) return void(std::memset(value, 0, CeilDiv(bits, 8)));
  // This read issues no instruction, so it must itself wait as BiSheng's flags would, and use a region's tail
  // padding.
  if (call.core.stream().checks.autoSync) {
    for (const pipe_t pipe : {PIPE_MTE2, PIPE_V, PIPE_MTE3}) call.core.IsIdle(pipe);
  }
  call.core.launch().tailPadding().RunPadded(call.record, [&](const Instruction& peek) {
    std::memcpy(value, peek.accesses[0].host, CeilDiv(bits, 8));
  });
  if (bits < 8) PickNibble(value, index);
}

void WriteScalar(const Operand& to, int64_t index, const void* value, uint32_t bits, Site site) {
  Call call("SetValue", PIPE_S, site);
  if (!AddElement(call, Mode::kWrite, to, index, bits)) return;
  if (bits >= 8) return call.Issue(bits / 8, Write, value);
  call.Issue(1, WriteNibble, Nibble{*static_cast<const uint8_t*>(value), uint8_t((index & 1) * 4)});
}

uint32_t ReadToRelay(const Operand& from, int64_t index, Site site) {
  Call call("GetValue", PIPE_S, site);
  call.record.traits = kRelays;
  uint32_t bits = 0;
  ReadElement(call, from, index, &bits, Bits(from.dtype));
  return bits;
}

void WriteRelayed(const Operand& to, int64_t index, uint32_t bits, Site site) {
  Call call("SetValue", PIPE_S, site);
  call.record.traits = kRelays;
  if (AddElement(call, Mode::kWrite, to, index, Bits(to.dtype)))
    call.Issue(Bytes(to.dtype), Write, static_cast<const void*>(&bits));
}

void ReadUncached(const Operand& from, void* value, Site site) {
  Call call = Uncached(opcodes::kReadUncached, from, site);
  ReadElement(call, from, 0, value, Bits(from.dtype));
}

void WriteUncached(const Operand& to, const void* value, Site site) {
  Call call = Uncached(opcodes::kWriteUncached, to, site);
  AddElement(call, Mode::kWrite, to, 0, Bits(to.dtype));
  call.Issue(Bytes(to.dtype), Write, value);
}

// The fences give kernels on a weakly ordered host the order that they ask for.
void FlushDataCache(CacheFlush flush, Site site) {
  Call call("DataCacheCleanAndInvalid", PIPE_S, site);
  call.record.traits = kFlushesCache;
  call.Issue(0, DoNothing, flush);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void PreloadDataCache(uint64_t address, Site site) {
  Call call("DataCachePreload", PIPE_S, site);
  call.record.traits = kPreloadsCache;
  call.Issue(0, DoNothing, CacheFlush{address, false});
}

void AwaitScalarAccesses(Site site) {
  Call call("DataSyncBarrier", PIPE_S, site);
  call.record.traits = kAwaitsScalar;
  call.Issue(0, DoNothing);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void* ResolveUbAddress(uint64_t address) {
  Core& core = Core::Current();
  if (!core.Has(Space::kUb) || address > core.Capacity(Space::kUb)) return reinterpret_cast<void*>(address);
  // Vector functions say for themselves when they need results, and they are what most such casts are for.
  if (!core.arch().hasVectorFunctions) core.NeedResults();
  Instruction probe("a cast to a __ubuf__ pointer", PIPE_S, {});
  return core.Add(probe, Mode::kRead, {address, address, 0, Space::kUb, DType::kU8}, {0}, 1).host;
}

uint32_t UbAddressOf(const void* pointer) {
  const Core& core = Core::Current();
  const uint64_t address = reinterpret_cast<uint64_t>(pointer);
  const uint64_t offset = address - reinterpret_cast<uint64_t>(core.Memory(Space::kUb));
  // A pointer that no cast has resolved still holds the address. One into another memory is out of bounds.
  return uint32_t(std::min<uint64_t>({offset, address, INT32_MAX / kBlockBytes * kBlockBytes}));
}

void CastScalar(void* result, DType to, float value, DType from, RoundMode mode, Site site) {
  const bool toHalf = to == DType::kF16 && mode == RoundMode::CAST_ODD;
  const bool toInteger = to == DType::kI32 && mode >= RoundMode::CAST_RINT && mode <= RoundMode::CAST_ROUND;
  if (from != DType::kF32 || !(toHalf || toInteger)) {
    Call("Cast", PIPE_S, site)
        .Refuse(
            Format("cannot convert a scalar from %s to %s in this mode", Name(from), Name(to)),
            "a float converts to half with CAST_ODD, and to int32_t with CAST_RINT, FLOOR, CEIL or ROUND");
  }
  if (toHalf) *static_cast<half*>(result) = RoundToFloat<half>(double(value), mode);
  if (toInteger) *static_cast<int32_t*>(result) = RoundToInteger<int32_t>(double(value), mode);
}

}  // namespace ascendtile
