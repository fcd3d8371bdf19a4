// Softmax along rows: whole, in the steps of flash attention, and its gradient.
#pragma once

#include "ascendtile/library/arguments.h"
#include "ascendtile/library/softmax_tiling.h"

namespace AscendC {

// The matrix as it is stored, and without its padding.
struct SoftMaxShapeInfo {
  uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};

// For `SoftmaxFlashV3`. `loopCnt` counts the blocks of the row so far, this one included.
struct SoftMaxParams {
  uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0, loopCnt = 1, splitMeanCnt = 8;
  float alpha = 0.9375;
};

// CANN's own description of a reduction along rows, which kernels name although no call takes it.
struct ReduceLastND {
  uint32_t originalSrcM, originalSrcK, srcM, srcK, dstM, dstK;
};

enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };
struct SoftmaxConfig {
  bool isCheckTiling = true;
  uint32_t oriSrcM = 0, oriSrcK = 0;
  SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};
inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG = {};

}  // namespace AscendC

namespace ascendtile::library {

// The flash kinds leave their rows undivided. The running kinds, of the older `SoftmaxFlash`, divide them by
// the sum so far.
enum class SoftmaxKind : uint8_t {
  kPlain,
  kLog,
  kSimple,
  kFlashFirst,
  kFlashUpdate,
  kGrad,
  kGradFront,
  kRunningFirst,
  kRunningUpdate
};

// The tensors that hold a value for each row. A tensor that a call lacks is null.
struct Statistics {
  const Operand *sum = nullptr, *max = nullptr, *inSum = nullptr, *inMax = nullptr, *expMax = nullptr,
                *ownMax = nullptr;
};

// What a call says about its matrix. The shape comes from `info`, or else from `label`, or else from the
// tiling.
struct SoftmaxLayout {
  AscendC::SoftMaxShapeInfo info;
  const AscendC::ShapeInfo* label;
  uint32_t tilingRows, tilingColumns;
  bool isNz;
  AscendC::SoftmaxConfig config = {};
  bool isBasicBlock = false;
};

ASCENDTILE_API void Softmax(SoftmaxKind kind, const Operand& dst, const Operand& src, const Operand* gradient,
                            const Statistics& statistics, const SoftmaxLayout& layout, Temporary temporary,
                            Site site);
// `inMean` is null for the first block of the rows.
ASCENDTILE_API void ShiftedSoftmax(const Operand& dst, const Operand& src, const Operand& mean,
                                   const Operand* inMean, const Statistics& statistics,
                                   const AscendC::SoftMaxParams& params, Temporary temporary, Site site);
ASCENDTILE_API bool ReplaceRows(const Operand& rows, const Operand& maxima, bool packed, uint32_t from,
                                double to, const SoftmaxLayout& layout, Site site);

}  // namespace ascendtile::library

namespace AscendC {

#define ASCENDTILE_SOFTMAX_TAIL const SoftMaxShapeInfo &shape = {}, ASCENDTILE_SITE
#define ASCENDTILE_SOFTMAX_OPTIONS                                                    \
  bool isReuseSource = false, bool isBasicBlock = false, bool isDataFormatNZ = false, \
       const SoftmaxConfig &config = SOFTMAX_DEFAULT_CFG
#define ASCENDTILE_SOFTMAX(kind, temporary, gradient, isNz, config, isBasicBlock, ...)                   \
  using Kind = ascendtile::library::SoftmaxKind;                                                         \
  ascendtile::library::Softmax(kind, dst.operand, src.operand, gradient, {__VA_ARGS__},                  \
                               {shape, src.shape, tiling.srcM, tiling.srcK, isNz, config, isBasicBlock}, \
                               temporary, site)

// Half data may have its statistics in float, so the statistics have their own type `S`.
#define ASCENDTILE_SOFTMAX_FORMS(Buffer, temporary, ...)                                                     \
  template <typename T, ASCENDTILE_SOFTMAX_OPTIONS, typename S>                                              \
  inline void SoftMax(const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max,       \
                      const LocalTensor<T>& src, Buffer() const SoftMaxTiling& tiling,                       \
                      ASCENDTILE_SOFTMAX_TAIL) {                                                             \
    ASCENDTILE_SOFTMAX(Kind::kPlain, temporary, nullptr, isDataFormatNZ, config, isBasicBlock, &sum.operand, \
                       &max.operand);                                                                        \
  }                                                                                                          \
  template <typename T, bool isReuseSource = false, bool isBasicBlock = false,                               \
            const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG>                                               \
  inline void SoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& src,                                  \
                      Buffer() const SoftMaxTiling& tiling, ASCENDTILE_SOFTMAX_TAIL) {                       \
    ASCENDTILE_SOFTMAX(Kind::kPlain, temporary, nullptr, false, config, isBasicBlock, );                     \
  }                                                                                                          \
  template <typename T, ASCENDTILE_SOFTMAX_OPTIONS, typename S>                                              \
  inline void SimpleSoftMax(const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max, \
                            const LocalTensor<T>& src, Buffer() const SoftMaxTiling& tiling,                 \
                            ASCENDTILE_SOFTMAX_TAIL) {                                                       \
    ASCENDTILE_SOFTMAX(Kind::kSimple, temporary, nullptr, isDataFormatNZ, config, isBasicBlock, nullptr,     \
                       nullptr, &sum.operand, &max.operand);                                                 \
  }                                                                                                          \
  template <typename T, bool isUpdate = false, ASCENDTILE_SOFTMAX_OPTIONS, typename S>                       \
  inline void SoftmaxFlashV2(                                                                                \
      const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max,                       \
      const LocalTensor<T>& src, const LocalTensor<T>& expMax, const LocalTensor<S>& inSum,                  \
      const LocalTensor<S>& inMax, Buffer() const SoftMaxTiling& tiling, ASCENDTILE_SOFTMAX_TAIL) {          \
    ASCENDTILE_SOFTMAX(isUpdate ? Kind::kFlashUpdate : Kind::kFlashFirst, temporary, nullptr,                \
                       isDataFormatNZ, config, isBasicBlock, &sum.operand, &max.operand, &inSum.operand,     \
                       &inMax.operand, &expMax.operand);                                                     \
  }                                                                                                          \
  template <typename T, bool isUpdate = false, ASCENDTILE_SOFTMAX_OPTIONS>                                   \
  inline void SoftmaxFlashV2(const LocalTensor<T>& dst, const LocalTensor<T>& ownMax,                        \
                             const LocalTensor<T>& sum, const LocalTensor<T>& max,                           \
                             const LocalTensor<T>& src, const LocalTensor<T>& expMax,                        \
                             const LocalTensor<T>& inSum, const LocalTensor<T>& inMax,                       \
                             Buffer() const SoftMaxTiling& tiling, ASCENDTILE_SOFTMAX_TAIL) {                \
    ASCENDTILE_SOFTMAX(isUpdate ? Kind::kFlashUpdate : Kind::kFlashFirst, temporary, nullptr,                \
                       isDataFormatNZ, config, isBasicBlock, &sum.operand, &max.operand, &inSum.operand,     \
                       &inMax.operand, &expMax.operand, &ownMax.operand);                                    \
  }                                                                                                          \
  template <typename T, bool isReuseSource = false, bool isDataFormatNZ = false>                             \
  inline void SoftmaxGrad(const LocalTensor<T>& dst, const LocalTensor<T>& grad, const LocalTensor<T>& src,  \
                          Buffer() const SoftMaxTiling& tiling, bool isFront = false,                        \
                          ASCENDTILE_SOFTMAX_TAIL) {                                                         \
    ASCENDTILE_SOFTMAX(isFront ? Kind::kGradFront : Kind::kGrad, temporary, &grad.operand, isDataFormatNZ,   \
                       {}, false, );                                                                         \
  }                                                                                                          \
  template <typename T, bool isBasicBlock = false, bool isDataFormatNZ = false>                              \
  inline void SoftmaxGradFront(const LocalTensor<T>& dst, const LocalTensor<T>& grad,                        \
                               const LocalTensor<T>& src, Buffer() const SoftMaxTiling& tiling,              \
                               ASCENDTILE_SOFTMAX_TAIL) {                                                    \
    ASCENDTILE_SOFTMAX(Kind::kGradFront, temporary, &grad.operand, isDataFormatNZ, {}, false, );             \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_SOFTMAX_FORMS, )

#define ASCENDTILE_OTHER_FLASH_FORMS(Buffer, temporary, Statistic)                                           \
  template <typename = void, bool isReuseSource = false, bool isBasicBlock = false, typename T, typename S>  \
  inline void SoftmaxFlash(const LocalTensor<T>& dst, Statistic sum, Statistic max,                          \
                           const LocalTensor<T>& src, const LocalTensor<T>& expMax, Statistic inSum,         \
                           Statistic inMax, Buffer() const SoftMaxTiling& tiling, bool isUpdate = false,     \
                           ASCENDTILE_SOFTMAX_TAIL) {                                                        \
    ASCENDTILE_SOFTMAX(isUpdate ? Kind::kRunningUpdate : Kind::kRunningFirst, temporary, nullptr, false, {}, \
                       isBasicBlock, &sum.operand, &max.operand, &inSum.operand, &inMax.operand,             \
                       &expMax.operand);                                                                     \
  }                                                                                                          \
  template <typename T, typename S, bool isUpdate = false, ASCENDTILE_SOFTMAX_OPTIONS>                       \
  inline void SoftmaxFlashV3(const LocalTensor<T>& dst, Statistic mean, Statistic sum, Statistic max,        \
                             const LocalTensor<T>& src, const LocalTensor<T>& expMax, Statistic inMean,      \
                             Statistic inSum, Statistic inMax, Buffer() const SoftMaxTiling&,                \
                             const SoftMaxParams& params, ASCENDTILE_SITE) {                                 \
    ascendtile::library::ShiftedSoftmax(                                                                     \
        dst.operand, src.operand, mean.operand, isUpdate ? &inMean.operand : nullptr,                        \
        {&sum.operand, &max.operand, &inSum.operand, &inMax.operand, &expMax.operand}, params, temporary,    \
        site);                                                                                               \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_OTHER_FLASH_FORMS, const LocalTensor<S>&)

// The logarithm is to base 10, as on the chip.
template <typename T, bool isReuseSource = false, bool isDataFormatNZ = false>
inline void LogSoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& sum, const LocalTensor<T>& max,
                       const LocalTensor<T>& src, const LocalTensor<uint8_t>& sharedTmpBuffer,
                       const LogSoftMaxTiling& tiling, ASCENDTILE_SOFTMAX_TAIL) {
  ASCENDTILE_SOFTMAX(Kind::kLog, sharedTmpBuffer, nullptr, isDataFormatNZ, {}, false, &sum.operand,
                     &max.operand);
}

// Fills each row whose maximum has the bits `from` with `to`, and tells whether there was one.
template <typename T, typename S, bool isDataFormatNZ = false, uint8_t stepSizeMode = 0>
inline bool AdjustSoftMaxRes(const LocalTensor<T>& result, const LocalTensor<S>& max, uint32_t from,
                             ascendtile::Given<T> to, const SoftMaxShapeInfo& shape, ASCENDTILE_SITE) {
  return ascendtile::library::ReplaceRows(result.operand, max.operand, stepSizeMode != 0, from, double(to),
                                          {shape, result.shape, 0, 0, isDataFormatNZ}, site);
}

constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shape, uint32_t /*dataBytes*/,
                                                 uint32_t statisticBytes, uint32_t temporaryBytes,
                                                 bool /*isUpdate*/ = false, bool /*isBasicBlock*/ = false,
                                                 bool /*isDataFormatNZ*/ = false,
                                                 bool /*isFlashOutputBrc*/ = false) {
  return ascendtile::library::PlanSoftmax(shape.srcM, shape.srcK, statisticBytes, temporaryBytes);
}

constexpr SoftMaxTiling SoftMaxFlashV2TilingFuncImpl(uint32_t rows, uint32_t columns, uint32_t dataBytes,
                                                     uint32_t statisticBytes, uint32_t temporaryBytes,
                                                     bool /*isUpdate*/ = false, bool /*isBasicBlock*/ = false,
                                                     bool /*isDataFormatNZ*/ = false,
                                                     bool /*isFlashOutputBrc*/ = false) {
  return SoftMaxFlashV2TilingFunc({rows, columns}, dataBytes, statisticBytes, temporaryBytes);
}

}  // namespace AscendC
