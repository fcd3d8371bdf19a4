// What CANN's 16-bit floats for host code, `op::fp16_t` and `op::bfloat16`, have in common.
#pragma once

#include <cmath>
#include <type_traits>

#include "ascendtile/framework/scalars.h"

namespace ascendtile {

// Arithmetic on two values of `Number` rounds its result to `Number`. Any other mix is computed in float.
template <typename Number>
struct HostFloat {
  template <typename T>
  using IfSame = std::enable_if_t<std::is_same_v<T, Number>, Number>;

#define ASCENDTILE_ARITHMETIC(op)                    \
  template <typename T>                              \
  friend constexpr IfSame<T> operator op(T a, T b) { \
    return float(a) op float(b);                     \
  }                                                  \
  friend constexpr Number& operator op##=(Number & a, Number b) { return a = a op b; }
  // clang-format off
  ASCENDTILE_ARITHMETIC(+) ASCENDTILE_ARITHMETIC(-) ASCENDTILE_ARITHMETIC(*) ASCENDTILE_ARITHMETIC(/)
  // clang-format on
#undef ASCENDTILE_ARITHMETIC
};

template <typename T>
using IfConvertsToFloat = decltype(static_cast<float>(std::declval<T>()));

}  // namespace ascendtile
