// Kernels that take one element at a time, of any dtype. They serve the ops and dtypes that the 950 adds.
#pragma once

#include "ascendtile/vector/elementwise.h"
#include "isa/basic/vector/lanewise.h"

namespace ascendtile {

// Whether `ComputeAny` gives the op a meaning for these dtypes.
bool HasMeaning(VectorOp op, DType from, DType to);
// Both read the tile's `variant`.
void ComputeAny(const Tile& tile);
void ConvertAny(const Tile& tile);

}  // namespace ascendtile
