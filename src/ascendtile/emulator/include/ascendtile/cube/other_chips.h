// The cube's calls for other chips. Sources that serve several chips name them, so they build, and are
// refused if they run.
#pragma once

#include "ascendtile/cube/mmad.h"
#include "ascendtile/framework/system.h"

namespace AscendC {

struct LoadData2DParamsV2 {
  uint32_t mStartPosition, kStartPosition;
  uint16_t mStep, kStep;
  int32_t srcStride;
  uint16_t dstStride;
  bool ifTranspose;
  uint8_t sid;

  LoadData2DParamsV2() = default;
  LoadData2DParamsV2(uint32_t, uint32_t, uint16_t, uint16_t, int32_t, uint16_t, bool, uint8_t) {}
};

struct LoadData2dTransposeParamsV2 {
  uint16_t startIndex, srcStride, dstGap, dstFracGap, srcFracGap;
  uint8_t repeatTimes, addrMode;

  explicit LoadData2dTransposeParamsV2(...) {}
};

template <typename T, template <typename> class Src>
inline void LoadData(const LocalTensor<T>&, const Src<T>&, const LoadData2DParamsV2&, ASCENDTILE_SITE) {
  ascendtile::RefuseCall("LoadData with LoadData2DParamsV2", site);
}

// The struct is a template parameter, so that a call with a braced list does not choose this overload.
template <typename T, typename Params, typename = decltype(Params::srcFracGap)>
inline void LoadDataWithTranspose(const LocalTensor<T>&, const LocalTensor<T>&, const Params&,
                                  ASCENDTILE_SITE) {
  ascendtile::RefuseCall("LoadDataWithTranspose with LoadData2dTransposeParamsV2", site);
}

template <typename T, typename Params>
ASCENDTILE_ABSENT(void, LoadDataWithStride, const LocalTensor<T>&, const LocalTensor<T>&, const Params&)
template <typename T>
ASCENDTILE_ABSENT(void, LoadDataUnzip, const LocalTensor<T>&, const GlobalTensor<T>&)
template <typename T>
ASCENDTILE_ABSENT(void, LoadUnzipIndex, const GlobalTensor<T>&, uint32_t)
template <typename T, typename U, typename S>
ASCENDTILE_ABSENT(void, MmadMx, const LocalTensor<T>&, const LocalTensor<U>&, const LocalTensor<S>&,
                  const MmadParams&)
template <typename T, typename U, typename S, typename V>
inline void MmadMx(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter,
                   const LocalTensor<V>&, const MmadParams& params, ASCENDTILE_SITE) {
  MmadMx(dst, fm, filter, params, site);
}

ASCENDTILE_ABSENT(void, SetFixPipeClipRelu, uint64_t)
template <typename T>
ASCENDTILE_ABSENT(void, SetFixPipeAddr, const LocalTensor<T>&, uint16_t)

}  // namespace AscendC
