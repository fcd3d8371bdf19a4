// Scalar calls: bit counts, conversions and numeric limits.
#pragma once

#include "ascendtile/framework/tensors.h"

namespace AscendC {
enum class RoundMode : uint8_t;
}

namespace ascendtile {

ASCENDTILE_API void CastScalar(void* result, DType to, float value, DType from, AscendC::RoundMode mode,
                               Site site);

template <typename T>
constexpr bool kIsNumber =
    AscendC::Std::is_integral_v<T> || AscendC::Std::is_floating_point_v<T> || __is_enum(T);
template <typename T, typename U, typename... None>
using IfNumbers = AscendC::Std::enable_if_t<kIsNumber<T> && kIsNumber<U> && sizeof...(None) == 0>;

// BiSheng's own `min` and `max`. The empty pack makes any other function of the same name the better match.
namespace builtins {

template <typename T, typename U, typename... None, typename = IfNumbers<T, U, None...>>
constexpr auto min(T a, U b, None...) {
  return b < a ? b : a;
}
template <typename T, typename U, typename... None, typename = IfNumbers<T, U, None...>>
constexpr auto max(T a, U b, None...) {
  return a < b ? b : a;
}

}  // namespace builtins
}  // namespace ascendtile

using namespace ascendtile::builtins;

namespace AscendC {

template <int bit>
inline int64_t GetBitCount(uint64_t value) {
  static_assert(bit == 0 || bit == 1);
  return __builtin_popcountll(bit ? value : ~value);
}

// The position of the lowest bit that has the given value, or -1.
template <int bit>
inline int64_t GetSFFValue(uint64_t value) {
  static_assert(bit == 0 || bit == 1);
  return __builtin_ffsll(bit ? value : ~value) - 1;
}

inline int64_t CountLeadingZero(uint64_t value) { return value ? __builtin_clzll(value) : 64; }

inline int64_t CountBitsCntSameAsSignBit(int64_t value) {
  return value == 0 || value == -1 ? -1 : __builtin_clrsbll(value);
}

template <typename T, typename U, RoundMode mode>
inline U Cast(T value, ASCENDTILE_SITE) {
  U result;
  ascendtile::CastScalar(&result, ascendtile::kDTypeOf<U>, value, ascendtile::kDTypeOf<T>, mode, site);
  return result;
}
inline bfloat16_t Cast(float value) { return value; }
inline float Cast(bfloat16_t value) { return value; }

// The names of these calls in CANN 8.5 and earlier.
template <int bit>
inline int64_t ScalarGetCountOfValue(uint64_t value) {
  return GetBitCount<bit>(value);
}
template <int bit>
inline int64_t ScalarGetSFFValue(uint64_t value) {
  return GetSFFValue<bit>(value);
}
inline int64_t ScalarCountLeadingZero(uint64_t value) { return CountLeadingZero(value); }
template <typename T, typename U, RoundMode mode>
inline U ScalarCast(T value, ASCENDTILE_SITE) {
  return Cast<T, U, mode>(value, site);
}
inline float ToFloat(bfloat16_t value) { return value; }
inline bfloat16_t ToBfloat16(float value) { return value; }

template <typename T>
inline uint64_t GetScalarBitcodeValue(T value) {
  return ascendtile::BitsOf(value);
}

// Each limit comes as a value, and as a call that fills a tensor with it.
template <typename T>
class NumericLimits {
  static constexpr bool kIsFloat = Std::is_floating_point_v<T>;
  using Bits = Std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;

  static constexpr T Float(uint16_t halfBits, uint16_t bfloatBits, uint32_t floatBits) {
    static_assert(SupportType<T, half, bfloat16_t, float>(), "only floating-point types have this limit");
    return ascendtile::BitCast<T>(Bits(Std::is_same_v<T, half> ? halfBits
                                       : sizeof(T) == 2        ? bfloatBits
                                                               : floatBits));
  }

 public:
  static constexpr T Max() {
    if constexpr (kIsFloat) return Float(0x7bff, 0x7f7f, 0x7f7fffff);
    return T(~uint64_t(0) >> (64 - ascendtile::kBitsOf<T> + (T(-1) < 0)));
  }
  static constexpr T Lowest() { return kIsFloat ? T(-Max()) : T(-1) < 0 ? T(-Max() - 1) : T(0); }
  static constexpr T Min() {
    if constexpr (kIsFloat) return Float(0x0400, 0x0080, 0x00800000);
    return Lowest();
  }
  static constexpr T Infinity() { return Float(0x7c00, 0x7f80, F32_INF); }
  static constexpr T NegativeInfinity() { return Float(0xfc00, 0xff80, F32_NEG_INF); }
  static constexpr T QuietNaN() { return Float(0x7e00, 0x7fc0, F32_NAN); }
  static constexpr T SignalingNaN() { return Float(0x7d00, 0x7fa0, 0x7fa00000); }
  static constexpr T DeNormMin() { return Float(1, 1, 1); }

#define ASCENDTILE_FILL(name)                                                    \
  static void name(const LocalTensor<T>& dst, uint32_t count, ASCENDTILE_SITE) { \
    Duplicate(dst, name(), int32_t(count), site);                                \
  }
  // clang-format off
  ASCENDTILE_FILL(Max) ASCENDTILE_FILL(Lowest) ASCENDTILE_FILL(Min) ASCENDTILE_FILL(DeNormMin)
  ASCENDTILE_FILL(Infinity) ASCENDTILE_FILL(NegativeInfinity)
  ASCENDTILE_FILL(QuietNaN) ASCENDTILE_FILL(SignalingNaN)
  // clang-format on
#undef ASCENDTILE_FILL
};

}  // namespace AscendC
