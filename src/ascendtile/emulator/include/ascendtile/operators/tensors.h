// Shapes and tensors in an operator's host functions.
#pragma once

#include <initializer_list>
#include <memory>
#include <vector>

#include "ascendtile/operators/readings.h"
#include "graph/types.h"

namespace ascendtile::operators {

// Thrown for the data of an input that has no `ValueDepend`. The function then runs again, with the data.
struct DataWanted {
  int64_t input;
  Site site;
};

}  // namespace ascendtile::operators

namespace gert {

class Shape {
 public:
  static constexpr size_t kMaxDimNum = 25;
  static constexpr int64_t kInvalidDimValue = INT64_MIN;

  Shape() = default;
  Shape(std::initializer_list<int64_t> extents) {
    for (const int64_t extent : extents) AppendDim(extent);
  }

  size_t GetDimNum() const { return rank_; }
  void SetDimNum(size_t rank) { rank_ = rank; }
  bool IsScalar() const { return !rank_; }
  void SetScalar() { rank_ = 0; }

  // As in CANN, an axis beyond the rank is not refused.
  int64_t GetDim(size_t axis) const { return axis < kMaxDimNum ? extents_[axis] : kInvalidDimValue; }
  void SetDim(size_t axis, int64_t extent) {
    if (axis >= kMaxDimNum) return;
    extents_[axis] = extent;
    if (rank_ < axis) rank_ = axis;
  }
  Shape& AppendDim(int64_t extent) {
    if (rank_ < kMaxDimNum) extents_[rank_++] = extent;
    return *this;
  }
  const int64_t& operator[](size_t axis) const { return extents_[axis]; }
  int64_t& operator[](size_t axis) { return extents_[axis]; }

  int64_t GetShapeSize() const {
    int64_t size = 1;
    for (size_t axis = 0; axis < rank_; ++axis) {
      if (__builtin_mul_overflow(size, GetDim(axis), &size)) return kInvalidDimValue;
    }
    return size;
  }

  bool operator==(const Shape& other) const {
    for (size_t axis = 0; axis < rank_; ++axis) {
      if (GetDim(axis) != other.GetDim(axis)) return false;
    }
    return rank_ == other.rank_;
  }
  bool operator!=(const Shape& other) const { return !(*this == other); }

 private:
  size_t rank_ = 0;
  int64_t extents_[kMaxDimNum] = {};
};

// The shape that the graph means, and the one that the tensor's format gives it in memory.
class StorageShape {
 public:
  StorageShape() = default;
  StorageShape(std::initializer_list<int64_t> origin, std::initializer_list<int64_t> storage)
      : origin_(origin), storage_(storage) {}

  const Shape& GetOriginShape() const { return origin_; }
  const Shape& GetShape() const { return origin_; }
  const Shape& GetStorageShape() const { return storage_; }
  Shape& MutableOriginShape() { return origin_; }
  Shape& MutableShape() { return origin_; }
  Shape& MutableStorageShape() { return storage_; }

  bool operator==(const StorageShape& other) const {
    return origin_ == other.origin_ && storage_ == other.storage_;
  }
  bool operator!=(const StorageShape& other) const { return !(*this == other); }

 private:
  Shape origin_, storage_;
};

template <typename T>
class Range {
 public:
  Range() = default;
  explicit Range(T* same) : min_(same), max_(same) {}
  Range(T* min, T* max) : min_(min), max_(max) {}
  T* GetMin() const { return min_; }
  T* GetMax() const { return max_; }
  void SetMin(T* min) { min_ = min; }
  void SetMax(T* max) { max_ = max; }
  bool operator==(const Range& other) const { return *min_ == *other.min_ && *max_ == *other.max_; }

 private:
  T *min_ = nullptr, *max_ = nullptr;
};

// Which axes a format adds to a shape. No tensor here has any.
struct ExpandDimsType {};

class StorageFormat {
 public:
  StorageFormat(ge::Format origin = ge::FORMAT_ND, ge::Format storage = ge::FORMAT_ND, ExpandDimsType = {})
      : origin_(origin), storage_(storage) {}
  ge::Format GetOriginFormat() const { return origin_; }
  ge::Format GetStorageFormat() const { return storage_; }
  void SetOriginFormat(ge::Format format) { origin_ = format; }
  void SetStorageFormat(ge::Format format) { storage_ = format; }

  bool operator==(const StorageFormat& other) const {
    return origin_ == other.origin_ && storage_ == other.storage_;
  }
  bool operator!=(const StorageFormat& other) const { return !(*this == other); }

 private:
  ge::Format origin_, storage_;
};

class CompileTimeTensorDesc {
 public:
  explicit CompileTimeTensorDesc(ge::DataType type = ge::DT_FLOAT, StorageFormat format = {})
      : type_(type), format_(format) {}
  ge::DataType GetDataType() const { return type_; }
  void SetDataType(ge::DataType type) { type_ = type; }
  const StorageFormat& GetFormat() const { return format_; }
  ge::Format GetOriginFormat() const { return format_.GetOriginFormat(); }
  ge::Format GetStorageFormat() const { return format_.GetStorageFormat(); }
  StorageFormat& MutableFormat() { return format_; }
  void SetOriginFormat(ge::Format format) { format_.SetOriginFormat(format); }
  void SetStorageFormat(ge::Format format) { format_.SetStorageFormat(format); }
  bool IsExist() const { return exists_; }
  void SetExist(bool exists) { exists_ = exists; }

 private:
  ge::DataType type_;
  StorageFormat format_;
  bool exists_ = true;
};

// The steps between a view's elements, along each axis.
struct Stride : Shape {
  using Shape::Shape;
  int64_t GetStride(size_t axis) const { return GetDim(axis); }
  void SetStride(size_t axis, int64_t step) { SetDim(axis, step); }
  Stride& AppendStride(int64_t step) { return AppendDim(step), *this; }
};

enum TensorPlacement : int32_t { kOnDeviceHbm, kOnHost, kFollowing, kOnDeviceP2p, kTensorPlacementEnd };
using TensorAddress = void*;

struct TensorData {
  explicit TensorData(void* address = nullptr, std::nullptr_t /*manager*/ = nullptr) : address(address) {}
  void* address;
};

// As in CANN, a tensor begins with its shapes: unit tests cast a pointer to one into a pointer to the other.
struct TensorStart {
  StorageShape shape_;
};

class Tensor : TensorStart, public CompileTimeTensorDesc {
 public:
  Tensor() = default;
  Tensor(const StorageShape& shape, StorageFormat format, ge::DataType type)
      : TensorStart{shape}, CompileTimeTensorDesc(type, format) {}
  Tensor(const StorageShape& shape, StorageFormat format, TensorPlacement placement, ge::DataType type,
         void* data)
      : TensorStart{shape}, CompileTimeTensorDesc(type, format), data_(data), placement_(placement) {}

  // A tensor whose `count` elements follow it in memory.
  static std::unique_ptr<uint8_t[]> CreateFollowing(int64_t count, ge::DataType type, size_t& total) {
    total = sizeof(Tensor) + ge::GetSizeInBytes(count, type);
    auto bytes = std::make_unique<uint8_t[]>(total);
    new (bytes.get()) Tensor({}, {}, kFollowing, type, nullptr);
    return bytes;
  }
  static std::unique_ptr<uint8_t[]> CreateFollowing(ge::DataType type, size_t bytes, size_t& total) {
    auto made = CreateFollowing(bytes, ge::DT_UINT8, total);
    reinterpret_cast<Tensor*>(made.get())->SetDataType(type);
    return made;
  }

  void SetData(TensorData data) { data_ = data.address, placement_ = kOnHost; }
  void SetSize(size_t bytes) { bytes_ = bytes; }

  // Makes this a call's input, whose readings are noted. Data that is `withheld` can be had on request.
  void MakeInput(int64_t place, bool withheld) { place_ = place, withheld_ = withheld; }

  const StorageShape& GetShape() const { return shape_; }
  StorageShape& GetShape() { return shape_; }
  const Shape& GetOriginShape() const { return shape_.GetOriginShape(); }
  const Shape& GetStorageShape() const { return shape_.GetStorageShape(); }
  Shape& MutableOriginShape() { return shape_.MutableOriginShape(); }
  Shape& MutableStorageShape() { return shape_.MutableStorageShape(); }
  TensorPlacement GetPlacement() const { return placement_; }
  void SetPlacement(TensorPlacement placement) { placement_ = placement; }
  int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
  size_t GetSize() const { return bytes_ ? bytes_ : ge::GetSizeInBytes(GetShapeSize(), GetDataType()); }

  void* GetAddr(ASCENDTILE_SITE) const {
    if (withheld_) throw ascendtile::operators::DataWanted{place_, site};
    return placement_ == kFollowing ? const_cast<Tensor*>(this + 1) : data_;
  }
  template <typename T>
  const T* GetData(ASCENDTILE_SITE) const {
    if (data_ && place_ >= 0) ascendtile::operators::NoteReading<T>(site, true, place_);
    return static_cast<const T*>(GetAddr(site));
  }
  template <typename T>
  T* GetData(ASCENDTILE_SITE) {
    return const_cast<T*>(static_cast<const Tensor*>(this)->GetData<T>(site));
  }

 private:
  void* data_ = nullptr;
  size_t bytes_ = 0;  // If it was set.
  TensorPlacement placement_ = kOnHost;
  int64_t place_ = -1;  // Among the inputs.
  bool withheld_ = false;
};

// A tensor that is a view. A context takes it as dense.
class TensorV2 : public Tensor {
 public:
  using Tensor::Tensor;
  const Stride& GetStride() const { return stride_; }
  Stride& MutableStride() { return stride_; }
  int64_t GetOffset() const { return offset_; }
  void SetOffset(int64_t offset) { offset_ = offset; }

 private:
  Stride stride_;
  int64_t offset_ = 0;
};

}  // namespace gert
