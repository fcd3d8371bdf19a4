// The vector unit's registers.
#pragma once

#include "machine/instruction.h"

namespace ascendtile {

struct VectorRegisters {
  LaneMask mask = LaneMask::Prefix(128);
  bool counterMode = false;
  uint64_t dequant = 0x3c00;  // A half scale, a packed `Quantiser`, or the block of a table of those.

  // Unlike the others, these belong to the vector pipe: its instructions use them when they run.
  LaneMask compareBits = {};
  uint64_t vectorResults[4] = {};  // By `VectorResult`.
};

}  // namespace ascendtile
