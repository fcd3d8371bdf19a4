// The graph engine's shape, and its description of a tensor.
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

class TensorDesc {
  using Ranges = std::vector<std::pair<int64_t, int64_t>>;

 public:
  explicit TensorDesc(Shape shape = {}, Format format = FORMAT_ND, DataType type = DT_FLOAT)
      : shape_(shape), originShape_(shape), format_(format), originFormat_(format), type_(type) {}

#define ASCENDTILE_PROPERTY(Name, Type, member) \
  Type Get##Name() const { return member; }     \
  void Set##Name(const Type& value) { member = value; }
  ASCENDTILE_PROPERTY(Shape, Shape, shape_)
  ASCENDTILE_PROPERTY(OriginShape, Shape, originShape_)
  ASCENDTILE_PROPERTY(Format, Format, format_)
  ASCENDTILE_PROPERTY(OriginFormat, Format, originFormat_)
  ASCENDTILE_PROPERTY(DataType, DataType, type_)
#undef ASCENDTILE_PROPERTY

  graphStatus GetShapeRange(Ranges& ranges) const { return ranges = ranges_, GRAPH_SUCCESS; }
  graphStatus SetShapeRange(const Ranges& ranges) { return ranges_ = ranges, GRAPH_SUCCESS; }

 private:
  Shape shape_, originShape_;
  Format format_, originFormat_;
  DataType type_;
  Ranges ranges_;
};

}  // namespace ge
