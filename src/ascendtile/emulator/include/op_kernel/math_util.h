// Rounded division, as the kernels of Huawei's operator repositories import it.
#pragma once

#include "ascendtile/framework/traits.h"

namespace Ops::Base {

template <typename T>
constexpr T FloorDiv(T value, T unit) {
  return value / unit;
}

// The sum is taken in a wider, unsigned type, so that it does not wrap.
template <typename T>
constexpr T CeilDiv(T value, T unit) {
  using Wide = AscendC::Std::conditional_t<(sizeof(T) < 4), uint32_t, uint64_t>;
  return T((Wide(value) + Wide(unit) - 1) / Wide(unit));
}

template <typename T>
constexpr T FloorAlign(T value, T unit) {
  return FloorDiv(value, unit) * unit;
}

template <typename T>
constexpr T CeilAlign(T value, T unit) {
  return CeilDiv(value, unit) * unit;
}

}  // namespace Ops::Base
