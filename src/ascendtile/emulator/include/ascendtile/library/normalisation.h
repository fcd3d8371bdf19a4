// LayerNorm, RmsNorm and their relatives, their gradients, and Welford's mean and variance.
#pragma once

#include "ascendtile/library/arguments.h"
#include "ascendtile/library/tiling_structs.h"

namespace AscendC {

struct LayerNormConfig {
  bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false, isOutputRstd = true;
};
struct NormalizeConfig {
  ReducePattern reducePattern = ReducePattern::AR;
  int32_t aLength = -1;
  bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false;
};
struct WelfordUpdateConfig {
  bool isInplace = false;
};
struct WelfordFinalizeConfig {
  bool isCorrection = false;
};
inline constexpr LayerNormConfig LNCFG_NORM;
inline constexpr NormalizeConfig NLCFG_NORM;
inline constexpr WelfordUpdateConfig WFUPDATE_DEFAULT_CFG;
inline constexpr WelfordFinalizeConfig WFFINALIZE_DEFAULT_CFG;

struct LayerNormPara {
  uint32_t aLength, rLength, rLengthWithPadding;
};
struct NormalizePara {
  uint32_t aLength, rLength, rLengthWithPadding;
};
struct LayerNormGradShapeInfo {
  DataFormat dataFormat = DataFormat::ND;
};
struct WelfordUpdateParam {
  uint32_t rnLength, abLength, abComputeLength;
  float nRec;
};
struct WelfordFinalizePara {
  uint32_t rnLength, abLength, headCount, headCountLength, tailCount, tailCountLength;
  float abRec, rRec, rRecWithCorrection;
};

}  // namespace AscendC

namespace ascendtile::library {

// Only the first `used` elements of a row count towards its statistics.
struct RowShape {
  uint64_t rows;
  uint32_t columns, used;
};
template <typename Tiling>
RowShape RowsOf(const Tiling& tiling) {
  return {uint64_t(tiling.bLength) * tiling.sLength, tiling.hLength, tiling.originalHLength};
}
template <typename Para>
RowShape PaddedRowsOf(const Para& para) {
  return {para.aLength, para.rLengthWithPadding, para.rLength};
}

// dst = (x - mean) / sqrt(variance + epsilon) * gamma + beta. An operand that a call lacks is null.
struct Normalisation {
  // `RmsNorm` takes the mean to be 0, and `Normalize` is given the mean and the variance.
  enum Kind : uint8_t { kRmsNorm, kLayerNorm, kNormalize, kDeepNorm };

  Kind kind;
  RowShape shape;
  float epsilon;
  const Operand &dst, &src, *gamma, *beta = nullptr;
  const Operand *mean = nullptr, *variance = nullptr, *reciprocal = nullptr;
  const Operand* addend = nullptr;  // If given, x is `alpha * src + addend`.
  float alpha = 1;
};
// What a call's form and its template arguments permit.
struct NormalisationOptions {
  bool mayRunInPlace = false, mayOverwriteSource = false, isBasicBlock = false;
};
ASCENDTILE_API void NormaliseRows(const Normalisation& job, NormalisationOptions options, Temporary temporary,
                                  Site site);

// The operands of BatchNorm and GroupNorm.
struct ChannelNormalisation {
  const Operand &dst, &mean, &variance, &src, &gamma, &beta;
  float epsilon;
};
ASCENDTILE_API void NormaliseColumns(const ChannelNormalisation& job, uint32_t rows, uint32_t columns,
                                     bool isBasicBlock, Temporary temporary, Site site);
ASCENDTILE_API void NormaliseGroups(const ChannelNormalisation& job, const GroupNormTiling& shape,
                                    bool mayOverwriteSource, Temporary temporary, Site site);

struct NormalisationGradient {
  const Operand &dx, &normalised, &dy, &x, &variance, &mean, &gamma;
  float epsilon;
  RowShape shape;
};
ASCENDTILE_API void DifferentiateRows(const NormalisationGradient& job, Temporary temporary, Site site);
ASCENDTILE_API void DifferentiateWeights(const Operand& dGamma, const Operand& dBeta,
                                         const Operand& normalised, const Operand& dy, RowShape shape,
                                         Temporary temporary, Site site);

struct Moments {
  const Operand &mean, &variance;
};
ASCENDTILE_API void UpdateMoments(Moments out, Moments in, const Operand& x,
                                  const AscendC::WelfordUpdateParam& para, bool copiesRest,
                                  Temporary temporary, Site site);
ASCENDTILE_API void MergeMoments(Moments out, Moments in, const Operand* counts,
                                 const AscendC::WelfordFinalizePara& para, bool corrected,
                                 Temporary temporary, Site site);

}  // namespace ascendtile::library

namespace AscendC {

#define ASCENDTILE_NORMALISATIONS(Buffer, temporary, library)                                                \
  template <typename T, bool isBasicBlock = false>                                                           \
  inline void RmsNorm(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& gamma,     \
                      Buffer() float epsilon, const RmsNormTiling& tiling, ASCENDTILE_SITE) {                \
    library::NormaliseRows({library::Normalisation::kRmsNorm, library::RowsOf(tiling), epsilon, dst.operand, \
                            src.operand, &gamma.operand},                                                    \
                           {true, false, isBasicBlock}, temporary, site);                                    \
  }                                                                                                          \
  template <typename T, bool isReuseSource = false>                                                          \
  inline void LayerNorm(const LocalTensor<T>& dst, const LocalTensor<T>& mean,                               \
                        const LocalTensor<T>& variance, const LocalTensor<T>& src,                           \
                        const LocalTensor<T>& gamma, const LocalTensor<T>& beta, Buffer() float epsilon,     \
                        const LayerNormTiling& tiling, ASCENDTILE_SITE) {                                    \
    library::NormaliseRows(                                                                                  \
        {library::Normalisation::kLayerNorm, library::RowsOf(tiling), epsilon, dst.operand, src.operand,     \
         &gamma.operand, &beta.operand, &mean.operand, &variance.operand},                                   \
        {true, isReuseSource}, temporary, site);                                                             \
  }                                                                                                          \
  template <typename U, typename T, bool isReuseSource = false, const LayerNormConfig& config = LNCFG_NORM>  \
  inline void LayerNorm(                                                                                     \
      const LocalTensor<T>& dst, const LocalTensor<float>& mean, const LocalTensor<float>& rstd,             \
      const LocalTensor<T>& src, const LocalTensor<U>& gamma, const LocalTensor<U>& beta, float epsilon,     \
      Buffer() const LayerNormPara& para, const LayerNormSeparateTiling&, ASCENDTILE_SITE) {                 \
    static_assert(!config.isOnlyOutput, "LayerNorm always gives its statistics");                            \
    library::NormaliseRows(                                                                                  \
        {library::Normalisation::kLayerNorm, library::PaddedRowsOf(para), epsilon, dst.operand, src.operand, \
         config.isNoGamma ? nullptr : &gamma.operand, config.isNoBeta ? nullptr : &beta.operand,             \
         &mean.operand, config.isOutputRstd ? nullptr : &rstd.operand,                                       \
         config.isOutputRstd ? &rstd.operand : nullptr},                                                     \
        {}, temporary, site);                                                                                \
  }                                                                                                          \
  template <typename U, typename T, bool isReuseSource = false, const NormalizeConfig& config = NLCFG_NORM>  \
  inline void Normalize(const LocalTensor<T>& dst, const LocalTensor<float>& rstd,                           \
                        const LocalTensor<float>& mean, const LocalTensor<float>& variance,                  \
                        const LocalTensor<T>& src, const LocalTensor<U>& gamma, const LocalTensor<U>& beta,  \
                        Buffer() float epsilon, const NormalizePara& para, ASCENDTILE_SITE) {                \
    static_assert(config.reducePattern == ReducePattern::AR && !config.isOnlyOutput,                         \
                  "Normalize works along rows, and always gives rstd");                                      \
    library::NormaliseRows(                                                                                  \
        {library::Normalisation::kNormalize, library::PaddedRowsOf(para), epsilon, dst.operand, src.operand, \
         config.isNoGamma ? nullptr : &gamma.operand, config.isNoBeta ? nullptr : &beta.operand,             \
         &mean.operand, &variance.operand, &rstd.operand},                                                   \
        {}, temporary, site);                                                                                \
  }                                                                                                          \
  /* The reference calls the third output rstd, but Huawei's example finds the variance there. */            \
  template <typename T, bool isReuseSrc = false, bool isBasicBlock = false>                                  \
  inline void DeepNorm(const LocalTensor<T>& dst, const LocalTensor<T>& mean,                                \
                       const LocalTensor<T>& variance, const LocalTensor<T>& src, const LocalTensor<T>& gx,  \
                       const LocalTensor<T>& beta, const LocalTensor<T>& gamma, Buffer() float alpha,        \
                       float epsilon, const DeepNormTiling& tiling, ASCENDTILE_SITE) {                       \
    library::NormaliseRows(                                                                                  \
        {library::Normalisation::kDeepNorm, library::RowsOf(tiling), epsilon, dst.operand, src.operand,      \
         &gamma.operand, &beta.operand, &mean.operand, &variance.operand, nullptr, &gx.operand, alpha},      \
        {isReuseSrc, isReuseSrc, isBasicBlock}, temporary, site);                                            \
  }                                                                                                          \
  template <typename T, bool isReuseSource = false>                                                          \
  inline void LayerNormGrad(                                                                                 \
      const LocalTensor<T>& dx, const LocalTensor<T>& resForGamma, const LocalTensor<T>& dy,                 \
      const LocalTensor<T>& x, const LocalTensor<T>& variance, const LocalTensor<T>& mean,                   \
      const LocalTensor<T>& gamma, Buffer() float epsilon, const LayerNormGradTiling& tiling,                \
      const LayerNormGradShapeInfo& = {}, ASCENDTILE_SITE) {                                                 \
    library::DifferentiateRows({dx.operand, resForGamma.operand, dy.operand, x.operand, variance.operand,    \
                                mean.operand, gamma.operand, epsilon, library::RowsOf(tiling)},              \
                               temporary, site);                                                             \
  }                                                                                                          \
  template <typename T, bool isReuseSource = false>                                                          \
  inline void LayerNormGradBeta(const LocalTensor<T>& dGamma, const LocalTensor<T>& dBeta,                   \
                                const LocalTensor<T>& resForGamma, const LocalTensor<T>& dy,                 \
                                Buffer() const LayerNormGradBetaTiling& tiling, ASCENDTILE_SITE) {           \
    library::DifferentiateWeights(dGamma.operand, dBeta.operand, resForGamma.operand, dy.operand,            \
                                  library::RowsOf(tiling), temporary, site);                                 \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_NORMALISATIONS, ascendtile::library)

#define ASCENDTILE_CHANNEL_NORMALISATIONS(Buffer, temporary, Tensor)                                      \
  template <typename T, bool isReuseSource = false, bool isBasicBlock = false>                            \
  inline void BatchNorm(Tensor dst, Tensor mean, Tensor variance, Tensor src, Tensor gamma, Tensor beta,  \
                        Buffer() float epsilon, const BatchNormTiling& tiling, ASCENDTILE_SITE) {         \
    ascendtile::library::NormaliseColumns(                                                                \
        {dst.operand, mean.operand, variance.operand, src.operand, gamma.operand, beta.operand, epsilon}, \
        tiling.originalBLength, tiling.meanVarSize, isBasicBlock, temporary, site);                       \
  }                                                                                                       \
  template <typename T, bool isReuseSource = false>                                                       \
  inline void GroupNorm(Tensor dst, Tensor mean, Tensor variance, Tensor src, Tensor gamma, Tensor beta,  \
                        Buffer() float epsilon, const GroupNormTiling& tiling, ASCENDTILE_SITE) {         \
    ascendtile::library::NormaliseGroups(                                                                 \
        {dst.operand, mean.operand, variance.operand, src.operand, gamma.operand, beta.operand, epsilon}, \
        tiling, isReuseSource, temporary, site);                                                          \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_CHANNEL_NORMALISATIONS, const LocalTensor<T>&)

#define ASCENDTILE_WELFORD(Buffer, temporary, Floats)                                                       \
  template <typename T, typename U, bool isReuseSource = false,                                             \
            const WelfordUpdateConfig& config = WFUPDATE_DEFAULT_CFG>                                       \
  inline void WelfordUpdate(const LocalTensor<U>& outMean, const LocalTensor<U>& outVariance,               \
                            const LocalTensor<U>& mean, const LocalTensor<U>& variance,                     \
                            const LocalTensor<T>& x, Buffer() const WelfordUpdateParam& para,               \
                            ASCENDTILE_SITE) {                                                              \
    ascendtile::library::UpdateMoments({outMean.operand, outVariance.operand},                              \
                                       {mean.operand, variance.operand}, x.operand, para, config.isInplace, \
                                       temporary, site);                                                    \
  }                                                                                                         \
  template <bool isReuseSource = false, const WelfordFinalizeConfig& config = WFFINALIZE_DEFAULT_CFG>       \
  inline void WelfordFinalize(Floats outMean, Floats outVariance, Floats mean, Floats variance,             \
                              Buffer() const WelfordFinalizePara& para, ASCENDTILE_SITE) {                  \
    ascendtile::library::MergeMoments({outMean.operand, outVariance.operand},                               \
                                      {mean.operand, variance.operand}, nullptr, para, config.isCorrection, \
                                      temporary, site);                                                     \
  }                                                                                                         \
  template <bool isReuseSource = false, const WelfordFinalizeConfig& config = WFFINALIZE_DEFAULT_CFG>       \
  inline void WelfordFinalize(Floats outMean, Floats outVariance, Floats mean, Floats variance,             \
                              const LocalTensor<int32_t>& counts, Buffer() const WelfordFinalizePara& para, \
                              ASCENDTILE_SITE) {                                                            \
    ascendtile::library::MergeMoments({outMean.operand, outVariance.operand},                               \
                                      {mean.operand, variance.operand}, &counts.operand, para,              \
                                      config.isCorrection, temporary, site);                                \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_WELFORD, const LocalTensor<float>&)

}  // namespace AscendC
