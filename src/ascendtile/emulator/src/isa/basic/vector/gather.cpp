// Gather and Gatherb, and the interpolation that CANN builds from them.
//
// What they read depends on the offsets. If the vector pipe is idle, the offsets are in UB when the call is
// issued, and the access is the span that they cover; otherwise it is the rest of the source tensor.
#include "ascendtile/vector/gather.h"

#include <vector>

#include "ascendtile/vector/elementwise.h"
#include "instructions/simd.h"
#include "isa/basic/vector/lanes.h"

namespace ascendtile {
namespace {

constexpr uint32_t SlotsOf(uint32_t unit) { return std::min(kRepeatBytes / unit, kMaxLanes); }

// Calls `visit(repeat, slot, offset)` for each active offset. The record's lanes are the slots.
template <typename Visit>
void ForEachOffset(const Instruction& instruction, uint32_t unit, Visit visit) {
  const Access& dst = instruction.accesses[0];
  const uint8_t* offsets = instruction.accesses[1].host;
  for (uint32_t repeat = 0; repeat < RepeatsOf(dst); ++repeat, offsets += SlotsOf(unit) * sizeof(uint32_t)) {
    const LaneMask mask = MaskOf(instruction, dst, repeat);
    const bool dense = mask.IsPrefix();
    for (uint32_t slot = 0, end = mask.End(); slot < end; ++slot) {
      if (dense || mask[slot])
        visit(repeat, slot, simd::LoadRaw<uint32_t>(offsets + slot * sizeof(uint32_t)));
    }
  }
}

[[noreturn]] void FailOutside(const Instruction& instruction, uint32_t offset) {
  Core::Current().Fail(
      ErrorKind::kOutOfBounds,
      {instruction.site,
       Format("%s has an offset of %u bytes, which is outside {tensor}", instruction.name, offset),
       instruction.accesses[2].operand});
}

// What the active offsets have in common.
struct Survey {
  uint32_t least = UINT32_MAX, greatest = 0, bits = 0;

  void Note(uint32_t offset) {
    least = std::min(least, offset), greatest = std::max(greatest, offset), bits |= offset;
  }
};

Survey SurveyOffsets(const Instruction& instruction, uint32_t unit) {
  const Access &dst = instruction.accesses[0], &offsets = instruction.accesses[1];
  Survey survey;
  const uint32_t slots = SlotsOf(unit);
  if (!instruction.lanes.last.IsPrefix() ||
      (RepeatsOf(dst) > 1 && instruction.lanes.usual.Count() != slots)) {
    ForEachOffset(instruction, unit, [&](uint32_t, uint32_t, uint32_t offset) { survey.Note(offset); });
    return survey;
  }
  const uint32_t count = (RepeatsOf(dst) - 1) * slots + instruction.lanes.last.End();
  simd::Words least = ~simd::Words{}, greatest{}, bits{};
  uint32_t at = 0;
  for (; at + simd::kLanes <= count; at += simd::kLanes) {
    const auto some = simd::LoadRaw<simd::Words>(offsets.host + at * sizeof(uint32_t));
    least = some < least ? some : least, greatest = some > greatest ? some : greatest, bits |= some;
  }
  for (int lane = 0; at && lane < simd::kLanes; ++lane)
    survey.Note(least[lane]), survey.Note(greatest[lane]), survey.bits |= bits[lane];
  for (; at < count; ++at) survey.Note(simd::LoadRaw<uint32_t>(offsets.host + at * sizeof(uint32_t)));
  return survey;
}

// The accesses are the destination, the offsets and the source; an offset fetches `unit` bytes.
template <uint32_t unit>
void Execute(const Instruction& instruction) {
  const Access dst = instruction.accesses[0], src = instruction.accesses[2];
  const uint32_t skipped = instruction.Params<uint32_t>();
  const auto fetch = [=](uint8_t* to, uint32_t offset) {
    if (uint64_t(offset - skipped) + unit > src.pattern.run) FailOutside(instruction, offset);
    std::memcpy(to, src.host + (offset - skipped), unit);
  };
  constexpr uint32_t kSlots = SlotsOf(unit);
  const uint8_t* offsets = instruction.accesses[1].host;
  for (uint32_t repeat = 0; repeat < RepeatsOf(dst); ++repeat, offsets += kSlots * sizeof(uint32_t)) {
    const LaneMask mask = MaskOf(instruction, dst, repeat);
    const auto offset = [=](uint32_t slot) {
      return simd::LoadRaw<uint32_t>(offsets + slot * sizeof(uint32_t));
    };
    // A repeat reads all its elements before it writes any, since the destination may be the source.
    uint8_t fetched[kRepeatBytes];
    if (mask.Count() == kSlots && dst.pattern.axes[0].stride == kBlockBytes) {
#pragma GCC unroll 8
      for (uint32_t slot = 0; slot < kSlots; ++slot) fetch(fetched + slot * unit, offset(slot));
      std::memcpy(dst.At(0, repeat), fetched, kSlots * unit);
      continue;
    }
    const uint32_t end = mask.End();
    for (uint32_t slot = 0; slot < end; ++slot) {
      if (mask[slot]) fetch(fetched + slot * unit, offset(slot));
    }
    for (uint32_t slot = 0; slot < end; ++slot) {
      if (mask[slot])
        std::memcpy(dst.At(slot * unit / kBlockBytes, repeat) + slot * unit % kBlockBytes,
                    fetched + slot * unit, unit);
    }
  }
}

void RequireAlignedOffsets(Call& call, uint32_t unit) {
  ForEachOffset(call.record, unit, [&](uint32_t, uint32_t, uint32_t offset) {
    if (offset & (unit - 1))
      call.Fail(ErrorKind::kMisaligned,
                Format("needs byte offsets that are multiples of %u, not %u", unit, offset));
  });
}

// Huawei's manual forbids reading from the destination, and its operators do so within a repeat.
void CheckReadsOfDestination(Call& call, const Operand& src, uint32_t unit) {
  constexpr uint32_t kNever = UINT32_MAX;
  const Access& dst = call.record.accesses[0];
  std::vector<uint32_t> firstWriter(ExtentOf(call.record, dst).end / unit + 1, kNever);
  ForEachOffset(call.record, unit, [&](uint32_t repeat, uint32_t slot, uint32_t) {
    const int64_t at = dst.At(slot * unit / kBlockBytes, repeat) - dst.host + slot * unit % kBlockBytes;
    firstWriter[at / unit] = std::min(firstWriter[at / unit], repeat);
  });
  bool overlaps = false, feedsBack = false;
  ForEachOffset(call.record, unit, [&](uint32_t repeat, uint32_t, uint32_t offset) {
    const uint64_t index = (src.address + offset - dst.operand.address) / unit;
    if (index >= firstWriter.size() || firstWriter[index] == kNever) return;
    overlaps = true;
    feedsBack |= firstWriter[index] < repeat;
  });
  if (feedsBack) {
    call.ReportHazard(ErrorKind::kRace, "repeats",
                      "has overlapping operands: a repeat reads what an earlier repeat writes",
                      "give it a destination of its own");
  } else if (overlaps) {
    call.ReportIllegal(Severity::kLatent, "in place",
                       "writes over its source, which CANN's manual forbids, though it seems to work today",
                       "give it a destination of its own");
  }
}

// The offsets that the call's source must hold.
Span ReachOfOffsets(Call& call, const Operand& src, uint32_t unit) {
  if (!call.core.IsIdle(PIPE_V)) return {0, std::max<int64_t>(src.origin + src.bytes - src.address, unit)};
  const Survey survey = SurveyOffsets(call.record, unit);
  const Span reach{survey.least, int64_t(survey.greatest) + unit};
  const Access& dst = call.record.accesses[0];
  const int64_t lead = dst.operand.address - src.address;
  if (survey.bits & (unit - 1)) RequireAlignedOffsets(call, unit);
  if (lead < reach.end && reach.begin < lead + ExtentOf(call.record, dst).end)
    CheckReadsOfDestination(call, src, unit);
  return reach;
}

void IssueGather(Call& call, const Operand& src, uint32_t unit, uint32_t times) {
  const Span extent = ReachOfOffsets(call, src, unit);
  call.Add(Mode::kRead, Advance(src, extent.begin), {uint64_t(extent.end - extent.begin)}, unit);
  constexpr Instruction::Executor kByUnit[] = {Execute<1>, Execute<2>, Execute<4>,
                                               Execute<8>, nullptr,    Execute<kBlockBytes>};
  call.Issue(times, kByUnit[__builtin_ctz(unit)], uint32_t(extent.begin));
}

}  // namespace

void GatherElements(const Operand& dst, const Operand& src, const Operand& offsets, uint32_t base,
                    const Repeats& repeats, Site site) {
  Call call(opcodes::kGather, site);
  if (!BeginVectorCall(call, {&dst, &src, &offsets})) return;
  call.RequireType(dst);
  const uint32_t lanes = LanesPerRepeat(dst.dtype);
  const Coverage coverage = Cover(call, repeats, lanes);
  if (!coverage.repeats) return;
  if (!repeats.strided && !OnRegisters(call))
    call.RequireRange("count", repeats.mask.words[0], 0, (kMaxRepeats + 1) * lanes - 1);
  if (src.address % kBlockBytes) call.Reads(src, {1});  // Raises `misaligned`.
  AddLanes(call, Mode::kWrite, dst, repeats, 0, coverage.repeats, lanes);
  const uint64_t perRepeat = lanes * sizeof(uint32_t);
  call.Reads(offsets, coverage.IsUniform() ? Pattern{coverage.lanes.last.End() * sizeof(uint32_t),
                                                     {{coverage.repeats, int64_t(perRepeat)}}}
                                           : Pattern{coverage.Reach(lanes) * sizeof(uint32_t)});
  IssueGather(call, Advance(src, base), Bytes(dst.dtype), coverage.repeats);
}

void GatherBlocks(const Operand& dst, const Operand& src, const Operand& offsets, RepeatCount repeats,
                  const AscendC::GatherRepeatParams& params, Site site) {
  Call call(opcodes::kGatherb, site);
  if (!BeginVectorCall(call, {&dst, &src, &offsets})) return;
  call.RequireType(dst);
  if (!OnRegisters(call)) RegistersOf(call.core).mask = LaneMask::Prefix(kMaxLanes);
  const uint32_t times = TakeRepeats(call, repeats);
  if (!times) return;
  call.record.lanes = {LaneMask::Prefix(kRepeatBlocks), LaneMask::Prefix(kRepeatBlocks)};
  AddWholeBlocks(call, dst, times, params.dstBlkStride, params.dstRepStride);
  call.Reads(offsets, {times * kRepeatBlocks * sizeof(uint32_t)});
  IssueGather(call, src, kBlockBytes, times);
}

// The work tensor holds the gathered blocks, and after them a block for each weight.
void Interpolate(const Bilinear& job, Site site) {
  Call call(opcodes::kBilinear, site);
  if (!BeginVectorCall(call, {&job.dst, &job.src, &job.offsets, &job.weights, &job.work})) return;
  call.RequireType(job.dst);
  call.RequireRange("product of hRepeat and vRepeat", job.across * job.down, 1, kMaxRepeats);
  call.RequireRange("vROffset", job.dstRowElements, kMaxLanes, UINT16_MAX - 1);
  if (job.dstRowElements * sizeof(half) % kBlockBytes)
    call.Refuse("takes a vROffset of whole 32-byte blocks");
  const LibraryScope steps;
  const uint8_t times = job.across * job.down;
  const Operand terms = As(DType::kF16, job.work), weights = Advance(terms, times * kRepeatBytes);
  const uint64_t weightCount = (job.weights.origin + job.weights.bytes - job.weights.address) / sizeof(half);
  GatherBlocks(As(DType::kU16, terms), As(DType::kU16, job.src), job.offsets, times, {}, site);
  BroadcastToBlocks(weights, job.weights, uint8_t(weightCount / kRepeatBlocks), {}, site);
  Barrier(PIPE_V, site);
  const AscendC::BinaryRepeatParams weighing(1, job.weightPerBlock, 1, 8, job.weightPerBlock ? 8 : 1, 8);
  Elementwise(VectorOp::Mul, terms, &weights, &terms, 0, {{Mask::kCount, times * kMaxLanes}, 1, weighing},
              site);
  Barrier(PIPE_V, site);
  for (uint32_t row = 0; row < job.down; ++row) {
    const Operand sum = Advance(terms, row * job.across * kRepeatBytes), rest = Advance(sum, kRepeatBytes);
    Elementwise(VectorOp::Add, sum, &rest, &sum, 0, {job.mask, uint8_t(job.across - 1), {1, 1, 1, 0, 8, 0}},
                site);
  }
  Barrier(PIPE_V, site);
  const Repeats rows(job.mask, job.down, job.dstBlockStride, 1,
                     job.dstRowElements * sizeof(half) / kBlockBytes, job.across * kRepeatBlocks);
  Elementwise(VectorOp::Adds, job.dst, &terms, nullptr, 0, rows, site);
}

}  // namespace ascendtile
