// Calls an operator's tiling function from a test.
#pragma once

#include <stdint.h>

#include <vector>

struct TilingResult {
  bool accepted;
  uint32_t blocks;
  std::vector<uint32_t> words;
};

// For one float32 matrix, on a chip with `cores` vector cores.
TilingResult TileMatrix(const char* type, int64_t rows, int64_t columns, int cores);
