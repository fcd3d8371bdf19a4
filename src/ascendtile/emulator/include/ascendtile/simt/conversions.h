// A thread's conversions. A suffix names the rounding: to nearest, to zero, down, up, away, or to odd.
#pragma once

#include "ascendtile/simt/functions.h"

#define ASCENDTILE_CONVERSION(name, To, From, mode, saturates)                             \
  inline To name(From x) {                                                                 \
    return ascendtile::simt::Converted<To>(x, AscendC::RoundMode::CAST_##mode, saturates); \
  }
#define ASCENDTILE_EACH_ROUNDING(name, suffix, To, From, saturates)     \
  ASCENDTILE_CONVERSION(name##_rn##suffix, To, From, RINT, saturates)   \
  ASCENDTILE_CONVERSION(name##_rz##suffix, To, From, TRUNC, saturates)  \
  ASCENDTILE_CONVERSION(name##_rd##suffix, To, From, FLOOR, saturates)  \
  ASCENDTILE_CONVERSION(name##_ru##suffix, To, From, CEIL, saturates)   \
  ASCENDTILE_CONVERSION(name##_rna##suffix, To, From, ROUND, saturates) \
  ASCENDTILE_CONVERSION(name##_ro##suffix, To, From, ODD, saturates)
#define ASCENDTILE_ROUNDED(name, To, From) ASCENDTILE_EACH_ROUNDING(name, , To, From, false)
#define ASCENDTILE_MAYBE_SATURATED(name, To, From) \
  ASCENDTILE_ROUNDED(name, To, From) ASCENDTILE_EACH_ROUNDING(name, _sat, To, From, true)
// From a float to its own type, a conversion rounds to a whole number.
#define ASCENDTILE_WITH_INTEGERS(name, T)                   \
  ASCENDTILE_ROUNDED(__##name##2##name, T, T)               \
  ASCENDTILE_ROUNDED(__##name##2int, int, T)                \
  ASCENDTILE_ROUNDED(__##name##2uint, unsigned, T)          \
  ASCENDTILE_ROUNDED(__##name##2ll, long long, T)           \
  ASCENDTILE_ROUNDED(__##name##2ull, unsigned long long, T) \
  ASCENDTILE_MAYBE_SATURATED(__int2##name, T, int)          \
  ASCENDTILE_MAYBE_SATURATED(__uint2##name, T, unsigned)    \
  ASCENDTILE_ROUNDED(__ll2##name, T, long long)             \
  ASCENDTILE_ROUNDED(__ull2##name, T, unsigned long long)
#define ASCENDTILE_WITH_FLOATS(name, T, Pair)                                          \
  ASCENDTILE_MAYBE_SATURATED(__float2##name, T, float)                                 \
  ASCENDTILE_MAYBE_SATURATED(__float22##name##2, Pair, float2)                         \
  inline T __float2##name(float x) { return x; }                                       \
  inline float __##name##2float(T x) { return x; }                                     \
  inline float2 __##name##22float2(Pair x) { return {x.x, x.y}; }                      \
  inline Pair __float2##name##2_rn(float x) { return {x, x}; }                         \
  inline Pair __floats2##name##2_rn(float x, float y) { return {x, y}; }               \
  inline T __ushort_as_##name(uint16_t bits) { return ascendtile::FromBits<T>(bits); } \
  inline uint16_t __##name##_as_ushort(T x) { return x.bits; }

ASCENDTILE_WITH_INTEGERS(float, float)
ASCENDTILE_WITH_INTEGERS(half, half)
ASCENDTILE_WITH_INTEGERS(bfloat16, bfloat16_t)
ASCENDTILE_WITH_FLOATS(half, half, half2)
ASCENDTILE_WITH_FLOATS(bfloat16, bfloat16_t, bfloat16x2_t)
ASCENDTILE_MAYBE_SATURATED(__bfloat162half, half, bfloat16_t)
ASCENDTILE_ROUNDED(__half2bfloat16, bfloat16_t, half)

#define ASCENDTILE_WITH_HIFLOAT8(name)                                             \
  ASCENDTILE_CONVERSION(__##name##2hif82_rna, hifloat8x2_t, name, ROUND, false)    \
  ASCENDTILE_CONVERSION(__##name##2hif82_rna_sat, hifloat8x2_t, name, ROUND, true) \
  ASCENDTILE_CONVERSION(__##name##2hif82_rh, hifloat8x2_t, name, HYBRID, false)    \
  ASCENDTILE_CONVERSION(__##name##2hif82_rh_sat, hifloat8x2_t, name, HYBRID, true) \
  ASCENDTILE_CONVERSION(__hif822##name, name, hifloat8x2_t, RINT, false)
ASCENDTILE_WITH_HIFLOAT8(float2)
ASCENDTILE_WITH_HIFLOAT8(half2)
ASCENDTILE_CONVERSION(__e4m3x22float2, float2, float8_e4m3x2_t, RINT, false)
ASCENDTILE_CONVERSION(__e5m2x22float2, float2, float8_e5m2x2_t, RINT, false)

enum __asc_fp8_interpretation_t { __ASC_E4M3, __ASC_E5M2 };
enum __asc_saturation_t { __ASC_NOSAT, __ASC_SATFINITE };
using __asc_fp8x2_storage_t = uint16_t;

inline __asc_fp8x2_storage_t __asc_cvt_float2_to_fp8x2(float2 x, __asc_saturation_t saturation,
                                                       __asc_fp8_interpretation_t format) {
  using namespace ascendtile;
  constexpr AscendC::RoundMode kMode = AscendC::RoundMode::CAST_RINT;
  return format == __ASC_E4M3 ? BitsOf(simt::Converted<float8_e4m3x2_t>(x, kMode, saturation))
                              : BitsOf(simt::Converted<float8_e5m2x2_t>(x, kMode, saturation));
}

inline int __float_as_int(float x) { return ascendtile::BitCast<int>(x); }
inline unsigned __float_as_uint(float x) { return ascendtile::BitCast<unsigned>(x); }
inline float __int_as_float(int x) { return ascendtile::BitCast<float>(x); }
inline float __uint_as_float(unsigned x) { return ascendtile::BitCast<float>(x); }
