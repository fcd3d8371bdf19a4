// A bounce buffer: private memory that replaces a part of GM while an instruction runs.
#pragma once

#include <memory>

#include "machine/instruction.h"

namespace ascendtile {

// Points the access at fresh memory as large as its extent. The returned pointer owns that memory.
[[nodiscard]] inline std::unique_ptr<uint8_t[]> MakeBounceBuffer(const Instruction& instruction,
                                                                 Access& access) {
  const Extent extent = ExtentOf(instruction, access);
  std::unique_ptr<uint8_t[]> memory(new uint8_t[extent.high - extent.low]);
  access.host = memory.get() - extent.low;
  return memory;
}

}  // namespace ascendtile
