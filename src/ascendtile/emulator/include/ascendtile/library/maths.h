// Elementwise maths functions, and arithmetic sequences.
#pragma once

#include "ascendtile/library/arguments.h"
#include "ascendtile/library/functions.h"

namespace ascendtile::library {

// A source that is null stands for `scalar`, if the function has that source at all.
struct Inputs {
  const Operand *first, *second = nullptr;
  double scalar = 0;
  bool mayOverwriteSource = false;
};

ASCENDTILE_API void Map(Function function, const Operand& dst, const Inputs& inputs, Temporary temporary,
                        int64_t count, Site site);
// `first` and `step` are the bits of elements.
ASCENDTILE_API void FillWithSequence(const Operand& dst, uint64_t first, uint64_t step, int64_t count,
                                     Site site);

}  // namespace ascendtile::library

namespace AscendC {

#define ASCENDTILE_MAP(name, temporary, count, ...)                                                       \
  ascendtile::library::Map(ascendtile::library::Function::k##name, dst.operand, {__VA_ARGS__}, temporary, \
                           count, site)

#define ASCENDTILE_UNARY_FORM(Buffer, temporary, name)                                                 \
  template <typename T, bool isReuseSource = false>                                                    \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                               \
                   Buffer() ascendtile::library::Count count = {}, ASCENDTILE_SITE) {                  \
    ASCENDTILE_MAP(name, temporary, count.Or(src.GetSize()), &src.operand, nullptr, 0, isReuseSource); \
  }
#define ASCENDTILE_BINARY_FORM(Buffer, temporary, name)                                               \
  template <typename T, bool isReuseSource = false>                                                   \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, \
                   Buffer() ascendtile::library::Count count = {}, ASCENDTILE_SITE) {                 \
    ASCENDTILE_MAP(name, temporary, count.Or(src0.GetSize()), &src0.operand, &src1.operand);          \
  }
#define ASCENDTILE_UNARY_FUNCTION(name) ASCENDTILE_BOTH_FORMS(ASCENDTILE_UNARY_FORM, name)
#define ASCENDTILE_BINARY_FUNCTION(name) ASCENDTILE_BOTH_FORMS(ASCENDTILE_BINARY_FORM, name)
ASCENDTILE_UNARY_FUNCTIONS(ASCENDTILE_UNARY_FUNCTION)
ASCENDTILE_BINARY_FUNCTIONS(ASCENDTILE_BINARY_FUNCTION)

#define ASCENDTILE_SCALAR_POWER_FORMS(Buffer, temporary, name)                                               \
  template <typename T, bool isReuseSource = false>                                                          \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<T>& base, ascendtile::Given<T> exponent,     \
                   Buffer() ascendtile::library::Count count = {}, ASCENDTILE_SITE) {                        \
    ASCENDTILE_MAP(name, temporary, count.Or(base.GetSize()), &base.operand, nullptr, double(exponent));     \
  }                                                                                                          \
  template <typename T, bool isReuseSource = false>                                                          \
  inline void name(const LocalTensor<T>& dst, ascendtile::Given<T> base, const LocalTensor<T>& exponent,     \
                   Buffer() ascendtile::library::Count count = {}, ASCENDTILE_SITE) {                        \
    ASCENDTILE_MAP(name, temporary, count.Or(exponent.GetSize()), nullptr, &exponent.operand, double(base)); \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_SCALAR_POWER_FORMS, Power)

#define ASCENDTILE_CLAMP_FORM(Buffer, temporary, name)                                     \
  template <typename T, bool isReuseSource = false>                                        \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                   \
                   Buffer() ascendtile::Given<T> limit, uint32_t count, ASCENDTILE_SITE) { \
    ASCENDTILE_MAP(name, temporary, count, &src.operand, nullptr, double(limit));          \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_CLAMP_FORM, ClampMax)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_CLAMP_FORM, ClampMin)

#define ASCENDTILE_TAYLOR_FORM(Buffer, temporary, name)                                    \
  template <typename T, uint8_t taylorExpandLevel, bool isReuseSource = false>             \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<T>& src,                   \
                   Buffer() ascendtile::library::Count count, ASCENDTILE_SITE) {           \
    ASCENDTILE_MAP(name, temporary, count.value, &src.operand, nullptr, taylorExpandLevel, \
                   isReuseSource&& taylorExpandLevel);                                     \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_TAYLOR_FORM, Exp)

template <typename T, typename U, bool isReuseSource = false>
inline void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, ascendtile::Given<U> scalar,
                 const LocalTensor<uint8_t>& sharedTmpBuffer, uint32_t count, ASCENDTILE_SITE) {
  ASCENDTILE_MAP(Axpy, sharedTmpBuffer, count, &src.operand, &dst.operand, double(scalar));
}

#define ASCENDTILE_SEQUENCE(name)                                                                           \
  template <typename T>                                                                                     \
  inline void name(const LocalTensor<T>& dst, ascendtile::Given<T> first, ascendtile::Given<T> step,        \
                   int32_t count, ASCENDTILE_SITE) {                                                        \
    ascendtile::library::FillWithSequence(dst.operand, ascendtile::BitsOf(first), ascendtile::BitsOf(step), \
                                          count, site);                                                     \
  }
ASCENDTILE_SEQUENCE(Arange)
ASCENDTILE_SEQUENCE(ArithProgression)

}  // namespace AscendC
