// The temporary space and tiling of quantisation, masks, TopK and padding.
#pragma once

#include "ascendtile/library/tiling_structs.h"
#include "tiling/library/temporary_sizes.h"

namespace ascendtile::library {

// Two floats for each element of a chunk, which is a multiple of 64.
inline Need ChunkNeed(Matrix shape) { return {512, (shape.Size() + 63) / 64 * 512}; }

}  // namespace ascendtile::library

namespace AscendC {

#define ASCENDTILE_CHUNK_SIZES(name, ...)                                                         \
  inline void Get##name##MaxMinTmpSize(const TensorShape& shape, __VA_ARGS__, ASCENDTILE_RANGE) { \
    ascendtile::library::ChunkNeed(shape).Into(maxValue, minValue);                               \
  }                                                                                               \
  inline uint32_t Get##name##MinTmpSize(const TensorShape& shape, __VA_ARGS__) {                  \
    return ascendtile::library::ChunkNeed(shape).least;                                           \
  }                                                                                               \
  inline uint32_t Get##name##MaxTmpSize(const TensorShape& shape, __VA_ARGS__) {                  \
    return ascendtile::library::ChunkNeed(shape).most;                                            \
  }
ASCENDTILE_CHUNK_SIZES(AscendQuant, uint32_t /*typeSize*/)
ASCENDTILE_CHUNK_SIZES(AscendDequant, uint32_t /*typeSize*/)
ASCENDTILE_CHUNK_SIZES(AscendAntiQuant, const TensorShape& /*scale*/, bool /*isTranspose*/, TensorDataType,
                       TensorDataType)
ASCENDTILE_CHUNK_SIZES(DropOut, uint32_t /*typeSize*/, bool /*isReuseSource*/)

// The scalar's shape is [1], and it may come first.
#define ASCENDTILE_SELECT_SIZES(name)                                              \
  ASCENDTILE_CHUNK_SIZES(name, const TensorShape& /*src1*/, uint32_t /*typeSize*/, \
                         const TensorShape& /*mask*/, uint32_t /*maskTypeSize*/, bool /*isReuseMask*/)
ASCENDTILE_SELECT_SIZES(Select)
ASCENDTILE_SELECT_SIZES(SelectWithBytesMask)

// The most has room for the column numbers, and for all rows at once if they are short.
inline bool GetTopKMaxMinTmpSize(const platform_ascendc::PlatformAscendC& platform, int32_t inner,
                                 int32_t outter, bool /*isReuseSource*/, bool isInitIndex, TopKMode mode,
                                 bool isLargest, uint32_t typeSize, ASCENDTILE_RANGE) {
  const uint32_t numbers = isInitIndex ? 0 : 4;
  const uint32_t most =
      mode == TopKMode::TOPK_NSMALL ? outter * (8 + numbers + !isLargest * typeSize) : 16 + numbers;
  ascendtile::library::Need{16 * uint32_t(inner), most * uint32_t(inner)}.Into(maxValue, minValue);
  if (ascendtile::library::SortsProposals(platform)) maxValue = minValue = 16 * typeSize * inner;
  return inner > 0 && inner % 32 == 0;
}
inline bool TopKTilingFunc(const platform_ascendc::PlatformAscendC& platform, int32_t inner,
                           int32_t /*outter*/, int32_t k, uint32_t typeSize, bool /*isInitIndex*/, TopKMode,
                           bool /*isLargest*/, TopkTiling& tiling) {
  if (!typeSize || inner % 32 || k < 1 || k > inner) return false;
  tiling = {int32_t(16 * inner / (ascendtile::library::SortsProposals(platform) ? 1 : typeSize)), {}};
  return true;
}

inline void GetPadMaxMinTmpSize(const TensorShape& shape, uint32_t /*typeSize*/, ASCENDTILE_RANGE) {
  maxValue = minValue = (ascendtile::library::Matrix(shape).columns + 15) / 16 * 64;
}
inline void PadTilingFunc(const TensorShape& shape, const TensorShape& original, uint32_t /*temporaryBytes*/,
                          uint32_t /*typeSize*/, PadTiling& tiling) {
  using ascendtile::library::Matrix;
  tiling = {Matrix(shape).rows, Matrix(shape).columns, Matrix(original).columns, {}};
}

// UnPad needs no temporary space, but programs make a buffer of this size without testing it for 0.
inline void GetUnPadMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const TensorShape&,
                                  uint32_t /*typeSize*/, ASCENDTILE_RANGE) {
  maxValue = minValue = 32;
}
inline void UnPadTilingFunc(const TensorShape& shape, uint32_t /*temporaryBytes*/, uint32_t /*typeSize*/,
                            UnPadTiling& tiling) {
  using ascendtile::library::Matrix;
  tiling = {Matrix(shape).rows, Matrix(shape).columns, {}};
}

}  // namespace AscendC
