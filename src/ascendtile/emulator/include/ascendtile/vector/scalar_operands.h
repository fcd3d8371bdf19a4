// The instructions that the 950 adds to those on tensors. `dav3510.h` has the calls that lead to them.
#pragma once

#include "ascendtile/vector/compare.h"
#include "ascendtile/vector/elementwise.h"

namespace ascendtile {

// A scalar: a number, or the first element of a tensor, which the vector unit loads by itself.
struct ScalarOperand {
  uint64_t bits = 0;
  const Operand* element = nullptr;
  bool isFirst = false;  // Whether it is the left operand.
};

struct TensorAndScalar {
  const Operand& tensor;
  ScalarOperand scalar;
};

// Of two tensors, number `scalarIndex` gives only its first element.
inline TensorAndScalar WithElement(const Operand& first, const Operand& second, int scalarIndex) {
  return {scalarIndex ? first : second, {0, scalarIndex ? &second : &first, !scalarIndex}};
}

// `Duplicate` has no source tensor, and is given its destination for one.
ASCENDTILE_API void Elementwise(VectorOp op, const Operand& dst, const TensorAndScalar& sources,
                                const Repeats& repeats, Site site);
// For the functions whose instruction may flush subnormal operands and results to zero.
ASCENDTILE_API void ElementwiseFunction(VectorOp op, const Operand& dst, const Operand& src0,
                                        const Operand* src1, bool flushes, const Repeats& repeats, Site site);
ASCENDTILE_API void CompareWithScalar(const char* name, const Operand& dst, const TensorAndScalar& sources,
                                      AscendC::CMPMODE mode, const Repeats& repeats, Site site);
ASCENDTILE_API void SelectWithScalar(const Operand& dst, const Operand& bits, const TensorAndScalar& sources,
                                     AscendC::SELMODE mode, const Repeats& repeats, Site site);
ASCENDTILE_API void RoundToWholeNumbers(const Operand& dst, const Operand& src, AscendC::RoundMode mode,
                                        int64_t count, Site site);
ASCENDTILE_API void CopyElements(const Operand& dst, const Operand& src, int64_t count, Site site);

enum class PairOp : uint8_t { kInterleave, kDeInterleave, kMultiply };

// An instruction with two destinations of `count` elements. Without `src1`, `src0` has twice as many.
ASCENDTILE_API void ComputePair(PairOp op, const Operand& dst0, const Operand& dst1, const Operand& src0,
                                const Operand* src1, int64_t count, Site site);

}  // namespace ascendtile
