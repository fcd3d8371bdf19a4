// `dst = a + b` and `dst = a < b`, on whole tensors.
#pragma once

#include "ascendtile/vector/compare.h"
#include "ascendtile/vector/elementwise.h"

namespace ascendtile {

// An operation that waits for `LocalTensor::operator=` to give it a destination.
template <typename Operation>
struct TensorExpression {
  using IsTensorExpression = void;

  void AssignTo(const Operand& dst, uint32_t dstCount) const { Apply(operation, dst, dstCount); }

  void Apply(VectorOp op, const Operand& dst, uint32_t dstCount) const {
    // And and Or count in 16-bit lanes, whatever the type, except on the 950.
    const bool wide = ASCENDTILE_ARCH != 3510 && (op == VectorOp::And || op == VectorOp::Or) &&
                      (dst.dtype == DType::kI32 || dst.dtype == DType::kU32);
    Elementwise(op, dst, &left, &right, 0, Repeats(wide ? 2 * dstCount : dstCount), site);
  }
  void Apply(AscendC::CMPMODE mode, const Operand& dst, uint32_t) const {
    CompareLanes("Compare", &dst, left, &right, 0, mode, Repeats(leftCount), site);
  }

  Operation operation;
  Operand left, right;
  uint32_t leftCount;
  Site site;
};

}  // namespace ascendtile

namespace AscendC {

#define ASCENDTILE_OPERATOR(symbol, operation)                                                    \
  template <typename T>                                                                           \
  inline ascendtile::TensorExpression<decltype(operation)> operator symbol(                       \
      const LocalTensor<T>& left, ascendtile::Given<ascendtile::Located<LocalTensor<T>>> right) { \
    return {operation, left.operand, right.value.operand, uint32_t(left.GetSize()), right.site};  \
  }
ASCENDTILE_OPERATOR(+, ascendtile::VectorOp::Add)
ASCENDTILE_OPERATOR(-, ascendtile::VectorOp::Sub)
ASCENDTILE_OPERATOR(*, ascendtile::VectorOp::Mul)
ASCENDTILE_OPERATOR(/, ascendtile::VectorOp::Div)
ASCENDTILE_OPERATOR(&, ascendtile::VectorOp::And)
ASCENDTILE_OPERATOR(|, ascendtile::VectorOp::Or)
ASCENDTILE_OPERATOR(<, CMPMODE::LT)
ASCENDTILE_OPERATOR(>, CMPMODE::GT)
ASCENDTILE_OPERATOR(<=, CMPMODE::LE)
ASCENDTILE_OPERATOR(>=, CMPMODE::GE)
ASCENDTILE_OPERATOR(==, CMPMODE::EQ)
ASCENDTILE_OPERATOR(!=, CMPMODE::NE)
#undef ASCENDTILE_OPERATOR

}  // namespace AscendC
