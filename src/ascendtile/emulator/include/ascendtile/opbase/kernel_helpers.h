// The part of `Ops::Base` that kernels use. Unlike the host's arithmetic, it is for positive numbers only.
#pragma once

#include "kernel_operator.h"

namespace Ops::Base {

template <typename T>
T FloorDiv(T value, T divisor) {
  return value / divisor;
}

template <typename T>
T CeilDiv(T value, T divisor) {
  return static_cast<T>((uint64_t(value) + uint64_t(divisor) - 1) / uint64_t(divisor));
}

template <typename T>
T FloorAlign(T value, T unit) {
  return FloorDiv(value, unit) * unit;
}

template <typename T>
T CeilAlign(T value, T unit) {
  return static_cast<T>(uint64_t(CeilDiv(value, unit)) * uint64_t(unit));
}

constexpr uint32_t GetUbBlockSize() { return 32; }
constexpr uint32_t GetVRegSize() { return 256; }

}  // namespace Ops::Base
