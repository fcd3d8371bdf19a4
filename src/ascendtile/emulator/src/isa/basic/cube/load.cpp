// Moving and filling fractals in L1, L0A and L0B.
#include "ascendtile/cube/load.h"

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

// The destination's axes are the squares, then the fractals of one.
template <void (*transpose)(uint8_t*, const uint8_t*), uint32_t fractals>
void ExecuteSquares(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  alignas(64) uint8_t square[fractals * kFractalBytes];
  for (uint32_t at = 0; at < src.pattern.axes[0].count; ++at) {
    transpose(fractals == 1 ? dst.At(at) : square, src.At(at));
    for (uint32_t part = 0; fractals > 1 && part < fractals; ++part)
      std::memcpy(dst.At(at, part), square + part * kFractalBytes, kFractalBytes);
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
  if (fromGm) call.record.pipe = PIPE_MTE2;
  if (!call.Serves(Space::kL1)) return;
  const bool toL0 = dst.space == Space::kL0A || dst.space == Space::kL0B;
  if (!(src.space == Space::kL1 ? toL0 : fromGm && (toL0 || dst.space == Space::kL1)))
    call.RefusePath(dst, src);
  call.RequireType(src);
  if (fromGm && src.dtype == DType::kI4) call.Refuse("loads int4 only from L1", "load it from GM as int8");
  if (params.ifTranspose && (fromGm || Bits(src.dtype) != 16)) {
    call.Refuse("transposes only 16-bit elements, from L1", "use LoadDataWithTranspose");
  }
  if (!params.repeatTimes) return;
  // CANN passes `addrMode` on only for a load into L1.
  const int64_t stride = int64_t(params.srcStride) * kFractalBytes * (params.addrMode && !toL0 ? -1 : 1);
  call.Writes(dst, {kFractalBytes, {{params.repeatTimes, (params.dstGap + 1) * kFractalBytes}}});
  call.Reads(Advance(src, params.startIndex * kFractalBytes),
             {kFractalBytes, {{params.repeatTimes, stride}}});
  call.Issue(params.repeatTimes * kFractalBytes, params.ifTranspose ? SquareOf(src.dtype).execute : CopyRuns);
}

// The manual describes a descending `addrMode`, but CANN never passes it to this chip.
void LoadSquares(const Operand& dst, const Operand& src, const AscendC::LoadData2dTransposeParams& params,
                 Site site) {
  Call call(opcodes::kLoadTransposed, site);
  if (!call.Serves(Space::kL1)) return;
  call.RequireIn(src, {Space::kL1});
  call.RequireIn(dst, {Space::kL0A, Space::kL0B});
  call.RequireType(src);
  if (src.dtype == DType::kI4 && dst.space == Space::kL0A) call.Refuse("transposes int4 only into L0B");
  if (!params.repeatTimes) return;
  const Square square = SquareOf(src.dtype);
  const int64_t bytes = square.fractals * kFractalBytes;
  call.Writes(dst, {kFractalBytes,
                    {{params.repeatTimes, (params.dstGap + 1) * kFractalBytes},
                     {square.fractals, (params.dstFracGap + 1) * kFractalBytes}}});
  call.Reads(Advance(src, params.startIndex * bytes),
             {uint64_t(bytes), {{params.repeatTimes, params.srcStride * bytes}}});
  call.Issue(params.repeatTimes * bytes, square.execute);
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
