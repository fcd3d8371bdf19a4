// Stores one base block of C from L0C.
#pragma once

#include "library/matmul/common.h"

namespace ascendtile::matmul {

struct ResultBlock {
  Operand l0c;
  int32_t row, col;  // In base blocks.
  int32_t height, width;
  bool hasUnitFlags;
};

// The elements from one row of C to the next, in ND.
int64_t PitchOfC(const Description& description, const Job& job);
// A row of `length` elements, with the padding that ND_ALIGN adds.
int64_t AlignedRow(const MatrixType& c, int64_t length);

// `scalesAddress` is room in L1 for the block's scales.
void StoreResult(const Description& description, const Job& job, const ResultBlock& block,
                 const Destination& c, uint32_t scalesAddress, Site site);

}  // namespace ascendtile::matmul
