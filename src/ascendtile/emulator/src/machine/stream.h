// What the host gives a launch, and gets back. `emulator/stream.py` defines and explains these structs:
// `Stream`, `Chip`, `Costs`, `Region`, `CheckSettings` and `TimingSettings`.
#pragma once

#include "generated.h"

namespace ascendtile {

// The bytes from `address` to the end of the region.
inline int64_t BytesLeft(const Region& region, uint64_t address) {
  return region.begin + region.bytes - address;
}

}  // namespace ascendtile
