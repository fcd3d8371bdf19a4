// The chip's scalar types, and the keywords that BiSheng adds to C++.
#pragma once

#include "ascendtile/operand.h"

#define __NPU_ARCH__ 2201
#define __CCE_AICORE__ 220
#define __global__
#define __aicore__
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define GM_ADDR __gm__ uint8_t*

namespace ascendtile {

template <typename To, typename From>
constexpr To BitCast(const From& from) {
#if __has_builtin(__builtin_bit_cast)
  return __builtin_bit_cast(To, from);
#else
  union {
    From from;
    To to;
  } both{from};
  return both.to;
#endif
}

struct HalfFormat {
  static constexpr float Widen(uint16_t bits) {
    const uint32_t sign = uint32_t(bits & 0x8000) << 16;
    const uint32_t shifted = uint32_t(bits & 0x7fff) << 13;
    if (shifted >= 0x0f800000) return BitCast<float>(sign | 0x7f800000 | shifted);
    // Scaling corrects the exponent's bias and normalises subnormals in one step.
    return BitCast<float>(sign | BitCast<uint32_t>(BitCast<float>(shifted) * 0x1p112f));
  }

  // Rounds to nearest, ties to even.
  static constexpr uint16_t Narrow(float value) {
    const uint32_t sign = BitCast<uint32_t>(value) >> 16 & 0x8000;
    const uint32_t size = BitCast<uint32_t>(value) & 0x7fffffff;
    if (size >= 0x47800000) return uint16_t(sign | (size > 0x7f800000 ? 0x7e00 : 0x7c00));
    // Floats beside 0.5 are spaced as subnormal halves are, so this addition does the rounding.
    if (size < 0x38800000) return uint16_t(sign | (BitCast<uint32_t>(BitCast<float>(size) + 0.5f) & 0x7ff));
    return uint16_t(sign | (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13);
  }
};

struct BFloatFormat {
  static constexpr float Widen(uint16_t bits) { return BitCast<float>(uint32_t(bits) << 16); }

  static constexpr uint16_t Narrow(float value) {
    const uint32_t bits = BitCast<uint32_t>(value);
    if (value != value) return uint16_t(bits >> 16 | 0x40);
    return uint16_t((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
  }
};

// A 16-bit float. Arithmetic happens in float, through the conversion.
template <typename Format>
struct Float16 {
  Float16() = default;
  template <typename T, typename = decltype(static_cast<float>(*static_cast<T*>(nullptr)))>
  constexpr Float16(T value) : bits(Format::Narrow(static_cast<float>(value))) {}
  constexpr operator float() const { return Format::Widen(bits); }

  uint16_t bits;
};

}  // namespace ascendtile

using half = ascendtile::Float16<ascendtile::HalfFormat>;
using bfloat16_t = ascendtile::Float16<ascendtile::BFloatFormat>;

// The scalar unit's one floating-point function.
extern "C" double sqrt(double) noexcept;

namespace ascendtile {

template <typename T>
inline constexpr DType kDTypeOf = DType::kOther;
template <>
inline constexpr DType kDTypeOf<bool> = DType::kBool;
template <>
inline constexpr DType kDTypeOf<int8_t> = DType::kI8;
template <>
inline constexpr DType kDTypeOf<uint8_t> = DType::kU8;
template <>
inline constexpr DType kDTypeOf<int16_t> = DType::kI16;
template <>
inline constexpr DType kDTypeOf<uint16_t> = DType::kU16;
template <>
inline constexpr DType kDTypeOf<int32_t> = DType::kI32;
template <>
inline constexpr DType kDTypeOf<uint32_t> = DType::kU32;
template <>
inline constexpr DType kDTypeOf<int64_t> = DType::kI64;
template <>
inline constexpr DType kDTypeOf<uint64_t> = DType::kU64;
template <>
inline constexpr DType kDTypeOf<half> = DType::kF16;
template <>
inline constexpr DType kDTypeOf<bfloat16_t> = DType::kBF16;
template <>
inline constexpr DType kDTypeOf<float> = DType::kF32;
template <>
inline constexpr DType kDTypeOf<double> = DType::kF64;

// A scalar's bytes, as an instruction's register holds them.
template <typename T>
inline uint64_t BitsOf(T value) {
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  return bits;
}

// `T`, in a parameter that takes no part in deducing it.
template <typename T>
struct Identity {
  using Type = T;
};
template <typename T>
using Given = typename Identity<T>::Type;

}  // namespace ascendtile

namespace AscendC {

inline float ToFloat(bfloat16_t value) { return value; }
inline bfloat16_t ToBfloat16(float value) { return value; }

}  // namespace AscendC
