// Lists of tensors as arguments.
//
// In GM it is a row of 64-bit words: the byte offset of the pointers; for each tensor a word holding its
// rank and, above that, a count or an index, followed by its extents; then a pointer for each tensor.
#pragma once

#include "ascendtile/framework/tensors.h"

namespace ascendtile {

struct TensorList {
  const uint64_t* words = nullptr;
  uint64_t firstPointer = 0;
  uint32_t rank = 0, count = 0;
};

ASCENDTILE_API TensorList OpenTensorList(const void* data, Site site);
// Returns where the tensor is, and copies its extents if `shape` is not null.
ASCENDTILE_API void* ReadListEntry(const TensorList& list, uint32_t index, uint64_t* shape, Site site);

}  // namespace ascendtile

namespace AscendC {

template <typename T>
class TensorDesc {
 public:
  void SetShapeAddr(uint64_t* shape) { shape_ = shape; }
  uint64_t GetDim() const { return rank_; }
  uint64_t GetIndex() const { return index_; }
  uint64_t GetShape(uint32_t axis) const { return shape_[axis]; }
  T* GetDataPtr() const { return data_; }

  // As in CANN, the tensor's size is in bytes.
  GlobalTensor<T> GetDataObj() const {
    uint64_t bytes = sizeof(T);
    for (uint32_t axis = 0; axis < rank_; ++axis) bytes *= shape_[axis];
    GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(data_, bytes);
    return tensor;
  }

 private:
  friend class ListTensorDesc;
  T* data_ = nullptr;
  uint64_t* shape_ = nullptr;
  uint32_t rank_ = 0, index_ = 0;
};

// The length and the count that a caller may give are only for CANN's own debug checks.
class ListTensorDesc {
 public:
  ListTensorDesc() = default;
  ListTensorDesc(void* data, uint32_t = ~0u, uint32_t = ~0u, ASCENDTILE_SITE)
      : list_(ascendtile::OpenTensorList(data, site)) {}
  void Init(void* data, uint32_t = ~0u, uint32_t = ~0u, ASCENDTILE_SITE) {
    list_ = ascendtile::OpenTensorList(data, site);
  }

  template <typename T>
  void GetDesc(TensorDesc<T>& desc, uint32_t index, ASCENDTILE_SITE) const {
    desc.data_ = static_cast<T*>(ascendtile::ReadListEntry(list_, index, desc.shape_, site));
    desc.rank_ = list_.rank;
    desc.index_ = index;
  }
  template <typename T>
  T* GetDataPtr(uint32_t index, ASCENDTILE_SITE) const {
    return static_cast<T*>(ascendtile::ReadListEntry(list_, index, nullptr, site));
  }
  uint32_t GetSize() const { return list_.count; }

 private:
  ascendtile::TensorList list_;
};

}  // namespace AscendC
