// The maths of `AscendC::Simt`. Most of it is the host's, in float.
#pragma once

#include "ascendtile/simt/types.h"
#include "ascendtile/vector/elementwise.h"

namespace ascendtile::simt {

// The functions that C's library may lack.
enum class Special : uint8_t { kSinPi, kCosPi, kTanPi, kErfInv, kErfcInv, kErfcx, kBesselI0, kBesselI1 };

ASCENDTILE_API __attribute__((const)) float Evaluate(Special function, float x);
ASCENDTILE_API __attribute__((const)) uint64_t ConvertBits(DType to, DType from, uint64_t bits,
                                                           AscendC::RoundMode mode, bool saturates);

// A conversion to an integer always saturates.
template <typename To, typename From>
inline To Converted(From value, AscendC::RoundMode mode, bool saturates = false) {
  if constexpr (kPartDTypeOf<To> != kDTypeOf<To>) {
    using Part = decltype(To::x);
    return {Converted<Part>(value.x, mode, saturates), Converted<Part>(value.y, mode, saturates)};
  } else {
    return FromBits<To>(ConvertBits(kDTypeOf<To>, kDTypeOf<From>, BitsOf(value), mode, saturates));
  }
}

}  // namespace ascendtile::simt

namespace AscendC::Simt {

enum class SatMode { NO_SAT, SAT };

// clang-format off
#define ASCENDTILE_LIBRARY_FUNCTIONS(X) \
  X(Acos, acos) X(Acosh, acosh) X(Asin, asin) X(Asinh, asinh) X(Atan, atan) X(Atanh, atanh) X(Cbrt, cbrt) \
  X(Ceil, ceil) X(Cos, cos) X(Cosh, cosh) X(Erf, erf) X(Erfc, erfc) X(Exp, exp) X(Exp10, exp10) X(Exp2, exp2) \
  X(Expm1, expm1) X(Floor, floor) X(J0, j0) X(J1, j1) X(Lgamma, lgamma) X(Log, log) X(Log10, log10) \
  X(Log1p, log1p) X(Log2, log2) X(Logb, logb) X(NearbyInt, nearbyint) X(Rint, rint) X(Round, round) \
  X(Sin, sin) X(Sinh, sinh) X(Sqrt, sqrt) X(Tan, tan) X(Tanh, tanh) X(Tgamma, tgamma) X(Trunc, trunc) \
  X(Y0, y0) X(Y1, y1)
// clang-format on
#define ASCENDTILE_OF_ONE(name, ...) \
  template <typename T>              \
  inline T name(T value) {           \
    const float x = value;           \
    return T(__VA_ARGS__);           \
  }
#define ASCENDTILE_OF_TWO(name, ...)                    \
  template <typename T>                                 \
  inline T name(T first, ascendtile::Given<T> second) { \
    const float x = first, y = second;                  \
    return T(__VA_ARGS__);                              \
  }
#define ASCENDTILE_FROM_LIBRARY(name, function) ASCENDTILE_OF_ONE(name, libm::function##f(x))
#define ASCENDTILE_SPECIAL(name, function) \
  ASCENDTILE_OF_ONE(name, ascendtile::simt::Evaluate(ascendtile::simt::Special::function, x))

namespace libm {
// Declared here, so that no kernel has to parse <math.h>.
#define ASCENDTILE_DECLARE(name, function) float function##f(float) __asm__(#function "f");
ASCENDTILE_LIBRARY_FUNCTIONS(ASCENDTILE_DECLARE)
float jnf(int, float) __asm__("jnf");
float ynf(int, float) __asm__("ynf");
}  // namespace libm

ASCENDTILE_LIBRARY_FUNCTIONS(ASCENDTILE_FROM_LIBRARY)
ASCENDTILE_SPECIAL(Sinpi, kSinPi)
ASCENDTILE_SPECIAL(Cospi, kCosPi)
ASCENDTILE_SPECIAL(Tanpi, kTanPi)
ASCENDTILE_SPECIAL(Erfinv, kErfInv)
ASCENDTILE_SPECIAL(Erfcinv, kErfcInv)
ASCENDTILE_SPECIAL(Erfcx, kErfcx)
ASCENDTILE_SPECIAL(CylBesselI0, kBesselI0)
ASCENDTILE_SPECIAL(CylBesselI1, kBesselI1)
ASCENDTILE_OF_ONE(Rsqrt, 1 / __builtin_sqrt(x))
ASCENDTILE_OF_ONE(Rcbrt, 1 / __builtin_cbrt(x))
ASCENDTILE_OF_ONE(Normcdf, __builtin_erfc(x * -0.7071067811865476) / 2)
ASCENDTILE_OF_TWO(Atan2, __builtin_atan2f(x, y))
ASCENDTILE_OF_TWO(CopySign, __builtin_copysignf(x, y))
ASCENDTILE_OF_TWO(Fdim, __builtin_fdimf(x, y))
ASCENDTILE_OF_TWO(Hypot, __builtin_hypotf(x, y))
ASCENDTILE_OF_TWO(Mod, __builtin_fmodf(x, y))
ASCENDTILE_OF_TWO(NextAfter, __builtin_nextafterf(x, y))
ASCENDTILE_OF_TWO(Pow, __builtin_powf(x, y))
ASCENDTILE_OF_TWO(Remainder, __builtin_remainderf(x, y))
ASCENDTILE_OF_TWO(Rhypot, 1 / __builtin_hypot(x, y))

inline float Jn(int order, float x) { return libm::jnf(order, x); }
inline float Yn(int order, float x) { return libm::ynf(order, x); }
inline int Ilogb(float x) { return __builtin_ilogbf(x); }
inline float Ldexp(float x, int exponent) { return __builtin_ldexpf(x, exponent); }
inline float ScaLbn(float x, long exponent) { return __builtin_scalblnf(x, exponent); }
inline float Frexp(float x, int& exponent) { return __builtin_frexpf(x, &exponent); }
inline float RemQuo(float x, float y, int* quotient) { return __builtin_remquof(x, y, quotient); }
inline void Sincos(float x, float& sine, float& cosine) { sine = Sin(x), cosine = Cos(x); }
inline void Sincospi(float x, float& sine, float& cosine) { sine = Sinpi(x), cosine = Cospi(x); }

inline float Norm(int count, const float* values) {
  double sum = 0;
  for (int at = 0; at < count; ++at) sum += double(values[at]) * values[at];
  return __builtin_sqrt(sum);
}
inline float Norm4d(float a, float b, float c, float d) { return Hypot(Hypot(a, b), Hypot(c, d)); }
inline float Norm3d(float a, float b, float c) { return Norm4d(a, b, c, 0); }
inline float Rnorm(int count, const float* values) { return 1 / Norm(count, values); }
inline float Rnorm4d(float a, float b, float c, float d) { return 1 / Norm4d(a, b, c, d); }
inline float Rnorm3d(float a, float b, float c) { return 1 / Norm3d(a, b, c); }

inline bool IsFinite(float x) { return __builtin_isfinite(x); }
inline bool IsInf(float x) { return __builtin_isinf(x); }
inline bool IsNan(float x) { return x != x; }

template <typename T>
inline T Abs(T x) {
  return x <= T(0) ? T(T(0) - x) : x;
}
// Of a number and NaN, these give the number.
template <typename T>
inline T Max(T x, T y) {
  return y > x || x != x ? y : x;
}
template <typename T>
inline T Min(T x, T y) {
  return y < x || x != x ? y : x;
}
template <typename T>
inline T Fma(T x, T y, T z) {
  if constexpr (__is_class(T))
    return ascendtile::simt::Converted<T>(double(x) * double(y) + double(z), RoundMode::CAST_RINT);
  else
    return __builtin_fmaf(x, y, z);
}

template <typename T, typename U, RoundMode mode, SatMode saturation = SatMode::NO_SAT>
inline T Cast(U x) {
  return ascendtile::simt::Converted<T>(x, mode, saturation == SatMode::SAT);
}

template <typename T>
inline T MulHi(T x, T y) {
  using Wide = Std::conditional_t<(T(-1) < 0), __int128, unsigned __int128>;
  return T(Wide(x) * y >> 8 * sizeof(T));
}
// Divides by the number that `magic` and `shift` were made for.
template <typename T>
inline T UintDiv(T dividend, T magic, T shift) {
  return T(MulHi(dividend, magic) + dividend) >> shift;
}
template <typename T>
inline int32_t Popc(T x) {
  return __builtin_popcountll(ascendtile::BitsOf(x));
}
template <typename T>
inline int32_t Clz(T x) {
  return x ? __builtin_clzll(ascendtile::BitsOf(x)) - 8 * (8 - sizeof(T)) : 8 * sizeof(T);
}
template <typename T>
inline int32_t Ffs(T x) {
  return __builtin_ffsll(x);
}
template <typename T>
inline T Brev(T x) {
  uint64_t reversed = 0;
  for (uint32_t bit = 0; bit < 8 * sizeof(T); ++bit) reversed = reversed << 1 | (uint64_t(x) >> bit & 1);
  return T(reversed);
}
// Each of the selector's low four nibbles picks one of the eight bytes.
inline uint32_t BytePerm(uint32_t low, uint32_t high, uint32_t selector) {
  uint32_t picked = 0;
  for (int at = 0; at < 4; ++at)
    picked |= uint32_t(uint8_t((uint64_t(high) << 32 | low) >> 8 * (selector >> 4 * at & 7))) << 8 * at;
  return picked;
}

}  // namespace AscendC::Simt

namespace AscendC {

// Prepares `Simt::UintDiv`, which is exact while both numbers leave their top bit clear.
template <typename T>
inline void GetUintDivMagicAndShift(T& magic, T& shift, T divisor) {
  static_assert(Std::is_same_v<T, uint32_t> || Std::is_same_v<T, uint64_t>, "it takes uint32_t or uint64_t");
  using Wide = unsigned __int128;
  for (shift = 0; Wide(1) << shift < divisor;) ++shift;
  magic = T((((Wide(1) << shift) - divisor) << 8 * sizeof(T)) / divisor + 1);
}

}  // namespace AscendC
