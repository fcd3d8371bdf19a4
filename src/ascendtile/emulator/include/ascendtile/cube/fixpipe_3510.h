// Fixpipe's parameters on the 950, which can also write columns, and reach the vector cores' UB.
#pragma once

#include "ascendtile/cube/fixpipe.h"

namespace AscendC {

enum class ReluMode { NO_RELU, NORMAL_RELU, SCALAR_RELU, VECTOR_RELU };
enum class ClipReluMode { NOCLIP_RELU, CLIP_RELU };

// The source's strides count rows of L0C, and the destination's elements.
struct Nz2DnParams {
  uint16_t dnNum = 1, srcNzMatrixStride = 0;
  uint32_t dstDnMatrixStride = 0;
  uint16_t srcNzC0Stride = 0;

  Nz2DnParams() = default;
  Nz2DnParams(uint16_t matrices, uint16_t srcMatrix, uint32_t dstMatrix, uint16_t srcRow)
      : dnNum(matrices), srcNzMatrixStride(srcMatrix), dstDnMatrixStride(dstMatrix), srcNzC0Stride(srcRow) {}
};

}  // namespace AscendC

namespace ascendtile {

// In the same units.
struct RowBatch {
  uint16_t ndNum = 1, srcNdStride = 0;
  uint32_t dstNdStride = 0;

  RowBatch() = default;
  RowBatch(uint16_t matrices, uint16_t srcMatrix, uint32_t dstMatrix)
      : ndNum(matrices), srcNdStride(srcMatrix), dstNdStride(dstMatrix) {}
};

// What all layouts share. `srcStride` counts rows, and `dstStride` elements.
struct ResultCopy {
  uint16_t nSize = 0, mSize = 0, srcStride = 0;
  uint32_t dstStride = 0;
  QuantMode_t quantPre = NoQuant;
  uint64_t deqScalar = 0;
  bool reluEn = false, isChannelSplit = false;
  uint8_t unitFlag = 0;
  // With 1 each vector core gets half of the rows, and with 2 half of the columns. With 0 one gets all.
  uint8_t dualDstCtl = 0;
  bool subBlockId = false;
  // CANN ignores these on this chip.
  AscendC::ReluMode preReluMode = AscendC::ReluMode::NO_RELU;
  AscendC::ClipReluMode preClipReluMode = AscendC::ClipReluMode::NOCLIP_RELU;
  uint64_t reluScalar = 0, vectorRelu = 0;
};

inline AscendC::Nz2DnParams BatchOf(uint8_t) { return {1, 0, 0, 1}; }
inline AscendC::Nz2DnParams BatchOf(RowBatch rows) {
  return {rows.ndNum, rows.srcNdStride, rows.dstNdStride, 1};
}
inline AscendC::Nz2DnParams BatchOf(AscendC::Nz2DnParams columns) { return columns; }

// `scales`, in L1, may be null.
ASCENDTILE_API void CopyOutResult(const Operand& dst, const Operand& src, const Operand* scales,
                                  const ResultCopy& params, const AscendC::Nz2DnParams& batch,
                                  AscendC::FixpipeConfig config, Site site);

}  // namespace ascendtile

namespace AscendC {

#if ASCENDTILE_ARCH == 3510
using Nz2NdParams = ascendtile::RowBatch;
#endif

template <CO2Layout format>
struct TransformParams {
  using PARAMS = Std::conditional_t<
      format == CO2Layout::NZ, uint8_t,
      Std::conditional_t<format == CO2Layout::ROW_MAJOR, ascendtile::RowBatch, Nz2DnParams>>;
};

template <CO2Layout format = CO2Layout::ROW_MAJOR>
struct FixpipeParamsArch3510 : ascendtile::ResultCopy {
  typename TransformParams<format>::PARAMS params{};

  FixpipeParamsArch3510() {}
  FixpipeParamsArch3510(uint16_t cols, uint16_t rows, uint16_t srcRows, uint32_t dstPitch)
      : ResultCopy{cols, rows, srcRows, dstPitch} {}
};

template <CO2Layout format = CO2Layout::ROW_MAJOR>
struct FixpipeParamsC310 : FixpipeParamsArch3510<format> {
  using FixpipeParamsArch3510<format>::FixpipeParamsArch3510;
};

template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, template <typename> class Dst,
          CO2Layout format>
inline void Fixpipe(const Dst<T>& dst, const LocalTensor<U>& src, const FixpipeParamsArch3510<format>& params,
                    ASCENDTILE_SITE) {
  static_assert(format == config.format, "the parameters are those of another layout than the config's");
  ascendtile::CopyOutResult(dst.operand, src.operand, nullptr, params, ascendtile::BatchOf(params.params),
                            config, site);
}

template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, template <typename> class Dst,
          CO2Layout format>
inline void Fixpipe(const Dst<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& cbufWorkspace,
                    const FixpipeParamsArch3510<format>& params, ASCENDTILE_SITE) {
  static_assert(format == config.format, "the parameters are those of another layout than the config's");
  ascendtile::CopyOutResult(dst.operand, src.operand, &cbufWorkspace.operand, params,
                            ascendtile::BatchOf(params.params), config, site);
}

}  // namespace AscendC
