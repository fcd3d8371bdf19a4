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

  // Unlike the others, these belong to the vector pipe: its instructions use them when they run.
  LaneMask compareBits = {};
  uint64_t vectorResults[4] = {};  // By `VectorResult`.
};

}  // namespace ascendtile
