// Elementwise arithmetic. Each instruction has a count form and a mask-and-repeat form.
#pragma once

#include "ascendtile/vector/repeats.h"

namespace AscendC {

enum class RoundMode : uint8_t {
  CAST_NONE,
  CAST_RINT,
  CAST_FLOOR,
  CAST_CEIL,
  CAST_ROUND,
  CAST_TRUNC,
  CAST_ODD,
  CAST_HYBRID,
  CAST_EVEN,
  CAST_ZERO,
  UNKNOWN = 0xff
};

}  // namespace AscendC

// The calls of each shape. The runtime has a row for each name, with its dtypes and its arithmetic.
// clang-format off
#define ASCENDTILE_UNARY_OPS(X) X(Abs) X(Not) X(Relu)
#define ASCENDTILE_BINARY_OPS(X) \
  X(Add) X(AddRelu) X(And) X(FusedMulAdd) X(FusedMulAddRelu) X(Max) X(Min) X(Mul) X(MulAddRelu) X(Or) \
  X(Sub) X(SubRelu)
#define ASCENDTILE_SCALAR_OPS(X) X(LeakyRelu) X(ShiftLeft) X(ShiftRight)
// The 950 has other forms of these, and of Div.
#define ASCENDTILE_FUNCTION_OPS(X) X(Exp) X(Ln) X(Reciprocal) X(Rsqrt) X(Sqrt)
#define ASCENDTILE_EITHER_SIDE_OPS(X) X(Adds) X(Maxs) X(Mins) X(Muls)
// These may write another type than they read.
#define ASCENDTILE_MIXED_OPS(X) X(AddReluCast) X(MulAddDst) X(MulCast) X(SubReluCast)
#define ASCENDTILE_ELEMENTWISE_OPS(X) \
  ASCENDTILE_UNARY_OPS(X) ASCENDTILE_BINARY_OPS(X) ASCENDTILE_SCALAR_OPS(X) ASCENDTILE_MIXED_OPS(X) \
  ASCENDTILE_FUNCTION_OPS(X) ASCENDTILE_EITHER_SIDE_OPS(X) X(Axpy) X(Div) X(Duplicate) X(RoundedShiftRight)
// Only the 950 has these.
#define ASCENDTILE_ADDED_OPS(X) X(AbsSub) X(Ands) X(Divs) X(ExpSub) X(MulsCast) X(Neg) X(Ors) X(Prelu) X(Subs) X(Xor)
// clang-format on

namespace ascendtile {

#define ASCENDTILE_NAME(name) name,
enum class VectorOp : uint8_t {
  ASCENDTILE_ELEMENTWISE_OPS(ASCENDTILE_NAME) ASCENDTILE_ADDED_OPS(ASCENDTILE_NAME)
};
#undef ASCENDTILE_NAME

// Sources that the op does not have are null. `scalar` has the type of the first source.
ASCENDTILE_API void Elementwise(VectorOp op, const Operand& dst, const Operand* src0, const Operand* src1,
                                uint64_t scalar, const Repeats& repeats, Site site);

}  // namespace ascendtile

namespace AscendC {

#define ASCENDTILE_FORMS(name, Head, Params, operands, ...)                                     \
  template <Head>                                                                               \
  inline void name(const LocalTensor<T>& dst, __VA_ARGS__, int32_t count, ASCENDTILE_SITE) {    \
    ascendtile::Elementwise(ascendtile::VectorOp::name, dst.operand, operands,                  \
                            ascendtile::Repeats(count, ASCENDTILE_TAKES_COUNT), site);          \
  }                                                                                             \
  template <Head>                                                                               \
  inline void name(const LocalTensor<T>& dst, __VA_ARGS__, ascendtile::Mask mask,               \
                   ascendtile::RepeatCount repeatTime, const Params& params, ASCENDTILE_SITE) { \
    ascendtile::Elementwise(ascendtile::VectorOp::name, dst.operand, operands,                  \
                            {mask.OrRegister(isSetMask), repeatTime, params}, site);            \
  }

#define ASCENDTILE_ONE_TYPE typename T, bool isSetMask = true, typename U = T
#define ASCENDTILE_TWO_TYPES typename T, typename U, bool isSetMask = true
#define ASCENDTILE_ONE_SOURCE &src.operand, nullptr, 0
#define ASCENDTILE_TWO_SOURCES &src0.operand, &src1.operand, 0
#define ASCENDTILE_SOURCE_AND_SCALAR &src.operand, nullptr, ascendtile::BitsOf(scalar)
#define ASCENDTILE_UNARY(name)                                                          \
  ASCENDTILE_FORMS(name, ASCENDTILE_ONE_TYPE, UnaryRepeatParams, ASCENDTILE_ONE_SOURCE, \
                   const LocalTensor<T>& src)
#define ASCENDTILE_BINARY(name)                                                           \
  ASCENDTILE_FORMS(name, ASCENDTILE_ONE_TYPE, BinaryRepeatParams, ASCENDTILE_TWO_SOURCES, \
                   const LocalTensor<U>& src0, const LocalTensor<U>& src1)
#define ASCENDTILE_MIXED(name)                                                             \
  ASCENDTILE_FORMS(name, ASCENDTILE_TWO_TYPES, BinaryRepeatParams, ASCENDTILE_TWO_SOURCES, \
                   const LocalTensor<U>& src0, const LocalTensor<U>& src1)
#define ASCENDTILE_DEDUCED_SCALAR(name)                                                        \
  ASCENDTILE_FORMS(name, ASCENDTILE_ONE_TYPE, UnaryRepeatParams, ASCENDTILE_SOURCE_AND_SCALAR, \
                   const LocalTensor<U>& src, ascendtile::ScalarOf<U> scalar)
// For callers who name the scalar's type too.
#define ASCENDTILE_NAMED_SCALAR(name)                                                           \
  ASCENDTILE_FORMS(name, ASCENDTILE_TWO_TYPES, UnaryRepeatParams, ASCENDTILE_SOURCE_AND_SCALAR, \
                   const LocalTensor<T>& src, ascendtile::ScalarOf<T> scalar)
#define ASCENDTILE_SCALAR(name) ASCENDTILE_DEDUCED_SCALAR(name) ASCENDTILE_NAMED_SCALAR(name)

ASCENDTILE_UNARY_OPS(ASCENDTILE_UNARY)
ASCENDTILE_BINARY_OPS(ASCENDTILE_BINARY)
ASCENDTILE_SCALAR_OPS(ASCENDTILE_SCALAR)
ASCENDTILE_MIXED_OPS(ASCENDTILE_MIXED)
ASCENDTILE_EITHER_SIDE_OPS(ASCENDTILE_NAMED_SCALAR)
#if ASCENDTILE_ARCH != 3510
ASCENDTILE_EITHER_SIDE_OPS(ASCENDTILE_DEDUCED_SCALAR)
ASCENDTILE_FUNCTION_OPS(ASCENDTILE_UNARY)
ASCENDTILE_BINARY(Div)
#endif
ASCENDTILE_FORMS(Axpy, ASCENDTILE_TWO_TYPES, UnaryRepeatParams, ASCENDTILE_SOURCE_AND_SCALAR,
                 const LocalTensor<U>& src, ascendtile::ScalarOf<U> scalar)

template <typename T, bool isSetMask = true>
inline void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, ascendtile::ScalarOf<T> scalar,
                       ascendtile::Mask mask, ascendtile::RepeatCount repeatTime,
                       const UnaryRepeatParams& params, bool roundEn, ASCENDTILE_SITE) {
  using ascendtile::VectorOp;
  ascendtile::Elementwise(roundEn ? VectorOp::RoundedShiftRight : VectorOp::ShiftRight, dst.operand,
                          ASCENDTILE_SOURCE_AND_SCALAR, {mask.OrRegister(isSetMask), repeatTime, params},
                          site);
}

template <typename T, typename U, bool isSetMask = true>
inline void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, ascendtile::ScalarOf<T> scalar,
                       ascendtile::Mask mask, ascendtile::RepeatCount repeatTime,
                       const UnaryRepeatParams& params, bool roundEn, ASCENDTILE_SITE) {
  ShiftRight<T, isSetMask>(dst, src, scalar, mask, repeatTime, params, roundEn, site);
}

template <typename T>
inline void Duplicate(const LocalTensor<T>& dst, ascendtile::ScalarOf<T> scalar, int32_t count,
                      ASCENDTILE_SITE) {
  ascendtile::Elementwise(ascendtile::VectorOp::Duplicate, dst.operand, nullptr, nullptr,
                          ascendtile::BitsOf(scalar), ascendtile::Repeats(count), site);
}

template <typename T, bool isSetMask = true>
inline void Duplicate(const LocalTensor<T>& dst, ascendtile::ScalarOf<T> scalar, ascendtile::Mask mask,
                      ascendtile::RepeatCount repeatTime, uint16_t dstBlockStride, uint8_t dstRepeatStride,
                      ASCENDTILE_SITE) {
  ascendtile::Elementwise(
      ascendtile::VectorOp::Duplicate, dst.operand, nullptr, nullptr, ascendtile::BitsOf(scalar),
      {mask.OrRegister(isSetMask), repeatTime, dstBlockStride, 1, dstRepeatStride, 8}, site);
}

}  // namespace AscendC
