#include "isa/basic/vector/lanes.h"

#include <cinttypes>
#include <vector>

namespace ascendtile {
namespace {

constexpr uint32_t kScratchBytes = 8 * 1024;

Coverage Counted(uint64_t count, uint32_t lanes) {
  const uint32_t repeats = (count + lanes - 1) >> __builtin_ctz(lanes);
  const LaneMask last = LaneMask::Prefix(count - (repeats - 1) * uint64_t(lanes));
  return {repeats, {repeats > 1 ? LaneMask::Prefix(lanes) : last, last}};
}

// The mask of a call that was told not to set it.
LaneMask ReadMask(Call& call) {
  const Registers& registers = RegistersOf(call.core);
  if (!registers.mask) {
    call.ReportInherited("the vector mask",
                         "call InitSocState at the kernel's start, or SetVectorMask before this line");
  } else if (registers.mask->isCount && !registers.counterMode) {
    call.ReportHazard(
        ErrorKind::kUninitialised, "counter mode",
        "has a count for its mask, but nothing has turned counter mode on, so it takes the count for bits",
        "call SetMaskCount first, and SetMaskNorm afterwards");
  }
  return registers.mask.value_or(MaskRegister()).bits;
}

LaneMask WriteMask(Call& call, const Mask& mask, uint32_t lanes) {
  LaneMask bits{{mask.words[0], mask.words[1]}};
  const bool isNormal = !RegistersOf(call.core).counterMode;
  if (isNormal && mask.form == Mask::kPrefix) {
    call.RequireRange("mask", mask.words[0], 0, lanes);
    bits = LaneMask::Prefix(mask.words[0]);
  } else if (isNormal && bits.End() > lanes && bits.Count() != kMaxLanes) {
    // Huawei's own programs set every bit, whatever the type.
    call.ReportIllegal(Severity::kLatent, "mask bits",
                       Format("has bit %u of its mask set, but a repeat of this type has only %u lanes",
                              bits.End() - 1, lanes),
                       "clear the bits beyond the repeat, and use more repeats for more elements");
  }
  // On registers, only a mask of bits passes through the mask register.
  if (!OnRegisters(call) || (isNormal && mask.form == Mask::kBits)) RegistersOf(call.core).mask = bits;
  return bits;
}

Coverage ApplyMask(Call& call, const Mask& mask, uint32_t times, uint32_t lanes) {
  if (mask.form == Mask::kCount) return Counted(TakeCount(call, mask), lanes);
  const LaneMask bits = mask.form == Mask::kRegister ? ReadMask(call) : WriteMask(call, mask, lanes);
  if (RegistersOf(call.core).counterMode) return Counted(uint32_t(bits.words[0]), lanes);
  const LaneMask active = bits & LaneMask::Prefix(lanes);
  return {active.End() ? times : 0, {active, active}};
}

// The UB addresses that lie within the extents of both accesses. It ends before it begins if there are none.
Span Shared(const Call& call, const Access& dst, const Access& src) {
  const Span ours = ExtentOf(call.record, dst), theirs = ExtentOf(call.record, src);
  const int64_t to = dst.operand.address, from = src.operand.address;
  return {std::max(to + ours.begin, from + theirs.begin), std::min(to + ours.end, from + theirs.end)};
}

// Calls `visit(block, bytes)` for the blocks of one repeat, with a bit for each byte that it touches.
template <typename Visit>
void ForEachBlock(const Instruction& instruction, const Access& access, uint32_t repeat, Visit visit) {
  const uint32_t bits = Bits(access.operand.dtype), perBlock = kBlockBytes * 8 / bits;
  const uint64_t start = access.operand.address + repeat * access.pattern.axes[1].stride;
  ForEachLaneRun(MaskOf(instruction, access, repeat), perBlock, [&](uint32_t lane, uint32_t count) {
    const uint64_t block = (start + lane / perBlock * access.pattern.axes[0].stride) / kBlockBytes;
    visit(block, uint32_t(LaneMask::Prefix(count * bits / 8).words[0] << lane % perBlock * bits / 8));
  });
}

// The first repeat that reads a byte of `shared` that an earlier one wrote, or 0.
uint32_t FindFeedback(const Instruction& instruction, const Access& dst, const Access& src, Span shared) {
  const uint64_t first = shared.begin / kBlockBytes;
  std::vector<uint32_t> written(CeilDiv(shared.end, kBlockBytes) - first);
  for (uint32_t repeat = 1; repeat < RepeatsOf(dst); ++repeat) {
    ForEachBlock(instruction, dst, repeat - 1, [&](uint64_t block, uint32_t bytes) {
      if (block - first < written.size()) written[block - first] |= bytes;
    });
    uint32_t stale = 0;
    ForEachBlock(instruction, src, repeat, [&](uint64_t block, uint32_t bytes) {
      if (block - first < written.size()) stale |= written[block - first] & bytes;
    });
    if (stale) return repeat;
  }
  return 0;
}

// Whether each lane of each repeat is the same bytes in both accesses.
bool Coincide(const Access& dst, const Access& src) {
  return dst.host == src.host && Bits(dst.operand.dtype) == Bits(src.operand.dtype) &&
         dst.pattern.axes[0].stride == src.pattern.axes[0].stride &&
         (dst.pattern.axes[1].stride == src.pattern.axes[1].stride || RepeatsOf(dst) == 1);
}

// Where a repeat's lanes write, among the lanes that it reads, from the least harmful to the most.
enum class Shift : uint8_t { kNone, kBackward, kForward };

Shift ShiftWithin(const Instruction& instruction, const Access& dst, const Access& src, uint32_t repeat) {
  const LaneMask mask = MaskOf(instruction, dst, repeat);
  if (dst.At(0, repeat) > src.At(kRepeatBlocks - 1, repeat) ||
      src.At(0, repeat) > dst.At(kRepeatBlocks - 1, repeat))
    return Shift::kNone;
  const int64_t dstBits = Bits(dst.operand.dtype), srcBits = Bits(src.operand.dtype);
  const int64_t dstLanes = kBlockBytes * 8 / dstBits, srcLanes = kBlockBytes * 8 / srcBits;
  Shift shift = Shift::kNone;
  for (int64_t written = 0; written * dstLanes < mask.End(); ++written) {
    for (int64_t read = 0; read * srcLanes < mask.End(); ++read) {
      if (dst.At(written, repeat) != src.At(read, repeat)) continue;
      for (int64_t bit = 0; bit < kBlockBytes * 8; bit += std::min(dstBits, srcBits)) {
        const int64_t to = written * dstLanes + bit / dstBits, from = read * srcLanes + bit / srcBits;
        if (to == from || std::max(to, from) >= mask.End() || !mask[to] || !mask[from]) continue;
        if (from > to) return Shift::kForward;
        shift = Shift::kBackward;
        // Lanes of one size keep their distance all through the block.
        if (dstBits == srcBits) break;
      }
    }
  }
  return shift;
}

// Whether both accesses are the same blocks, in repeats that are adjacent or interleaved.
bool UpdatesInPlace(const Instruction& instruction, const Access& dst, const Access& src) {
  const Axis block = dst.pattern.axes[0], repeat = dst.pattern.axes[1];
  const uint32_t bits = Bits(dst.operand.dtype);
  if (!Coincide(dst, src)) return false;
  const int64_t blocks = CeilDiv(instruction.lanes.usual.End() * bits, kBlockBytes * 8);
  return repeat.stride > (blocks - 1) * block.stride ||
         (repeat.stride && block.stride > (repeat.count - 1) * repeat.stride);
}

}  // namespace

void SetMaskRegister(Mask mask, AscendC::MaskMode mode, uint32_t elementBytes, Site site) {
  Call call("SetVectorMask", PIPE_S, site);
  if (mask.form == Mask::kPrefix) call.RequireRange("mask", mask.words[0], 0, kMaxLanes);
  MaskRegister held =
      mask.form == Mask::kPrefix ? LaneMask::Prefix(mask.words[0]) : LaneMask{{mask.words[0], mask.words[1]}};
  const uint32_t lanes = LanesPerRepeat(8 * elementBytes);
  const bool narrows = (held.bits & LaneMask::Prefix(lanes)).Count() < lanes;
  held.isCount = narrows && mode == AscendC::MaskMode::COUNTER;
  // Huawei's own programs leave a count behind when they end counter mode.
  if (narrows && !held.isCount && !RegistersOf(call.core).counterMode) held.narrowedAt = call.record.site;
  RegistersOf(call.core).mask = held;
}

void SetMaskMode(AscendC::MaskMode mode, Site site) {
  Core& core = Core::Current();
  RegistersOf(core).counterMode = mode == AscendC::MaskMode::COUNTER;
  if (RegistersOf(core).counterMode) RegistersOf(core).counterModeSite = core.Attribute(site);
}

uint64_t ReadDequantRegister(Call& call) {
  const std::optional<uint64_t>& held = RegistersOf(call.core).dequant;
  if (!held) call.ReportInherited("the dequantisation scale", "call SetDeqScale first");
  return held.value_or(BitsOf(half(1)));
}

uint64_t ReadVectorResult(VectorResult which, Site site) {
  // CANN returns the two counts whether or not the kernel wants them, so reading a count does not show that
  // it is used.
  static constexpr PipeRegister kUsed[] = {PipeRegister::kSum, PipeRegister::kExtreme, PipeRegister::kNone,
                                           PipeRegister::kNone};
  return ReadVectorResult(which, kUsed[int(which)], site);
}

uint64_t ReadVectorResult(VectorResult which, PipeRegister used, Site site) {
  static constexpr const char* kNames[] = {"GetReduceRepeatSumSpr", "GetReduceRepeatMaxMinSpr",
                                           "GetGatherMaskRemainCount", "GetMrgSortResult"};
  Call call(kNames[int(which)], PIPE_S, site);
  if (!call.Serves(Space::kUb)) return 0;
  // CANN reads the two counts with no flag, so these reads must wait for the vector pipe by themselves.
  if (which == VectorResult::kKept || which == VectorResult::kMerged) call.core.IsIdle(PIPE_V);
  call.record.uses = used;
  call.Issue(sizeof(uint64_t), DoNothing);
  return *ResultRegister(call, which);
}

Operand AtUbAddress(Call& call, uint64_t address, DType dtype) {
  // A number that was cast from a `__ubuf__` pointer is the host's address of that byte.
  const uint64_t offset = address - uintptr_t(call.core.Memory(Space::kUb));
  if (offset < call.core.Capacity(Space::kUb)) address = offset;
  return {address, 0, call.core.Capacity(Space::kUb), Space::kUb, dtype};
}

Operand LibraryScratch(DType dtype) {
  const uint32_t address = Core::Current().Capacity(Space::kUb) - kScratchBytes;
  return {address, address, kScratchBytes, Space::kUb, dtype};
}

Coverage Cover(Call& call, const Mask& mask, uint32_t times, uint32_t lanesPerRepeat) {
  const Coverage coverage = ApplyMask(call, mask, times, lanesPerRepeat);
  call.record.lanes = coverage.lanes;
  return coverage;
}

void ReportWrappedRepeats(Call& call, RepeatCount times) {
  call.ReportHazard(ErrorKind::kIllegal, "repeat count",
                    Format("is given %" PRId64 " repeats, but takes them as a uint8_t, and so runs %d", times,
                           uint8_t(times)),
                    "split it into calls of at most 255 repeats, or use the form that takes a count");
}

Access& AddLanes(Call& call, Mode mode, const Operand& operand, const Repeats& repeats, int index,
                 uint32_t times, uint32_t lanesPerRepeat) {
  const uint32_t bits = Bits(operand.dtype), blocks = CeilDiv(lanesPerRepeat * bits, kBlockBytes * 8);
  const int64_t blockStride = repeats.strided ? repeats.blockStride[index] : 1;
  const int64_t repeatStride = repeats.strided ? repeats.repeatStride[index] : blocks;
  if (mode != Mode::kRead && !blockStride && call.record.lanes.usual.End() * bits > kBlockBytes * 8)
    call.Refuse("cannot write several blocks with a block stride of 0", "use 1 for adjacent blocks");
  const Pattern pattern{kBlockBytes,
                        {{blocks, blockStride * kBlockBytes}, {times, repeatStride * kBlockBytes}}};
  return call.core.Add(call.record, mode, operand, pattern, kBlockBytes, true);
}

void AddResults(Call& call, const Operand& dst, const Coverage& coverage, uint32_t group,
                uint32_t resultBytes, int64_t repeatStride, uint32_t alignment) {
  const auto add = [&](LaneMask mask, uint32_t firstRepeat, uint32_t repeats) {
    const uint32_t first = FirstLane(mask) / group, end = CeilDiv(mask.End(), group);
    // A misaligned tensor is reported as such, whichever result comes first.
    const bool aligned = dst.address % alignment == 0;
    call.Add(Mode::kWrite, Advance(dst, aligned ? firstRepeat * repeatStride + first * resultBytes : 0),
             {(end - first) * resultBytes, {{repeats, repeatStride}}}, aligned ? 1 : alignment);
  };
  const bool even = CeilDiv(coverage.lanes.usual.End(), group) == CeilDiv(coverage.lanes.last.End(), group);
  add(coverage.lanes.usual, 0, coverage.repeats - !even);
  if (!even) add(coverage.lanes.last, coverage.repeats - 1, 1);
}

void ScatterRepeat(const Access& access, LaneMask mask, uint32_t repeat, const uint8_t* lanes) {
  const uint32_t bits = Bits(access.operand.dtype);
  uint8_t* const start = access.At(0, repeat);
  const int64_t stride = access.pattern.axes[0].stride;
  if (mask.IsPrefix()) {
    const uint32_t bytes = mask.End() * bits / 8, blocks = bytes / kBlockBytes;
    for (uint32_t block = 0; block < blocks; ++block)
      std::memcpy(start + block * stride, lanes + block * kBlockBytes, kBlockBytes);
    if (bytes % kBlockBytes)
      std::memcpy(start + blocks * stride, lanes + blocks * kBlockBytes, bytes % kBlockBytes);
    return;
  }
  ForEachLaneRun(mask, kBlockBytes * 8 >> __builtin_ctz(bits), [&](uint32_t lane, uint32_t count) {
    const uint32_t offset = lane * bits / 8, bytes = count * bits / 8;
    std::memcpy(start + offset / kBlockBytes * stride + offset % kBlockBytes, lanes + offset, bytes);
  });
}

void RequireApart(Call& call, const Access& dst, const Access& src) {
  const Span shared = Shared(call, dst, src);
  if (shared.begin >= shared.end) return;
  // A strided destination may have the source in one of its gaps.
  ForEachRun(call.record, dst, [&](int64_t offset, uint64_t bytes) {
    const int64_t low = dst.operand.address + offset;
    if (low < shared.end && shared.begin < low + int64_t(bytes)) call.RefuseOverlap();
  });
}

void CheckPartialOverlap(Call& call, const Access& dst, const Access& src) {
  if (call.core.stream().checks.level == CheckLevel::kOff || Coincide(dst, src)) return;
  const Span shared = Shared(call, dst, src);
  if (shared.begin >= shared.end) return;
  Shift shift = Shift::kNone;
  for (uint32_t repeat = 0; repeat < RepeatsOf(dst) && shift != Shift::kForward; ++repeat)
    shift = std::max(shift, ShiftWithin(call.record, dst, src, repeat));
  // Huawei's programs narrow in place, and widen from the upper half of the destination.
  const bool converts = Bits(dst.operand.dtype) != Bits(src.operand.dtype);
  if (shift == Shift::kNone || (shift == Shift::kBackward && converts && dst.mode == Mode::kWrite)) return;
  // Lanes that have been read already are safe to overwrite, if the unit works through them in order.
  call.ReportIllegal(shift == Shift::kForward || converts ? Severity::kUndefined : Severity::kLatent,
                     "partial overlap",
                     "has a destination and a source that overlap in part within one repeat",
                     "use a separate destination, or the very same elements as the source");
}

void CheckFeedback(Call& call, const Access& dst, const Access& src) {
  if (RepeatsOf(dst) == 1) return;
  const Span shared = Shared(call, dst, src);
  if (shared.begin >= shared.end || UpdatesInPlace(call.record, dst, src)) return;
  if (const uint32_t repeat = FindFeedback(call.record, dst, src, shared)) {
    call.ReportHazard(
        ErrorKind::kRace, "repeats",
        Format("has overlapping operands: repeat %u reads what an earlier repeat writes", repeat),
        "use a separate destination; only Add, Sub, Mul, Max, Min, AddRelu and SubRelu may "
        "accumulate, into their second source, with a repeat stride of 0");
  }
}

}  // namespace ascendtile
