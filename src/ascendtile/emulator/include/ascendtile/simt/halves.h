// A thread's functions of `half` and `bfloat16_t`, and of pairs of them.
#pragma once

#include "ascendtile/simt/functions.h"

#define ASCENDTILE_SHORT ascendtile::Float16<Format>
#define ASCENDTILE_SHORTS ascendtile::Float16Pair<Format>

// Each function of one value has a twin that works on both halves of a pair.
#define ASCENDTILE_SHORT_UNARY(name, twin, ...)        \
  template <typename Format>                           \
  inline ASCENDTILE_SHORT name(ASCENDTILE_SHORT x) {   \
    return __VA_ARGS__;                                \
  }                                                    \
  template <typename Format>                           \
  inline ASCENDTILE_SHORTS twin(ASCENDTILE_SHORTS x) { \
    return {name(x.x), name(x.y)};                     \
  }
#define ASCENDTILE_SHORT_BINARY(name, twin, ...)                            \
  template <typename Format>                                                \
  inline ASCENDTILE_SHORT name(ASCENDTILE_SHORT x, ASCENDTILE_SHORT y) {    \
    return __VA_ARGS__;                                                     \
  }                                                                         \
  template <typename Format>                                                \
  inline ASCENDTILE_SHORTS twin(ASCENDTILE_SHORTS x, ASCENDTILE_SHORTS y) { \
    return {name(x.x, y.x), name(x.y, y.y)};                                \
  }
#define ASCENDTILE_SHORT_TERNARY(name, twin, ...)                                                \
  template <typename Format>                                                                     \
  inline ASCENDTILE_SHORT name(ASCENDTILE_SHORT x, ASCENDTILE_SHORT y, ASCENDTILE_SHORT z) {     \
    return __VA_ARGS__;                                                                          \
  }                                                                                              \
  template <typename Format>                                                                     \
  inline ASCENDTILE_SHORTS twin(ASCENDTILE_SHORTS x, ASCENDTILE_SHORTS y, ASCENDTILE_SHORTS z) { \
    return {name(x.x, y.x, z.x), name(x.y, y.y, z.y)};                                           \
  }
#define ASCENDTILE_SHORT_MATHS(name, Function) \
  ASCENDTILE_SHORT_UNARY(h##name, h2##name, AscendC::Simt::Function(x))

// Of pairs, a comparison gives 1 or 0 for each half, a mask for each, or whether it holds for both.
#define ASCENDTILE_SHORT_TEST(name, ...)                                             \
  template <typename Format>                                                         \
  inline bool __h##name(ASCENDTILE_SHORT x, ASCENDTILE_SHORT y) {                    \
    return __VA_ARGS__;                                                              \
  }                                                                                  \
  template <typename Format>                                                         \
  inline ASCENDTILE_SHORTS __h##name##x2(ASCENDTILE_SHORTS x, ASCENDTILE_SHORTS y) { \
    return {__h##name(x.x, y.x), __h##name(x.y, y.y)};                               \
  }                                                                                  \
  template <typename Format>                                                         \
  inline unsigned __h##name##x2_mask(ASCENDTILE_SHORTS x, ASCENDTILE_SHORTS y) {     \
    return __h##name(x.x, y.x) * 0xffffu | __h##name(x.y, y.y) * 0xffff0000u;        \
  }                                                                                  \
  template <typename Format>                                                         \
  inline bool __hb##name##x2(ASCENDTILE_SHORTS x, ASCENDTILE_SHORTS y) {             \
    return __h##name(x.x, y.x) && __h##name(x.y, y.y);                               \
  }
// With the suffix `u`, a comparison with NaN holds.
#define ASCENDTILE_SHORT_COMPARISON(name, op)             \
  ASCENDTILE_SHORT_TEST(name, x == x && y == y && x op y) \
  ASCENDTILE_SHORT_TEST(name##u, x != x || y != y || x op y)

ASCENDTILE_SHORT_MATHS(ceil, Ceil)
ASCENDTILE_SHORT_MATHS(cos, Cos)
ASCENDTILE_SHORT_MATHS(exp, Exp)
ASCENDTILE_SHORT_MATHS(exp10, Exp10)
ASCENDTILE_SHORT_MATHS(exp2, Exp2)
ASCENDTILE_SHORT_MATHS(floor, Floor)
ASCENDTILE_SHORT_MATHS(log, Log)
ASCENDTILE_SHORT_MATHS(log10, Log10)
ASCENDTILE_SHORT_MATHS(log2, Log2)
ASCENDTILE_SHORT_MATHS(rint, Rint)
ASCENDTILE_SHORT_MATHS(rsqrt, Rsqrt)
ASCENDTILE_SHORT_MATHS(sin, Sin)
ASCENDTILE_SHORT_MATHS(sqrt, Sqrt)
ASCENDTILE_SHORT_MATHS(tanh, Tanh)
ASCENDTILE_SHORT_MATHS(trunc, Trunc)
ASCENDTILE_SHORT_UNARY(hrcp, h2rcp, 1 / float(x))
ASCENDTILE_SHORT_UNARY(__habs, __habsx2, __builtin_fabsf(x))
ASCENDTILE_SHORT_UNARY(__hneg, __hnegx2, -x)
ASCENDTILE_SHORT_BINARY(__hadd, __haddx2, x + y)
ASCENDTILE_SHORT_BINARY(__hsub, __hsubx2, x - y)
ASCENDTILE_SHORT_BINARY(__hmul, __hmulx2, (x * y))
ASCENDTILE_SHORT_BINARY(__hdiv, __hdivx2, x / y)
ASCENDTILE_SHORT_BINARY(__hmax, __hmaxx2, AscendC::Simt::Max(x, y))
ASCENDTILE_SHORT_BINARY(__hmin, __hminx2, AscendC::Simt::Min(x, y))
ASCENDTILE_SHORT_BINARY(__hmax_nan, __hmaxx2_nan, x > y || x != x ? x : y)
ASCENDTILE_SHORT_BINARY(__hmin_nan, __hminx2_nan, x < y || x != x ? x : y)
ASCENDTILE_SHORT_TERNARY(__hfma, __hfmax2, AscendC::Simt::Fma(x, y, z))
ASCENDTILE_SHORT_TERNARY(__hfma_relu, __hfmax2_relu, __hmax_nan(__hfma(x, y, z), ASCENDTILE_SHORT(0)))
ASCENDTILE_SHORT_COMPARISON(eq, ==)
ASCENDTILE_SHORT_COMPARISON(ne, !=)
ASCENDTILE_SHORT_COMPARISON(lt, <)
ASCENDTILE_SHORT_COMPARISON(le, <=)
ASCENDTILE_SHORT_COMPARISON(gt, >)
ASCENDTILE_SHORT_COMPARISON(ge, >=)

#define ASCENDTILE_SHORT_PARTS(name, T, Pair)                                                   \
  inline bool __hisnan(T x) { return x != x; }                                                  \
  inline bool __hisinf(T x) { return __builtin_isinf(float(x)); }                               \
  inline Pair __isnanx2(Pair x) { return {__hisnan(x.x), __hisnan(x.y)}; }                      \
  inline Pair make_##name##2(T x, T y) { return {x, y}; }                                       \
  inline Pair __halves2##name##2(T x, T y) { return {x, y}; }                                   \
  inline Pair __##name##2##name##2(T x) { return {x, x}; }                                      \
  inline T __low2##name(Pair x) { return x.x; }                                                 \
  inline T __high2##name(Pair x) { return x.y; }                                                \
  inline float __low2float(Pair x) { return x.x; }                                              \
  inline float __high2float(Pair x) { return x.y; }                                             \
  inline Pair __low2##name##2(Pair x) { return {x.x, x.x}; }                                    \
  inline Pair __high2##name##2(Pair x) { return {x.y, x.y}; }                                   \
  inline Pair __lows2##name##2(Pair x, Pair y) { return {x.x, y.x}; }                           \
  inline Pair __highs2##name##2(Pair x, Pair y) { return {x.y, y.y}; }                          \
  inline Pair __lowhigh2highlow(Pair x) { return {x.y, x.x}; }                                  \
  inline Pair __hcmadd(Pair x, Pair y, Pair z) {                                                \
    return {__hfma(-x.y, y.y, __hfma(x.x, y.x, z.x)), __hfma(x.y, y.x, __hfma(x.x, y.y, z.y))}; \
  }
ASCENDTILE_SHORT_PARTS(half, half, half2)
ASCENDTILE_SHORT_PARTS(bfloat16, bfloat16_t, bfloat16x2_t)
