// The temporary space and tiling of Transpose and TransData.
#pragma once

#include "ascendtile/vector/transpose_types.h"
#include "tiling/library/temporary_sizes.h"

namespace ascendtile::library {

// An extent of a shape, or 0 if it has no such axis.
inline uint32_t Extent(const ge::Shape& shape, size_t axis) {
  return axis < shape.GetDimNum() && shape.GetDim(axis) > 0 ? uint32_t(shape.GetDim(axis)) : 0;
}
inline uint32_t Strips(const ge::Shape& shape, size_t axis) { return (Extent(shape, axis) + 15) / 16; }

}  // namespace ascendtile::library

namespace AscendC {

// `shape` is [H, W] for TRANSPOSE_ND2ND_ONLY, [N, H, W] or [H, W] for the 950's types, and [B, N, S, H / N]
// for the others.
inline void GetTransposeMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, uint32_t type,
                                      ASCENDTILE_RANGE) {
  const uint32_t strip = ascendtile::library::Strips(shape, 2) * 256 * typeSize;
  maxValue = minValue = type >= uint32_t(TransposeType::TRANSPOSE_ND2ND_021) ? 0 : strip ? 2 * strip : 32;
}

// The extents go where CANN has them, since kernels also fill this struct by themselves.
inline void GetTransposeTilingInfo(const TensorShape& shape, uint32_t /*temporaryBytes*/, uint32_t typeSize,
                                   uint32_t type, ConfusionTransposeTiling& tiling) {
  using namespace ascendtile::library;
  const TransposeType kind = TransposeType(type);
  tiling = {typeSize ? 32 / typeSize : 0, Extent(shape, 0), Extent(shape, 1), Extent(shape, 3)};
  if (kind >= TransposeType::TRANSPOSE_ND2ND_021) {
    const size_t rows = shape.GetDimNum() > 2;
    tiling = {rows ? Extent(shape, 0) : 1, Extent(shape, rows), Extent(shape, rows + 1)};
  } else if (kind == TransposeType::TRANSPOSE_NZ2ND_0213 || kind == TransposeType::TRANSPOSE_NZ2NZ_0213) {
    tiling.param3 = 16 * Strips(shape, 3);
    tiling.param4 = 16 * Strips(shape, 2);
  } else {
    (kind == TransposeType::TRANSPOSE_NZ2NZ_012_WITH_N ? tiling.param7 : tiling.param6) = Strips(shape, 2);
  }
}

inline void GetConfusionTransposeMaxMinTmpSize(const TensorShape& shape, uint32_t typeSize, uint32_t type,
                                               ASCENDTILE_RANGE) {
  GetTransposeMaxMinTmpSize(shape, typeSize, type, maxValue, minValue);
}

inline void GetConfusionTransposeTilingInfo(const TensorShape& shape, uint32_t temporaryBytes,
                                            uint32_t typeSize, uint32_t type,
                                            ConfusionTransposeTiling& tiling) {
  GetTransposeTilingInfo(shape, temporaryBytes, typeSize, type, tiling);
}

inline void GetConfusionTransposeOnlyTilingInfo(const TensorShape& shape, uint32_t temporaryBytes,
                                                uint32_t typeSize, ConfusionTransposeTiling& tiling) {
  GetTransposeTilingInfo(shape, temporaryBytes, typeSize, uint32_t(TransposeType::TRANSPOSE_ND2ND_ONLY),
                         tiling);
}

inline bool GetTransDataMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const TensorShape& /*src*/,
                                      const TensorShape& /*dst*/, TensorDataType dtype,
                                      const TransDataConfig&, ASCENDTILE_RANGE) {
  maxValue = minValue = 512;
  return ge::GetSizeByDataType(dtype) == 2;
}

}  // namespace AscendC
