// Graph nodes, for `SetCheckSupport` and `SetOpSelectFormat` functions.
#pragma once

#include <type_traits>

#include "ascendtile/operators/contexts.h"
#include "graph/tensor.h"

namespace ge {

class Operator {
 public:
  explicit Operator(ascendtile::operators::Node& node) : node_(node) {}

  size_t GetInputsSize() const { return node_.inputs.tensors.size(); }
  size_t GetOutputsSize() const { return node_.outputs.tensors.size(); }
  TensorDesc GetInputDesc(uint32_t index) const { return Describe(node_.inputs.At(index)); }
  TensorDesc GetOutputDesc(uint32_t index) const { return Describe(node_.outputs.At(index)); }
  TensorDesc GetInputDescByName(const char* name) const { return Named(node_.inputs, name, 0); }
  TensorDesc GetOutputDescByName(const char* name) const { return Named(node_.outputs, name, 0); }
  TensorDesc GetDynamicInputDesc(const char* name, uint32_t at) const {
    return Named(node_.inputs, name, at);
  }

  graphStatus GetOpType(AscendString& type) const {
    type = node_.type.c_str();
    return GRAPH_SUCCESS;
  }
  graphStatus GetName(AscendString& name) const { return GetOpType(name); }

  template <typename T>
  graphStatus GetAttr(const std::string& name, T& value) const {
    for (const auto& attribute : node_.attributes.values) {
      if (attribute.name == name && Read(attribute.type, attribute.bytes.data(), value)) return GRAPH_SUCCESS;
    }
    return GRAPH_FAILED;
  }

 private:
  static Shape Copy(const gert::Shape& shape) { return Shape({&shape[0], &shape[0] + shape.GetDimNum()}); }

  static TensorDesc Describe(const gert::Tensor* tensor) {
    if (!tensor) return TensorDesc({}, FORMAT_RESERVED, DT_UNDEFINED);
    TensorDesc desc(Copy(tensor->GetStorageShape()), tensor->GetStorageFormat(), tensor->GetDataType());
    desc.SetOriginShape(Copy(tensor->GetOriginShape()));
    desc.SetOriginFormat(tensor->GetOriginFormat());
    return desc;
  }

  static TensorDesc Named(ascendtile::operators::Side& side, const char* name, size_t index) {
    size_t anchor = 0;
    while (anchor < side.anchors.size() && side.anchors[anchor].name != name) ++anchor;
    return Describe(side.At(anchor, index));
  }

  template <typename T>
  using Stored = std::conditional_t<std::is_integral_v<T> && !std::is_same_v<T, bool>, int64_t, T>;

  template <typename T>
  static const char* ByType(const char* flag, const char* integer, const char* real) {
    return std::is_same_v<T, bool> ? flag : std::is_integral_v<T> ? integer : real;
  }

  template <typename T>
  static bool Read(const std::string& type, const char* bytes, T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      if (type != ByType<T>("bool", "int", "float")) return false;
      value = *reinterpret_cast<const Stored<T>*>(bytes);
    } else {
      if (type != "str") return false;
      value = bytes;
    }
    return true;
  }

  template <typename T>
  static bool Read(const std::string& type, const char* bytes, std::vector<T>& values) {
    if (type != ByType<T>("listBool", "listInt", "listFloat")) return false;
    const auto* list = reinterpret_cast<const gert::TypedContinuousVector<Stored<T>>*>(bytes);
    values.assign(list->GetData(), list->GetData() + list->GetSize());
    return true;
  }

  ascendtile::operators::Node& node_;
};

}  // namespace ge
