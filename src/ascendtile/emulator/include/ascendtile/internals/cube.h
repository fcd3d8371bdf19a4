// The layer below the cube's basic calls.
#pragma once

#include "ascendtile/cube.h"

namespace AscendC {

template <typename T, template <typename> class Src, typename Params>
inline void LoadDataImpl(const LocalTensor<T>& dst, const Src<T>& src, const Params& params,
                         ASCENDTILE_SITE) {
  LoadData(dst, src, params, site);
}

template <typename T, const IsResetLoad3dConfig& config, typename U = PrimT<T>>
inline void LoadDataImpl(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                         const LoadData3DParamsV2<U>& params, ASCENDTILE_SITE) {
  LoadData<T, config>(dst, src, params, site);
}

template <typename T, typename U, typename S>
inline void MmadImpl(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter,
                     const MmadParams& params, ASCENDTILE_SITE) {
  Mmad(dst, fm, filter, params, site);
}

template <typename T, typename U, typename S, typename V>
inline void MmadImpl(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter,
                     const LocalTensor<V>& bias, const MmadParams& params, ASCENDTILE_SITE) {
  Mmad(dst, fm, filter, bias, params, site);
}

inline void Load3DSetFMatrixCal(uint16_t l1H, uint16_t l1W, const uint8_t padList[4], ASCENDTILE_SITE) {
  SetFmatrix(l1H, l1W, padList, FmatrixMode::FMATRIX_LEFT, site);
}

inline void Load3DSetFMatrixBCal(uint16_t l1H, uint16_t l1W, const uint8_t padList[4], ASCENDTILE_SITE) {
  SetFmatrix(l1H, l1W, padList, FmatrixMode::FMATRIX_RIGHT, site);
}

template <typename T>
inline void Load3DSetPaddingCal(T value) {
  SetLoadDataPaddingValue(value);
}

// The register's fields are the arguments of `SetFixpipeNz2ndFlag`, from its low bits up.
inline void SetNdParaImpl(uint64_t bits, ASCENDTILE_SITE) {
  SetFixpipeNz2ndFlag(uint16_t(bits), uint16_t(bits >> 16), uint16_t(bits >> 32), site);
}

}  // namespace AscendC
