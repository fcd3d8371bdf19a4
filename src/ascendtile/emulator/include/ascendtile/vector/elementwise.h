// Elementwise vector instructions, each in its count form and its mask-and-repeat form.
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
  CAST_ODD
};

}  // namespace AscendC

// The calls of each shape. The runtime has a row for each name, with its dtypes and its arithmetic.
// clang-format off
#define ASCENDTILE_UNARY_OPS(X) X(Abs) X(Exp) X(Ln) X(Not) X(Reciprocal) X(Relu) X(Rsqrt) X(Sqrt)
#define ASCENDTILE_BINARY_OPS(X) X(Add) X(And) X(Div) X(Max) X(Min) X(Mul) X(MulAddDst) X(Or) X(Sub)
#define ASCENDTILE_SCALAR_OPS(X) \
  X(Adds) X(Axpy) X(LeakyRelu) X(Maxs) X(Mins) X(Muls) X(ShiftLeft) X(ShiftRight)
#define ASCENDTILE_ELEMENTWISE_OPS(X) \
  ASCENDTILE_UNARY_OPS(X) ASCENDTILE_BINARY_OPS(X) ASCENDTILE_SCALAR_OPS(X) X(Duplicate)
// clang-format on

namespace ascendtile {

#define ASCENDTILE_NAME(name) name,
enum class VectorOp : uint8_t { ASCENDTILE_ELEMENTWISE_OPS(ASCENDTILE_NAME) };
#undef ASCENDTILE_NAME

// Sources that the op does not have are null. `scalar` has the type of the first source.
ASCENDTILE_API void Elementwise(VectorOp op, const Operand& dst, const Operand* src0, const Operand* src1,
                                uint64_t scalar, const Repeats& repeats, Site site);
ASCENDTILE_API void Convert(const Operand& dst, const Operand& src, AscendC::RoundMode mode,
                            const Repeats& repeats, Site site);
ASCENDTILE_API void SetDequantScale(half scale);

}  // namespace ascendtile

namespace AscendC {

#define ASCENDTILE_FORMS(name, Params, operands, ...)                                                 \
  template <typename T, bool isSetMask = true, typename U = T>                                        \
  inline void name(const LocalTensor<T>& dst, __VA_ARGS__, int32_t count, ASCENDTILE_SITE) {          \
    ascendtile::Elementwise(ascendtile::VectorOp::name, dst.operand, operands,                        \
                            ascendtile::Repeats(count, isSetMask), site);                             \
  }                                                                                                   \
  template <typename T, bool isSetMask = true, typename U = T>                                        \
  inline void name(const LocalTensor<T>& dst, __VA_ARGS__, ascendtile::Mask mask, uint8_t repeatTime, \
                   const Params& params, ASCENDTILE_SITE) {                                           \
    ascendtile::Elementwise(ascendtile::VectorOp::name, dst.operand, operands,                        \
                            {mask.OrRegister(isSetMask), repeatTime, params}, site);                  \
  }

#define ASCENDTILE_ONE_SOURCE &src.operand, nullptr, 0
#define ASCENDTILE_TWO_SOURCES &src0.operand, &src1.operand, 0
#define ASCENDTILE_SOURCE_AND_SCALAR &src.operand, nullptr, ascendtile::BitsOf(scalar)
#define ASCENDTILE_UNARY(name) \
  ASCENDTILE_FORMS(name, UnaryRepeatParams, ASCENDTILE_ONE_SOURCE, const LocalTensor<T>& src)
#define ASCENDTILE_BINARY(name)                                                                  \
  ASCENDTILE_FORMS(name, BinaryRepeatParams, ASCENDTILE_TWO_SOURCES, const LocalTensor<U>& src0, \
                   const LocalTensor<U>& src1)
#define ASCENDTILE_SCALAR(name)                                                                      \
  ASCENDTILE_FORMS(name, UnaryRepeatParams, ASCENDTILE_SOURCE_AND_SCALAR, const LocalTensor<U>& src, \
                   ascendtile::Given<U> scalar)

ASCENDTILE_UNARY_OPS(ASCENDTILE_UNARY)
ASCENDTILE_BINARY_OPS(ASCENDTILE_BINARY)
ASCENDTILE_SCALAR_OPS(ASCENDTILE_SCALAR)

template <typename T>
inline void Duplicate(const LocalTensor<T>& dst, ascendtile::Given<T> scalar, int32_t count,
                      ASCENDTILE_SITE) {
  ascendtile::Elementwise(ascendtile::VectorOp::Duplicate, dst.operand, nullptr, nullptr,
                          ascendtile::BitsOf(scalar), ascendtile::Repeats(count), site);
}

template <typename T, bool isSetMask = true>
inline void Duplicate(const LocalTensor<T>& dst, ascendtile::Given<T> scalar, ascendtile::Mask mask,
                      uint8_t repeatTime, uint16_t dstBlockStride, uint8_t dstRepeatStride, ASCENDTILE_SITE) {
  const UnaryRepeatParams params(dstBlockStride, 1, dstRepeatStride, 8);
  ascendtile::Elementwise(ascendtile::VectorOp::Duplicate, dst.operand, nullptr, nullptr,
                          ascendtile::BitsOf(scalar), {mask.OrRegister(isSetMask), repeatTime, params}, site);
}

template <typename T, typename U>
inline void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, uint32_t count,
                 ASCENDTILE_SITE) {
  ascendtile::Convert(dst.operand, src.operand, mode, ascendtile::Repeats(int32_t(count)), site);
}

template <typename T, typename U, bool isSetMask = true>
inline void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, ascendtile::Mask mask,
                 uint8_t repeatTime, const UnaryRepeatParams& params, ASCENDTILE_SITE) {
  ascendtile::Convert(dst.operand, src.operand, mode, {mask.OrRegister(isSetMask), repeatTime, params}, site);
}

inline void SetDeqScale(half scale) { ascendtile::SetDequantScale(scale); }

}  // namespace AscendC
