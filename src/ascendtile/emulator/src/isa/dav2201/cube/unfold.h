// What the timing model needs to know of LoadData's 3D form.
#pragma once

#include <optional>

#include "machine/instruction.h"

namespace ascendtile {

struct UnfoldGeometry {
  uint32_t strideW, outputWidth;
};

// Empty for any other instruction.
std::optional<UnfoldGeometry> GeometryOfUnfolding(const Instruction& instruction);

}  // namespace ascendtile
