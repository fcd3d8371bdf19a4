// Quantisation and dequantisation, per tensor or per channel.
#pragma once

#include "ascendtile/library/arguments.h"
#include "ascendtile/vector/elementwise.h"

namespace AscendC {

// The counts only save scalar work on the chip. The rest is for the 950's forms that take a policy.
struct AscendQuantConfig {
  constexpr AscendQuantConfig(uint32_t count, uint32_t offsets, uint32_t scales, uint32_t workSize,
                              bool hasOffset = false, int32_t kDim = 1, RoundMode mode = RoundMode::CAST_RINT)
      : calcCount(count),
        offsetCount(offsets),
        scaleCount(scales),
        workLocalSize(workSize),
        hasOffset(hasOffset),
        kDim(kDim),
        roundMode(mode) {}
  constexpr AscendQuantConfig(bool hasOffset = false, int32_t kDim = 1, RoundMode mode = RoundMode::CAST_RINT)
      : AscendQuantConfig(0, 0, 0, 0, hasOffset, kDim, mode) {}

  uint32_t calcCount, offsetCount, scaleCount, workLocalSize;
  bool hasOffset;
  int32_t kDim;
  RoundMode roundMode;
};
inline constexpr AscendQuantConfig ASCEND_QUANT_DEFAULT_CFG;

enum class DeQuantMode { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };
struct DequantParams {
  uint32_t m, n, calCount;
};
struct AntiQuantShapeInfo {
  uint32_t offsetHeight = 0, offsetWidth = 0, scaleHeight = 0, scaleWidth = 0;
};

}  // namespace AscendC

namespace ascendtile::library {

// A scale or an offset: a tensor of `count` elements, or else a scalar.
struct Coefficient {
  template <typename T>
  Coefficient(const AscendC::LocalTensor<T>& values, Count used = {})
      : tensor(&values.operand), count(uint32_t(used.Or(values.GetSize()))) {}
  Coefficient(float scalar) : scalar(scalar) {}
  template <typename Format>
  Coefficient(Float16<Format> scalar) : scalar(float(scalar)) {}

  const Operand* tensor = nullptr;
  uint32_t count = 0;
  float scalar = 0;
};

ASCENDTILE_API void Quantise(const Operand& dst, const Operand& src, Coefficient scale, Coefficient offset,
                             uint32_t count, Temporary temporary, Site site);
ASCENDTILE_API void Dequantise(const Operand& dst, const Operand& src, Coefficient scale,
                               AscendC::DequantParams shape, AscendC::DeQuantMode mode, Temporary temporary,
                               Site site);

// `count` weights, with `depth` of them along K. If `groups` is 0, the size of the scale gives the number of
// groups along K.
struct Weights {
  const Operand& values;
  uint32_t count, depth, groups;
  bool isTransposed;
};
ASCENDTILE_API void ExpandWeights(const Operand& dst, const Weights& src, Coefficient scale,
                                  Coefficient offset, Temporary temporary, Site site);

}  // namespace ascendtile::library

namespace AscendC {

#define ASCENDTILE_QUANT_FORM(Buffer, temporary, scales, offsets, count, ...)                               \
  template <typename T, bool isReuseSource = false,                                                         \
            const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG>                                     \
  inline void AscendQuant(const LocalTensor<int8_t>& dst, const LocalTensor<T>& src, Buffer() __VA_ARGS__,  \
                          ASCENDTILE_SITE) {                                                                \
    using Coefficient = ascendtile::library::Coefficient;                                                   \
    ascendtile::library::Quantise(dst.operand, src.operand, Coefficient scales, Coefficient offsets, count, \
                                  temporary, site);                                                         \
  }
#define ASCENDTILE_QUANT(Buffer, temporary, Tensor)                                                          \
  ASCENDTILE_QUANT_FORM(Buffer, temporary, (scale), (offset), src.GetSize(), float scale, float offset)      \
  ASCENDTILE_QUANT_FORM(Buffer, temporary, (scale), (offset), count, float scale, float offset,              \
                        uint32_t count)                                                                      \
  ASCENDTILE_QUANT_FORM(Buffer, temporary, (scale), (offset), src.GetSize(), Tensor scale, float offset)     \
  ASCENDTILE_QUANT_FORM(Buffer, temporary, (scale), (offset), src.GetSize(), Tensor scale, Tensor offset)    \
  ASCENDTILE_QUANT_FORM(Buffer, temporary, (scale, scaleCount), (offset), count, Tensor scale, float offset, \
                        uint32_t scaleCount, uint32_t count)                                                 \
  ASCENDTILE_QUANT_FORM(Buffer, temporary, (scale, scaleCount), (offset, offsetCount), count, Tensor scale,  \
                        Tensor offset, uint32_t scaleCount, uint32_t offsetCount, uint32_t count)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_QUANT, const LocalTensor<T>&)

#define ASCENDTILE_DEQUANT(Buffer, temporary, kDefault)                                                  \
  template <typename dstT, typename scaleT, DeQuantMode mode = kDefault>                                 \
  inline void AscendDequant(const LocalTensor<dstT>& dst, const LocalTensor<int32_t>& src,               \
                            const LocalTensor<scaleT>& scale, Buffer() DequantParams params,             \
                            ASCENDTILE_SITE) {                                                           \
    ascendtile::library::Dequantise(dst.operand, src.operand, scale, params, mode, temporary, site);     \
  }                                                                                                      \
  template <typename dstT, typename scaleT, DeQuantMode mode = kDefault>                                 \
  inline void AscendDequant(const LocalTensor<dstT>& dst, const LocalTensor<int32_t>& src, scaleT scale, \
                            Buffer() DequantParams params, ASCENDTILE_SITE) {                            \
    ascendtile::library::Dequantise(dst.operand, src.operand, scale, params, mode, temporary, site);     \
  }                                                                                                      \
  template <typename dstT, typename scaleT, DeQuantMode mode = kDefault>                                 \
  inline void AscendDequant(const LocalTensor<dstT>& dst, const LocalTensor<int32_t>& src,               \
                            const LocalTensor<scaleT>& scale,                                            \
                            Buffer() ascendtile::library::Count count = {}, ASCENDTILE_SITE) {           \
    const DequantParams params{1, src.GetSize(), uint32_t(count.Or(scale.GetSize()))};                   \
    ascendtile::library::Dequantise(dst.operand, src.operand, scale, params, mode, temporary, site);     \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_DEQUANT, DeQuantMode::DEQUANT_WITH_SINGLE_ROW)

#define ASCENDTILE_ANTI_QUANT_FORM(Buffer, temporary, offset, ...)                                         \
  template <typename In, typename Out, bool isTranspose>                                                   \
  inline void AscendAntiQuant(const LocalTensor<Out>& dst, const LocalTensor<In>& src, __VA_ARGS__,        \
                              Buffer() uint32_t k, const AntiQuantShapeInfo& info = {}, ASCENDTILE_SITE) { \
    const uint32_t groups = isTranspose ? info.scaleWidth : info.scaleHeight;                              \
    ascendtile::library::ExpandWeights(dst.operand, {src.operand, src.GetSize(), k, groups, isTranspose},  \
                                       scale, offset, temporary, site);                                    \
  }
#define ASCENDTILE_ANTI_QUANT(Buffer, temporary, Tensor)                             \
  ASCENDTILE_ANTI_QUANT_FORM(Buffer, temporary, offset, Tensor offset, Tensor scale) \
  ASCENDTILE_ANTI_QUANT_FORM(Buffer, temporary, offset, Out offset, Out scale)       \
  ASCENDTILE_ANTI_QUANT_FORM(Buffer, temporary, 0.f, Tensor scale)                   \
  ASCENDTILE_ANTI_QUANT_FORM(Buffer, temporary, 0.f, Out scale)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_ANTI_QUANT, const LocalTensor<Out>&)

}  // namespace AscendC
