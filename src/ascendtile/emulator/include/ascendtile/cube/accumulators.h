// The 310P's copies between UB and L0C.
#pragma once

#include "ascendtile/framework/copy.h"

namespace ascendtile {

ASCENDTILE_API void CopyEnhanced(const Operand& dst, const Operand& src,
                                 const AscendC::DataCopyParams& params,
                                 const AscendC::DataCopyEnhancedParams& enhanced, Site site);
// Each 16 elements of `src` become all the rows of a fractal. `srcGap` counts blocks, and `dstGap` fractals.
ASCENDTILE_API void BroadcastRows(const Operand& dst, const Operand& src, int32_t bursts, uint8_t length,
                                  uint8_t srcGap, uint8_t dstGap, Site site);

}  // namespace ascendtile

namespace AscendC {

template <typename T, typename U, typename I, typename J>
inline void DataCopy(const ascendtile::Tensor<T, I>& dst, const ascendtile::Tensor<U, J>& src,
                     const DataCopyParams& params, const DataCopyEnhancedParams& enhanced, ASCENDTILE_SITE) {
  ascendtile::CopyEnhanced(dst.operand, src.operand, params, enhanced, site);
}

template <typename T, typename U>
inline void BroadCastVecToMM(const LocalTensor<T>& dst, const LocalTensor<U>& src, int32_t blockCount,
                             uint8_t blockLen, uint8_t srcGap, uint8_t dstGap, ASCENDTILE_SITE) {
  ascendtile::BroadcastRows(dst.operand, src.operand, blockCount, blockLen, srcGap, dstGap, site);
}

}  // namespace AscendC
