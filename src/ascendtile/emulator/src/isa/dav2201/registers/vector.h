// The vector unit's registers.
#pragma once

#include <optional>

#include "machine/instruction.h"

namespace ascendtile {

struct MaskRegister {
  MaskRegister(LaneMask bits = LaneMask::Prefix(128)) : bits(bits) {}

  LaneMask bits;
  Site narrowedAt = {};  // The `SetVectorMask` that gave it fewer than all lanes, in normal mode, if one did.
  bool isCount = false;  // Whether `SetVectorMask` meant it for counter mode.
};

// An empty register holds what the core's last kernel left in it.
struct VectorRegisters {
  std::optional<MaskRegister> mask;
  bool counterMode = false;
  Site counterModeSite = {};
  std::optional<uint64_t> dequant;  // A half scale, a packed `Quantiser`, or the block of a table of those.

  // Unlike the others, the vector pipe sets these when its instructions run. The results that it computes
  // from data are the core's `PipeRegister`s.
  uint64_t keptCount = 0, mergedCounts = 0;
};

}  // namespace ascendtile
