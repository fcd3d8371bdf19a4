// The 950's high-level calls on truth values and bits, and those that choose between values.
#pragma once

#include "ascendtile/library/arguments.h"
#include "ascendtile/vector/elementwise.h"

namespace ascendtile::library {

// A source that is a tensor, the first element of one, or a number.
struct Source {
  const Operand* tensor;
  DType dtype;
  uint64_t bits = 0;
  bool isElement = false;
};

template <typename T, typename U>
Source SourceOf(const AscendC::LocalTensor<U>& tensor, bool isElement = false) {
  return {&tensor.operand, tensor.operand.dtype, 0, isElement};
}
template <typename T>
Source SourceOf(Given<T> number, bool = true) {
  return {nullptr, kDTypeOf<T>, BitsOf(number)};
}

// The type of the elements of whichever is a tensor.
template <typename U, typename S>
struct ElementOfEither : ElementOfEither<S, U> {};
template <typename T, typename S>
struct ElementOfEither<AscendC::LocalTensor<T>, S> : Identity<T> {};

enum class Property : uint8_t { kIsNan, kIsInf, kIsFinite };

// `op` is And, Or, Xor or Not, and `src1` is null for Not.
ASCENDTILE_API void CombineBits(const char* name, VectorOp op, const Operand& dst, const Operand& src0,
                                const Operand* src1, uint32_t count, Site site);
ASCENDTILE_API void CombineTruths(const char* name, VectorOp op, const Operand& dst, Source src0,
                                  const Source* src1, uint32_t count, Site site);
ASCENDTILE_API void TestProperty(Property property, const Operand& dst, const Operand& src, uint32_t count,
                                 Site site);
ASCENDTILE_API void ChooseByTruth(const Operand& dst, Source ifTrue, Source ifFalse, const Operand& condition,
                                  uint32_t count, Site site);
ASCENDTILE_API void ClampBetween(const Operand& dst, const Operand& src, Source low, Source high,
                                 uint32_t count, Site site);
ASCENDTILE_API void MultiplyAndAdd(const Operand& dst, const Operand& src0, const Operand& src1,
                                   const Operand& src2, uint32_t count, Site site);

}  // namespace ascendtile::library

// A call's configuration that holds nothing that matters, and the template parameter for it.
#define ASCENDTILE_PLAIN_CONFIG(name, NAME) \
  struct name##Config {                     \
    bool isReuseSource;                     \
    int8_t scalarIndex = 1;                 \
  };                                        \
  inline constexpr name##Config DEFAULT_##NAME##_CONFIG = {false};
#define ASCENDTILE_CONFIG(name, NAME) const name##Config& config = DEFAULT_##NAME##_CONFIG

namespace AscendC {

#define ASCENDTILE_BITS_AND_TRUTHS(op, OP)                                                                   \
  ASCENDTILE_PLAIN_CONFIG(Bitwise##op, BITWISE_##OP)                                                         \
  ASCENDTILE_PLAIN_CONFIG(Logical##op, LOGICAL_##OP)                                                         \
  template <ASCENDTILE_CONFIG(Bitwise##op, BITWISE_##OP), typename T>                                        \
  inline void Bitwise##op(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, \
                          uint32_t count, ASCENDTILE_SITE) {                                                 \
    ascendtile::library::CombineBits("Bitwise" #op, ascendtile::VectorOp::op, dst.operand, src0.operand,     \
                                     &src1.operand, count, site);                                            \
  }                                                                                                          \
  template <ASCENDTILE_CONFIG(Logical##op, LOGICAL_##OP), typename T, typename U>                            \
  inline void Logical##op(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1, \
                          uint32_t count, ASCENDTILE_SITE) {                                                 \
    using namespace ascendtile::library;                                                                     \
    const Source second = SourceOf<U>(src1);                                                                 \
    CombineTruths("Logical" #op, ascendtile::VectorOp::op, dst.operand, SourceOf<U>(src0), &second, count,   \
                  site);                                                                                     \
  }
ASCENDTILE_BITS_AND_TRUTHS(And, AND)
ASCENDTILE_BITS_AND_TRUTHS(Or, OR)
ASCENDTILE_BITS_AND_TRUTHS(Xor, XOR)

ASCENDTILE_PLAIN_CONFIG(BitwiseNot, BITWISE_NOT)
template <ASCENDTILE_CONFIG(BitwiseNot, BITWISE_NOT), typename T>
inline void BitwiseNot(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
                       ASCENDTILE_SITE) {
  ascendtile::library::CombineBits("BitwiseNot", ascendtile::VectorOp::Not, dst.operand, src.operand, nullptr,
                                   count, site);
}

ASCENDTILE_PLAIN_CONFIG(LogicalNot, LOGICAL_NOT)
template <ASCENDTILE_CONFIG(LogicalNot, LOGICAL_NOT), typename T, typename U>
inline void LogicalNot(const LocalTensor<T>& dst, const LocalTensor<U>& src, uint32_t count,
                       ASCENDTILE_SITE) {
  using namespace ascendtile::library;
  CombineTruths("LogicalNot", ascendtile::VectorOp::Not, dst.operand, SourceOf<U>(src), nullptr, count, site);
}

#define ASCENDTILE_TRUTHS_WITH_SCALAR(op, OP)                                                         \
  ASCENDTILE_PLAIN_CONFIG(Logical##op##s, LOGICAL_##OP##S)                                            \
  template <ASCENDTILE_CONFIG(Logical##op##s, LOGICAL_##OP##S), typename T, typename U, typename S>   \
  inline void Logical##op##s(const LocalTensor<T>& dst, const U& src0, const S& src1, uint32_t count, \
                             ASCENDTILE_SITE) {                                                       \
    using namespace ascendtile::library;                                                              \
    using E = typename ElementOfEither<U, S>::Type;                                                   \
    const Source first = SourceOf<E>(src0, !config.scalarIndex),                                      \
                 second = SourceOf<E>(src1, config.scalarIndex && first.tensor);                      \
    CombineTruths("Logical" #op "s", ascendtile::VectorOp::op, dst.operand,                           \
                  second.tensor ? first : SourceOf<E>(src0), &second, count, site);                   \
  }
ASCENDTILE_TRUTHS_WITH_SCALAR(And, AND)
ASCENDTILE_TRUTHS_WITH_SCALAR(Or, OR)

#define ASCENDTILE_PROPERTY_FORM(Buffer, temporary, name, NAME)                                   \
  template <ASCENDTILE_CONFIG(name, NAME), typename T, typename U>                                \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<U>& src, Buffer() uint32_t count, \
                   ASCENDTILE_SITE) {                                                             \
    using namespace ascendtile::library;                                                          \
    [[maybe_unused]] const Temporary unneeded = temporary;                                        \
    TestProperty(Property::k##name, dst.operand, src.operand, count, site);                       \
  }
ASCENDTILE_PLAIN_CONFIG(IsNan, IS_NAN)
ASCENDTILE_PLAIN_CONFIG(IsInf, IS_INF)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_PROPERTY_FORM, IsNan, IS_NAN)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_PROPERTY_FORM, IsInf, IS_INF)

template <typename T, typename U>
inline void IsFinite(const LocalTensor<U>& dst, const LocalTensor<T>& src, uint32_t count, ASCENDTILE_SITE) {
  using namespace ascendtile::library;
  TestProperty(Property::kIsFinite, dst.operand, src.operand, count, site);
}

template <typename T, typename U, typename S, typename V>
inline void Where(const LocalTensor<T>& dst, const U& src0, const S& src1, const LocalTensor<V>& condition,
                  uint32_t count, ASCENDTILE_SITE) {
  using namespace ascendtile::library;
  ChooseByTruth(dst.operand, SourceOf<T>(src0), SourceOf<T>(src1), condition.operand, count, site);
}

ASCENDTILE_PLAIN_CONFIG(Clamp, CLAMP)
template <ASCENDTILE_CONFIG(Clamp, CLAMP), typename T, typename U, typename S>
inline void Clamp(const LocalTensor<T>& dst, const LocalTensor<T>& src, const U& min, const S& max,
                  uint32_t count, ASCENDTILE_SITE) {
  using namespace ascendtile::library;
  ClampBetween(dst.operand, src.operand, SourceOf<T>(min), SourceOf<T>(max), count, site);
}

#define ASCENDTILE_FMA_FORM(Buffer, temporary, name)                                                         \
  template <ASCENDTILE_CONFIG(Fma, FMA), typename T>                                                         \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,        \
                   const LocalTensor<T>& src2, Buffer() uint32_t count, ASCENDTILE_SITE) {                   \
    [[maybe_unused]] const ascendtile::library::Temporary unneeded = temporary;                              \
    ascendtile::library::MultiplyAndAdd(dst.operand, src0.operand, src1.operand, src2.operand, count, site); \
  }
ASCENDTILE_PLAIN_CONFIG(Fma, FMA)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_FMA_FORM, Fma)

}  // namespace AscendC
