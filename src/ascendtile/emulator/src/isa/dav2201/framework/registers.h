// The registers of the copy engines, and what CANN keeps for each core.
#pragma once

#include <optional>

#include "ascendtile/framework/special_registers.h"
#include "isa/dav2201/framework/atomics.h"

namespace AscendC {
class TPipe;
}

namespace ascendtile {

// A range of UB, and the pipes, as bits, that must not read or write it.
struct UbWatch {
  uint32_t begin = 0, end = 0;
  uint8_t readers = 0, writers = 0;
};

struct FrameworkRegisters {
  Atomic atomic;
  Site atomicSite = {};
  std::optional<uint64_t> padValue;
  AscendC::AtomicDtype storeAtomicType = AscendC::AtomicDtype::ATOMIC_NONE;
  bool saturateFloats = false, saturateCasts = true, saturateIntegers = false;

  uint8_t enabledWatches = 0;
  UbWatch watches[4];

  AscendC::TPipe* pipe = nullptr;
  uint16_t takenEventIds[kPipeCount][kPipeCount] = {};
  uint8_t* systemWorkspace = nullptr;
};

}  // namespace ascendtile
