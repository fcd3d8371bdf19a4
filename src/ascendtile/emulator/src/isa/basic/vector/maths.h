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

// e^x = 2^n e^r, with r small enough for a Taylor series. It works in double, so that the float is
// correctly rounded: scripts compare it bit for bit with torch's, which on a chip is the same instruction.
inline Vector<double> Exp(Vector<double> x) {
  using Bits = Vector<uint64_t>;
  constexpr double kRounder = 0x1.8p52, kLn2 = 0x1.62e42fefa39efp-1;
  const auto shifted = x * (1 / kLn2) + kRounder, r = x - (shifted - kRounder) * kLn2;
  constexpr double kInverseFactorials[] = {1. / 39916800, 1. / 3628800, 1. / 362880, 1. / 40320,
                                           1. / 5040,     1. / 720,     1. / 120,    1. / 24,
                                           1. / 6,        .5,           1,           1};
  auto sum = 1. / 479001600 - Vector<double>{};
#pragma GCC unroll 12
  for (const double coefficient : kInverseFactorials) sum = sum * r + coefficient;
  return sum * Vector<double>((Bits(shifted) + 1023) << 52);
}

inline Floats Exp(Floats x) {
  using Wide = Vector<double, kLanes>;
  using Half = Vector<float, kLanes / 2>;
  const Floats clamped = x > 89.f ? Splat(89.f) : x < -104.f ? Splat(-104.f) : x;
  const auto wide = __builtin_convertvector(clamped, Wide);
  Vector<double> halves[2];
  std::memcpy(halves, &wide, sizeof(wide));
  const Half results[] = {__builtin_convertvector(Exp(halves[0]), Half),
                          __builtin_convertvector(Exp(halves[1]), Half)};
  return LoadRaw<Floats>(results);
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
