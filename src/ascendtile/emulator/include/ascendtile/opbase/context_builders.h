// The builders with which unit tests make a context for a host function.
#pragma once

#include <memory>

#include "register/op_def_registry.h"

namespace ascendtile::operators {

template <typename T>
std::string BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// As a `ContinuousVector`.
template <typename T>
std::string BytesOf(const std::vector<T>& values) {
  std::string bytes = BytesOf(values.size()) + BytesOf(values.size());
  for (const T value : values) bytes += BytesOf(value);
  return bytes;
}

// As a `ContinuousVectorVector`.
template <typename T>
std::string BytesOf(const std::vector<std::vector<T>>& lists) {
  std::string head = BytesOf(lists.size()), body;
  for (const std::vector<T>& list : lists) {
    head += BytesOf((1 + lists.size()) * sizeof(size_t) + body.size());
    body += BytesOf(list);
  }
  return head + body;
}

// As a `ContinuousVector` of texts, each of which ends with a null.
inline std::string BytesOf(const std::vector<ge::AscendString>& texts) {
  std::string bytes = BytesOf(texts.size()) + BytesOf(texts.size());
  for (const ge::AscendString& text : texts) bytes.append(text.GetString(), text.GetLength() + 1);
  return bytes;
}

}  // namespace ascendtile::operators

// Fakers for earlier releases of CANN rely on this.
using ge::AscendString;

namespace gert {

template <typename Context>
class ContextHolder {
 public:
  ContextHolder() = default;
  template <typename... Arguments>
  explicit ContextHolder(const ascendtile::operators::Node& node, Arguments... arguments)
      : node_(new ascendtile::operators::Node(node)), context_(new Context(*node_, arguments...)) {}

  Context* GetContext() const { return context_.get(); }

 private:
  std::unique_ptr<ascendtile::operators::Node> node_;
  std::unique_ptr<Context> context_;
};

template <typename Builder>
class OpContextBuilderBase {
 public:
  // Whether tests for earlier releases give it only shapes, in the guise of tensors.
  static constexpr bool kOnceTookShapes = false;

  virtual ~OpContextBuilderBase() = default;

  Builder& OpType(const ge::AscendString& type) { return node_.type = type.GetString(), Self(); }
  Builder& OpName(const ge::AscendString&) { return Self(); }

  // A count for each of the definition's inputs and outputs, which overrides `IONum`.
  Builder& IOInstanceNum(const std::vector<uint32_t>& inputs, const std::vector<uint32_t>& outputs) {
    Anchor(node_.inputs, inputs), Anchor(node_.outputs, outputs);
    return Self();
  }
  Builder& IONum(size_t inputs, size_t outputs) {
    if (!node_.inputs.anchors.empty() || !node_.outputs.anchors.empty()) return Self();
    return IOInstanceNum(std::vector<uint32_t>(inputs, 1), std::vector<uint32_t>(outputs, 1));
  }

  Builder& AppendAttr(bool value) { return Append(value); }
  Builder& AppendAttr(int64_t value) { return Append(value); }
  Builder& AppendAttr(float value) { return Append(value); }
  Builder& AppendAttr(const std::vector<bool>& values) { return Append(values); }
  Builder& AppendAttr(const std::vector<int64_t>& values) { return Append(values); }
  Builder& AppendAttr(const std::vector<float>& values) { return Append(values); }
  Builder& AppendAttr(const std::vector<ge::AscendString>& values) { return Append(values); }
  Builder& AppendAttr(const std::vector<std::vector<int64_t>>& values) { return Append(values); }
  Builder& AppendAttr(const ge::AscendString& text) { return AppendBytes(text.GetString()); }

  Builder& InputTensors(const std::vector<Tensor*>& tensors) { return Fill(node_.inputs, tensors); }
  Builder& OutputTensors(const std::vector<Tensor*>& tensors) { return Fill(node_.outputs, tensors); }
  Builder& InputTensorDesc(size_t at, ge::DataType type, ge::Format origin, ge::Format storage,
                           ExpandDimsType = {}) {
    return Describe(node_.inputs, at, type, {origin, storage});
  }
  Builder& OutputTensorDesc(size_t at, ge::DataType type, ge::Format origin, ge::Format storage,
                            ExpandDimsType = {}) {
    return Describe(node_.outputs, at, type, {origin, storage});
  }
  Builder& OutputTensorDesc(size_t at, ge::Format origin, ge::Format storage, ExpandDimsType = {}) {
    return Describe(node_.outputs, at, ge::DT_MAX, {origin, storage});
  }

  // The same settings, as earlier releases of CANN name them.
  OpContextBuilderBase& MutableOpInfo() { return isEarlier_ = true, *this; }
  template <typename T>
  Builder& Attr(const ge::AscendString& /*name*/, const T& value) {
    return AppendAttr(value);
  }
  Builder& SetInputTd(size_t at, ge::DataType type, ge::Format origin, ge::Format storage,
                      const StorageShape& = {}) {
    return InputTensorDesc(at, type, origin, storage);
  }
  Builder& SetOutputTd(size_t at, ge::DataType type, ge::Format origin, ge::Format storage,
                       const StorageShape& = {}) {
    return OutputTensorDesc(at, type, origin, storage);
  }
  Builder& OutputShapes(const std::vector<StorageShape*>& shapes) {
    for (size_t at = 0; at < shapes.size(); ++at) Grown(node_.outputs, at).GetShape() = *shapes[at];
    return Self();
  }
  Builder& Inputs(const std::vector<ge::DataType*>& types) { return Retype(node_.inputs, types); }
  Builder& Outputs(const std::vector<ge::DataType*>& types) { return Retype(node_.outputs, types); }

  Builder& PlatformInfo(const void* platform) {
    node_.platform = static_cast<fe::PlatFormInfos*>(const_cast<void*>(platform));
    return Self();
  }

 protected:
  using Side = ascendtile::operators::Side;

  Builder& Self() { return static_cast<Builder&>(*this); }

  static Tensor& Grown(Side& side, size_t at) {
    if (at >= side.tensors.size()) side.tensors.resize(at + 1);
    return side.tensors[at];
  }

  ascendtile::operators::Node node_;

 private:
  static void Anchor(Side& side, const std::vector<uint32_t>& counts) {
    size_t start = 0;
    side.anchors.clear();
    for (const uint32_t count : counts) side.anchors.push_back({"", start, count}), start += count;
    if (start) Grown(side, start - 1);
  }

  template <typename T>
  Builder& Append(const T& value) {
    return AppendBytes(ascendtile::operators::BytesOf(value));
  }

  // As in CANN, zeros follow each value, so a `bool` may be read as an integer.
  Builder& AppendBytes(const std::string& bytes) {
    node_.attributes.values.push_back({"", "", bytes + std::string(sizeof(int64_t), 0)});
    return Self();
  }

  Builder& Fill(Side& side, const std::vector<Tensor*>& tensors) {
    for (size_t at = 0; at < tensors.size(); ++at) {
      Tensor& tensor = Grown(side, at);
      if (!tensors[at])
        tensor.SetExist(false);
      else if (isEarlier_ && Builder::kOnceTookShapes)
        tensor.GetShape() = tensors[at]->GetShape();
      else
        (tensor = *tensors[at]).SetData(TensorData(tensors[at]->GetAddr()));
    }
    return Self();
  }

  Builder& Retype(Side& side, const std::vector<ge::DataType*>& types) {
    for (size_t at = 0; at < types.size(); ++at) Grown(side, at).SetDataType(*types[at]);
    return Self();
  }

  Builder& Describe(Side& side, size_t at, ge::DataType type, StorageFormat format) {
    Grown(side, at).SetDataType(type);
    Grown(side, at).MutableFormat() = format;
    return Self();
  }

  bool isEarlier_ = false;
};

struct OpInferShapeContextBuilder : OpContextBuilderBase<OpInferShapeContextBuilder> {
  ContextHolder<InferShapeContext> Build() { return ContextHolder<InferShapeContext>(node_); }
};

struct OpInferDataTypeContextBuilder : OpContextBuilderBase<OpInferDataTypeContextBuilder> {
  ContextHolder<InferDataTypeContext> Build() { return ContextHolder<InferDataTypeContext>(node_); }
};

struct OpInferShapeRangeContextBuilder : OpContextBuilderBase<OpInferShapeRangeContextBuilder> {
  OpInferShapeRangeContextBuilder& InputTensorsRange(const std::vector<TensorRange*>& ranges) {
    for (size_t at = 0; at < ranges.size(); ++at) {
      Tensor& tensor = Grown(node_.inputs, at) = *ranges[at]->GetMax();
      tensor.MutableStorageShape() = ranges[at]->GetMin()->GetOriginShape();
    }
    return *this;
  }
  ContextHolder<InferShapeRangeContext> Build() { return ContextHolder<InferShapeRangeContext>(node_, true); }
};

class OpTilingParseContextBuilder : public OpContextBuilderBase<OpTilingParseContextBuilder> {
 public:
  OpTilingParseContextBuilder& CompiledJson(const char* json) { return json_ = json, *this; }
  OpTilingParseContextBuilder& CompiledInfo(const void* info) {
    return info_ = const_cast<void*>(info), *this;
  }
  ContextHolder<TilingParseContext> Build() { return ContextHolder<TilingParseContext>(node_, info_, json_); }

 private:
  const char* json_ = "{}";
  void* info_ = nullptr;
};

class OpTilingContextBuilder : public OpContextBuilderBase<OpTilingContextBuilder> {
  using Builder = OpTilingContextBuilder;
  static constexpr size_t kWorkspaces = 16;

 public:
  static constexpr bool kOnceTookShapes = true;

  Builder& CompileInfo(const void* info) { return info_ = info, *this; }
  Builder& Deterministic(int32_t on) { return node_.deterministic = on, *this; }
  Builder& DeterministicLevel(int32_t level) { return node_.deterministicLevel = level, *this; }
  Builder& TilingData(const gert::TilingData* data) {
    return data_ = const_cast<gert::TilingData*>(data), *this;
  }
  Builder& TilingDataSize(size_t bytes) {
    return TilingData(reinterpret_cast<gert::TilingData*>(gert::TilingData::CreateCap(bytes).release()));
  }
  // Some tests give a vector that has no room, and read the sizes from the context.
  Builder& Workspace(const ContinuousVector* sizes) {
    if (sizes && !sizes->GetCapacity())
      sizes = reinterpret_cast<ContinuousVector*>(ContinuousVector::Create<size_t>(kWorkspaces).release());
    return sizes_ = const_cast<ContinuousVector*>(sizes), *this;
  }
  ContextHolder<TilingContext> Build() { return ContextHolder<TilingContext>(node_, info_, data_, sizes_); }

 private:
  const void* info_ = nullptr;
  gert::TilingData* data_ = nullptr;
  ContinuousVector* sizes_ = nullptr;
};

}  // namespace gert
