// The values of the floats of 8 and 4 bits, and rounding to them.
#pragma once

#include "instructions/rounding.h"

namespace ascendtile {

constexpr bool IsMinifloat(DType dtype) { return dtype >= DType::kF8E4M3 && dtype <= DType::kF4E1M2; }

// The value of each of the format's codes. Every one is exact in a float.
const float* MinifloatValues(DType dtype);

// The code of `value`, rounded. Beyond the largest number it is that number if the conversion saturates, and
// otherwise infinity or NaN, where the format has one. A format without NaN gives 0 for it.
uint8_t RoundToMinifloat(DType dtype, double value, RoundMode mode, bool saturates);

}  // namespace ascendtile
