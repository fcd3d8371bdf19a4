// MX matrices, which have a scale for each 32 elements along K, on the 950.
#pragma once

#include "ascendtile/cube/load.h"
#include "ascendtile/cube/mmad.h"

namespace AscendC {

// A rectangle of blocks of scales: `x` counts 16 rows or columns of the matrix, and `y` 64 elements of K. The
// strides are those along `x`.
struct LoadData2DMxParams {
  uint16_t xStartPosition = 0, yStartPosition = 0;
  uint8_t xStep = 0, yStep = 0;
  uint16_t srcStride = 0, dstStride = 0;

  LoadData2DMxParams() = default;
  LoadData2DMxParams(uint16_t firstX, uint16_t firstY, uint8_t countX, uint8_t countY, uint16_t srcPitch,
                     uint16_t dstPitch)
      : xStartPosition(firstX),
        yStartPosition(firstY),
        xStep(countX),
        yStep(countY),
        srcStride(srcPitch),
        dstStride(dstPitch) {}
};

using mx_fp8_e4m3_t = ascendtile::Scaled<ascendtile::DType::kF8E4M3>;
using mx_fp8_e5m2_t = ascendtile::Scaled<ascendtile::DType::kF8E5M2>;

}  // namespace AscendC

namespace ascendtile {

// The scales go beside `matrix`, which is in L0.
ASCENDTILE_API void LoadScales(const Operand& matrix, const Operand& scales,
                               const AscendC::LoadData2DMxParams& params, Site site);

}  // namespace ascendtile

namespace AscendC {

template <typename T, typename U = T>
inline void LoadData(const LocalTensor<U>& dst, const LocalTensor<T>& src,
                     const LocalTensor<ascendtile::Minifloat<ascendtile::DType::kF8E8M0>>& srcMx,
                     const LoadData2DParamsV2& params, const LoadData2DMxParams& mxParams, ASCENDTILE_SITE) {
  static_assert(ascendtile::kDTypeOf<PrimT<T>> == ascendtile::kDTypeOf<PrimT<U>>,
                "a load keeps the elements' format");
  ascendtile::LoadRectangle(dst.operand, src.operand, params, site);
  ascendtile::LoadScales(dst.operand, srcMx.operand, mxParams, site);
}

}  // namespace AscendC
