// The calls on tensors that only the 950 has, or that have other template parameters there.
#pragma once

#include "ascendtile/vector/algorithms.h"
#include "ascendtile/vector/scalar_operands.h"

namespace AscendC {

// Which of two tensors stands for the scalar.
struct BinaryConfig {
  int8_t scalarTensorIndex = 1;
};
inline constexpr BinaryConfig DEFAULT_BINARY_CONFIG = {1};
using BinaryDefaultType = uint8_t;

// Defines `Form` for each place of a scalar. It gets the two parameters, and their `TensorAndScalar`.
#define ASCENDTILE_SCALAR_LAST() const LocalTensor<E>&src0, ascendtile::ScalarOf<E> src1
#define ASCENDTILE_SCALAR_FIRST() ascendtile::ScalarOf<E> src0, const LocalTensor<E>&src1
#define ASCENDTILE_BOTH_TENSORS() const LocalTensor<E>&src0, const LocalTensor<E>&src1
#define ASCENDTILE_EITHER_SIDE(Form, name, scalarIndex)                                            \
  Form(name, ASCENDTILE_SCALAR_LAST,                                                               \
       (ascendtile::TensorAndScalar{src0.operand, {ascendtile::BitsOf(src1)}}))                    \
      Form(name, ASCENDTILE_SCALAR_FIRST,                                                          \
           (ascendtile::TensorAndScalar{src1.operand, {ascendtile::BitsOf(src0), nullptr, true}})) \
          Form(name, ASCENDTILE_BOTH_TENSORS,                                                      \
               ascendtile::WithElement(src0.operand, src1.operand, scalarIndex))
#define ASCENDTILE_CONFIGURED const BinaryConfig &config = DEFAULT_BINARY_CONFIG, typename D, typename E
#define ASCENDTILE_BY_REPEATS(Params) \
  ascendtile::Mask mask, ascendtile::RepeatCount repeatTime, const Params &params, ASCENDTILE_SITE

#define ASCENDTILE_ARITHMETIC_FORMS(name, Sources, sources)                                               \
  template <typename = void, bool isSetMask = true, ASCENDTILE_CONFIGURED>                                \
  inline void name(const LocalTensor<D>& dst, Sources(), int32_t count, ASCENDTILE_SITE) {                \
    ascendtile::Elementwise(ascendtile::VectorOp::name, dst.operand, sources, ascendtile::Repeats(count), \
                            site);                                                                        \
  }                                                                                                       \
  template <typename = void, bool isSetMask = true, ASCENDTILE_CONFIGURED>                                \
  inline void name(const LocalTensor<D>& dst, Sources(), ASCENDTILE_BY_REPEATS(UnaryRepeatParams)) {      \
    ascendtile::Elementwise(ascendtile::VectorOp::name, dst.operand, sources,                             \
                            {mask.OrRegister(isSetMask), repeatTime, params}, site);                      \
  }
#define ASCENDTILE_ARITHMETIC(name) \
  ASCENDTILE_EITHER_SIDE(ASCENDTILE_ARITHMETIC_FORMS, name, config.scalarTensorIndex)
ASCENDTILE_EITHER_SIDE_OPS(ASCENDTILE_ARITHMETIC)
ASCENDTILE_ARITHMETIC(Ands)
ASCENDTILE_ARITHMETIC(Divs)
ASCENDTILE_ARITHMETIC(Ors)
ASCENDTILE_ARITHMETIC(Subs)

#define ASCENDTILE_MULS_CAST_FORM(name, Sources, sources)                                   \
  template <typename = void, typename = void, ASCENDTILE_CONFIGURED>                        \
  inline void name(const LocalTensor<D>& dst, Sources(), uint32_t count, ASCENDTILE_SITE) { \
    ascendtile::Elementwise(ascendtile::VectorOp::MulsCast, dst.operand, sources,           \
                            ascendtile::Repeats(count), site);                              \
  }
ASCENDTILE_EITHER_SIDE(ASCENDTILE_MULS_CAST_FORM, MulsCast, config.scalarTensorIndex)
ASCENDTILE_EITHER_SIDE(ASCENDTILE_MULS_CAST_FORM, FusedMulsCast, config.scalarTensorIndex)

#define ASCENDTILE_COMPARES_FORMS(name, Sources, sources)                                                 \
  template <typename = void, typename = void, bool isSetMask = true, ASCENDTILE_CONFIGURED>               \
  inline void name(const LocalTensor<D>& dst, Sources(), CMPMODE mode, uint32_t count, ASCENDTILE_SITE) { \
    ascendtile::CompareWithScalar(#name, dst.operand, sources, mode, ascendtile::Repeats(count), site);   \
  }                                                                                                       \
  template <typename = void, typename = void, bool isSetMask = true, ASCENDTILE_CONFIGURED>               \
  inline void name(const LocalTensor<D>& dst, Sources(), CMPMODE mode,                                    \
                   ASCENDTILE_BY_REPEATS(UnaryRepeatParams)) {                                            \
    ascendtile::CompareWithScalar(#name, dst.operand, sources, mode,                                      \
                                  {mask.OrRegister(isSetMask), repeatTime, params}, site);                \
  }
ASCENDTILE_EITHER_SIDE(ASCENDTILE_COMPARES_FORMS, Compares, config.scalarTensorIndex)
ASCENDTILE_EITHER_SIDE(ASCENDTILE_COMPARES_FORMS, CompareScalar, config.scalarTensorIndex)

// Two tensors give a scalar only in VSEL_TENSOR_SCALAR_MODE.
#define ASCENDTILE_SELECT_FORMS(name, Sources, sources)                                                   \
  template <typename = void, typename U, ASCENDTILE_CONFIGURED>                                           \
  inline void name(const LocalTensor<D>& dst, const LocalTensor<U>& selMask, Sources(), SELMODE mode,     \
                   uint32_t count, ASCENDTILE_SITE) {                                                     \
    ascendtile::SelectWithScalar(dst.operand, selMask.operand, sources, mode, ascendtile::Repeats(count), \
                                 site);                                                                   \
  }                                                                                                       \
  template <typename = void, typename U, bool isSetMask = true, ASCENDTILE_CONFIGURED>                    \
  inline void name(const LocalTensor<D>& dst, const LocalTensor<U>& selMask, Sources(), SELMODE mode,     \
                   ASCENDTILE_BY_REPEATS(BinaryRepeatParams)) {                                           \
    ascendtile::SelectWithScalar(dst.operand, selMask.operand, sources, mode,                             \
                                 {mask.OrRegister(isSetMask), repeatTime, params}, site);                 \
  }
ASCENDTILE_EITHER_SIDE(ASCENDTILE_SELECT_FORMS, Select, config.scalarTensorIndex)

#define ASCENDTILE_FUNCTION_FORMS(name, NAME, Params, second, ...)                                          \
  struct name##Config {                                                                                     \
    name##Algo algo = name##Algo::INTRINSIC;                                                                \
  };                                                                                                        \
  inline constexpr name##Config DEFAULT_##NAME##_CONFIG;                                                    \
  template <typename T, const name##Config& config = DEFAULT_##NAME##_CONFIG>                               \
  inline void name(const LocalTensor<T>& dst, __VA_ARGS__, int32_t count, ASCENDTILE_SITE) {                \
    ascendtile::ElementwiseFunction(ascendtile::VectorOp::name, dst.operand, src.operand, second,           \
                                    ascendtile::FlushesSubnormals(config.algo), ascendtile::Repeats(count), \
                                    site);                                                                  \
  }                                                                                                         \
  template <typename T, bool isSetMask = true, const name##Config& config = DEFAULT_##NAME##_CONFIG>        \
  inline void name(const LocalTensor<T>& dst, __VA_ARGS__, ASCENDTILE_BY_REPEATS(Params)) {                 \
    ascendtile::ElementwiseFunction(ascendtile::VectorOp::name, dst.operand, src.operand, second,           \
                                    ascendtile::FlushesSubnormals(config.algo),                             \
                                    {mask.OrRegister(isSetMask), repeatTime, params}, site);                \
  }
#define ASCENDTILE_FUNCTION(name, NAME) \
  ASCENDTILE_FUNCTION_FORMS(name, NAME, UnaryRepeatParams, nullptr, const LocalTensor<T>& src)
ASCENDTILE_FUNCTION(Exp, EXP)
ASCENDTILE_FUNCTION(Ln, LN)
ASCENDTILE_FUNCTION(Reciprocal, RECIPROCAL)
ASCENDTILE_FUNCTION(Rsqrt, RSQRT)
ASCENDTILE_FUNCTION(Sqrt, SQRT)
ASCENDTILE_FUNCTION_FORMS(Div, DIV, BinaryRepeatParams, &divisor.operand, const LocalTensor<T>& src,
                          const LocalTensor<T>& divisor)
#undef ASCENDTILE_FUNCTION

#define ASCENDTILE_BY_COUNT(name, op, Source0, Source1)                                    \
  template <typename T, typename U = T>                                                    \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<Source0>& src0,            \
                   const LocalTensor<Source1>& src1, int32_t count, ASCENDTILE_SITE) {     \
    ascendtile::Elementwise(ascendtile::VectorOp::op, dst.operand, ASCENDTILE_TWO_SOURCES, \
                            ascendtile::Repeats(count), site);                             \
  }
ASCENDTILE_BY_COUNT(AbsSub, AbsSub, T, T)
ASCENDTILE_BY_COUNT(FusedAbsSub, AbsSub, T, T)
ASCENDTILE_BY_COUNT(ExpSub, ExpSub, U, U)
ASCENDTILE_BY_COUNT(FusedExpSub, ExpSub, U, U)
ASCENDTILE_BY_COUNT(Prelu, Prelu, T, T)
ASCENDTILE_BY_COUNT(ShiftLeft, ShiftLeft, T, U)
ASCENDTILE_BY_COUNT(ShiftRight, ShiftRight, T, U)

template <typename T>
inline void Neg(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count, ASCENDTILE_SITE) {
  ascendtile::Elementwise(ascendtile::VectorOp::Neg, dst.operand, ASCENDTILE_ONE_SOURCE,
                          ascendtile::Repeats(count), site);
}

template <typename T, typename U, typename = typename U::EleType>
inline void Abs(const LocalTensor<T>& dst, const LocalTensor<U>& src, int32_t count, ASCENDTILE_SITE) {
  ascendtile::Elementwise(ascendtile::VectorOp::Abs, dst.operand, ASCENDTILE_ONE_SOURCE,
                          ascendtile::Repeats(count), site);
}

template <typename T>
inline void Duplicate(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count, ASCENDTILE_SITE) {
  ascendtile::Elementwise(ascendtile::VectorOp::Duplicate, dst.operand, {dst.operand, {0, &src.operand}},
                          ascendtile::Repeats(count), site);
}

template <typename T, RoundMode mode>
inline void Truncate(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, ASCENDTILE_SITE) {
  ascendtile::RoundToWholeNumbers(dst.operand, src.operand, mode, count, site);
}

template <typename T, bool isSetMask = true>
inline void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, ASCENDTILE_SITE) {
  ascendtile::CopyElements(dst.operand, src.operand, count, site);
}

#define ASCENDTILE_PAIR(name, op)                                                                            \
  template <typename T>                                                                                      \
  inline void name(const LocalTensor<T>& dst0, const LocalTensor<T>& dst1, const LocalTensor<T>& src0,       \
                   const LocalTensor<T>& src1, int32_t count, ASCENDTILE_SITE) {                             \
    ascendtile::ComputePair(ascendtile::PairOp::op, dst0.operand, dst1.operand, src0.operand, &src1.operand, \
                            count, site);                                                                    \
  }
ASCENDTILE_PAIR(Interleave, kInterleave)
ASCENDTILE_PAIR(DeInterleave, kDeInterleave)
ASCENDTILE_PAIR(Mull, kMultiply)

template <typename T>
inline void DeInterleave(const LocalTensor<T>& dst0, const LocalTensor<T>& dst1, const LocalTensor<T>& src,
                         int32_t srcCount, ASCENDTILE_SITE) {
  ascendtile::ComputePair(ascendtile::PairOp::kDeInterleave, dst0.operand, dst1.operand, src.operand, nullptr,
                          srcCount, site);
}

constexpr uint32_t GetUBSizeInBytes() { return (248 + ASCENDTILE_RELEASED_KIB) * 1024; }
inline uint32_t GetRuntimeUBSize() { return GetUBSizeInBytes(); }

}  // namespace AscendC
