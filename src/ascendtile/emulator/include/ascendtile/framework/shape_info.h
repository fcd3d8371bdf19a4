// Shape information. A tensor may be labelled with a shape, which does not affect its memory.
#pragma once

#include "ascendtile/framework/constants.h"
#include "ascendtile/framework/data_format.h"

#define ASCENDC_SHAPE(rank, ...) rank, ::ascendtile::Extents{{__VA_ARGS__}}.values

namespace AscendC {

struct ShapeInfo {
  ShapeInfo() = default;
  ShapeInfo(uint8_t rank, const uint32_t extents[], DataFormat format = DataFormat::ND)
      : ShapeInfo(rank, extents, rank, extents, format) {}
  ShapeInfo(uint8_t rank, const uint32_t extents[], uint8_t originalRank, const uint32_t originalExtents[],
            DataFormat format)
      : shapeDim(rank), originalShapeDim(originalRank), dataFormat(format) {
    for (int axis = 0; axis < K_MAX_SHAPE_DIM; ++axis) {
      if (axis < rank) shape[axis] = extents[axis];
      if (axis < originalRank) originalShape[axis] = originalExtents[axis];
    }
  }

  uint8_t shapeDim = 0, originalShapeDim = 0;
  uint32_t shape[K_MAX_SHAPE_DIM] = {}, originalShape[K_MAX_SHAPE_DIM] = {};
  DataFormat dataFormat = DataFormat::ND;
};

inline uint64_t GetShapeSize(const ShapeInfo& info) {
  uint64_t size = 1;
  for (int axis = 0; axis < info.shapeDim && axis < K_MAX_SHAPE_DIM; ++axis) size *= info.shape[axis];
  return size;
}

}  // namespace AscendC

namespace ascendtile {

struct Extents {
  uint32_t values[K_MAX_SHAPE_DIM];
};

// A copy that outlives the kernel. Tensors point to it, which keeps them cheap to copy.
ASCENDTILE_API const AscendC::ShapeInfo* KeepShape(const AscendC::ShapeInfo& info, Site site);

}  // namespace ascendtile
