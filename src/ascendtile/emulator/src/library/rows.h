// Instructions on the rows of a matrix in UB.
#pragma once

#include "ascendtile/vector/reduce.h"
#include "library/routine.h"

namespace ascendtile::library {

using AscendC::ReduceType;

struct Rows {
  Operand first;
  uint32_t pitch;  // In elements.

  Operand At(uint32_t row, uint32_t column = 0) const {
    return library::At(first, int64_t(row) * pitch + column);
  }
  Rows From(uint32_t row, uint32_t column = 0) const { return {At(row, column), pitch}; }
  uint32_t PitchInBlocks() const { return pitch / PerBlock(first.dtype); }
};

// dst = op(src, a value for each row). `blocks` has a block for each row, full of that value.
void ApplyPerRow(VectorOp op, const Rows& dst, const Rows& src, const Operand& blocks, uint32_t rows,
                 uint32_t columns);

// rows = op(rows, a value for each column)
void ApplyPerColumn(VectorOp op, const Rows& rows, const Operand& values, uint32_t count, uint32_t columns);

// Copies or converts at most a repeat of each row. With `repeatBlock`, a row is its first block many times.
void MoveRows(const Rows& dst, const Rows& src, uint32_t rows, uint32_t columns, bool repeatBlock = false);

// Leaves the rows' results side by side in `dst`, which need not start a block. `partials` has room for a
// result of each repeat of each row, if there are several. It may be `src`.
void ReduceRows(ReduceType type, const Operand& dst, const Rows& src, uint32_t rows, uint32_t columns,
                const Rows& partials);

// Fills a block with each of `count` floats or halves. They need not start a block.
void SpreadToBlocks(const Operand& blocks, const Operand& values, uint32_t count);

}  // namespace ascendtile::library
