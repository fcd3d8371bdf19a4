// The graph engine's shape.
#pragma once

#include <vector>

#include "graph/types.h"

namespace ge {

class Shape {
 public:
  Shape() = default;
  explicit Shape(std::vector<int64_t> extents) : extents_(std::move(extents)) {}

  size_t GetDimNum() const { return extents_.size(); }
  int64_t GetDim(size_t axis) const { return axis < extents_.size() ? extents_[axis] : 0; }
  std::vector<int64_t> GetDims() const { return extents_; }
  graphStatus SetDim(size_t axis, int64_t extent) {
    if (axis >= extents_.size()) return GRAPH_FAILED;
    extents_[axis] = extent;
    return GRAPH_SUCCESS;
  }
  // As in CANN, a scalar has size 0.
  int64_t GetShapeSize() const {
    int64_t size = !extents_.empty();
    for (const int64_t extent : extents_) size *= extent;
    return size;
  }

 private:
  std::vector<int64_t> extents_;
};

}  // namespace ge
