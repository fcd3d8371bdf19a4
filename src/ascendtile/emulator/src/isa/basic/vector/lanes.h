// Masks, repeats and strides: from a vector call's parameters to its accesses, and over them.
#pragma once

#include "ascendtile/vector/repeats.h"
#include "instructions/call.h"
#include "isa/basic/opcodes.h"
#include "isa/basic/registers.h"

namespace ascendtile {

constexpr uint32_t kRepeatBlocks = kRepeatBytes / kBlockBytes;
constexpr uint32_t kMaxLanes = 128;

inline uint32_t LanesPerRepeat(uint32_t bits) {
  return kRepeatBytes * 8 >> __builtin_ctz(std::max(bits, 16u));
}
inline uint32_t LanesPerRepeat(DType dtype) { return LanesPerRepeat(Bits(dtype)); }

// Whether the chip builds its calls on tensors from instructions on registers, as the 950 does.
inline bool OnRegisters(const Call& call) { return call.core.arch().hasVectorFunctions; }

// The size of an instruction. A mask has 128 lanes, so two repeats of 8-bit elements fill one register.
inline uint32_t RegistersFilled(const Call& call, DType widest, uint32_t repeats) {
  return OnRegisters(call) && Bits(widest) <= 8 ? CeilDiv(repeats, 2) : repeats;
}

// All of UB, for addresses that come as plain numbers.
Operand AtUbAddress(Call& call, uint64_t address, DType dtype);
// The 8 KB of UB that CANN's calls use for themselves, whatever the kernel keeps there.
Operand LibraryScratch(DType dtype);

// False if this core has no vector unit and the call is to do nothing. Null operands are skipped.
inline bool BeginVectorCall(Call& call, std::initializer_list<const Operand*> operands) {
  if (!call.Serves(Space::kUb)) return false;
  for (const Operand* operand : operands) {
    if (operand) call.RequireIn(*operand, {Space::kUb});
  }
  return true;
}

inline uint64_t* ResultRegister(Call& call, VectorResult which) {
  if (which == VectorResult::kKept) return &RegistersOf(call.core).keptCount;
  if (which == VectorResult::kMerged) return &RegistersOf(call.core).mergedCounts;
  return call.core.ValueOf(which == VectorResult::kSum ? PipeRegister::kSum : PipeRegister::kExtreme).words;
}
// A library call that only relays the result passes no register as `used`.
uint64_t ReadVectorResult(VectorResult which, PipeRegister used, Site site);

// Adds the sums of contiguous repeats, one after another, and leaves the total in `VectorResult::kSum`.
void SumIntoRegister(const Operand& src, Mask mask, Site site);

// What `SetDeqScale` gave. Neither the launch nor `InitSocState` resets it.
uint64_t ReadDequantRegister(Call& call);

// The lanes that a call covers, after the mask register is applied.
struct Coverage {
  uint32_t repeats;  // Zero if the call does nothing.
  Lanes lanes;

  bool IsUniform() const { return repeats == 1 || lanes.usual.End() == lanes.last.End(); }
  // From the first lane of the first repeat to the last active one.
  uint64_t Reach(uint32_t lanesPerRepeat) const {
    return uint64_t(repeats - 1) * lanesPerRepeat + lanes.last.End();
  }
};

// The library sets counter mode for a count form, and then restores the registers' initial values. On
// registers it needs neither.
inline uint64_t TakeCount(Call& call, const Mask& mask) {
  call.RequireRange("count", mask.words[0], 0, INT32_MAX);
  if (OnRegisters(call)) return mask.words[0];
  RegistersOf(call.core).mask = LaneMask::Prefix(kMaxLanes);
  RegistersOf(call.core).counterMode = false;
  return mask.words[0];
}

// Applies a call's mask to the register, as the chip's library does, and notes the lanes in its record.
Coverage Cover(Call& call, const Mask& mask, uint32_t times, uint32_t lanesPerRepeat);

void ReportWrappedRepeats(Call& call, RepeatCount times);

// What the instruction's 8 bits keep of a repeat count.
inline uint32_t TakeRepeats(Call& call, RepeatCount times) {
  if (times != uint8_t(times)) ReportWrappedRepeats(call, times);
  return uint8_t(times);
}

// In counter mode the repeat count is ignored, so it may be anything.
inline Coverage Cover(Call& call, const Repeats& repeats, uint32_t lanesPerRepeat) {
  const uint32_t times = RegistersOf(call.core).counterMode ? 1 : TakeRepeats(call, repeats.times);
  return Cover(call, repeats.mask, times, lanesPerRepeat);
}

// Adds operand `index` of a call (0 is the destination) as a masked access over `call.record.lanes`.
Access& AddLanes(Call& call, Mode mode, const Operand& operand, const Repeats& repeats, int index,
                 uint32_t times, uint32_t lanesPerRepeat);

// Adds the destination of an instruction that has no mask. It takes a block stride of 0 for 1.
inline Access& AddWholeBlocks(Call& call, const Operand& dst, uint32_t times, uint32_t blockStride,
                              uint32_t repeatStride) {
  return call.Writes(
      dst, {kBlockBytes,
            {{kRepeatBlocks, std::max(blockStride, 1u) * kBlockBytes}, {times, repeatStride * kBlockBytes}}});
}

// Adds the writes of an instruction that gives `resultBytes` for each `group` of lanes, side by side.
// The first access begins at the first active group.
void AddResults(Call& call, const Operand& dst, const Coverage& coverage, uint32_t group,
                uint32_t resultBytes, int64_t repeatStride, uint32_t alignment);

// Adds the first element of a tensor, which stands for a scalar.
inline void AddElement(Call& call, const Operand& element) {
  call.Add(Mode::kRead, element, {Bytes(element.dtype)}, Bytes(element.dtype));
}

inline uint32_t RepeatsOf(const Access& masked) { return masked.pattern.axes[1].count; }

inline LaneMask MaskOf(const Instruction& instruction, const Access& masked, uint32_t repeat) {
  return repeat + 1 == RepeatsOf(masked) ? instruction.lanes.last : instruction.lanes.usual;
}

inline uint8_t* LaneAt(const Access& masked, uint32_t repeat, uint32_t lane) {
  const uint32_t offset = lane * Bits(masked.operand.dtype) / 8;
  return masked.At(offset / kBlockBytes, repeat) + offset % kBlockBytes;
}

template <typename Visit>
void ForEachLane(LaneMask mask, Visit visit) {
  for (uint32_t word = 0; word < 2; ++word) {
    for (uint64_t bits = mask.words[word]; bits; bits &= bits - 1) visit(64 * word + __builtin_ctzll(bits));
  }
}

inline uint32_t FirstLane(LaneMask mask) {
  return mask.words[0] ? __builtin_ctzll(mask.words[0]) : 64 + __builtin_ctzll(mask.words[1]);
}

// The bits of `count` lanes that lie within one word.
inline uint64_t LaneBits(LaneMask mask, uint32_t first, uint32_t count) {
  return mask.words[first / 64] >> first % 64 & LaneMask::Prefix(count).words[0];
}

// Brings one repeat of a masked access together. Inactive lanes come along, or stay as they were.
inline void GatherRepeat(const Access& access, LaneMask mask, uint32_t repeat, uint8_t* lanes) {
  const uint32_t blocks = CeilDiv(mask.End() * Bits(access.operand.dtype), kBlockBytes * 8);
  const uint8_t* from = access.At(0, repeat);
  const int64_t stride = access.pattern.axes[0].stride;
  if (blocks == kRepeatBlocks && stride == kBlockBytes) return void(std::memcpy(lanes, from, kRepeatBytes));
  for (uint32_t block = 0; block < blocks; ++block)
    std::memcpy(lanes + block * kBlockBytes, from + block * stride, kBlockBytes);
}

// Whether every lane of a repeat is active, in blocks that lie side by side.
inline bool IsWhole(const Access& access, LaneMask mask) {
  return access.pattern.axes[0].stride == kBlockBytes &&
         mask.Count() * Bits(access.operand.dtype) == kRepeatBytes * 8;
}

// One repeat of a source: where it lies if it is whole, and otherwise brought together in `spare`.
inline const uint8_t* ViewRepeat(const Access& access, LaneMask mask, uint32_t repeat, uint8_t* spare) {
  if (IsWhole(access, mask)) return access.At(0, repeat);
  GatherRepeat(access, mask, repeat, spare);
  return spare;
}

// Stores the active lanes of one repeat.
void ScatterRepeat(const Access& access, LaneMask mask, uint32_t repeat, const uint8_t* lanes);

// Refuses a destination that overlaps the span of a source.
void RequireApart(Call& call, const Access& dst, const Access& src);
// Reports a repeat that writes some of what it reads, other than lane for lane. Both accesses are masked.
void CheckPartialOverlap(Call& call, const Access& dst, const Access& src);
// Reports a repeat that reads what an earlier one wrote. The chip has several repeats in flight, so whether
// it reads the old bytes or the new depends on the distance between the two repeats. Both accesses are
// masked.
void CheckFeedback(Call& call, const Access& dst, const Access& src);

}  // namespace ascendtile
