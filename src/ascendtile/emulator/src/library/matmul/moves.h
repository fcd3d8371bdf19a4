// Moves pieces of an input from GM to L1, and from there to L0.
#pragma once

#include "library/matmul/common.h"

namespace ascendtile::matmul {

// A rectangle of an input as it is stored, so that its rows may run along K.
struct Rectangle {
  int64_t row, col;
  int32_t rows, cols;
};

// A matrix in GM. `pitch` is the length of its rows in ND, and the number of its rows in NZ.
struct Source {
  Operand tensor;
  CubeFormat format;
  int64_t pitch;
  bool allowsLongRows;
  const Job* job = nullptr;  // Has the workspace of a chip that needs one.
  bool kIsRows = false;
};

// Fractals in L1: panels that are 32 bytes wide and `pitch` rows high.
struct Tile {
  Operand first;
  int32_t pitch;

  Tile At(int32_t row, int32_t col) const {
    return {Advance(first, (int64_t(col) / FractalWidth(Bits(first.dtype)) * pitch + row) * kBlockBytes),
            pitch};
  }
};

// The rows of a panel. Narrow elements are transposed in squares that are higher than a fractal.
inline int32_t PitchFor(int32_t rows, DType dtype, bool kIsRows) {
  return Padded(rows, kIsRows ? std::max(FractalWidth(Bits(dtype)), 16) : 16);
}

// Matrices that follow each other, with strides in elements.
struct Repeats {
  int32_t count = 1;
  int64_t sourceStride = 0, tileStride = 0;
};

void CopyToL1(const Tile& tile, const Source& source, const Rectangle& piece, Site site,
              const Repeats& repeats = {});
// Copies `count` runs of `blocks` blocks, whose starts are given in blocks too.
void CopyRuns(const Operand& to, int64_t toStride, const Operand& from, int64_t fromStride, int32_t count,
              int32_t blocks, Site site);
// Clears the tile from the end of the piece's K to the next multiple of 64, to which an MX product rounds it.
void ClearTailOfK(const Tile& tile, const Source& source, const Rectangle& piece, Site site);
// Copies exactly `count` elements, whatever their alignment.
void CopyRowToL1(const Operand& l1, const Operand& gm, int32_t count, Site site);

// Sparse weights have 8 bytes of indices for each 32-byte row of a fractal.
constexpr int kIndexRowBytes = kBlockBytes / kWeightsPerIndexByte;
void CopyIndicesToL1(const Operand& l1, const Operand& gm, int64_t rowsInGm, const Rectangle& weights,
                     Site site);

// Each of these loads the block at the start of `tile`.
// This one serves both inputs on a chip whose L0A is Nz. `length` is along M or N.
void LoadAsNz(const Operand& to, const Tile& tile, int32_t length, int32_t k, bool kIsRows, Site site);
void LoadA(uint32_t address, const Tile& tile, int32_t m, int32_t k, bool transposed, bool sparse, Site site);
void LoadVector(uint32_t address, const Operand& l1, int32_t k, Site site);
void LoadB(uint32_t address, const Tile& tile, int32_t n, int32_t k, bool transposed, Site site);
void LoadSparseB(uint32_t address, const Tile& tile, const Operand& indices, int32_t n, int32_t k, Site site);

}  // namespace ascendtile::matmul
