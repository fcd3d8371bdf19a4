// The 16-bit floats of host code. Each computes as `float`, and rounds to nearest even.
#pragma once

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "opdev/bfloat16.h"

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
  float toFloat() const { return ascendtile::HalfFormat::Widen(val); }
  double toDouble() const { return toFloat(); }
  int32_t toInt32() const { return int32_t(std::nearbyint(toFloat())); }
  int IsInf() const { return (val == 0x7c00) - (val == 0xfc00); }

  uint16_t val = 0;

 private:
  static uint16_t Encode(double number) {
    return ascendtile::HalfFormat::Narrow(float(std::clamp(number, -65504.0, 65504.0)));
  }
};

using op::bfloat16;

}  // namespace Ops::Base
