// Short vectors, and the arithmetic on 16-bit floats that threads have and the scalar unit lacks.
#pragma once

#include "ascendtile/framework/scalars.h"

namespace ascendtile {

template <typename T, int count>
struct ShortVector;
template <typename T>
struct alignas(2 * sizeof(T)) ShortVector<T, 2> {
  T x, y;
};
template <typename T>
struct ShortVector<T, 3> {
  T x, y, z;
};
template <typename T>
struct alignas(4 * sizeof(T)) ShortVector<T, 4> {
  T x, y, z, w;
};

template <typename Format>
using Float16Pair = ShortVector<Float16<Format>, 2>;

#define ASCENDTILE_ARITHMETIC_OF_16_BITS(op)                                                     \
  template <typename Format>                                                                     \
  constexpr Float16<Format> operator op(Float16<Format> a, Float16<Format> b) {                  \
    return float(a) op float(b);                                                                 \
  }                                                                                              \
  template <typename Format>                                                                     \
  constexpr Float16Pair<Format> operator op(Float16Pair<Format> a, Float16Pair<Format> b) {      \
    return {a.x op b.x, a.y op b.y};                                                             \
  }                                                                                              \
  template <typename Format>                                                                     \
  constexpr Float16Pair<Format>& operator op##=(Float16Pair<Format>& a, Float16Pair<Format> b) { \
    return a = a op b;                                                                           \
  }
ASCENDTILE_ARITHMETIC_OF_16_BITS(+)
ASCENDTILE_ARITHMETIC_OF_16_BITS(-)
ASCENDTILE_ARITHMETIC_OF_16_BITS(*)
ASCENDTILE_ARITHMETIC_OF_16_BITS(/)
#undef ASCENDTILE_ARITHMETIC_OF_16_BITS

template <typename Format>
constexpr Float16<Format> operator-(Float16<Format> a) {
  a.bits ^= 0x8000;
  return a;
}

// What an atomic update or a reduction computes with: a value, or both halves of a pair.
template <typename T>
inline constexpr DType kPartDTypeOf = kDTypeOf<T>;
template <typename T>
inline constexpr DType kPartDTypeOf<ShortVector<T, 2>> = kDTypeOf<T>;

template <typename T>
inline T FromBits(uint64_t bits) {
  T value;
  __builtin_memcpy(&value, &bits, sizeof(T));
  return value;
}

}  // namespace ascendtile

#define ASCENDTILE_SHORT_VECTORS(name, T)                            \
  using name##2 = ascendtile::ShortVector<T, 2>;                     \
  using name##3 = ascendtile::ShortVector<T, 3>;                     \
  using name##4 = ascendtile::ShortVector<T, 4>;                     \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
ASCENDTILE_SHORT_VECTORS(char, signed char)
ASCENDTILE_SHORT_VECTORS(uchar, unsigned char)
ASCENDTILE_SHORT_VECTORS(short, short)
ASCENDTILE_SHORT_VECTORS(ushort, unsigned short)
ASCENDTILE_SHORT_VECTORS(int, int)
ASCENDTILE_SHORT_VECTORS(uint, unsigned)
ASCENDTILE_SHORT_VECTORS(long, long)
ASCENDTILE_SHORT_VECTORS(ulong, unsigned long)
ASCENDTILE_SHORT_VECTORS(longlong, long long)
ASCENDTILE_SHORT_VECTORS(ulonglong, unsigned long long)
ASCENDTILE_SHORT_VECTORS(float, float)
#undef ASCENDTILE_SHORT_VECTORS

using half2 = ascendtile::ShortVector<half, 2>;
using bfloat16x2_t = ascendtile::ShortVector<bfloat16_t, 2>;
using float8_e4m3x2_t = ascendtile::ShortVector<ascendtile::Minifloat<ascendtile::DType::kF8E4M3>, 2>;
using float8_e5m2x2_t = ascendtile::ShortVector<ascendtile::Minifloat<ascendtile::DType::kF8E5M2>, 2>;
using hifloat8x2_t = ascendtile::ShortVector<ascendtile::Minifloat<ascendtile::DType::kHiF8>, 2>;
