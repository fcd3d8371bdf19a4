// Pad and UnPad, between rows that lie end to end and rows that each start a block.
#include "ascendtile/library/filters.h"
#include "library/routine.h"

namespace ascendtile::library {
namespace {

bool Begin(Routine& routine, const Operand& src, uint32_t height, uint32_t width) {
  if (!routine.Runs()) return false;
  routine.RequireType(src);
  if (!width) routine.Refuse("is not told the shape of its source", "pass a tiling that the host filled");
  routine.Uses("the source", src, uint64_t(height) * width);
  return height;
}

// Fills columns that lie within one block of a row.
void FillColumns(const Operand& row, uint32_t first, uint32_t count, double value) {
  if (!count) return;
  const uint32_t lane = first % PerBlock(row.dtype);
  const Mask mask(Mask::kBits, ((uint64_t(1) << count) - 1) << lane);
  Elementwise(VectorOp::Duplicate, At(row, first - lane), nullptr, nullptr, Encode(row.dtype, value),
              Repeats(mask, 1, 1, 1, 8, 8), kPinned);
  VectorBarrier();
}

}  // namespace

void PadRows(const Operand& dst, const Operand& src, AscendC::PadParams params, const PadTiling& shape,
             Temporary temporary, Site site) {
  Routine routine({"Pad", kFloatTypes | kWordTypes}, temporary, site);
  if (!Begin(routine, src, shape.srcHeight, shape.srcWidth)) return;
  const uint32_t pitch = AlignUp(shape.srcWidth, PerBlock(src.dtype)), size = Bytes(src.dtype);
  const bool isAligned = pitch == shape.srcWidth;
  const uint32_t width = isAligned ? shape.srcOriWidth : shape.srcWidth;
  routine.RequireRange("width before padding", width, pitch - PerBlock(src.dtype) + 1, pitch - 1);
  routine.RequireRange("leftPad", params.leftPad, 0, isAligned ? 0 : pitch - width);
  routine.RequireRange("rightPad", params.rightPad, 0, pitch - width - params.leftPad);
  routine.Uses("the destination", dst, uint64_t(shape.srcHeight) * pitch);
  if (!isAligned || dst.address != src.address) routine.RequireApart(dst, src);

  const Operand offsets = routine.Take(DType::kI32, isAligned ? 0 : pitch);
  if (isAligned) {
    Move(dst, src, shape.srcHeight * pitch);
  } else {
    Enumerate(offsets, -params.leftPad, pitch);
    Apply(VectorOp::Maxs, offsets, offsets, 0.0, pitch);
    Apply(VectorOp::Muls, offsets, offsets, size, pitch);
  }
  for (uint32_t row = 0; row < shape.srcHeight; ++row) {
    const Operand to = At(dst, row * pitch);
    if (!isAligned) {
      Gather(to, src, offsets, params.leftPad + width);
      Apply(VectorOp::Adds, offsets, offsets, width * size, pitch);
    }
    FillColumns(to, 0, params.leftPad, params.padValue);
    FillColumns(to, params.leftPad + width, params.rightPad, params.padValue);
  }
}

// As on the chip, `leftPad` has no effect.
void TrimRows(const Operand& dst, const Operand& src, AscendC::UnPadParams params, const UnPadTiling& shape,
              Site site) {
  Routine routine({"UnPad", kFloatTypes | kWordTypes}, {}, site);
  if (!Begin(routine, src, shape.srcHeight, shape.srcWidth)) return;
  routine.RequireWholeBlocks("a row", shape.srcWidth, src.dtype);
  routine.RequireRange("rightPad", params.rightPad, 1, PerBlock(src.dtype) - 1);
  const uint32_t kept = shape.srcWidth - params.rightPad;
  routine.Uses("the destination", dst, uint64_t(shape.srcHeight) * kept);
  Compact(dst, src, Pick::kAll, kept,
          AscendC::GatherMaskParams(1, shape.srcHeight, shape.srcWidth / PerBlock(src.dtype), 0));
}

}  // namespace ascendtile::library
