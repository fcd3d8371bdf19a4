// Reductions and running sums along an axis of a matrix.
#pragma once

#include "ascendtile/library/arguments.h"

namespace AscendC {

// A letter for each axis: R is reduced, and A stays.
namespace Pattern::Reduce {
struct AR {
  static constexpr bool kLastAxis = true;
};
struct RA {
  static constexpr bool kLastAxis = false;
};
}  // namespace Pattern::Reduce

// `outter` rows of `n` elements, each padded to `inner`.
struct SumParams {
  uint32_t outter = 1, inner, n;
};
struct MeanParams {
  uint32_t outter = 1, inner, n;
};

enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };
struct CumSumConfig {
  bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
  CumSumAlgorithm algorithm = CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE;
};
struct CumSumInfo {
  uint32_t outter = 0, inner = 0;
};
inline constexpr CumSumConfig defaultCumSumConfig = {true, false, true};

}  // namespace AscendC

namespace ascendtile::library {

enum class Fold : uint8_t { kSum, kMean, kMax, kMin, kProd, kAny, kAll };

struct AxisReduction {
  Fold fold;
  const uint32_t* shape;
  bool lastAxis, rowsArePadded, mayOverwriteSource;
};

ASCENDTILE_API void ReduceAxis(const Operand& dst, const Operand& src, const AxisReduction& reduction,
                               Temporary temporary, Site site);
// `fold` is a sum or a mean, which is added up in `accumulator`.
ASCENDTILE_API void SumRows(Fold fold, const Operand& dst, const Operand& src, AscendC::SumParams shape,
                            DType accumulator, Temporary temporary, Site site);
ASCENDTILE_API void SumXor(const Operand& dst, const Operand& src0, const Operand& src1, uint32_t count,
                           Temporary temporary, Site site);
ASCENDTILE_API void RunningSum(const Operand& dst, const Operand& lastRow, const Operand& src,
                               AscendC::CumSumInfo shape, const AscendC::CumSumConfig& config,
                               Temporary temporary, Site site);

}  // namespace ascendtile::library

namespace AscendC {

#define ASCENDTILE_AXIS_FORM(Buffer, temporary, fold)                                                   \
  template <typename T, typename pattern, bool isReuseSource = false>                                   \
  inline void Reduce##fold(const LocalTensor<T>& dst, const LocalTensor<T>& src,                        \
                           Buffer() const uint32_t* srcShape, bool srcInnerPad, ASCENDTILE_SITE) {      \
    ascendtile::library::ReduceAxis(                                                                    \
        dst.operand, src.operand,                                                                       \
        {ascendtile::library::Fold::k##fold, srcShape, pattern::kLastAxis, srcInnerPad, isReuseSource}, \
        temporary, site);                                                                               \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_AXIS_FORM, Sum)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_AXIS_FORM, Mean)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_AXIS_FORM, Max)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_AXIS_FORM, Min)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_AXIS_FORM, Prod)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_AXIS_FORM, Any)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_AXIS_FORM, All)

#define ASCENDTILE_SUM_FORMS(Buffer, temporary, ...)                                                       \
  template <typename T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false>     \
  inline void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, Buffer() const SumParams& shape,   \
                  ASCENDTILE_SITE) {                                                                       \
    ascendtile::library::SumRows(ascendtile::library::Fold::kSum, dst.operand, src.operand, shape,         \
                                 src.operand.dtype, temporary, site);                                      \
  }                                                                                                        \
  template <typename T, typename accType = T, bool isReuseSource = false, bool isBasicBlock = false,       \
            int32_t reduceDim = -1>                                                                        \
  inline void Mean(const LocalTensor<T>& dst, const LocalTensor<T>& src, Buffer() const MeanParams& shape, \
                   ASCENDTILE_SITE) {                                                                      \
    ascendtile::library::SumRows(ascendtile::library::Fold::kMean, dst.operand, src.operand,               \
                                 {shape.outter, shape.inner, shape.n}, ascendtile::kDTypeOf<accType>,      \
                                 temporary, site);                                                         \
  }                                                                                                        \
  template <typename T, bool isReuseSource = false>                                                        \
  inline void ReduceXorSum(const LocalTensor<T>& dst, const LocalTensor<T>& src0,                          \
                           const LocalTensor<T>& src1, Buffer() uint32_t count, ASCENDTILE_SITE) {         \
    ascendtile::library::SumXor(dst.operand, src0.operand, src1.operand, count, temporary, site);          \
  }                                                                                                        \
  template <typename T, const CumSumConfig& config = defaultCumSumConfig>                                  \
  inline void CumSum(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src,  \
                     Buffer() const CumSumInfo& shape, ASCENDTILE_SITE) {                                  \
    ascendtile::library::RunningSum(dst.operand, lastRow.operand, src.operand, shape, config, temporary,   \
                                    site);                                                                 \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_SUM_FORMS, )

}  // namespace AscendC
