// An operator's attributes, which its host functions read by position.
#pragma once

#include <string>
#include <vector>

#include "ascendtile/operand.h"

namespace ascendtile::operators {

// `operators/projects/attributes.py` lays out the bytes.
struct Attribute {
  std::string name, type, bytes;
};

// A read of an attribute as what it is not. CANN hands over the bytes all the same.
struct Misreading {
  Site site;
  size_t index;
  const char* type;
};

}  // namespace ascendtile::operators

namespace gert {

// The elements follow it in memory.
class ContinuousVector {
 public:
  size_t GetCapacity() const { return capacity_; }
  size_t GetSize() const { return size_; }
  const void* GetData() const { return this + 1; }

 private:
  size_t capacity_, size_;
};

template <typename T>
class TypedContinuousVector : public ContinuousVector {
 public:
  const T* GetData() const { return static_cast<const T*>(ContinuousVector::GetData()); }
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

class RuntimeAttrs {
 public:
  size_t GetAttrNum() const { return values.size(); }

  template <typename T>
  const T* GetAttrPointer(size_t index) const {
    return index < values.size() ? reinterpret_cast<const T*>(values[index].bytes.data()) : nullptr;
  }

#define ASCENDTILE_GETTER(name, word, Result)                                              \
  const Result* name(size_t index, ASCENDTILE_SITE) const {                                \
    if (index < values.size() && values[index].type != word) Misread({site, index, word}); \
    return GetAttrPointer<Result>(index);                                                  \
  }
  ASCENDTILE_GETTER(GetBool, "bool", bool)
  ASCENDTILE_GETTER(GetFloat, "float", float)
  ASCENDTILE_GETTER(GetInt, "int", int64_t)
  ASCENDTILE_GETTER(GetStr, "str", char)
  ASCENDTILE_GETTER(GetListFloat, "listFloat", TypedContinuousVector<float>)
  ASCENDTILE_GETTER(GetListInt, "listInt", TypedContinuousVector<int64_t>)
  ASCENDTILE_GETTER(GetListListInt, "listListInt", ContinuousVectorVector)
#undef ASCENDTILE_GETTER

  std::vector<ascendtile::operators::Attribute> values;
  mutable std::vector<ascendtile::operators::Misreading> misreadings;

 private:
  void Misread(const ascendtile::operators::Misreading& misreading) const {
    if (misreadings.size() < kMaxKept) misreadings.push_back(misreading);
  }

  static constexpr size_t kMaxKept = 64;
};

}  // namespace gert
