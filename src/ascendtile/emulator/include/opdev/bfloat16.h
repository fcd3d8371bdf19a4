// bfloat16 for host code.
#pragma once

#include "ascendtile/host/floats.h"

namespace op {

struct bfloat16 : ascendtile::HostFloat<bfloat16> {
  struct from_bits_t {};
  static constexpr from_bits_t from_bits() { return {}; }

  constexpr bfloat16() = default;
  constexpr bfloat16(uint16_t bits, from_bits_t) : value(bits) {}
  template <typename T, typename = ascendtile::IfConvertsToFloat<T>>
  constexpr bfloat16(const T& number) : value(ascendtile::BFloatFormat::Narrow(static_cast<float>(number))) {}

  constexpr operator float() const { return ascendtile::BFloatFormat::Widen(value); }

  static constexpr bfloat16 round_to_bfloat16(float number) { return number; }
  static constexpr bfloat16 epsilon() { return 0x1p-7f; }
  static constexpr bfloat16 highest() { return 0x1.fep127f; }
  static constexpr bfloat16 lowest() { return -0x1.fep127f; }
  static constexpr bfloat16 min_positive_normal() { return 0x1p-126f; }

  uint16_t value = 0;
};

}  // namespace op
