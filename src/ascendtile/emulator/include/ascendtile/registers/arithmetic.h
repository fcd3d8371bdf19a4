// Arithmetic on registers. Where a macro defines two names, the second is the call's older name.
#pragma once

#include "ascendtile/registers/types.h"

namespace ascendtile::registers {

constexpr Options OptionsOf(MaskMergeMode mode) { return {Merges(mode)}; }

template <typename Mode>
constexpr Options OptionsOf(const Mode* mode) {
  bool keeps = !FlushesSubnormals(mode->algo);
  if constexpr (__is_same(Mode, AscendC::Reg::SqrtSpecificMode)) keeps |= mode->precisionMode;
  return {Merges(mode->mrgMode), keeps};
}

}  // namespace ascendtile::registers

namespace AscendC::Reg {

#define ASCENDTILE_COMPUTE(name, op, first, second, scalar)                                                \
  constexpr auto options = ascendtile::registers::OptionsOf(mode);                                         \
  ASCENDTILE_REG(Compute, name, ascendtile::registers::Op::k##op, ascendtile::registers::VectorOf<T>(dst), \
                 ascendtile::registers::VectorOf(first).parts, second, scalar, mask, options)

#define ASCENDTILE_UNARY(name, op, Mode)                                              \
  template <typename T = DefaultType, Mode mode = MaskMergeMode::ZEROING, typename U> \
  inline void name(U& dst, U& src, MaskReg& mask, ASCENDTILE_SITE) {                  \
    ASCENDTILE_COMPUTE(name, op, src, ascendtile::registers::VectorOf(src).parts, 0); \
  }
ASCENDTILE_UNARY(Abs, Abs, MaskMergeMode)
ASCENDTILE_UNARY(Exp, Exp, auto)
ASCENDTILE_UNARY(Ln, Ln, auto)
ASCENDTILE_UNARY(Log, Ln, auto)
ASCENDTILE_UNARY(Log2, Log2, auto)
ASCENDTILE_UNARY(Log10, Log10, auto)
ASCENDTILE_UNARY(Neg, Neg, MaskMergeMode)
ASCENDTILE_UNARY(Not, Not, MaskMergeMode)
ASCENDTILE_UNARY(Relu, Relu, MaskMergeMode)
ASCENDTILE_UNARY(Sqrt, Sqrt, auto)
#undef ASCENDTILE_UNARY

#define ASCENDTILE_BINARY(name, op, Mode)                                               \
  template <typename T = DefaultType, Mode mode = MaskMergeMode::ZEROING, typename U>   \
  inline void name(U& dst, U& src0, U& src1, MaskReg& mask, ASCENDTILE_SITE) {          \
    ASCENDTILE_COMPUTE(name, op, src0, ascendtile::registers::VectorOf(src1).parts, 0); \
  }
ASCENDTILE_BINARY(AbsSub, AbsSub, MaskMergeMode)
ASCENDTILE_BINARY(FusedAbsSub, AbsSub, MaskMergeMode)
ASCENDTILE_BINARY(Add, Add, MaskMergeMode)
ASCENDTILE_BINARY(And, And, MaskMergeMode)
ASCENDTILE_BINARY(Div, Div, auto)
ASCENDTILE_BINARY(Max, Max, MaskMergeMode)
ASCENDTILE_BINARY(Min, Min, MaskMergeMode)
ASCENDTILE_BINARY(Mul, Mul, MaskMergeMode)
ASCENDTILE_BINARY(MulAddDst, MulAddDst, MaskMergeMode)
ASCENDTILE_BINARY(Mula, MulAddDst, MaskMergeMode)
ASCENDTILE_BINARY(MulDstAdd, MulDstAdd, MaskMergeMode)
ASCENDTILE_BINARY(FusedMulDstAdd, MulDstAdd, MaskMergeMode)
ASCENDTILE_BINARY(Or, Or, MaskMergeMode)
ASCENDTILE_BINARY(Prelu, Prelu, MaskMergeMode)
ASCENDTILE_BINARY(Sub, Sub, MaskMergeMode)
ASCENDTILE_BINARY(Xor, Xor, MaskMergeMode)
#undef ASCENDTILE_BINARY

#define ASCENDTILE_WITH_SCALAR(name)                                                                       \
  template <typename T = DefaultType, typename U, MaskMergeMode mode = MaskMergeMode::ZEROING, typename S> \
  inline void name(S& dst, S& src, U scalar, MaskReg& mask, ASCENDTILE_SITE) {                             \
    ASCENDTILE_COMPUTE(name, name, src, nullptr, ascendtile::registers::ElementOf<S>(scalar));             \
  }
ASCENDTILE_WITH_SCALAR(Adds)
ASCENDTILE_WITH_SCALAR(Axpy)
ASCENDTILE_WITH_SCALAR(LeakyRelu)
ASCENDTILE_WITH_SCALAR(Maxs)
ASCENDTILE_WITH_SCALAR(Mins)
ASCENDTILE_WITH_SCALAR(Muls)
#undef ASCENDTILE_WITH_SCALAR

#define ASCENDTILE_SHIFT(name)                                                                               \
  template <typename T = DefaultType, typename U = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, \
            typename S, typename V>                                                                          \
  inline void name(S& dst, S& src, V& distances, MaskReg& mask, ASCENDTILE_SITE) {                           \
    static_assert(sizeof(typename S::ActualT) == sizeof(typename V::ActualT) && S::REG_NUM == V::REG_NUM,    \
                  "the distances must be as wide as the elements");                                          \
    ASCENDTILE_COMPUTE(name, name, src, ascendtile::registers::VectorOf<U>(distances).parts, 0);             \
  }                                                                                                          \
  template <typename T = DefaultType, typename U, MaskMergeMode mode = MaskMergeMode::ZEROING, typename S>   \
  inline void name##s(S& dst, S& src, U distance, MaskReg& mask, ASCENDTILE_SITE) {                          \
    static_assert(__is_same(const U, const int16_t), "the distance must be an int16_t");                     \
    ASCENDTILE_COMPUTE(name##s, name##s, src, nullptr, uint16_t(distance) < 64 ? distance : 64);             \
  }
ASCENDTILE_SHIFT(ShiftLeft)
ASCENDTILE_SHIFT(ShiftRight)
#undef ASCENDTILE_SHIFT
#undef ASCENDTILE_COMPUTE

template <typename T = DefaultType, RoundMode rounding = RoundMode::CAST_NONE,
          MaskMergeMode mode = MaskMergeMode::ZEROING, typename S>
inline void Truncate(S& dst, S& src, MaskReg& mask, ASCENDTILE_SITE) {
  ASCENDTILE_REG(Compute, Truncate, ascendtile::registers::Op::kTruncate,
                 ascendtile::registers::VectorOf<T>(dst), src.reg, src.reg, 0, mask,
                 {ascendtile::registers::Merges(mode), false, rounding});
}

// The modulus of complex numbers.
template <typename T = DefaultType, typename U = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING,
          typename S, typename V>
inline void Abs(S& dst, V& src, MaskReg& mask, ASCENDTILE_SITE) {
  ASCENDTILE_REG(ComputeModulus, Abs, ascendtile::registers::VectorOf<T>(dst),
                 ascendtile::registers::VectorOf<U>(src), mask);
}

template <typename T = DefaultType, typename U>
inline void Mull(U& low, U& high, U& src0, U& src1, MaskReg& mask, ASCENDTILE_SITE) {
  ASCENDTILE_REG(MultiplyInFull, Mull, ascendtile::registers::VectorOf<T>(low),
                 ascendtile::registers::VectorOf(high), ascendtile::registers::VectorOf(src0),
                 ascendtile::registers::VectorOf(src1), mask);
}

#define ASCENDTILE_CARRY(name, withCarry, subtracts)                                                       \
  template <typename T = DefaultType, typename U>                                                          \
  inline void name(MaskReg& carry, U& dst, U& src0, U& src1, MaskReg& mask, ASCENDTILE_SITE) {             \
    ASCENDTILE_REG(AddWithCarry, name, subtracts, carry, ascendtile::registers::VectorOf<T>(dst),          \
                   ascendtile::registers::VectorOf(src0), ascendtile::registers::VectorOf(src1), nullptr,  \
                   mask);                                                                                  \
  }                                                                                                        \
  template <typename T = DefaultType, typename U>                                                          \
  inline void withCarry(MaskReg& carry, U& dst, U& src0, U& src1, MaskReg& carried, MaskReg& mask,         \
                        ASCENDTILE_SITE) {                                                                 \
    ASCENDTILE_REG(AddWithCarry, withCarry, subtracts, carry, ascendtile::registers::VectorOf<T>(dst),     \
                   ascendtile::registers::VectorOf(src0), ascendtile::registers::VectorOf(src1), &carried, \
                   mask);                                                                                  \
  }
ASCENDTILE_CARRY(Add, AddC, false)
ASCENDTILE_CARRY(AddCarryOut, AddCarryOuts, false)
ASCENDTILE_CARRY(Sub, SubC, true)
ASCENDTILE_CARRY(SubCarryOut, SubCarryOuts, true)
#undef ASCENDTILE_CARRY

#define ASCENDTILE_FUSED(expSub, mulsCast)                                                          \
  template <typename T = DefaultType, typename U = DefaultType, RegLayout layout = RegLayout::ZERO, \
            MaskMergeMode mode = MaskMergeMode::ZEROING, typename S, typename V>                    \
  inline void expSub(S& dst, V& src0, V& src1, MaskReg& mask, ASCENDTILE_SITE) {                    \
    static_assert(!ascendtile::registers::Merges(mode), "this call has no MERGING mode");           \
    ASCENDTILE_REG(ComputeExpOfDifference, expSub, ascendtile::registers::VectorOf<T>(dst),         \
                   ascendtile::registers::VectorOf<U>(src0), ascendtile::registers::VectorOf(src1), \
                   int(layout), mask);                                                              \
  }                                                                                                 \
  template <typename T = DefaultType, typename U = DefaultType, typename Scalar,                    \
            RegLayout layout = RegLayout::ZERO, typename S, typename V>                             \
  inline void mulsCast(S& dst, V& src, Scalar scalar, MaskReg& mask, ASCENDTILE_SITE) {             \
    ASCENDTILE_REG(MultiplyAndConvert, mulsCast, ascendtile::registers::VectorOf<T>(dst),           \
                   ascendtile::registers::VectorOf<U>(src), scalar, int(layout), mask);             \
  }
ASCENDTILE_FUSED(ExpSub, MulsCast)
ASCENDTILE_FUSED(FusedExpSub, FusedMulsCast)
#undef ASCENDTILE_FUSED

template <typename T = DefaultType, typename U = DefaultType, const CastTrait& trait = castTrait, typename S,
          typename V>
inline void Cast(S& dst, V& src, MaskReg& mask, ASCENDTILE_SITE) {
  ASCENDTILE_REG(Convert, Cast, ascendtile::registers::VectorOf<T>(dst),
                 ascendtile::registers::VectorOf<U>(src), mask, trait);
}

template <typename T = DefaultType, CMPMODE mode = CMPMODE::EQ, typename U>
inline void Compare(MaskReg& dst, U& src0, U& src1, MaskReg& mask, ASCENDTILE_SITE) {
  ASCENDTILE_REG(Compare, Compare, mode, dst, ascendtile::registers::VectorOf<T>(src0),
                 ascendtile::registers::VectorOf(src1).parts, 0, mask);
}

#define ASCENDTILE_COMPARE(name)                                                               \
  template <typename T = DefaultType, CMPMODE mode = CMPMODE::EQ, typename U, typename S>      \
  inline void name(MaskReg& dst, U& src, S scalar, MaskReg& mask, ASCENDTILE_SITE) {           \
    ASCENDTILE_REG(Compare, name, mode, dst, ascendtile::registers::VectorOf<T>(src), nullptr, \
                   ascendtile::registers::ElementOf<U>(scalar), mask);                         \
  }
ASCENDTILE_COMPARE(Compares)
ASCENDTILE_COMPARE(CompareScalar)
#undef ASCENDTILE_COMPARE

// The arguments after `groupBytes` are the template's first parameters.
#define ASCENDTILE_REDUCE_INTO(name, type, groupBytes, ...)                                                 \
  template <__VA_ARGS__, typename U = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename S, \
            typename V>                                                                                     \
  inline void name(S& dst, const V& src, const MaskReg& mask, ASCENDTILE_SITE) {                            \
    ASCENDTILE_REG(Reduce, name, type, groupBytes, ascendtile::registers::VectorOf<T>(dst),                 \
                   ascendtile::registers::VectorOf<U>(src), mask, ascendtile::registers::Merges(mode));     \
  }
#define ASCENDTILE_REDUCE(name, type, groupBytes, ...)                                               \
  template <__VA_ARGS__, MaskMergeMode mode = MaskMergeMode::ZEROING, typename U>                    \
  inline void name(U& dst, const U& src, const MaskReg& mask, ASCENDTILE_SITE) {                     \
    ASCENDTILE_REG(Reduce, name, type, groupBytes, ascendtile::registers::VectorOf<T>(dst),          \
                   ascendtile::registers::VectorOf(src), mask, ascendtile::registers::Merges(mode)); \
  }
ASCENDTILE_REDUCE_INTO(Reduce, type, VECTOR_REG_WIDTH, ReduceType type = ReduceType::SUM,
                       typename T = DefaultType)
ASCENDTILE_REDUCE_INTO(ReduceSum, ReduceType::SUM, VECTOR_REG_WIDTH, typename T = DefaultType)
ASCENDTILE_REDUCE(ReduceMax, ReduceType::MAX, VECTOR_REG_WIDTH, typename T = DefaultType)
ASCENDTILE_REDUCE(ReduceMin, ReduceType::MIN, VECTOR_REG_WIDTH, typename T = DefaultType)
ASCENDTILE_REDUCE_INTO(ReduceDataBlock, type, 32, ReduceType type = ReduceType::SUM, typename T = DefaultType)
ASCENDTILE_REDUCE(ReduceDataBlock, type, 32, ReduceType type = ReduceType::SUM, typename T = DefaultType)
ASCENDTILE_REDUCE(ReduceSumWithDataBlock, ReduceType::SUM, 32, typename T = DefaultType)
ASCENDTILE_REDUCE(ReduceMaxWithDataBlock, ReduceType::MAX, 32, typename T = DefaultType)
ASCENDTILE_REDUCE(ReduceMinWithDataBlock, ReduceType::MIN, 32, typename T = DefaultType)
ASCENDTILE_REDUCE(PairReduceElem, ReduceType::SUM, 2 * sizeof(typename U::ActualT),
                  PairReduce = PairReduce::SUM, typename T = DefaultType)
ASCENDTILE_REDUCE(PairReduceSum, ReduceType::SUM, 2 * sizeof(typename U::ActualT), typename T = DefaultType)
#undef ASCENDTILE_REDUCE
#undef ASCENDTILE_REDUCE_INTO

template <typename T = DefaultType, typename U = DefaultType, HistogramsBinType bins, HistogramsType type,
          typename S, typename V>
inline void Histograms(V& dst, S& src, MaskReg& mask, ASCENDTILE_SITE) {
  ASCENDTILE_REG(CountValues, Histograms, ascendtile::registers::VectorOf<U>(dst),
                 ascendtile::registers::VectorOf<T>(src), mask, bins == HistogramsBinType::BIN1,
                 type == HistogramsType::ACCUMULATE);
}

}  // namespace AscendC::Reg
