// What a launch, or a copy of the host's, has touched in GM.
#pragma once

#include <vector>

#include "machine/images.h"
#include "machine/instruction.h"

namespace ascendtile {

struct Touched {
  AddressRange range;
  Mode mode;
};
// The ranges of one mode are in order, and do not overlap.
using Footprint = std::vector<Touched>;

}  // namespace ascendtile
