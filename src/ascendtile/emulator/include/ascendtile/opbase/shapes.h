// Shapes whose rank or extents are not known yet.
#pragma once

#include "ascendtile/operators/tensors.h"

namespace Ops::Base {

// A negative axis counts from the end. A scalar has the axis 0.
template <typename Rank, typename Axis>
bool CheckAxisBounds(Rank rank, Axis axis) {
  return axis == 0 || (-int64_t(rank) <= int64_t(axis) && int64_t(axis) < int64_t(rank));
}

inline void SetUnknownRank(gert::Shape& shape) { shape = {ge::UNKNOWN_DIM_NUM}; }
inline bool IsUnknownRank(const gert::Shape& shape) { return shape == gert::Shape{ge::UNKNOWN_DIM_NUM}; }

inline void SetUnknownShape(int64_t rank, gert::Shape& shape) {
  if (rank < 0) return;
  shape.SetScalar();
  while (rank--) shape.AppendDim(ge::UNKNOWN_DIM);
}

inline bool IsUnknownShape(const gert::Shape& shape) {
  for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) {
    if (shape.GetDim(axis) == ge::UNKNOWN_DIM) return true;
  }
  return false;
}

}  // namespace Ops::Base
