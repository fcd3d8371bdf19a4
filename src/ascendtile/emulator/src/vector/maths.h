// The vector unit's functions, to about one float ulp. The chip's own last bits are not published.
#pragma once

#include <initializer_list>

#include "instructions/simd.h"

namespace ascendtile::simd {

constexpr float kInfinity = __builtin_inff();
// ln 2 in two parts; the first has so few bits that its multiples are exact.
constexpr float kLn2High = 0x1.62e4p-1f, kLn2Low = 0x1.7f7d1cp-20f;

inline Floats Polynomial(Floats x, std::initializer_list<float> highestFirst) {
  Floats sum = Splat(*highestFirst.begin());
#pragma GCC unroll 8
  for (size_t i = 1; i < highestFirst.size(); ++i) sum = sum * x + highestFirst.begin()[i];
  return sum;
}

// e^x = 2^n e^r, with r small enough for a short Taylor series.
inline Floats Exp(Floats x) {
  const Floats clamped = x > 89.f ? Splat(89.f) : x < -104.f ? Splat(-104.f) : x;
  const Floats shifted = clamped * 1.44269504f + 0x1.8p23f, n = shifted - 0x1.8p23f;
  const Floats r = clamped - n * kLn2High - n * kLn2Low;
  const Floats series =
      1.f + (r + r * r * Polynomial(r, {1.f / 5040, 1.f / 720, 1.f / 120, 1.f / 24, 1.f / 6, .5f}));
  // Two factors, since 2^n alone may not be a normal float.
  const Ints exponent = Ints(Words(shifted) - 0x4b400000), first = exponent >> 1;
  return series * Floats(Words(first + 127) << 23) * Floats(Words(exponent - first + 127) << 23);
}

// ln x = n ln 2 + 2 atanh(s), where x = 2^n m with m near 1, and s = (m - 1) / (m + 1).
inline Floats Ln(Floats x) {
  const Ints subnormal = x < 0x1p-126f;
  const Words bits = Words(subnormal ? x * 0x1p23f : x) - 0x3f3504f3;
  const Floats n = __builtin_convertvector((Ints(bits) >> 23) - (subnormal & 23), Floats);
  const Floats f = Floats((bits & 0x7fffff) + 0x3f3504f3) - 1.f, s = f / (f + 2.f), square = s * s;
  const Floats rest = square * Polynomial(square, {2.f / 9, 2.f / 7, 2.f / 5, 2.f / 3});
  const Floats result = n * kLn2High + (f - (s * (f - rest) - n * kLn2Low));
  return x == 0.f ? Splat(-kInfinity) : x == kInfinity ? x : x > 0.f ? result : Splat(__builtin_nanf(""));
}

inline Floats Sqrt(Floats x) {
#if defined(__AVX2__) && defined(__F16C__) && ASCENDTILE_VECTOR_BYTES == 32
  return _mm256_sqrt_ps(x);
#else
  for (int lane = 0; lane < kLanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
  return x;
#endif
}

}  // namespace ascendtile::simd
