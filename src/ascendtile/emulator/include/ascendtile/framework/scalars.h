// The chip's scalar types.
#pragma once

#include "ascendtile/framework/keywords.h"
#include "ascendtile/operand.h"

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

// Raises the host's flag for an overflow, by which the check of numerics knows that scalar code had one.
__attribute__((always_inline)) inline void SignalOverflow() {
  volatile float huge = __FLT_MAX__;
  huge = huge * huge;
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
    if (size >= 0x477ff000) {
      if (size < 0x7f800000 && !__builtin_constant_p(value)) SignalOverflow();
      return uint16_t(sign | (size > 0x7f800000 ? 0x7e00 : 0x7c00));
    }
    // Floats near 0.5 have the same spacing as subnormal halves, so this addition does the rounding.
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

// BiSheng refuses most work on 16-bit floats in device code, unless it is constant-folded.
// `toolchain/sources/scalar_rules.py` recognises such work by the calls that it leaves. GCC folds the calls
// on constants. Clang does not, so it is given an overload with another name for constants.
#define ASCENDTILE_IF_CONSTANT(value) __attribute__((enable_if(float(value) < 0 || true, "")))

// A 16-bit float. Arithmetic happens in float.
template <typename Format>
struct Float16 {
  Float16() = default;
  template <typename T, typename = decltype(static_cast<float>(*static_cast<T*>(nullptr)))>
  constexpr Float16(T value) : bits(Format::Narrow(static_cast<float>(value))) {}
#ifdef __clang__
  template <typename T, typename = decltype(static_cast<float>(*static_cast<T*>(nullptr)))>
  constexpr Float16(T value) ASCENDTILE_IF_CONSTANT(value)
      : bits(Format::Narrow(static_cast<float>(value))) {}
#endif
  constexpr operator float() const { return Format::Widen(bits); }
  constexpr float ToFloat() const { return *this; }

  constexpr Float16& operator+=(float other) { return *this = ToFloat() + other; }
  constexpr Float16& operator-=(float other) { return *this = ToFloat() - other; }
  constexpr Float16& operator*=(float other) { return *this = ToFloat() * other; }
  constexpr Float16& operator/=(float other) { return *this = ToFloat() / other; }

  uint16_t bits;
};

// The type that an operand of type `T` converts to, if both operands are numbers and either is a 16-bit
// float.
template <typename T, typename Other, bool = __is_class(T), typename = void>
struct Widened {};
template <typename Format, typename Other>
struct Widened<Float16<Format>, Other, true> {
  using Type = float;
};
template <typename T, typename Format>
struct Widened<T, Float16<Format>, false, decltype(void(*static_cast<T*>(nullptr) * 1))> {
  using Type = T;
};

// These operators do what the built-in ones would do after the conversion, but they appear as calls.
#define ASCENDTILE_OPERATOR(op, ...)                                           \
  template <typename A, typename B, typename X = typename Widened<A, B>::Type, \
            typename Y = typename Widened<B, A>::Type>                         \
  constexpr auto operator op(A a, B b) __VA_ARGS__ {                           \
    return X(a) op Y(b);                                                       \
  }
#ifdef __clang__
#define ASCENDTILE_OPERATORS(op) \
  ASCENDTILE_OPERATOR(op, ) ASCENDTILE_OPERATOR(op, ASCENDTILE_IF_CONSTANT(X(a) + Y(b)))
#else
#define ASCENDTILE_OPERATORS(op) ASCENDTILE_OPERATOR(op, )
#endif
// clang-format off
ASCENDTILE_OPERATORS(+) ASCENDTILE_OPERATORS(-) ASCENDTILE_OPERATORS(*) ASCENDTILE_OPERATORS(/)
ASCENDTILE_OPERATORS(<) ASCENDTILE_OPERATORS(<=) ASCENDTILE_OPERATORS(>) ASCENDTILE_OPERATORS(>=)
ASCENDTILE_OPERATORS(==) ASCENDTILE_OPERATORS(!=)
// clang-format on
#undef ASCENDTILE_OPERATORS
#undef ASCENDTILE_OPERATOR
#undef ASCENDTILE_IF_CONSTANT

    // A signed 4-bit integer. A tensor packs two in a byte, the first in the low half.
    struct Int4 {
  Int4() = default;
  constexpr Int4(int32_t value) : storage(value & 15) {}
  constexpr operator int8_t() const { return int8_t((storage ^ 8) - 8); }

  uint8_t storage;
};

// A float of 8 bits, or two of 4 bits with the first in the low half. Only conversions read its bits.
template <DType>
struct Minifloat {
  uint8_t bits;
};

}  // namespace ascendtile

namespace AscendC {

template <typename T>
struct Complex {
  using EleType = T;

  constexpr Complex(T real = T(0), T imag = T(0)) : real(real), imag(imag) {}
  constexpr bool operator==(const Complex& other) const { return real == other.real && imag == other.imag; }

  T real, imag;
};

}  // namespace AscendC

using half = ascendtile::Float16<ascendtile::HalfFormat>;
using bfloat16_t = ascendtile::Float16<ascendtile::BFloatFormat>;
using int4b_t = ascendtile::Int4;
using float16_t = half;
using float32_t = float;
#if ASCENDTILE_ARCH == 3510
using float8_e4m3_t = ascendtile::Minifloat<ascendtile::DType::kF8E4M3>;
using float8_e5m2_t = ascendtile::Minifloat<ascendtile::DType::kF8E5M2>;
using float8_e8m0_t = ascendtile::Minifloat<ascendtile::DType::kF8E8M0>;
using hifloat8_t = ascendtile::Minifloat<ascendtile::DType::kHiF8>;
using float4_e2m1x2_t = ascendtile::Minifloat<ascendtile::DType::kF4E2M1>;
using float4_e1m2x2_t = ascendtile::Minifloat<ascendtile::DType::kF4E1M2>;
using fp8_e4m3fn_t = float8_e4m3_t;
using fp8_e5m2_t = float8_e5m2_t;
using fp8_e8m0_t = float8_e8m0_t;
using fp4x2_e2m1_t = float4_e2m1x2_t;
using fp4x2_e1m2_t = float4_e1m2x2_t;
using complex32 = AscendC::Complex<half>;
using complex64 = AscendC::Complex<float>;
#endif

// The scalar unit's one floating-point function.
extern "C" double sqrt(double) noexcept;

namespace ascendtile {

template <typename T>
inline constexpr DType kDTypeOf = DType::kOther;
template <typename T>
inline constexpr DType kDTypeOf<const T> = kDTypeOf<T>;
#define ASCENDTILE_DTYPE(T, dtype) \
  template <>                      \
  inline constexpr DType kDTypeOf<T> = DType::dtype
ASCENDTILE_DTYPE(bool, kBool);
ASCENDTILE_DTYPE(int4b_t, kI4);
ASCENDTILE_DTYPE(int8_t, kI8);
ASCENDTILE_DTYPE(uint8_t, kU8);
ASCENDTILE_DTYPE(int16_t, kI16);
ASCENDTILE_DTYPE(uint16_t, kU16);
ASCENDTILE_DTYPE(int32_t, kI32);
ASCENDTILE_DTYPE(uint32_t, kU32);
ASCENDTILE_DTYPE(long, kI64);
ASCENDTILE_DTYPE(unsigned long, kU64);
ASCENDTILE_DTYPE(long long, kI64);
ASCENDTILE_DTYPE(unsigned long long, kU64);
ASCENDTILE_DTYPE(half, kF16);
ASCENDTILE_DTYPE(bfloat16_t, kBF16);
ASCENDTILE_DTYPE(float, kF32);
ASCENDTILE_DTYPE(double, kF64);
ASCENDTILE_DTYPE(AscendC::Complex<half>, kC32);
ASCENDTILE_DTYPE(AscendC::Complex<float>, kC64);
#undef ASCENDTILE_DTYPE
template <DType dtype>
inline constexpr DType kDTypeOf<Minifloat<dtype>> = dtype;

constexpr bool IsHalfByte(DType dtype) {
  return dtype == DType::kI4 || dtype == DType::kF4E2M1 || dtype == DType::kF4E1M2;
}

// The room that an element takes in a tensor.
template <typename T>
inline constexpr uint32_t kBitsOf = IsHalfByte(kDTypeOf<T>) ? 4 : 8 * sizeof(T);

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

using ::int4b_t;

}  // namespace AscendC
