// The copies that only the 950 has: in loops, along several axes, from DN to NZ, and from L1 to UB.
#pragma once

#include "ascendtile/framework/copy.h"

namespace AscendC {

enum class DataCopyMVType : uint8_t { UB_TO_OUT, OUT_TO_UB };

// Loop 1 is the inner one. The strides are in bytes, from start to start.
struct LoopModeParams {
  uint32_t loop1Size = 0, loop2Size = 0;
  uint64_t loop1SrcStride = 0, loop1DstStride = 0, loop2SrcStride = 0, loop2DstStride = 0;

  LoopModeParams() = default;
  LoopModeParams(uint32_t inner, uint32_t outer, uint64_t innerSrc, uint64_t innerDst, uint64_t outerSrc,
                 uint64_t outerDst)
      : loop1Size(inner),
        loop2Size(outer),
        loop1SrcStride(innerSrc),
        loop1DstStride(innerDst),
        loop2SrcStride(outerSrc),
        loop2DstStride(outerDst) {}
};

// A padding that is set here holds for every axis.
struct NdDmaConfig {
  static constexpr uint16_t unsetPad = 0xffff;

  bool isNearestValueMode = false;
  uint16_t loopLpSize = unsetPad, loopRpSize = unsetPad;
  bool ascOptimize = false;
};
using MultiCopyConfig = NdDmaConfig;
inline constexpr NdDmaConfig kDefaultNdDmaConfig{}, kDefaultMultiCopyConfig{};

// In elements, with the innermost axis first.
template <uint8_t rank>
struct MultiCopyLoopInfo {
  uint64_t loopSrcStride[rank] = {};
  uint32_t loopDstStride[rank] = {}, loopSize[rank] = {};
  uint8_t loopLpSize[rank] = {}, loopRpSize[rank] = {};
};
template <uint8_t rank>
using NdDmaLoopInfo = MultiCopyLoopInfo<rank>;

template <typename T, uint8_t rank>
struct MultiCopyParams {
  MultiCopyLoopInfo<rank> loopInfo;
  T constantValue;
};
template <typename T, uint8_t rank>
using NdDmaParams = MultiCopyParams<T, rank>;

// As `Nd2NzParams`, for a source that holds each matrix transposed: `dValue` rows of `nValue` elements.
struct Dn2NzParams {
  uint16_t dnNum = 0, nValue = 0;
  uint32_t dValue = 0;
  uint64_t srcDnMatrixStride = 0, srcDValue = 0;
  uint16_t dstNzC0Stride = 0, dstNzNStride = 0;
  uint32_t dstNzMatrixStride = 0;

  Dn2NzParams() = default;
  Dn2NzParams(uint16_t matrices, uint16_t rows, uint32_t cols, uint64_t srcMatrix, uint64_t srcColumn,
              uint16_t dstColumn, uint16_t dstRow, uint32_t dstMatrix)
      : dnNum(matrices),
        nValue(rows),
        dValue(cols),
        srcDnMatrixStride(srcMatrix),
        srcDValue(srcColumn),
        dstNzC0Stride(dstColumn),
        dstNzNStride(dstRow),
        dstNzMatrixStride(dstMatrix) {}
};

ASCENDTILE_API void SetLoopModePara(const LoopModeParams& loops, DataCopyMVType direction, ASCENDTILE_SITE);
ASCENDTILE_API void ResetLoopModePara(DataCopyMVType direction, ASCENDTILE_SITE);
// The emulator's copies see no stale cache.
inline void NdDmaDci() {}

}  // namespace AscendC

namespace ascendtile {

constexpr int kMaxCopyAxes = 5;

// One axis of a copy, in elements. `left` and `right` pad it in the destination.
struct CopyAxis {
  uint64_t srcStride;
  uint32_t dstStride, size, left, right;
};

// Without a `padValue`, the padding repeats the nearest element.
ASCENDTILE_API void CopyAxes(const Operand& dst, const Operand& src, const CopyAxis* axes, int rank,
                             const uint64_t* padValue, Site site);
// With `smallC0`, a row of the destination has four elements.
ASCENDTILE_API void CopyToFractals(const Operand& dst, const Operand& src, const NdToNz& params,
                                   bool isTransposed, bool smallC0, Site site);
ASCENDTILE_API void CopyToVectorCore(const Operand& dst, const Operand& src,
                                     const AscendC::DataCopyParams& params, int subBlock, Site site);

}  // namespace ascendtile

namespace AscendC {

template <typename T, uint8_t rank, const NdDmaConfig& config = kDefaultNdDmaConfig>
inline void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                     const MultiCopyParams<T, rank>& params, ASCENDTILE_SITE) {
  static_assert(rank >= 1 && rank <= ascendtile::kMaxCopyAxes, "a copy has one to five axes");
  const auto& loops = params.loopInfo;
  const auto pad = [](uint16_t all, uint8_t own) {
    return all == NdDmaConfig::unsetPad ? own : uint8_t(all);
  };
  ascendtile::CopyAxis axes[rank];
  for (int at = 0; at < rank; ++at) {
    axes[at] = {loops.loopSrcStride[at], loops.loopDstStride[at], loops.loopSize[at],
                pad(config.loopLpSize, loops.loopLpSize[at]), pad(config.loopRpSize, loops.loopRpSize[at])};
  }
  const uint64_t value = ascendtile::BitsOf(params.constantValue);
  ascendtile::CopyAxes(dst.operand, src.operand, axes, rank, config.isNearestValueMode ? nullptr : &value,
                       site);
}

template <typename T, bool enableSmallC0>
inline void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const ascendtile::NdToNz& params,
                     ASCENDTILE_SITE) {
  if (!enableSmallC0) return ascendtile::CopyNdToNz(dst.operand, src.operand, params, site);
  ascendtile::CopyToFractals(dst.operand, src.operand, params, false, true, site);
}

// The struct is a template parameter, so that a call with a braced list does not choose this overload.
template <typename T, bool enableSmallC0 = false, typename Params, typename = decltype(Params::dnNum)>
inline void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Params& params,
                     ASCENDTILE_SITE) {
  ascendtile::CopyToFractals(
      dst.operand, src.operand,
      {params.dnNum, params.nValue, params.dValue, params.srcDnMatrixStride, params.srcDValue,
       params.dstNzC0Stride, params.dstNzNStride, params.dstNzMatrixStride},
      true, enableSmallC0, site);
}

template <typename T, uint8_t subBlockId = 0>
inline void DataCopyL1ToUB(const LocalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params,
                           ASCENDTILE_SITE) {
  ascendtile::CopyToVectorCore(dst.operand, src.operand, params, subBlockId, site);
}

template <typename T, uint8_t subBlockId = 0>
inline void DataCopyL1ToUB(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
                           ASCENDTILE_SITE) {
  DataCopyL1ToUB<T, subBlockId>(dst, src, {1, uint16_t(count * sizeof(PrimT<T>) / 32), 0, 0}, site);
}

}  // namespace AscendC
