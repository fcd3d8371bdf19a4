// Keeping vectors within bounds.
#pragma once

#include "instructions/simd.h"

namespace ascendtile::simd {

template <typename V>
inline V Clamp(V value, V low, V high) {
  return value < low ? low : value > high ? high : value;
}

// The saturating mode: no infinities, and NaN becomes 0.
inline Floats Saturate(Floats values, float limit) {
  return Clamp(values == values ? values : Floats{}, Splat(-limit), Splat(limit));
}

}  // namespace ascendtile::simd
