// GatherMask: keeps the elements whose bits are set, side by side.
#include "ascendtile/vector/gather.h"
#include "instructions/conversions.h"
#include "instructions/simd.h"
#include "isa/basic/vector/lanes.h"

namespace ascendtile {
namespace {

// The built-in patterns 1 to 7, for eight lanes.
constexpr uint8_t kPatterns[] = {0x55, 0xaa, 0x11, 0x22, 0x44, 0x88, 0xff};

struct GatherMaskJob {
  uint32_t lanes;   // In each repeat.
  uint8_t pattern;  // Zero if the bits are in UB.
  uint64_t* kept;
};

// Calls `visit(repeat, firstLane, bits)` for each 8 lanes.
template <typename Visit>
void ForEachByte(const GatherMaskJob& job, const Access& bits, uint32_t times, Visit visit) {
  for (uint32_t repeat = 0; repeat < times; ++repeat) {
    for (uint32_t lane = 0; lane < job.lanes; lane += 8) {
      const uint32_t active = (1 << std::min(job.lanes - lane, 8u)) - 1;
      visit(repeat, lane, active & (job.pattern ? job.pattern : bits.At(repeat)[lane / 8]));
    }
  }
}

// The accesses are the destination, the source and any bits.
template <typename Word>
void Execute(const Instruction& instruction) {
  const GatherMaskJob job = instruction.Params<GatherMaskJob>();
  const Access src = instruction.accesses[1];
  uint8_t* const dst = instruction.accesses[0].host;
  const uint64_t room = instruction.accesses[0].pattern.run / sizeof(Word);
  uint64_t kept = 0;
  ForEachByte(job, instruction.accesses[instruction.accessCount - 1], RepeatsOf(src),
              [&](uint32_t repeat, uint32_t lane, uint32_t bits) {
                const uint8_t* from =
                    src.At(lane * sizeof(Word) / kBlockBytes, repeat) + lane * sizeof(Word) % kBlockBytes;
                for (; bits && kept < room; bits &= bits - 1)
                  simd::StoreRaw(dst + kept++ * sizeof(Word),
                                 simd::LoadRaw<Word>(from + __builtin_ctz(bits) * sizeof(Word)));
              });
  *job.kept = kept;
}

Pattern BitsPattern(const GatherMaskJob& job, const AscendC::GatherMaskParams& params) {
  return {CeilDiv(job.lanes, 8), {{params.repeatTimes, params.src1RepeatStride * kBlockBytes}}};
}

// The call returns the number of kept elements, so the bits must be read now and not when the vector pipe
// runs. `probe` is never issued.
uint64_t CountKept(Call probe, const GatherMaskJob& job, const Operand* bits,
                   const AscendC::GatherMaskParams& params) {
  if (bits && OnRegisters(probe)) probe.core.Drain(PIPE_V, probe.record.site);
  if (bits && !probe.core.IsIdle(PIPE_V)) {
    probe.core.Fail(
        ErrorKind::kDeadlock,
        {probe.record.site,
         "GatherMask waits for its count, but the vector pipe waits for a flag that is not yet set"});
  }
  uint64_t kept = 0;
  ForEachByte(job, bits ? probe.Reads(*bits, BitsPattern(job, params)) : Access{}, params.repeatTimes,
              [&](uint32_t, uint32_t, uint32_t byte) { kept += __builtin_popcount(byte); });
  return kept;
}

}  // namespace

uint64_t Compact(const Operand& dst, const Operand& src, const Operand* bits, uint8_t pattern, bool counted,
                 uint32_t count, const AscendC::GatherMaskParams& params, Site site) {
  Call call(opcodes::kGatherMask, site);
  if (!BeginVectorCall(call, {&dst, &src, bits})) return 0;
  call.RequireType(dst);
  const uint32_t size = Bytes(dst.dtype);
  if (!bits) call.RequireRange("pattern", pattern, 1, std::size(kPatterns));
  if (bits && bits->dtype != IntegerOf(8 * size))
    call.Refuse(Format("takes a pattern of uint%u for %s", 8 * size, Name(dst.dtype)));
  // The library leaves its count in the mask register, even where that is the unused 0.
  RegistersOf(call.core).mask = LaneMask{{count, 0}};
  RegistersOf(call.core).counterMode = false;
  const GatherMaskJob job{counted ? count : kRepeatBytes / size, bits ? uint8_t(0) : kPatterns[pattern - 1],
                          ResultRegister(call, VectorResult::kKept)};
  if (!job.lanes || !params.repeatTimes) return *job.kept = 0;
  const uint32_t blocks = CeilDiv(uint64_t(job.lanes) * size, kBlockBytes);
  const Pattern source{kBlockBytes,
                       {{blocks, params.src0BlockStride * kBlockBytes},
                        {params.repeatTimes, params.src0RepeatStride * kBlockBytes}}};
  Call(call).Reads(src, source);  // A count that runs out of the source is refused before it is walked.
  const uint64_t kept = CountKept(call, job, bits, params);
  call.Writes(dst, {kept * size});
  call.Reads(src, source);
  if (bits) call.Reads(*bits, BitsPattern(job, params));
  call.Issue(params.repeatTimes * CeilDiv(blocks, kRepeatBlocks),
             size == 1   ? Execute<uint8_t>
             : size == 2 ? Execute<uint16_t>
                         : Execute<uint32_t>,
             job);
  return kept;
}

}  // namespace ascendtile
