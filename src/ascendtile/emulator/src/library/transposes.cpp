// Transpose with a tiling, and TransData. Both are made of TransDataTo5HD and copies of whole blocks.
#include "ascendtile/library/transposes.h"

#include "ascendtile/framework/copy.h"
#include "isa/basic/vector/shuffle.h"
#include "library/rows.h"

namespace ascendtile::library {
namespace {

using AscendC::DataFormat;
using AscendC::TransposeType;

// Copies the first `columns` elements of each row, which are whole blocks.
void CopyRows(const Rows& dst, const Rows& src, uint32_t rows, uint32_t columns) {
  constexpr uint32_t kMostRuns = 4095;
  const uint16_t blocks = columns / PerBlock(src.first.dtype);
  for (uint32_t row = 0; row < rows; row += kMostRuns) {
    const AscendC::DataCopyParams runs(std::min(rows - row, kMostRuns), blocks, src.PitchInBlocks() - blocks,
                                       dst.PitchInBlocks() - blocks);
    CopyBlocks(dst.At(row), src.At(row), runs, kPinned);
  }
  VectorBarrier();
}

// Transposes any matrix of 16-bit elements whose rows start blocks, and pads the new rows with zeros to whole
// blocks. What does not fill a square goes through `square`.
void TransposePadded(const Rows& dst, const Rows& src, uint32_t rows, uint32_t columns, const Rows& square) {
  const uint32_t wholeRows = rows / kSide * kSide, wholeColumns = columns / kSide * kSide;
  if (wholeColumns) TransposeWhole(dst, src, wholeRows, wholeColumns);
  for (uint32_t row = 0; row < rows; row += kSide) {
    for (uint32_t column = row < wholeRows ? wholeColumns : 0; column < columns; column += kSide) {
      if (row == wholeRows) Fill(AsUnsigned(square.first), 0, kSide * kSide);
      CopyRows(square, src.From(row, column), std::min(rows - row, kSide), kSide);
      TransposeBand(square, square, 1);
      CopyRows(dst.From(column, row), square, std::min(columns - column, kSide), kSide);
    }
  }
}

void UseBoth(Routine& routine, const Operand& dst, uint64_t dstCount, const Operand& src, uint64_t srcCount) {
  if (!srcCount) routine.Refuse("is not told the shape of its source", "pass a tiling that the host filled");
  routine.Uses("the destination", dst, dstCount);
  routine.Uses("the source", src, srcCount);
  routine.RequireApart(dst, src);
}

void TransposeMatrix(Routine& routine, const Operand& dst, const Operand& src, uint32_t rows,
                     uint32_t columns) {
  UseBoth(routine, dst, uint64_t(rows) * columns, src, uint64_t(rows) * columns);
  if (rows % kSide) routine.Refuse(Format("needs a multiple of 16 rows, not %u", rows));
  routine.RequireWholeBlocks("a row", columns, src.dtype);
  TransposeWhole({dst, rows}, {src, columns}, rows, columns);
}

// From [B, N, S, D] in the NZ format to [B, S, N, D]. S and D are padded to multiples of 16.
void SwapHeadsAndRows(Routine& routine, const Operand& dst, const Operand& src, bool toNz,
                      const ConfusionTransposeTiling& tiling) {
  const uint32_t batches = tiling.param1, heads = tiling.param2, width = tiling.param3, rows = tiling.param4;
  const uint64_t perBatch = uint64_t(heads) * rows * width;
  UseBoth(routine, dst, batches * perBatch, src, batches * perBatch);
  for (uint32_t matrix = 0; matrix < batches * heads; ++matrix) {
    const uint32_t head = matrix % heads;
    const Rows to{At(dst, matrix / heads * perBatch), heads * width};
    for (uint32_t column = 0; column < width; column += kSide) {
      CopyRows(to.From(0, toNz ? column * heads + head * kSide : head * width + column),
               {At(src, (matrix * width + column) * rows), kSide}, rows, kSide);
    }
  }
}

// One batch of a tensor whose columns are cut into parts. Each part is a matrix of its own, padded to strips.
struct Parts {
  uint32_t count, width, rows;
  bool isNz;

  uint32_t Padded() const { return AlignUp(width, kSide); }
  uint64_t Size() const { return uint64_t(count) * Padded() * rows; }
  // The strip that holds a column, which is counted through all the parts.
  Rows Strip(const Operand& first, uint32_t column) const {
    const Operand part = At(first, column / width * Padded() * rows);
    const uint32_t start = column % width / kSide * kSide;
    return isNz ? Rows{At(part, start * rows), kSide} : Rows{At(part, start), Padded()};
  }
  uint32_t Lane(uint32_t column) const { return column % width % kSide; }
  // The columns from this one to the end of its strip.
  uint32_t Run(uint32_t column) const { return std::min(kSide - Lane(column), width - column % width); }
};

// Columns that change their place within a strip are moved as the rows of its transpose.
void Regroup(Routine& routine, const Operand& dst, Parts to, const Operand& src, Parts from,
             uint32_t batches) {
  UseBoth(routine, dst, batches * to.Size(), src, batches * from.Size());
  const uint32_t rows = from.rows, room = to.width % kSide || from.width % kSide ? kSide * rows : 0;
  const Rows taken{routine.Take(src.dtype, room), rows}, joined{routine.Take(src.dtype, room), rows};
  for (uint32_t batch = 0; batch < batches; ++batch) {
    const Operand target = At(dst, batch * to.Size()), source = At(src, batch * from.Size());
    for (uint32_t first = 0; first < to.count * to.width; first += to.Run(first)) {
      if (!room) {
        CopyRows(to.Strip(target, first), from.Strip(source, first), rows, kSide);
        continue;
      }
      const uint32_t end = first + to.Run(first);
      if (end - first < kSide) Fill(AsUnsigned(joined.first), 0, room);
      for (uint32_t column = first; column < end; column += from.Run(column)) {
        TransposeWhole(taken, from.Strip(source, column), rows, kSide);
        CopyRows(joined.From(column - first), taken.From(from.Lane(column)),
                 std::min(from.Run(column), end - column), rows);
      }
      TransposeWhole(to.Strip(target, first), joined, kSide, rows);
    }
  }
}

// The 950's types, whose tiling is the source's three extents.
void Permute(Routine& routine, const Operand& dst, const Operand& src, TransposeType type,
             const ConfusionTransposeTiling& tiling) {
  const uint32_t n = tiling.param0, h = tiling.param1, w = tiling.param2;
  routine.RequireType(
      src, type == TransposeType::TRANSPOSE_ND2NZ_WITH_INTLV ? kByteTypes : kByteTypes | k16Or32BitTypes);
  routine.Uses("the destination", dst, uint64_t(n) * h * w);
  routine.Uses("the source", src, uint64_t(n) * h * w);
  routine.RequireApart(dst, src);
  const auto copy = [&](std::vector<CopyAxis> axes) { CopyAlongAxes(dst, src, std::move(axes), kPinned); };
  if (type == TransposeType::TRANSPOSE_ND2ND_021) return copy({{h, 1, w}, {w, h, 1}, {n, h * w, h * w}});
  if (type == TransposeType::TRANSPOSE_ND2ND_102) return copy({{w, 1, 1}, {n, w, h * w}, {h, n * w, w}});
  if (type == TransposeType::TRANSPOSE_ND2ND_210) return copy({{n, 1, h * w}, {h, n, w}, {w, h * n, 1}});
  // Each block interleaves 16 columns of two rows.
  if (h % 2 || w % kSide)
    routine.Refuse(Format("interleaves pairs of rows of 16 columns, and cannot do so for %u by %u", h, w));
  copy({{2, 1, w}, {kSide, 2, 1}, {h / 2, 2 * kSide, 2 * w}, {w / kSide, h * kSide, kSide}});
}

}  // namespace

void Rearrange(const Operand& dst, const Operand& src, TransposeType type,
               const ConfusionTransposeTiling& tiling, Temporary temporary, Site site) {
  Routine routine({"Transpose", kFloatTypes | kWordTypes}, temporary, site);
  if (!routine.Runs()) return;
  if (IsOnRegisters() && type >= TransposeType::TRANSPOSE_ND2ND_021)
    return Permute(routine, dst, src, type, tiling);
  routine.RequireType(src);
  const uint32_t batches = tiling.param1, count = tiling.param2, width = tiling.param3;
  const uint32_t rows =
      kSide * (type == TransposeType::TRANSPOSE_NZ2NZ_012_WITH_N ? tiling.param7 : tiling.param6);
  const auto heads = [&](bool isNz) { return Parts{count, width, rows, isNz}; };
  const auto whole = [&](bool isNz) { return Parts{1, count * width, rows, isNz}; };
  switch (type) {
    case TransposeType::TRANSPOSE_NZ2ND_0213:
      return SwapHeadsAndRows(routine, dst, src, false, tiling);
    case TransposeType::TRANSPOSE_NZ2NZ_0213:
      return SwapHeadsAndRows(routine, dst, src, true, tiling);
    case TransposeType::TRANSPOSE_NZ2NZ_012_WITH_N:
      return Regroup(routine, dst, heads(true), src, whole(true), batches);
    case TransposeType::TRANSPOSE_NZ2ND_012_WITH_N:
      return Regroup(routine, dst, heads(false), src, whole(true), batches);
    case TransposeType::TRANSPOSE_NZ2ND_012_WITHOUT_N:
      return Regroup(routine, dst, whole(false), src, heads(true), batches);
    case TransposeType::TRANSPOSE_NZ2NZ_012_WITHOUT_N:
      return Regroup(routine, dst, whole(true), src, heads(true), batches);
    case TransposeType::TRANSPOSE_ND2ND_ONLY:
      return TransposeMatrix(routine, dst, src, tiling.param1, tiling.param2);
    default:
      routine.Refuse("does not have this transposeType on this chip");
  }
}

void ChangeFormat(const Operand& dst, const Operand& src, AscendC::TransDataConfig formats, Volumes shape,
                  Temporary temporary, Site site) {
  Routine routine({"TransData", {DType::kF16, DType::kBF16, DType::kI16, DType::kU16}}, temporary, site);
  if (!routine.Runs()) return;
  routine.RequireType(src);
  const bool packs = formats.srcFormat == DataFormat::NCDHW;
  const DataFormat packedFormat = packs ? formats.dstFormat : formats.srcFormat;
  const bool isFractal = packedFormat == DataFormat::FRACTAL_Z_3D;
  if ((!packs && formats.dstFormat != DataFormat::NCDHW) ||
      (!isFractal && packedFormat != DataFormat::NDC1HWC0))
    routine.Refuse("converts only between NCDHW and either NDC1HWC0 or FRACTAL_Z_3D");

  // A slab is the pixels of 16 channels at one depth of one volume.
  const uint32_t groups = DivCeil(shape.channels, kSide), slabs = shape.depth * groups;
  const uint32_t plane = AlignUp(shape.pixels, kSide);
  const uint32_t volumes = isFractal ? AlignUp(shape.count, kSide) : shape.count;
  const uint64_t plainCount = uint64_t(shape.count) * shape.channels * shape.depth * plane;
  const uint64_t packedCount = uint64_t(volumes) * slabs * shape.pixels * kSide;
  if (!plainCount) return;
  UseBoth(routine, dst, packs ? packedCount : plainCount, src, packs ? plainCount : packedCount);
  const Rows square{routine.Take(src.dtype, kSide * kSide), kSide};
  if (packs && volumes != shape.count) Fill(AsUnsigned(dst), 0, packedCount);

  const Operand &plain = packs ? src : dst, &packed = packs ? dst : src;
  for (uint32_t volume = 0; volume < shape.count; ++volume) {
    for (uint32_t slab = 0; slab < slabs; ++slab) {
      const uint32_t depth = slab / groups, channel = slab % groups * kSide;
      const uint32_t channels = std::min(shape.channels - channel, kSide);
      const Rows byChannel{At(plain, ((volume * shape.channels + channel) * shape.depth + depth) * plane),
                           shape.depth * plane};
      const Rows byPixel =
          isFractal ? Rows{At(packed, (slab * shape.pixels * volumes + volume) * kSide), volumes * kSide}
                    : Rows{At(packed, (volume * slabs + slab) * shape.pixels * kSide), kSide};
      if (packs) {
        TransposePadded(byPixel, byChannel, channels, shape.pixels, square);
      } else {
        TransposePadded(byChannel, byPixel, shape.pixels, channels, square);
      }
    }
  }
}

}  // namespace ascendtile::library
