// What the vector unit's kernels share: elements in host vectors, and the loop over a tile.
#pragma once

#include <limits>

#include "ascendtile/vector/elementwise.h"
#include "instructions/simd.h"
#include "isa/basic/vector/lanewise.h"

namespace ascendtile {

using AscendC::RoundMode;
using simd::Floats;
using simd::Ints;
using simd::kLanes;

template <typename T>
constexpr bool kIsNarrowFloat = std::is_same_v<T, half> || std::is_same_v<T, bfloat16_t>;

// `kLanes` elements for arithmetic: floats of any width as float, and integers as they are.
template <typename T, bool = kIsNarrowFloat<T>>
struct Native : simd::Element<T> {
  static constexpr size_t kBits = 16;
  // A result as it would be after a store and a load.
  static Floats Rounded(Floats value) {
    simd::Shorts narrow;
    simd::Element<T>::Store(&narrow, value);
    return simd::Element<T>::Load(&narrow);
  }
};

template <typename T>
struct Native<T, false> {
  using Wide = simd::Vector<T, kLanes>;
  static constexpr size_t kBits = 8 * sizeof(T);
  static Wide Load(const void* from) { return simd::LoadRaw<Wide>(from); }
  static void Store(void* to, Wide value) { simd::StoreRaw(to, value); }
  static Wide Broadcast(T value) { return value - Wide{}; }
  // Keeps the host's compiler from fusing a product into the sum that follows.
  static Wide Rounded(Wide value) {
    asm("" : "+m"(value));
    return value;
  }
};

inline Ints Clamped(Ints value, int low, int high) { return simd::Clamp(value, Ints{} + low, Ints{} + high); }

inline Floats Magnitude(Floats value) { return Floats(Ints(value) & INT32_MAX); }
inline Floats WithSignOf(Floats size, Floats value) { return Floats(Ints(size) | (Ints(value) & INT32_MIN)); }

// Zero loses its sign, as it does on the chip.
inline Floats RoundedToWhole(Floats value, RoundMode mode) {
  const Floats size = Magnitude(value), nearest = size < 0x1p23f ? size + 0x1p23f - 0x1p23f : size;
  Floats whole = nearest;
  if (mode > RoundMode::CAST_RINT) {
    const Floats below = nearest > size ? nearest - 1.f : nearest;
    const Ints outwards = mode == RoundMode::CAST_ROUND   ? size - below >= .5f
                          : mode == RoundMode::CAST_FLOOR ? value < -below
                          : mode == RoundMode::CAST_CEIL  ? value > below
                                                          : Ints{};
    whole = outwards ? below + 1.f : below;
  }
  return WithSignOf(whole, value) + 0.f;
}

// Saturates; NaN becomes 0.
inline Ints ToInts(Floats whole) {
  const Ints inside = __builtin_convertvector(Magnitude(whole) < 0x1p31f ? whole : Floats{}, Ints);
  return whole >= 0x1p31f ? Ints{} + INT32_MAX : whole <= -0x1p31f ? Ints{} + INT32_MIN : inside;
}

// `kLanes` elements of any type as floats. An integer is stored from a whole number, and saturates.
template <typename T, bool = std::is_integral_v<T>>
struct AsFloat : Native<T> {};

template <typename T>
struct AsFloat<T, true> {
  using Narrow = simd::Vector<T, kLanes>;
  static constexpr size_t kBits = 8 * sizeof(T);
  static Floats Load(const void* from) {
    return __builtin_convertvector(__builtin_convertvector(simd::LoadRaw<Narrow>(from), Ints), Floats);
  }
  static void Store(void* to, Floats whole) {
    const Ints value = Clamped(ToInts(whole), std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
    simd::StoreRaw(to, __builtin_convertvector(value, Narrow));
  }
};

// Chooses between the two 16-bit floats on either side of each value.
template <typename To>
inline void StoreDirected(uint8_t* to, Floats value, RoundMode mode) {
  const auto widen = [](Ints bits) {
    const simd::Shorts narrow = __builtin_convertvector(bits, simd::Shorts);
    return Native<To>::Load(&narrow);
  };
  const Floats size = Magnitude(value);
  simd::Shorts narrow;
  Native<To>::Store(&narrow, size);
  const Ints nearest = __builtin_convertvector(narrow, Ints), below = nearest + (widen(nearest) > size);
  const Floats excess = size - widen(below);
  const Ints above = below - (excess > 0.f);
  Ints bits = below;
  if (mode == RoundMode::CAST_FLOOR) bits = value < 0.f ? above : below;
  if (mode == RoundMode::CAST_CEIL) bits = value > 0.f ? above : below;
  if (mode == RoundMode::CAST_ROUND) bits = excess == widen(above) - size ? above : nearest;
  if (mode == RoundMode::CAST_ODD) bits = below | (above - below);
  simd::StoreRaw(to, __builtin_convertvector(bits | (Ints(value) >> 16 & 0x8000), simd::Shorts));
}

// Unlike `a > b ? a : b`, these give NaN if either value is NaN, and put -0 below 0.
template <typename V>
V Greater(V a, V b) {
  using Bits = decltype(a == b);
  return a == b ? V(Bits(a) & Bits(b)) : ((a > b) | (a != a)) ? a : b;
}
template <typename V>
V Lesser(V a, V b) {
  using Bits = decltype(a == b);
  return a == b ? V(Bits(a) | Bits(b)) : ((a < b) | (a != a)) ? a : b;
}

// Calls `step(dst, src0, src1)` with the addresses of each `count` elements of a tile.
template <size_t dstBits, size_t srcBits, size_t count, typename Step>
inline void ForEachStep(const Tile tile, Step step) {
  for (uint32_t row = 0; row < tile.rows; ++row) {
    uint8_t* dst = tile.dst + row * tile.dstStride;
    const uint8_t *src0 = tile.src0.first + row * tile.src0.stride,
                  *src1 = tile.src1.first + row * tile.src1.stride;
    for (size_t at = 0; at < tile.count * srcBits / 8; at += count * srcBits / 8, dst += count * dstBits / 8)
      step(dst, src0 + (at & tile.src0.wrap), src1 + (at & tile.src1.wrap));
  }
}

}  // namespace ascendtile
