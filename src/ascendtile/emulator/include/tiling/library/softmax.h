// The softmax family's temporary space and tiling.
#pragma once

#include "register/tilingdata_base.h"
#include "tiling/library/temporary_sizes.h"

namespace optiling {

#define ASCENDTILE_FIELD(name) TILING_DATA_FIELD_DEF(uint32_t, name)
BEGIN_TILING_DATA_DEF(SoftMaxTiling)
ASCENDTILE_SOFTMAX_FIELDS(ASCENDTILE_FIELD)
END_TILING_DATA_DEF
BEGIN_TILING_DATA_DEF(LogSoftMaxTiling)
ASCENDTILE_SOFTMAX_FIELDS(ASCENDTILE_FIELD)
END_TILING_DATA_DEF
#undef ASCENDTILE_FIELD

}  // namespace optiling

namespace ascendtile::library {

// Rows are padded to whole blocks.
inline Matrix Padded(Matrix shape, uint32_t elementBytes) {
  if (elementBytes) shape.columns = WholeBlocks(shape.columns * elementBytes) / elementBytes;
  return shape;
}

inline Need SoftmaxNeed(Matrix shape, uint32_t elementBytes, uint32_t copies = 1) {
  const uint32_t row = SoftmaxRowBytes(Padded(shape, elementBytes).columns, copies);
  return {row, row * (shape.rows ? shape.rows : 1)};
}

// `Tiling` is the host's form of the struct, or the kernel's.
template <typename Tiling>
void FillSoftmaxTiling(Tiling& tiling, Matrix shape, uint32_t elementBytes, uint32_t statisticBytes,
                       uint32_t temporaryBytes, uint32_t copies = 1) {
  const auto plan =
      PlanSoftmax(shape.rows, Padded(shape, elementBytes).columns, statisticBytes, temporaryBytes, copies);
#define ASCENDTILE_FIELD(name) tiling.name = plan.name;
  ASCENDTILE_SOFTMAX_FIELDS(ASCENDTILE_FIELD)
#undef ASCENDTILE_FIELD
}

}  // namespace ascendtile::library

namespace AscendC {

#define ASCENDTILE_SOFTMAX_SIZES(name, copies, ...)                                                 \
  inline uint32_t Get##name##MinTmpSize(const TensorShape& shape, uint32_t typeSize, __VA_ARGS__) { \
    return ascendtile::library::SoftmaxNeed(shape, typeSize, copies).least;                         \
  }                                                                                                 \
  inline uint32_t Get##name##MaxTmpSize(const TensorShape& shape, uint32_t typeSize, __VA_ARGS__) { \
    return ascendtile::library::SoftmaxNeed(shape, typeSize, copies).most;                          \
  }
ASCENDTILE_SOFTMAX_SIZES(SoftMax, 1, bool /*isReuseSource*/)
ASCENDTILE_SOFTMAX_SIZES(LogSoftMax, 1, bool /*isReuseSource*/)
ASCENDTILE_SOFTMAX_SIZES(SoftMaxGrad, 2, bool /*isFront*/, bool /*isReuseSource*/)
ASCENDTILE_SOFTMAX_SIZES(SoftMaxFlash, 1, bool /*isUpdate*/, bool /*isReuseSource*/)
ASCENDTILE_SOFTMAX_SIZES(SoftMaxFlashV2, 1, uint32_t /*statisticSize*/, bool /*isUpdate*/,
                         bool /*isBasicBlock*/ = false, bool /*isFlashOutputBrc*/ = false)

template <typename Tiling>
void SoftMaxTilingFunc(const TensorShape& shape, uint32_t typeSize, uint32_t temporaryBytes, Tiling& tiling) {
  ascendtile::library::FillSoftmaxTiling(tiling, shape, typeSize, typeSize, temporaryBytes);
}

template <typename Tiling>
void LogSoftMaxTilingFunc(const TensorShape& shape, uint32_t typeSize, uint32_t temporaryBytes,
                          Tiling& tiling) {
  SoftMaxTilingFunc(shape, typeSize, temporaryBytes, tiling);
}

template <typename Tiling>
void SoftMaxGradTilingFunc(const TensorShape& shape, uint32_t typeSize, uint32_t temporaryBytes,
                           Tiling& tiling, bool /*isFront*/ = false) {
  ascendtile::library::FillSoftmaxTiling(tiling, shape, typeSize, typeSize, temporaryBytes, 2);
}

template <typename Tiling, typename = decltype(Tiling::srcM)>
void SoftMaxFlashV2TilingFunc(const TensorShape& shape, uint32_t typeSize, uint32_t statisticSize,
                              uint32_t temporaryBytes, Tiling& tiling, bool /*isUpdate*/,
                              bool /*isBasicBlock*/ = false, bool /*isFlashOutputBrc*/ = false) {
  ascendtile::library::FillSoftmaxTiling(tiling, shape, typeSize, statisticSize, temporaryBytes);
}

template <typename Tiling>
void SoftMaxFlashTilingFunc(const TensorShape& shape, uint32_t typeSize, uint32_t temporaryBytes,
                            Tiling& tiling, bool /*isUpdate*/ = false) {
  SoftMaxTilingFunc(shape, typeSize, temporaryBytes, tiling);
}

inline void GetSoftMaxFlashV3MaxMinTmpSize(const TensorShape& shape, uint32_t typeSize,
                                           uint32_t /*statisticSize*/, ASCENDTILE_RANGE, bool /*isUpdate*/,
                                           bool /*isBasicBlock*/ = false) {
  ascendtile::library::SoftmaxNeed(shape, typeSize, 2).Into(maxValue, minValue);
}

template <typename Tiling>
void SoftMaxFlashV3TilingFunc(const TensorShape& shape, uint32_t typeSize, uint32_t statisticSize,
                              uint32_t temporaryBytes, Tiling& tiling, bool /*isUpdate*/,
                              bool /*isBasicBlock*/ = false) {
  ascendtile::library::FillSoftmaxTiling(tiling, shape, typeSize, statisticSize, temporaryBytes, 2);
}

// Whether the chip's faster path applies: batches of 8 rows, each of whole repeats and under 2048 long.
template <typename Tiling>
bool IsBasicBlockInSoftMax(const Tiling& tiling, uint32_t typeSize = 2) {
  return tiling.splitM % 8 == 0 && tiling.tailM == 0 && tiling.srcK % 64 == 0 &&
         tiling.srcK * typeSize >= 256 && tiling.srcK < 2048;
}

}  // namespace AscendC
