// The registers of the copy engines, and what CANN keeps for each core.
#pragma once

#include <optional>

#include "ascendtile/framework/atomics.h"
#include "ascendtile/framework/special_registers.h"
#include "machine/names.h"

namespace AscendC {
class TPipe;
}

namespace ascendtile {

// The dtype is the register's own: it need not be that of the tensors.
struct Atomic {
  DType dtype = DType::kOther;
  AtomicOperation operation = AtomicOperation::kAdd;

  bool IsOn() const { return dtype != DType::kOther; }
};

struct FrameworkRegisters {
  Atomic atomic;
  Site atomicSite = {};
  std::optional<uint64_t> padValue;
  AscendC::AtomicDtype storeAtomicType = AscendC::AtomicDtype::ATOMIC_NONE;
  bool saturateFloats = false, saturateCasts = true, saturateIntegers = false;

  AscendC::TPipe* pipe = nullptr;
  uint16_t takenEventIds[kPipeCount][kPipeCount] = {};
  uint8_t* systemWorkspace = nullptr;
};

}  // namespace ascendtile
