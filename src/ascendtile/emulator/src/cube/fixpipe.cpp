// Fixpipe: drains L0C to GM, converting on the way.
#include "ascendtile/cube/matrix.h"
#include "instructions/call.h"
#include "instructions/simd.h"

namespace ascendtile {
namespace {

constexpr uint32_t kPanelCols = 16, kRowBytes = kPanelCols * 4;

// The source's axes are its panels and matrices; the destination's are its rows and matrices.
template <typename To, typename From>
void Execute(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  const bool relu = instruction.Params<bool>();
  const uint32_t cols = dst.pattern.run / sizeof(To);
  for (uint32_t matrix = 0; matrix < dst.pattern.axes[1].count; ++matrix) {
    for (uint32_t row = 0; row < dst.pattern.axes[0].count; ++row) {
      for (uint32_t col = 0; col < cols; col += kPanelCols) {
        From values[kPanelCols];
        std::memcpy(values, src.At(col / kPanelCols, matrix) + row * kRowBytes, kRowBytes);
        if (relu) {
          for (From& value : values) value = value < 0 ? 0 : value;
        }
        uint8_t* to = dst.At(row, matrix) + col * sizeof(To);
        const auto store = [&](uint32_t count) {
          if constexpr (std::is_same_v<To, From>) {
            std::memcpy(to, values, count * sizeof(To));
          } else {
            simd::ConvertFloats<To, From>(to, reinterpret_cast<const uint8_t*>(values), count);
          }
        };
        cols - col >= kPanelCols ? store(kPanelCols) : store(cols - col);
      }
    }
  }
}

Instruction::Executor ExecutorFor(Call& call, DType to, DType from, QuantMode_t mode) {
  if (from == DType::kF32 && to == DType::kF32 && mode == NoQuant) return Execute<float, float>;
  if (from == DType::kF32 && to == DType::kF16 && mode == F322F16) return Execute<half, float>;
  if (from == DType::kF32 && to == DType::kBF16 && mode == F322BF16) return Execute<bfloat16_t, float>;
  if (from == DType::kI32 && to == DType::kI32 && mode == NoQuant) return Execute<int32_t, int32_t>;
  call.Refuse(Format("cannot convert %s to %s with this quantPre", Name(from), Name(to)),
              "set quantPre to the mode that names the conversion");
}

}  // namespace

// The manual asks for an nSize that is a multiple of 16, but Huawei's own examples pass any for rows.
void DrainToRows(const Operand& dst, const Operand& src, const AscendC::FixpipeParamsV220& params,
                 Site site) {
  Call call("Fixpipe", PIPE_FIX, site);
  if (!call.Serves(Space::kL0C)) return;
  call.RequireIn(src, {Space::kL0C});
  call.RequireRange("nSize", params.nSize, 0, 4095);
  call.RequireRange("mSize", params.mSize, 0, 8192);
  const Instruction::Executor execute = ExecutorFor(call, dst.dtype, src.dtype, params.quantPre);
  if (!params.nSize || !params.mSize || !params.ndNum) return;
  call.RequireRange("dstStride", params.dstStride, 1, UINT32_MAX);
  call.RequireRange("srcNdStride", params.srcNdStride, 0, 512);
  const int64_t size = Bytes(dst.dtype);
  call.Writes(dst, {uint64_t(params.nSize * size),
                    {{params.mSize, params.dstStride * size}, {params.ndNum, params.dstNdStride * size}}});
  call.Reads(src, {params.mSize * kRowBytes,
                   {{uint32_t(CeilDiv(params.nSize, kPanelCols)), params.srcStride * kRowBytes},
                    {params.ndNum, params.srcNdStride * kFractalRows * kRowBytes}}});
  call.Issue(size * params.nSize * params.mSize * params.ndNum, execute, params.reluEn);
}

}  // namespace ascendtile
