// Moving and filling fractals in L1, L0A and L0B.
#include "ascendtile/cube/matrix.h"
#include "instructions/call.h"
#include "instructions/simd.h"

namespace ascendtile {
namespace {

void ExecuteTransposed(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  for (uint32_t at = 0; at < src.pattern.axes[0].count; ++at) simd::TransposeFractal(dst.At(at), src.At(at));
}

// Two fractals make a square: one above the other for bytes, side by side for words.
template <typename T>
void ExecuteSquares(const Instruction& instruction) {
  constexpr uint32_t kSide = sizeof(T) == 1 ? 32 : 16, kWidth = kBlockBytes / sizeof(T);
  const auto fractalOf = [](uint32_t row, uint32_t col) { return row / kFractalRows + col / kWidth; };
  const auto offsetOf = [](uint32_t row, uint32_t col) {
    return row % kFractalRows * kBlockBytes + col % kWidth * sizeof(T);
  };
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  for (uint32_t square = 0; square < src.pattern.axes[0].count; ++square)
    for (uint32_t row = 0; row < kSide; ++row)
      for (uint32_t col = 0; col < kSide; ++col)
        std::memcpy(dst.At(fractalOf(row, col), square) + offsetOf(row, col),
                    src.At(square) + fractalOf(col, row) * kFractalBytes + offsetOf(col, row), sizeof(T));
}

void ExecuteFill(const Instruction& instruction) {
  const Access& dst = instruction.accesses[0];
  for (uint32_t at = 0; at < dst.pattern.axes[0].count; ++at) {
    FillWith(dst.At(at), dst.pattern.run, instruction.Params<uint64_t>(), Bytes(dst.operand.dtype));
  }
}

}  // namespace

void LoadFractals(const Operand& dst, const Operand& src, const AscendC::LoadData2DParams& params,
                  Site site) {
  Call call("LoadData", src.space == Space::kGm ? PIPE_MTE2 : PIPE_MTE1, site);
  if (!call.Serves(Space::kL1)) return;
  const bool toL0 = dst.space == Space::kL0A || dst.space == Space::kL0B;
  if (!(src.space == Space::kL1 ? toL0 : src.space == Space::kGm && (toL0 || dst.space == Space::kL1)))
    call.RefusePath(dst, src);
  if (params.ifTranspose && (src.space != Space::kL1 || Bits(src.dtype) != 16)) {
    call.Refuse("transposes only 16-bit elements, from L1", "use LoadDataWithTranspose");
  }
  if (!params.repeatTimes) return;
  const int64_t stride = int64_t(params.srcStride) * kFractalBytes;
  call.Writes(dst, {kFractalBytes, {{params.repeatTimes, (params.dstGap + 1) * kFractalBytes}}});
  call.Reads(Advance(src, params.startIndex * kFractalBytes),
             {kFractalBytes, {{params.repeatTimes, params.addrMode ? -stride : stride}}});
  call.Issue(params.repeatTimes * kFractalBytes, params.ifTranspose ? ExecuteTransposed : CopyRuns);
}

void LoadSquares(const Operand& dst, const Operand& src, const AscendC::LoadData2dTransposeParams& params,
                 Site site) {
  Call call("LoadDataWithTranspose", PIPE_MTE1, site);
  if (!call.Serves(Space::kL1)) return;
  call.RequireIn(src, {Space::kL1});
  call.RequireIn(dst, {Space::kL0A, Space::kL0B});
  call.RequireType(
      src, {DType::kI8, DType::kU8, DType::kF16, DType::kBF16, DType::kI32, DType::kU32, DType::kF32});
  if (!params.repeatTimes) return;
  const uint32_t bits = Bits(src.dtype), fractals = bits == 16 ? 1 : 2;
  const int64_t square = fractals * kFractalBytes, stride = params.srcStride * square;
  const Axis squares{params.repeatTimes, (params.dstGap + 1) * kFractalBytes};
  const Axis parts{fractals, (params.dstFracGap + 1) * kFractalBytes};
  call.Writes(dst, bits == 16 ? Pattern{kFractalBytes, {squares}} : Pattern{kFractalBytes, {parts, squares}});
  call.Reads(Advance(src, params.startIndex * square),
             {uint64_t(square), {{params.repeatTimes, params.addrMode ? -stride : stride}}});
  call.Issue(params.repeatTimes * square, bits == 16  ? ExecuteTransposed
                                          : bits == 8 ? ExecuteSquares<uint8_t>
                                                      : ExecuteSquares<uint32_t>);
}

void FillMatrix(const Operand& dst, uint32_t repeats, uint32_t blocks, uint32_t gap, uint64_t value,
                Site site) {
  Call call("Fill", dst.space == Space::kL1 ? PIPE_MTE2 : PIPE_MTE1, site);
  if (!call.Serves(Space::kL1)) return;
  call.RequireIn(dst, {Space::kL1, Space::kL0A, Space::kL0B});
  if (Bits(dst.dtype) != 16 && Bits(dst.dtype) != 32) call.RefuseType(dst.dtype);
  call.RequireRange("repeatTimes", repeats, 0, INT16_MAX);
  call.RequireRange("blockNum", blocks, 0, INT16_MAX);
  call.RequireRange("dstGap", gap, 0, INT16_MAX);
  if (!repeats || !blocks) return;
  const uint64_t unit = dst.space == Space::kL1 ? kBlockBytes : kFractalBytes;
  call.Writes(dst, {blocks * unit, {{repeats, int64_t((blocks + gap) * unit)}}});
  call.Issue(repeats * blocks * unit, ExecuteFill, value);
}

}  // namespace ascendtile
