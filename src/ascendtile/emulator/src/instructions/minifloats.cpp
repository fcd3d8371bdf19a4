#include "instructions/minifloats.h"

#include <algorithm>
#include <optional>
#include <vector>

namespace ascendtile {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

float PlainMagnitude(int code, int mantissaBits, int bias) {
  const int exponent = code >> mantissaBits, mantissa = code & ((1 << mantissaBits) - 1);
  const int leadingOne = exponent ? 1 << mantissaBits : 0;
  return std::ldexp(float(leadingOne + mantissa), std::max(exponent, 1) - bias - mantissaBits);
}

// HiFloat8 begins with a prefix that gives the width of its exponent. The exponent is a sign and a magnitude,
// whose leading one is left out.
float HiFloatMagnitude(int code) {
  if (code < 8) return code ? std::ldexp(1.f, code - 23) : 0;
  const int exponentBits = code < 16 ? 0 : code < 32 ? 1 : code / 32 + 1;
  const int mantissaBits = std::min(3, 5 - exponentBits), field = code >> mantissaBits;
  const int top = (1 << exponentBits) / 2, size = top ? top | (field & (top - 1)) : 0;
  const int significand = 1 << mantissaBits | (code & ((1 << mantissaBits) - 1));
  return std::ldexp(float(significand), (field & top ? -size : size) - mantissaBits);
}

float Magnitude(DType dtype, int code) {
  switch (dtype) {
    case DType::kF8E4M3:
      return code == 0x7f ? kNaN : PlainMagnitude(code, 3, 7);
    case DType::kF8E5M2:
      return code > 0x7c ? kNaN : code == 0x7c ? kInfinity : PlainMagnitude(code, 2, 15);
    case DType::kF8E8M0:
      return code == 0xff ? kNaN : std::ldexp(1.f, code - 127);
    case DType::kHiF8:
      return code == 0x6f ? kInfinity : HiFloatMagnitude(code);
    default:
      return PlainMagnitude(code, dtype == DType::kF4E2M1 ? 1 : 2, 1);
  }
}

struct Format {
  explicit Format(DType dtype) : sign(dtype == DType::kF8E8M0 ? 0 : IsHalfByte(dtype) ? 8 : 0x80) {
    for (int code = 0; code < (sign ? sign : 256); ++code) {
      const float size = Magnitude(dtype, code);
      values[code | sign] = -size;
      values[code] = size;
      if (std::isfinite(size))
        rising.push_back(code);
      else
        (std::isinf(size) ? infinity : nan) = code;
    }
    // HiFloat8 has one zero, and its other code is NaN.
    if (dtype == DType::kHiF8) values[*(nan = sign)] = kNaN;
    std::sort(rising.begin(), rising.end(), [&](int a, int b) { return values[a] < values[b]; });
    const double largest = values[rising.back()];
    beyond = dtype == DType::kHiF8 ? 1.5 * largest
             : sign                ? 2 * largest - values[rising.end()[-2]]
                                   : 2 * largest;
  }

  uint8_t sign;
  float values[256] = {};
  std::vector<uint8_t> rising;  // The codes of the finite magnitudes.
  std::optional<uint8_t> infinity, nan;
  double beyond;  // The magnitude that would follow the largest.
};

const Format& FormatFor(DType dtype) {
  static const Format kFormats[] = {Format(DType::kF8E4M3), Format(DType::kF8E5M2), Format(DType::kF8E8M0),
                                    Format(DType::kHiF8),   Format(DType::kF4E2M1), Format(DType::kF4E1M2)};
  return kFormats[int(dtype) - int(DType::kF8E4M3)];
}

// The place of the rounded magnitude among the finite ones, which is one past them for an overflow.
size_t RoundedRank(const Format& format, double value, RoundMode mode) {
  const double size = std::fabs(value);
  const size_t count = format.rising.size();
  const auto isAbove = [&](double wanted, int code) { return wanted < format.values[code]; };
  const size_t above =
      std::upper_bound(format.rising.begin(), format.rising.end(), size, isAbove) - format.rising.begin();
  if (!above || std::isinf(size)) return above;
  const uint8_t code = format.rising[above - 1];
  const double low = format.values[code],
               high = above < count ? format.values[format.rising[above]] : format.beyond;
  // Between its two neighbours, the value rounds as a fraction does between two whole numbers.
  const int parity = code & 1;
  const double scaled = std::copysign(parity + std::min((size - low) / (high - low), 0.75), value);
  return above - 1 + (std::fabs(RoundToWhole(scaled, mode)) > parity);
}

}  // namespace

const float* MinifloatValues(DType dtype) { return FormatFor(dtype).values; }

uint8_t RoundToMinifloat(DType dtype, double value, RoundMode mode, bool saturates) {
  const Format& format = FormatFor(dtype);
  if (std::isnan(value)) return format.nan.value_or(0);
  const size_t rank = RoundedRank(format, value, mode);
  const uint8_t largest = format.rising.back();
  const uint8_t overflow = saturates ? largest : format.infinity.value_or(format.nan.value_or(largest));
  const uint8_t code = rank < format.rising.size() ? format.rising[rank] : overflow;
  return std::signbit(value) && (code || dtype != DType::kHiF8) ? code | format.sign : code;
}

}  // namespace ascendtile
