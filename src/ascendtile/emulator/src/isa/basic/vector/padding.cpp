#include "ascendtile/vector/padding.h"

#include "isa/basic/vector/lanes.h"

namespace ascendtile {
namespace {

// The element of its source block that each element of a block gets. One that is outside the block is 0.
struct Sourcing {
  int first, step;
};

// Mode 0 repeats the element at the edge, mode 1 mirrors the block, and mode 2 mirrors it about that element.
Sourcing SourcingOf(uint8_t mode, bool toRight, int perBlock) {
  if (mode == 0) return {toRight ? perBlock - 1 : 0, 0};
  return {mode == 1 ? perBlock - 1 : toRight ? perBlock - 2 : perBlock, -1};
}

void Execute(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  const Sourcing sourcing = instruction.Params<Sourcing>();
  const uint32_t size = Bytes(dst.operand.dtype), perBlock = kBlockBytes / size;
  for (uint32_t repeat = 0; repeat < RepeatsOf(dst); ++repeat) {
    const LaneMask mask = MaskOf(instruction, dst, repeat);
    uint8_t lanes[kRepeatBytes] = {};
    for (uint32_t lane = 0; lane < mask.End(); ++lane) {
      const uint32_t from = sourcing.first + sourcing.step * int(lane % perBlock);
      if (from < perBlock)
        std::memcpy(lanes + lane * size, src.At(lane / perBlock, repeat) + from * size, size);
    }
    ScatterRepeat(dst, mask, repeat, lanes);
  }
}

}  // namespace

// The mask chooses only what is written. Each block that has an active lane is read whole.
void PadBlocks(const Operand& dst, const Operand& src, uint8_t mode, bool toRight, const Repeats& repeats,
               Site site) {
  Call call(opcodes::kVectorPadding, site);
  if (!BeginVectorCall(call, {&dst, &src})) return;
  call.RequireType(dst);
  call.RequireRange("padMode", mode, 0, 2);
  const uint32_t lanes = LanesPerRepeat(dst.dtype), perBlock = PerBlock(dst.dtype);
  const Coverage coverage = Cover(call, repeats, lanes);
  if (!coverage.repeats) return;
  AddLanes(call, Mode::kWrite, dst, repeats, 0, coverage.repeats, lanes);
  if (repeats.strided) {
    const LaneMask widest = coverage.repeats > 1 ? coverage.lanes.usual : coverage.lanes.last;
    call.Reads(src, {kBlockBytes,
                     {{uint32_t(CeilDiv(widest.End(), perBlock)), repeats.blockStride[1] * kBlockBytes},
                      {coverage.repeats, repeats.repeatStride[1] * kBlockBytes}}});
  } else {
    call.Reads(
        src, {CeilDiv(coverage.Reach(lanes), perBlock) * kBlockBytes, {{1, kBlockBytes}, {1, kRepeatBytes}}});
  }
  call.Issue(coverage.repeats, Execute, SourcingOf(mode, toRight, perBlock));
}

}  // namespace ascendtile
