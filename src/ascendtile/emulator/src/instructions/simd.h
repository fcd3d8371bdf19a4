// Host vectors, through the compiler's extensions, with intrinsics only where they pay.
#pragma once

#include <cstring>

#include "ascendtile/framework/scalars.h"

#if defined(__F16C__)
#include <immintrin.h>
#endif

#ifndef ASCENDTILE_VECTOR_BYTES
#if defined(__AVX512F__)
#define ASCENDTILE_VECTOR_BYTES 64
#elif defined(__AVX2__)
#define ASCENDTILE_VECTOR_BYTES 32
#else
#define ASCENDTILE_VECTOR_BYTES 16
#endif
#endif

namespace ascendtile::simd {

constexpr int kLanes = ASCENDTILE_VECTOR_BYTES / 4;

template <typename T, int lanes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(sizeof(T) * lanes)));
};
template <typename T, int lanes = ASCENDTILE_VECTOR_BYTES / sizeof(T)>
using Vector = typename VectorOf<T, lanes>::Type;

using Floats = Vector<float>;
using Ints = Vector<int32_t>;
using Words = Vector<uint32_t>;
using Shorts = Vector<uint16_t, kLanes>;

template <typename V>
inline V LoadRaw(const void* from) {
  V value;
  std::memcpy(&value, from, sizeof(V));
  return value;
}

template <typename V>
inline void StoreRaw(void* to, V value) {
  std::memcpy(to, &value, sizeof(V));
}

// Subtracting zero keeps the sign of -0, which adding it would not.
inline Floats Splat(float value) { return value - Floats{}; }

template <typename V>
inline V Clamp(V value, V low, V high) {
  return value < low ? low : value > high ? high : value;
}

// The saturating mode: no infinities, and NaN becomes 0.
inline Floats Saturate(Floats values, float limit) {
  return Clamp(values == values ? values : Floats{}, Splat(-limit), Splat(limit));
}

// 0, 1, 2 and so on.
inline Ints LaneNumbers() {
  Ints numbers{};
  for (int lane = 0; lane < kLanes; ++lane) numbers[lane] = lane;
  return numbers;
}

// A bit for each lane of a comparison's result, the first lane lowest.
inline uint32_t PackTruths(Ints truths) {
#if defined(__AVX512F__) && ASCENDTILE_VECTOR_BYTES == 64
  return _mm512_test_epi32_mask(__m512i(truths), __m512i(truths));
#elif defined(__F16C__) && ASCENDTILE_VECTOR_BYTES == 32
  return _mm256_movemask_ps(__m256(truths));
#else
  uint32_t bits = 0;
  for (int lane = 0; lane < kLanes; ++lane) bits |= truths[lane] & 1 << lane;
  return bits;
#endif
}

// How elements of a type are brought into a vector for arithmetic, and back.
template <typename T>
struct Element {
  using Wide = Vector<T>;
  static constexpr int kCount = sizeof(Wide) / sizeof(T);
  static Wide Load(const void* from) { return LoadRaw<Wide>(from); }
  static void Store(void* to, Wide value) { StoreRaw(to, value); }
  static Wide Broadcast(T value) { return value - Wide{}; }
};

struct NarrowFloat {
  using Wide = Floats;
  static constexpr int kCount = kLanes;
  static Wide Broadcast(float value) { return Splat(value); }
};

// A half operation done in float and rounded once more gives the correctly rounded half result.
template <>
struct Element<half> : NarrowFloat {
#if defined(__AVX512F__) && ASCENDTILE_VECTOR_BYTES == 64
  static Floats Load(const void* from) { return _mm512_maskz_cvtph_ps(0xffff, LoadRaw<__m256i>(from)); }
  static void Store(void* to, Floats value) {
    StoreRaw(to, _mm512_maskz_cvtps_ph(0xffff, value, _MM_FROUND_TO_NEAREST_INT));
  }
#elif defined(__F16C__) && ASCENDTILE_VECTOR_BYTES == 32
  static Floats Load(const void* from) { return _mm256_cvtph_ps(LoadRaw<__m128i>(from)); }
  static void Store(void* to, Floats value) {
    StoreRaw(to, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
  }
#elif defined(__aarch64__)
  using Halves = Vector<__fp16, kLanes>;
  static Floats Load(const void* from) { return __builtin_convertvector(LoadRaw<Halves>(from), Floats); }
  static void Store(void* to, Floats value) { StoreRaw(to, __builtin_convertvector(value, Halves)); }
#else
  // The same conversions as in `HalfFormat`, but without branches.
  static Floats Load(const void* from) {
    const Words bits = __builtin_convertvector(LoadRaw<Shorts>(from), Words), shifted = (bits & 0x7fff) << 13;
    const Words tiny = Words(Floats(shifted + 0x38800000) - 0x1p-14f);
    const Words size = shifted >= 0x0f800000  ? shifted | 0x7f800000
                       : shifted < 0x00800000 ? tiny
                                              : shifted + 0x38000000;
    return Floats(size | (bits & 0x8000) << 16);
  }
  static void Store(void* to, Floats value) {
    const Words size = Words(value) & 0x7fffffff, tiny = Words(Floats(size) + 0.5f) & 0x7ff;
    const Words normal = (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
    const Words special = 0x7c00 | (Words(size > 0x7f800000) & 0x200);
    const Words bits = size >= 0x47800000 ? special : size < 0x38800000 ? tiny : normal;
    StoreRaw(to, __builtin_convertvector(bits | (Words(value) >> 16 & 0x8000), Shorts));
  }
#endif
};

template <>
struct Element<bfloat16_t> : NarrowFloat {
  static Floats Load(const void* from) {
    return Floats(__builtin_convertvector(LoadRaw<Shorts>(from), Words) << 16);
  }
  static void Store(void* to, Floats value) {
    const Words bits = Words(value), rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    StoreRaw(to, __builtin_convertvector(value != value ? bits >> 16 | 0x40 : rounded, Shorts));
  }
};

// Converts between float types, rounding to nearest even. `count` need not fill a vector.
template <typename To, typename From>
inline void ConvertFloats(uint8_t* to, const uint8_t* from, size_t count) {
  for (; count >= kLanes; count -= kLanes, to += kLanes * sizeof(To), from += kLanes * sizeof(From))
    Element<To>::Store(to, Element<From>::Load(from));
  for (; count; --count, to += sizeof(To), from += sizeof(From)) StoreRaw(to, To(float(LoadRaw<From>(from))));
}

#if defined(__clang__)
#define ASCENDTILE_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define ASCENDTILE_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, decltype(a){__VA_ARGS__})
#endif

}  // namespace ascendtile::simd
