// The 16-bit floats of host code. Each computes as `float`, and rounds to nearest even.
#pragma once

#include <stdint.h>
#include <string.h>

#include <algorithm>
#include <cmath>
#include <type_traits>

namespace Ops::Base {

// As in CANN, a number that is too large becomes the largest finite one, and a `uint16_t` gives the bits.
struct fp16_t {
  fp16_t() = default;
  fp16_t(uint16_t bits) : val(bits) {}
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
  fp16_t(T number) : val(Encode(double(number))) {}
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
  fp16_t& operator=(T number) {
    val = Encode(double(number));
    return *this;
  }

  operator float() const { return toFloat(); }
  float toFloat() const {
    const int exponent = val >> 10 & 31, fraction = val & 1023;
    const float size =
        exponent ? std::ldexp(1024.0f + fraction, exponent - 25) : std::ldexp(float(fraction), -24);
    return val >> 15 ? -size : size;
  }
  double toDouble() const { return toFloat(); }
  int32_t toInt32() const { return int32_t(std::nearbyint(toFloat())); }
  int IsInf() const { return (val == 0x7c00) - (val == 0xfc00); }

  uint16_t val = 0;

 private:
  static uint16_t Encode(double number) {
    const double size = std::fmin(std::fabs(number), 65504);
    const int exponent = std::ilogb(std::max(size, 0x1p-14));
    const int steps = int(std::nearbyint(std::ldexp(size, 10 - exponent)));
    return std::signbit(number) << 15 | (((exponent + 14) << 10) + steps);
  }
};

struct bfloat16 {
  bfloat16() = default;
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
  bfloat16(T number) {
    const float wide = float(number);
    uint32_t bits;
    memcpy(&bits, &wide, sizeof(bits));
    value = std::isnan(wide) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }

  operator float() const {
    const uint32_t bits = uint32_t(value) << 16;
    float wide;
    memcpy(&wide, &bits, sizeof(wide));
    return wide;
  }

  uint16_t value = 0;
};

}  // namespace Ops::Base
