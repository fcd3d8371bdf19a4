// Where the matrices of a batch lie, by their layouts.
#pragma once

#include "library/matmul/output.h"

namespace ascendtile::matmul {

// The axes of a batch's layout. `s` counts the rows of a matrix, and `d` is their length.
struct Axes {
  int64_t b, s, n, g, d;
};

Axes AxesOf(const TCubeTiling& tiling, Side side);
Axes AxesOfC(const TCubeTiling& tiling);

// How many products add up to each matrix of C: more than one if C lacks the G axis that an input has.
int32_t ProductsPerResult(const Description& description, const TCubeTiling& tiling);

// The offset of a matrix, in elements.
int64_t OffsetIn(const MatrixType& type, const Axes& axes, int64_t matrix);

}  // namespace ascendtile::matmul
