// An operator's attributes. Its host functions read them by position.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ascendtile/operators/readings.h"
#include "graph/types.h"

namespace ascendtile::operators {

// `projects/attributes.py` lays out the bytes.
struct Attribute {
  std::string name, type, bytes;
};

}  // namespace ascendtile::operators

namespace gert {

// The elements follow it in memory.
class ContinuousVector {
 public:
  template <typename T>
  static std::unique_ptr<uint8_t[]> Create(size_t capacity) {
    auto bytes = std::make_unique<uint8_t[]>(sizeof(ContinuousVector) + capacity * sizeof(T));
    reinterpret_cast<ContinuousVector*>(bytes.get())->capacity_ = capacity;
    return bytes;
  }

  size_t GetCapacity() const { return capacity_; }
  size_t GetSize() const { return size_; }
  const void* GetData() const { return this + 1; }
  void* MutableData() { return this + 1; }
  ge::graphStatus SetSize(size_t size) {
    return size > capacity_ ? ge::GRAPH_FAILED : (size_ = size, ge::GRAPH_SUCCESS);
  }

 private:
  size_t capacity_ = 0, size_ = 0;
};

template <typename T>
class TypedContinuousVector : public ContinuousVector {
 public:
  const T* GetData() const { return static_cast<const T*>(ContinuousVector::GetData()); }
  T* MutableData() { return static_cast<T*>(ContinuousVector::MutableData()); }
};

// It is followed by the offset of each list from its own start, and then by the lists.
class ContinuousVectorVector {
 public:
  size_t GetSize() const { return size_; }
  const ContinuousVector* Get(size_t index) const {
    if (index >= size_) return nullptr;
    const size_t offset = reinterpret_cast<const size_t*>(this + 1)[index];
    return reinterpret_cast<const ContinuousVector*>(reinterpret_cast<const char*>(this) + offset);
  }

 private:
  size_t size_;
};

}  // namespace gert

namespace ascendtile::operators {

template <typename T>
struct Element<gert::TypedContinuousVector<T>> : Element<T> {
  static constexpr int kLists = 1;
};
template <>
struct Element<gert::ContinuousVector> : Element<void> {
  static constexpr int kLists = 1;
};
template <>
struct Element<gert::ContinuousVectorVector> : Element<void> {
  static constexpr int kLists = 2;
};

}  // namespace ascendtile::operators

namespace gert {

class RuntimeAttrs {
 public:
  size_t GetAttrNum() const { return values.size(); }

  template <typename T>
  const T* GetAttrPointer(size_t index, ASCENDTILE_SITE) const {
    if (index >= values.size()) return nullptr;
    ascendtile::operators::NoteReading<T>(site, false, index);
    return reinterpret_cast<const T*>(values[index].bytes.data());
  }

#define ASCENDTILE_GETTER(name, Result) \
  const Result* name(size_t index, ASCENDTILE_SITE) const { return GetAttrPointer<Result>(index, site); }
  ASCENDTILE_GETTER(GetBool, bool)
  ASCENDTILE_GETTER(GetFloat, float)
  ASCENDTILE_GETTER(GetInt, int64_t)
  ASCENDTILE_GETTER(GetStr, char)
  ASCENDTILE_GETTER(GetListFloat, TypedContinuousVector<float>)
  ASCENDTILE_GETTER(GetListInt, TypedContinuousVector<int64_t>)
  ASCENDTILE_GETTER(GetListListInt, ContinuousVectorVector)
  ASCENDTILE_GETTER(GetListListFloat, ContinuousVectorVector)
#undef ASCENDTILE_GETTER

  std::vector<ascendtile::operators::Attribute> values;
};

}  // namespace gert
