// float16 for host code.
#pragma once

#include <algorithm>

#include "ascendtile/host/floats.h"

namespace op {

struct fp16_t : ascendtile::HostFloat<fp16_t> {
  constexpr fp16_t() = default;
  template <typename T, typename = ascendtile::IfConvertsToFloat<T>>
  constexpr fp16_t(const T& number) : val(ascendtile::HalfFormat::Narrow(static_cast<float>(number))) {}
  // As in CANN, a uint16_t gives the bits to a constructor, but a number to an assignment.
  constexpr fp16_t(const uint16_t& bits) : val(bits) {}
  template <typename T, typename = std::enable_if_t<std::is_same_v<T, uint16_t>>>
  constexpr fp16_t& operator=(T number) {
    return *this = float(number);
  }

  constexpr operator float() const { return ascendtile::HalfFormat::Widen(val); }
  constexpr float toFloat() const { return *this; }
  constexpr double toDouble() const { return *this; }
  // 1 or -1 for an infinity of that sign, and otherwise 0.
  constexpr int IsInf() const { return (val == 0x7c00) - (val == 0xfc00); }

  uint16_t val = 0;
};

}  // namespace op
