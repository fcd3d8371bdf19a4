// Moving and filling fractals in L1, L0A and L0B.
#include "ascendtile/cube/load.h"

#include "ascendtile/cube/microscaling.h"
#include "instructions/transpose.h"
#include "isa/basic/cube/common.h"

namespace ascendtile {
namespace {

// Each of the next functions turns a square, whose fractals follow one another, into its transpose in the
// same layout. The fractals of narrow elements lie one above the other.
void TransposeNibbles(uint8_t* to, const uint8_t* from) {
  constexpr int kSide = 64;
  uint8_t wide[kSide * kSide];
  for (int at = 0; at < kSide * kSide / 2; ++at)
    wide[2 * at] = from[at] & 15, wide[2 * at + 1] = from[at] >> 4;
  simd::Transpose<uint8_t, kSide, kSide>(wide, wide);
  for (int at = 0; at < kSide * kSide / 2; ++at) to[at] = wide[2 * at] | wide[2 * at + 1] << 4;
}

void TransposeBytes(uint8_t* to, const uint8_t* from) { simd::Transpose<uint8_t, 32, 32>(to, from); }

// Here the two fractals lie side by side, so the square is four quarters of 8 by 8.
void TransposeWords(uint8_t* to, const uint8_t* from) {
  constexpr int kQuarterBytes = kFractalBytes / 2;
  for (int quarter : {0, 1, 2, 3}) {
    const int mirrored = quarter / 2 + quarter % 2 * 2;
    simd::Transpose<uint32_t, 8, 8>(to + mirrored * kQuarterBytes, from + quarter * kQuarterBytes);
  }
}

// The axes are the squares, the fractals of one, and the rows of squares. A source whose run is a whole
// square needs no second axis.
template <void (*transpose)(uint8_t*, const uint8_t*), uint32_t fractals>
void ExecuteSquares(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  alignas(64) uint8_t gathered[fractals * kFractalBytes], square[fractals * kFractalBytes];
  const bool isApart = src.pattern.axes[1].count > 1;
  for (uint32_t row = 0; row < src.pattern.axes[2].count; ++row) {
    for (uint32_t at = 0; at < src.pattern.axes[0].count; ++at) {
      for (uint32_t part = 0; isApart && part < fractals; ++part)
        std::memcpy(gathered + part * kFractalBytes, src.At(at, part, row), kFractalBytes);
      transpose(fractals == 1 ? dst.At(at, 0, row) : square, isApart ? gathered : src.At(at, 0, row));
      for (uint32_t part = 0; fractals > 1 && part < fractals; ++part)
        std::memcpy(dst.At(at, part, row), square + part * kFractalBytes, kFractalBytes);
    }
  }
}

struct Square {
  uint32_t fractals;
  Instruction::Executor execute;
};

Square SquareOf(DType dtype) {
  switch (Bits(dtype)) {
    case 4:
      return {4, ExecuteSquares<TransposeNibbles, 4>};
    case 8:
      return {2, ExecuteSquares<TransposeBytes, 2>};
    case 16:
      return {1, ExecuteSquares<simd::TransposeFractal, 1>};
    default:
      return {2, ExecuteSquares<TransposeWords, 2>};
  }
}

void ExecuteSparse(const Instruction& instruction) {
  CopyRuns(instruction);
  const Access& indices = instruction.accesses[2];
  std::memcpy(instruction.accesses[0].host + instruction.Params<int32_t>(), indices.host,
              indices.pattern.run);
}

void ExecuteFill(const Instruction& instruction) {
  const Access& dst = instruction.accesses[0];
  for (uint32_t at = 0; at < dst.pattern.axes[0].count; ++at) {
    FillWith(dst.At(at), dst.pattern.run, instruction.Params<uint64_t>(), Bytes(dst.operand.dtype));
  }
}

// The result is the transposed rectangle, in Nz. A square of narrow elements is several fractals tall, and
// one of words two fractals wide.
void IssueTransposed(Call& call, const Operand& dst, const Operand& src,
                     const AscendC::LoadData2DParamsV2& params) {
  const Square square = SquareOf(src.dtype);
  const bool isWide = Bits(src.dtype) == 32;
  const uint32_t tall = isWide ? 1 : square.fractals, wide = isWide ? square.fractals : 1;
  if (params.mStep % tall || params.kStep % wide) {
    call.Refuse(Format("needs %s that is a multiple of %u to transpose %s, not %d",
                       isWide ? "a kStep" : "an mStep", square.fractals, Name(src.dtype),
                       isWide ? params.kStep : params.mStep));
  }
  const int64_t srcColumn = int64_t(params.srcStride) * kFractalBytes,
                dstColumn = params.dstStride * kFractalBytes;
  const uint32_t down = params.mStep / tall, across = params.kStep / wide;
  const Access& result = call.Writes(dst, {kFractalBytes,
                                           {{down, wide * dstColumn},
                                            {square.fractals, isWide ? dstColumn : kFractalBytes},
                                            {across, tall * kFractalBytes}}});
  call.CheckRunsAreApart(result, "give a dstStride of at least the fractals in a column of the result");
  call.Reads(src, {tall * kFractalBytes,
                   {{down, tall * kFractalBytes}, {wide, srcColumn}, {across, wide * srcColumn}}});
  call.Issue(params.mStep * params.kStep * kFractalBytes, square.execute);
}

void IssueRectangle(Call& call, const Operand& dst, Operand src, const AscendC::LoadData2DParamsV2& params) {
  if (!params.mStep || !params.kStep) return;
  src.address +=
      (int64_t(params.kStartPosition) * std::abs(params.srcStride) + params.mStartPosition) * kFractalBytes;
  if (params.ifTranspose) return IssueTransposed(call, dst, src, params);
  const uint64_t column = params.mStep * kFractalBytes;
  const Access& result = call.Writes(dst, {column, {{params.kStep, params.dstStride * kFractalBytes}}});
  call.CheckRunsAreApart(result, "give a dstStride of at least mStep");
  call.Reads(src, {column, {{params.kStep, int64_t(params.srcStride) * kFractalBytes}}});
  call.Issue(column * params.kStep, CopyRuns);
}

// The 950 lacks the first form's instruction. CANN passes its fields to the second form's, as a row of
// fractals. So `startIndex` counts strides, a transposing load into L0A ignores the gap, and one into L0B
// ignores the start.
void LoadAsRectangle(Call& call, const Operand& dst, const Operand& src,
                     const AscendC::LoadData2DParams& params) {
  const uint16_t rows = src.space == Space::kGm ? uint8_t(params.srcStride) : 1;
  AscendC::LoadData2DParamsV2 row(0, params.startIndex, rows, params.repeatTimes, int16_t(params.srcStride),
                                  params.dstGap + 1, params.ifTranspose, 0);
  if (!params.ifTranspose || dst.space != Space::kL0B) return IssueRectangle(call, dst, src, row);
  call.Writes(dst, {kFractalBytes, {{row.kStep, row.dstStride * kFractalBytes}}});
  call.Reads(src, {kFractalBytes, {{row.kStep, int64_t(row.srcStride) * kFractalBytes}}});
  call.Issue(row.kStep * kFractalBytes, SquareOf(src.dtype).execute);
}

// Picks the pipe of a 2D load. Returns whether this core does the work.
bool RouteLoad(Call& call, const Operand& dst, const Operand& src) {
  const bool fromGm = src.space == Space::kGm, toL0 = dst.space == Space::kL0A || dst.space == Space::kL0B;
  if (fromGm) call.record.pipe = PIPE_MTE2;
  if (!call.Serves(Space::kL1)) return false;
  if (!(src.space == Space::kL1 ? toL0 : fromGm && (toL0 || dst.space == Space::kL1)))
    call.RefusePath(dst, src);
  if (fromGm && toL0) call.RequireForm("LoadData from GM to L0");
  call.RequireType(src);
  return true;
}

// `from` is a square's place in the source, in the axes of `ExecuteSquares`.
void IssueSquares(Call& call, const Operand& dst, const Operand& src, const Pattern& from,
                  const AscendC::LoadData2dTransposeParams& params) {
  if (!call.Serves(Space::kL1)) return;
  call.RequireIn(src, {Space::kL1});
  call.RequireIn(dst, {Space::kL0A, Space::kL0B});
  call.RequireType(src);
  if (dst.space == Space::kL0A) call.RequireForm("LoadDataWithTranspose into L0A");
  if (src.dtype == DType::kI4 && dst.space == Space::kL0A) call.Refuse("transposes int4 only into L0B");
  if (!params.repeatTimes) return;
  const Square square = SquareOf(src.dtype);
  call.Writes(dst, {kFractalBytes,
                    {{params.repeatTimes, (params.dstGap + 1) * kFractalBytes},
                     {square.fractals, (params.dstFracGap + 1) * kFractalBytes}}});
  call.Reads(src, from);
  call.Issue(params.repeatTimes * square.fractals * kFractalBytes, square.execute);
}

}  // namespace

int32_t SparseIndexOffset(const Core& core, const Operand& weights) {
  const uint32_t end = core.Capacity(Space::kL0B);
  return end - weights.address + weights.address / kWeightsPerIndexByte;
}

void LoadFractals(const Operand& dst, const Operand& src, const AscendC::LoadData2DParams& params,
                  Site site) {
  const bool fromGm = src.space == Space::kGm;
  Call call(opcodes::kLoad2D, site);
  call.SelectForm("LoadData with LoadData2DParams");
  if (!RouteLoad(call, dst, src)) return;
  if (fromGm && src.dtype == DType::kI4) call.Refuse("loads int4 only from L1", "load it from GM as int8");
  if (params.ifTranspose && (fromGm || Bits(src.dtype) != 16)) {
    call.Refuse("transposes only 16-bit elements, from L1", "use LoadDataWithTranspose");
  }
  if (!params.repeatTimes) return;
  if (call.core.arch().hasNzL0A) return LoadAsRectangle(call, dst, src, params);
  // CANN passes `addrMode` on only for a load into L1.
  const int64_t stride =
      int64_t(params.srcStride) * kFractalBytes * (params.addrMode && dst.space == Space::kL1 ? -1 : 1);
  call.Writes(dst, {kFractalBytes, {{params.repeatTimes, (params.dstGap + 1) * kFractalBytes}}});
  call.Reads(Advance(src, params.startIndex * kFractalBytes),
             {kFractalBytes, {{params.repeatTimes, stride}}});
  call.Issue(params.repeatTimes * kFractalBytes, params.ifTranspose ? SquareOf(src.dtype).execute : CopyRuns);
}

// The manual describes a descending `addrMode`, but CANN never passes it to this chip.
void LoadSquares(const Operand& dst, const Operand& src, const AscendC::LoadData2dTransposeParams& params,
                 Site site) {
  Call call(opcodes::kLoadTransposed, site);
  const int64_t bytes = SquareOf(src.dtype).fractals * kFractalBytes;
  IssueSquares(call, dst, Advance(src, params.startIndex * bytes),
               {uint64_t(bytes), {{params.repeatTimes, params.srcStride * bytes}}}, params);
}

void LoadSquares(const Operand& dst, const Operand& src, const AscendC::LoadData2dTransposeParamsV2& params,
                 Site site) {
  Call call(opcodes::kLoadTransposed, site);
  call.SelectForm("LoadDataWithTranspose with LoadData2dTransposeParamsV2");
  IssueSquares(call, dst, Advance(src, params.startIndex * kFractalBytes),
               {kFractalBytes,
                {{params.repeatTimes, params.srcStride * kFractalBytes},
                 {SquareOf(src.dtype).fractals, (params.srcFracGap + 1) * kFractalBytes}}},
               params);
}

void LoadRectangle(const Operand& dst, const Operand& src, const AscendC::LoadData2DParamsV2& params,
                   Site site) {
  Call call(opcodes::kLoad2D, site);
  call.SelectForm("LoadData with LoadData2DParamsV2");
  if (!RouteLoad(call, dst, src)) return;
  if (src.space == Space::kGm) {
    if (params.ifTranspose) call.Refuse("transposes only from L1", "use DataCopy with Dn2NzParams");
  } else {
    call.RequireRange("mStep", params.mStep, 0, UINT8_MAX);
    call.RequireRange("kStep", params.kStep, 0, UINT8_MAX);
  }
  IssueRectangle(call, dst, src, params);
}

void LoadScales(const Operand& matrix, const Operand& scales, const AscendC::LoadData2DMxParams& params,
                Site site) {
  Call call(opcodes::kLoad2D, site);
  call.SelectForm("LoadData with LoadData2DMxParams");
  if (!call.Serves(Space::kL1)) return;
  call.RequireIn(matrix, {Space::kL0A, Space::kL0B});
  call.RequireIn(scales, {Space::kL1});
  call.RequireType(matrix, {DType::kF8E4M3, DType::kF8E5M2, DType::kF4E2M1, DType::kF4E1M2});
  if (!params.xStep || !params.yStep) return;
  const uint64_t row = params.yStep * kBlockBytes;
  const Access& result =
      call.Writes(ScalesOf(matrix), {row, {{params.xStep, params.dstStride * kBlockBytes}}});
  call.CheckRunsAreApart(result, "give the scales a dstStride of at least yStep");
  call.Reads(Advance(scales, (int64_t(params.xStartPosition) * params.srcStride + params.yStartPosition) *
                                 kBlockBytes),
             {row, {{params.xStep, params.srcStride * kBlockBytes}}});
  call.Issue(row * params.xStep, CopyRuns);
}

void LoadSparse(const Operand& dst, const Operand& src, const Operand& indices,
                const AscendC::LoadData2DParams& params, Site site) {
  Call call(opcodes::kLoadSparse, site);
  if (!call.Serves(Space::kL1)) return;
  call.RequireIn(dst, {Space::kL0B});
  call.RequireIn(src, {Space::kL1});
  call.RequireIn(indices, {Space::kL1});
  call.RequireType(src);
  call.RequireAuxiliaryType(indices);
  if (!params.repeatTimes) return;
  const uint64_t start = params.startIndex * kFractalBytes, bytes = params.repeatTimes * kFractalBytes;
  call.Writes(dst, {bytes});
  call.Reads(Advance(src, start), {bytes});
  call.Reads(Advance(indices, start / kWeightsPerIndexByte), {bytes / kWeightsPerIndexByte});
  call.Issue(bytes, ExecuteSparse, SparseIndexOffset(call.core, dst));
}

void FillMatrix(const Operand& dst, uint32_t repeats, uint32_t blocks, uint32_t gap, uint64_t value,
                Site site) {
  Call call(opcodes::kFillMatrix, site);
  call.SelectForm("Fill of a matrix");
  if (dst.space == Space::kL1) call.record.pipe = PIPE_MTE2;
  if (!call.Serves(Space::kL1)) return;
  call.RequireIn(dst, {Space::kL1, Space::kL0A, Space::kL0B});
  if (dst.space != Space::kL1) call.RequireForm("Fill of L0");
  call.RequireType(dst);
  if (call.core.arch().copiesOnlyBlocks && !call.core.isInLibrary) {
    // The 310P fills 512 bytes in each repeat, and ignores the other parameters.
    call.RequireRange("repeatTimes", repeats, 0, UINT8_MAX);
    blocks = dst.space == Space::kL1 ? kFractalBytes / kBlockBytes : 1, gap = 0;
  }
  call.RequireRange("repeatTimes", repeats, 0, INT16_MAX);
  call.RequireRange("blockNum", blocks, 0, INT16_MAX);
  call.RequireRange("dstGap", gap, 0, INT16_MAX);
  if (!repeats || !blocks) return;
  const uint64_t unit = dst.space == Space::kL1 ? kBlockBytes : kFractalBytes;
  call.Writes(dst, {blocks * unit, {{repeats, int64_t((blocks + gap) * unit)}}});
  call.Issue(repeats * blocks * unit, ExecuteFill, value);
}

}  // namespace ascendtile
