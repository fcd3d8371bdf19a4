// A copy of single elements along strided axes. It stands for the loops of unaligned loads and gathers with
// which the 950's library broadcasts and transposes.
#pragma once

#include <vector>

#include "ascendtile/operand.h"

namespace ascendtile {

// The strides count elements.
struct CopyAxis {
  uint32_t count;
  int64_t dstStride, srcStride;
};

// The innermost axis comes first. The operands need not start blocks, and must not overlap.
void CopyAlongAxes(const Operand& dst, const Operand& src, std::vector<CopyAxis> axes, Site site);

}  // namespace ascendtile
