// The LayerNorm family's temporary space and tiling.
#pragma once

#include "ascendtile/library/tiling_structs.h"
#include "tiling/library/softmax.h"

namespace ascendtile::library {

// [B, S, H], or [B, S, H, H before padding].
struct NormalisedShape {
  NormalisedShape(const ge::Shape& shape) : padded(shape), used(padded.columns) {
    if (shape.GetDimNum() != 4) return;
    padded = Matrix(ge::Shape({shape.GetDim(0), shape.GetDim(1), shape.GetDim(2)}));
  }

  Matrix padded;
  uint32_t used;
};

// The space that softmax needs, and one more row if the weights must be widened.
inline Need NormalisationNeed(NormalisedShape shape, uint32_t elementBytes, uint32_t copies = 1) {
  const Need rows = SoftmaxNeed(shape.padded, elementBytes, copies);
  const uint32_t weights =
      elementBytes == sizeof(float) ? 0 : WholeBlocks(shape.padded.columns * sizeof(float));
  return {rows.least + weights, rows.most + weights};
}

template <typename Tiling>
bool DescribeRows(Tiling& tiling, const ge::Shape& shape, uint32_t used) {
  const Matrix padded = NormalisedShape(shape).padded;
  tiling = {};
  tiling.sLength = shape.GetDimNum() < 3 ? padded.rows : uint32_t(shape.GetDim(1));
  tiling.bLength = tiling.sLength ? padded.rows / tiling.sLength : 0;
  tiling.hLength = padded.columns;
  tiling.originalHLength = used;
  return used && used <= padded.columns;
}

}  // namespace ascendtile::library

namespace AscendC {

inline bool GetRmsNormMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, ASCENDTILE_RANGE,
                                    bool /*isBasicBlock*/ = false) {
  ascendtile::library::NormalisationNeed(shape, typeSize).Into(maxValue, minValue);
  return true;
}
inline bool GetRmsNormTilingInfo(const TensorShape& shape, const TensorShape& original,
                                 uint32_t temporaryBytes, uint32_t typeSize, RmsNormTiling& tiling,
                                 bool /*isBasicBlock*/ = false) {
  using namespace ascendtile::library;
  if (!DescribeRows(tiling, shape, Matrix(original).columns)) return false;
  tiling.reciprocalOfHLength = 1.f / tiling.originalHLength;
  return temporaryBytes >= NormalisationNeed(shape, typeSize).least;
}

inline bool GetDeepNormMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, bool /*isReuseSource*/,
                                     bool /*isBasicBlock*/, ASCENDTILE_RANGE) {
  return GetRmsNormMaxMinTmpSize(shape, typeSize, maxValue, minValue);
}
inline bool GetDeepNormTilingInfo(const TensorShape& shape, const TensorShape& original,
                                  uint32_t temporaryBytes, uint32_t typeSize, bool /*isReuseSource*/,
                                  bool /*isBasicBlock*/, DeepNormTiling& tiling) {
  using namespace ascendtile::library;
  return DescribeRows(tiling, shape, Matrix(original).columns) &&
         temporaryBytes >= NormalisationNeed(shape, typeSize).least;
}

#define ASCENDTILE_LAYER_NORM_HELPERS(name, copies)                                                          \
  inline void Get##name##MaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, bool /*isReuseSource*/,  \
                                       ASCENDTILE_RANGE) {                                                   \
    ascendtile::library::NormalisationNeed(shape, typeSize, copies).Into(maxValue, minValue);                \
  }                                                                                                          \
  inline void Get##name##NDTilingInfo(const TensorShape& shape, uint32_t /*temporaryBytes*/,                 \
                                      uint32_t /*typeSize*/, bool /*isReuseSource*/, name##Tiling& tiling) { \
    ascendtile::library::DescribeRows(tiling, shape, ascendtile::library::NormalisedShape(shape).used);      \
  }
ASCENDTILE_LAYER_NORM_HELPERS(LayerNorm, 1)
ASCENDTILE_LAYER_NORM_HELPERS(LayerNormGrad, 3)
ASCENDTILE_LAYER_NORM_HELPERS(LayerNormGradBeta, 2)

inline void GetLayerNormNDTillingInfo(const TensorShape& shape, uint32_t temporaryBytes, uint32_t typeSize,
                                      bool isReuseSource, LayerNormTiling& tiling) {
  GetLayerNormNDTilingInfo(shape, temporaryBytes, typeSize, isReuseSource, tiling);
}

inline void GetLayerNormMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, bool isReuseSource,
                                      bool /*isComputeRstd*/, bool /*isOnlyOutput*/, ASCENDTILE_RANGE) {
  GetLayerNormMaxMinTmpSize(shape, typeSize, isReuseSource, maxValue, minValue);
}
inline void GetLayerNormNDTilingInfo(const TensorShape& shape, uint32_t /*temporaryBytes*/,
                                     uint32_t /*typeSize*/, bool /*isReuseSource*/, bool /*isComputeRstd*/,
                                     LayerNormSeparateTiling& tiling) {
  const ascendtile::library::Matrix matrix(shape);
  tiling = {matrix.rows, matrix.columns, {}};
}

inline void GetNormalizeMaxMinTmpSize(const TensorShape& shape, uint32_t weightSize, uint32_t typeSize,
                                      bool isReuseSource, bool /*isComputeRstd*/, bool /*isOnlyOutput*/,
                                      ASCENDTILE_RANGE) {
  GetLayerNormMaxMinTmpSize(shape, weightSize < typeSize ? weightSize : typeSize, isReuseSource, maxValue,
                            minValue);
}

// `shape` is [B, S, H], and so is `original`, in which B has no padding.
inline bool GetBatchNormMaxMinTmpSize(const TensorShape& shape, const TensorShape& original,
                                      uint32_t /*typeSize*/, bool /*isReuseSource*/, ASCENDTILE_RANGE,
                                      bool /*isBasicBlock*/ = false) {
  using namespace ascendtile::library;
  if (shape.GetDimNum() != 3 || original.GetDimNum() != 3) return false;
  const uint32_t weights = 2 * WholeBlocks(original.GetDim(0) * sizeof(float)) + 32;
  const uint32_t chunks = (shape.GetDim(1) * shape.GetDim(2) + 15) / 16;
  Need{weights + 192, weights + 192 * chunks}.Into(maxValue, minValue);
  return true;
}

inline bool GetBatchNormNDTilingInfo(const TensorShape& shape, const TensorShape& original,
                                     uint32_t temporaryBytes, uint32_t typeSize, bool isReuseSource,
                                     BatchNormTiling& tiling, bool /*isBasicBlock*/ = false) {
  uint32_t most, least;
  if (!GetBatchNormMaxMinTmpSize(shape, original, typeSize, isReuseSource, most, least)) return false;
  tiling = {uint32_t(original.GetDim(0)), uint32_t(shape.GetDim(1) * shape.GetDim(2)), {}};
  return temporaryBytes >= least;
}

// `shape` is [N, C, H, W].
inline void GetGroupNormNDTilingInfo(const TensorShape& shape, uint32_t /*temporaryBytes*/, uint32_t typeSize,
                                     bool /*isReuseSource*/, uint32_t groups, GroupNormTiling& tiling) {
  tiling = {};
  if (shape.GetDimNum() != 4 || !groups || !typeSize) return;
  const uint32_t n = shape.GetDim(0), c = shape.GetDim(1), hw = shape.GetDim(2) * shape.GetDim(3);
  tiling = {n, c, hw, groups, c / groups, ascendtile::library::WholeBlocks(hw * typeSize) / typeSize, {}};
}

inline void GetGroupNormMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, bool isReuseSource,
                                      uint32_t groups, ASCENDTILE_RANGE) {
  GroupNormTiling plan;
  GetGroupNormNDTilingInfo(shape, 0, typeSize, isReuseSource, groups, plan);
  const auto floats = [](uint32_t count) { return ascendtile::library::WholeBlocks(count * sizeof(float)); };
  maxValue = minValue = 2 * (floats(plan.c) + floats(plan.d * plan.hwAlignSize) + floats(plan.n * plan.g)) +
                        floats(plan.d) + 32 * (plan.d + 1);
}

inline void GetWelfordUpdateMaxMinTmpSize(const TensorShape& shape, uint32_t /*typeSizeT*/,
                                          uint32_t /*typeSizeU*/, bool /*isReuseSource*/, bool /*isInplace*/,
                                          ASCENDTILE_RANGE) {
  using namespace ascendtile::library;
  Need{128, 4 * WholeBlocks(Matrix(shape).Size() * 2)}.Into(maxValue, minValue);
}
inline void GetWelfordFinalizeMaxMinTmpSize(const TensorShape& shape, uint32_t /*typeSize*/,
                                            bool /*isReuseSource*/, ASCENDTILE_RANGE) {
  using namespace ascendtile::library;
  maxValue = minValue = 32 + 2 * WholeBlocks(Matrix(shape).Size() * sizeof(float));
}

}  // namespace AscendC
