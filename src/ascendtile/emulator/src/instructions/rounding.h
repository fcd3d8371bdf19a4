// One value from one type to another, in each of the chip's rounding modes.
#pragma once

#include <cmath>
#include <limits>

#include "ascendtile/vector/elementwise.h"

namespace ascendtile {

using AscendC::RoundMode;

template <typename Real>
Real RoundToWhole(Real value, RoundMode mode) {
  switch (mode) {
    case RoundMode::CAST_FLOOR:
      return std::floor(value);
    case RoundMode::CAST_CEIL:
      return std::ceil(value);
    case RoundMode::CAST_ROUND:
      return std::round(value);
    case RoundMode::CAST_TRUNC:
      return std::trunc(value);
    case RoundMode::CAST_ODD: {
      const Real whole = std::trunc(value);
      return whole == value || std::fmod(whole, Real(2)) != 0 ? whole : whole + std::copysign(Real(1), value);
    }
    default:
      return std::rint(value);
  }
}

// Saturates; NaN becomes 0.
template <typename Integer, typename Real>
Integer RoundToInteger(Real value, RoundMode mode) {
  using Limits = std::numeric_limits<Integer>;
  const Real whole = RoundToWhole(value, mode);
  if (whole != whole) return 0;
  return whole >= Real(Limits::max())   ? Limits::max()
         : whole <= Real(Limits::min()) ? Limits::min()
                                        : Integer(whole);
}

template <typename Float>
struct FormatOf;
template <>
struct FormatOf<half> {
  static constexpr int kDigits = 11, kMinExponent = -14;
  static constexpr float kMax = 65504;
};
template <>
struct FormatOf<bfloat16_t> {
  static constexpr int kDigits = 8, kMinExponent = -126;
  static constexpr float kMax = 0x1.fep127f;
};
template <>
struct FormatOf<float> {
  static constexpr int kDigits = 24, kMinExponent = -126;
  static constexpr float kMax = 0x1.fffffep127f;
};

// `Real` must hold the source exactly. Overflow gives infinity only in the modes that round outwards.
template <typename Float, typename Real>
Float RoundToFloat(Real value, RoundMode mode) {
  using Format = FormatOf<Float>;
  if (value == 0 || !std::isfinite(value)) return Float(float(value));
  const int unit = std::max(std::ilogb(value), Format::kMinExponent) - (Format::kDigits - 1);
  const Real rounded = std::scalbn(RoundToWhole(std::scalbn(value, -unit), mode), unit);
  if (std::fabs(rounded) <= Format::kMax) return Float(float(rounded));
  const bool inwards = mode == RoundMode::CAST_TRUNC || mode == RoundMode::CAST_ODD ||
                       mode == (value > 0 ? RoundMode::CAST_FLOOR : RoundMode::CAST_CEIL);
  return Float(std::copysign(inwards ? Format::kMax : std::numeric_limits<float>::infinity(), float(value)));
}

}  // namespace ascendtile
