// Instructions in which each lane of the destination depends only on the same lane of the operands.
#pragma once

#include "instructions/conversions.h"
#include "isa/basic/vector/lanes.h"

namespace ascendtile {

// A source of a kernel. `wrap` masks offsets within a row, so that a row can repeat one block.
struct SourceRows {
  const uint8_t* first;
  int64_t stride;
  size_t wrap = ~size_t(0);
};

// What a kernel that serves several ops or dtypes is to do.
struct Variant {
  VectorOp op;
  DType from, to;
  bool hasSecondTensor, isScalarFirst;
  Conversion conversion;
};

// Work for a kernel: `rows` rows, in order, of `count` elements that fill whole host vectors.
struct Tile {
  uint8_t* dst;
  int64_t dstStride;
  SourceRows src0, src1;
  size_t count;
  uint32_t rows;
  uint64_t scalar = 0;
  Variant variant = {};
};

using Kernel = void (*)(const Tile&);

struct LanewiseOp {
  Kernel kernel;
  uint64_t scalar = 0;
  Mode dstMode = Mode::kWrite;
  bool accumulates = false;          // May read its own results back through the second source.
  bool saturates = false;            // Makes float results finite.
  bool hasScalar = false;            // Whether `scalar` is an operand, of the last tensor's dtype.
  const Operand* element = nullptr;  // If set, the scalar is loaded from here.
  Variant variant = {};
};

void IssueLanewise(Call& call, const LanewiseOp& op, const Operand& dst, const Operand* src0,
                   const Operand* src1, const Repeats& repeats);

}  // namespace ascendtile
