// Private memory that stands in for GM while an instruction runs.
#pragma once

#include <memory>

#include "machine/instruction.h"

namespace ascendtile {

// Points the access at fresh memory of its own extent, which lasts as long as the result.
[[nodiscard]] inline std::unique_ptr<uint8_t[]> Detour(const Instruction& instruction, Access& access) {
  const Extent extent = ExtentOf(instruction, access);
  std::unique_ptr<uint8_t[]> memory(new uint8_t[extent.high - extent.low]);
  access.host = memory.get() - extent.low;
  return memory;
}

}  // namespace ascendtile
