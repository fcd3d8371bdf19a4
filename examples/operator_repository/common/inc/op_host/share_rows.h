#pragma once

#include <cstdint>

namespace shared {

struct RowShare {
  uint32_t blocks;
  uint32_t rowsPerBlock;
};

// Gives each core as few rows as it can, and uses no core that would have none.
RowShare ShareRows(uint32_t rows, uint32_t cores);

}  // namespace shared
