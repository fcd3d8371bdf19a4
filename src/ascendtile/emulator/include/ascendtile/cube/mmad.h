// Mmad: matrix multiplication.
#pragma once

#include "ascendtile/framework/tensors.h"

namespace AscendC {

// C starts from zero with `cmatrixInitVal`, else from BT with `cmatrixSource`, else from itself.
struct MmadParams {
  uint16_t m = 0, n = 0, k = 0;
  uint8_t unitFlag = 0;
  bool cmatrixSource = false, cmatrixInitVal = true, isBias = false, kDirectionAlign = false;
  bool disableGemv = false;  // On the 950: a single row is still read from fractals.
  // The next fields are for earlier chips, and this chip ignores them.
  int32_t fmOffset = 0;
  bool enSsparse = false, enWinogradA = false, enWinogradB = false;

  MmadParams() = default;
  MmadParams(uint16_t rows, uint16_t cols, uint16_t depth, uint8_t unit, bool fromBias, bool clear)
      : m(rows), n(cols), k(depth), unitFlag(unit), cmatrixSource(fromBias), cmatrixInitVal(clear) {}
  MmadParams(uint16_t rows, uint16_t cols, uint16_t depth, bool accumulate, int32_t, bool, bool, bool)
      : m(rows), n(cols), k(depth), isBias(accumulate) {}
};

enum class HF32Mode { ENABLE, DISABLE };
enum class HF32TransMode { NEAREST_ZERO, NEAREST_EVEN };

ASCENDTILE_API void SetHF32Mode(bool enable, ASCENDTILE_SITE);
ASCENDTILE_API void SetHF32TransMode(bool tiesAway);
inline void SetHF32Mode(HF32Mode mode, ASCENDTILE_SITE) { SetHF32Mode(mode == HF32Mode::ENABLE, site); }
inline void SetHF32TransMode(HF32TransMode mode) { SetHF32TransMode(mode == HF32TransMode::NEAREST_ZERO); }

// The order in which the unit visits C's fractals changes no result.
inline void SetMMLayoutTransform(bool) {}
inline void SetMMRowMajor() {}
inline void SetMMColumnMajor() {}

}  // namespace AscendC

namespace ascendtile {

// An 8-bit float in L0 whose products take scales even in a plain `Mmad`, as those of 4 bits always do.
template <DType dtype>
struct Scaled : Minifloat<dtype> {};
template <DType dtype>
inline constexpr DType kDTypeOf<Scaled<dtype>> = dtype;
template <typename T>
constexpr bool kIsScaled = kDTypeOf<T> == DType::kF4E2M1 || kDTypeOf<T> == DType::kF4E1M2;
template <DType dtype>
inline constexpr bool kIsScaled<Scaled<dtype>> = true;

// `bias` may be null.
ASCENDTILE_API void MultiplyMatrices(const Operand& c, const Operand& a, const Operand& b,
                                     const Operand* bias, const AscendC::MmadParams& params, Site site,
                                     bool isScaled = false);
ASCENDTILE_API void MultiplySparse(const Operand& c, const Operand& a, const Operand& b,
                                   const AscendC::MmadParams& params, Site site);

}  // namespace ascendtile

namespace AscendC {

template <typename T, typename U, typename S>
inline void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter,
                 const MmadParams& params, ASCENDTILE_SITE) {
  ascendtile::MultiplyMatrices(dst.operand, fm.operand, filter.operand, nullptr, params, site,
                               ascendtile::kIsScaled<PrimT<U>>);
}

template <typename T, typename U, typename S, typename V>
inline void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter,
                 const LocalTensor<V>& bias, const MmadParams& params, ASCENDTILE_SITE) {
  ascendtile::MultiplyMatrices(dst.operand, fm.operand, filter.operand, &bias.operand, params, site,
                               ascendtile::kIsScaled<PrimT<U>>);
}

template <typename T, typename U, typename S>
inline void MmadMx(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter,
                   const MmadParams& params, ASCENDTILE_SITE) {
  ascendtile::MultiplyMatrices(dst.operand, fm.operand, filter.operand, nullptr, params, site, true);
}

template <typename T, typename U, typename S, typename V>
inline void MmadMx(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter,
                   const LocalTensor<V>& bias, const MmadParams& params, ASCENDTILE_SITE) {
  ascendtile::MultiplyMatrices(dst.operand, fm.operand, filter.operand, &bias.operand, params, site, true);
}

template <typename T, typename U>
inline void MmadWithSparse(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<U>& filter,
                           const MmadParams& params, ASCENDTILE_SITE) {
  ascendtile::MultiplySparse(dst.operand, fm.operand, filter.operand, params, site);
}

}  // namespace AscendC
