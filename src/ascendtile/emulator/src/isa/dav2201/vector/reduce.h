// The part of the reduction instructions that only CANN's own calls reach.
#pragma once

#include "ascendtile/vector/reduce.h"

namespace ascendtile {

// Adds the sums of contiguous repeats, one after another, and leaves the total in `VectorResult::kSum`.
void SumIntoRegister(const Operand& src, Mask mask, Site site);

}  // namespace ascendtile
