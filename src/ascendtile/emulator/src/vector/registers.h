// The vector unit's registers.
#pragma once

#include "machine/instruction.h"

namespace ascendtile {

struct VectorRegisters {
  LaneMask mask = {{~uint64_t(0), ~uint64_t(0)}};
  bool counterMode = false;
  float dequantScale = 1;
};

}  // namespace ascendtile
