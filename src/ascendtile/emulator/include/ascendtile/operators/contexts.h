// The contexts of an operator's inference and tiling functions.
#pragma once

#include <string.h>

#include "ascendtile/operators/attributes.h"
#include "ascendtile/operators/platform_info.h"
#include "ascendtile/operators/tensors.h"

namespace gert {

// The tensors that a call gives for one of the definition's inputs or outputs.
struct AnchorInstanceInfo {
  size_t GetInstanceStart() const { return start; }
  size_t GetInstanceNum() const { return count; }

  std::string name;
  size_t start, count;
};

}  // namespace gert

namespace ascendtile::operators {

// A call's inputs, or its outputs. Plain indices count the tensors that are given, so an absent optional
// one shifts those after it; the `Optional`, `Required` and `Dynamic` getters count by the definition.
struct Side {
  gert::Tensor* At(size_t index) {
    return index < tensors.size() && tensors[index].IsExist() ? &tensors[index] : nullptr;
  }
  const gert::AnchorInstanceInfo* Anchor(size_t index) const {
    return index < anchors.size() ? &anchors[index] : nullptr;
  }
  gert::Tensor* At(size_t anchor, size_t index) {
    return Anchor(anchor) && index < anchors[anchor].count ? At(anchors[anchor].start + index) : nullptr;
  }

  std::vector<gert::Tensor> tensors;
  std::vector<gert::AnchorInstanceInfo> anchors;
};

struct Node {
  std::string type;
  Side inputs, outputs;
  gert::RuntimeAttrs attributes;
  fe::PlatFormInfos* platform = nullptr;
  int32_t deterministic = 0, deterministicLevel = 0;
};

}  // namespace ascendtile::operators

// The four ways to ask for something about an input. `view` computes the answer from a tensor, which may be
// null.
#define ASCENDTILE_INPUT_GETTERS(What, view)                                                  \
  auto GetInput##What(size_t index) const { return view(node_.inputs.At(index)); }            \
  auto GetOptionalInput##What(size_t input) const { return view(node_.inputs.At(input, 0)); } \
  auto GetRequiredInput##What(size_t input) const { return view(node_.inputs.At(input, 0)); } \
  auto GetDynamicInput##What(size_t input, size_t index) const { return view(node_.inputs.At(input, index)); }

namespace gert {

class ExtendedKernelContext {
 protected:
  static const Tensor* Whole(Tensor* tensor) { return tensor; }
  static const CompileTimeTensorDesc* DescOf(Tensor* tensor) { return tensor; }
  static const StorageShape* ShapesOf(Tensor* tensor) { return tensor ? &tensor->GetShape() : nullptr; }
  static const Shape* OriginOf(Tensor* tensor) { return tensor ? &tensor->GetOriginShape() : nullptr; }
  static ge::DataType TypeOf(Tensor* tensor) { return tensor ? tensor->GetDataType() : ge::DT_UNDEFINED; }

  ascendtile::operators::Node& node_;

 public:
  explicit ExtendedKernelContext(ascendtile::operators::Node& node) : node_(node) {}

  ASCENDTILE_INPUT_GETTERS(Desc, DescOf)
  const CompileTimeTensorDesc* GetOutputDesc(size_t index) const { return node_.outputs.At(index); }
  const RuntimeAttrs* GetAttrs() const { return &node_.attributes; }

  const char* GetNodeType() const { return node_.type.c_str(); }
  const char* GetNodeName() const { return GetNodeType(); }
  size_t GetComputeNodeInputNum() const { return node_.inputs.tensors.size(); }
  size_t GetComputeNodeOutputNum() const { return node_.outputs.tensors.size(); }
  const AnchorInstanceInfo* GetIrInputInstanceInfo(size_t at) const { return node_.inputs.Anchor(at); }
  const AnchorInstanceInfo* GetIrOutputInstanceInfo(size_t at) const { return node_.outputs.Anchor(at); }

  // CANN has these getters in a separate object, `ComputeNodeInfo`.
  const ExtendedKernelContext* GetComputeNodeInfo() const { return this; }
  size_t GetInputsNum() const { return GetComputeNodeInputNum(); }
  size_t GetOutputsNum() const { return GetComputeNodeOutputNum(); }
  size_t GetIrInputsNum() const { return node_.inputs.anchors.size(); }
  size_t GetIrOutputsNum() const { return node_.outputs.anchors.size(); }
  const CompileTimeTensorDesc* GetInputTdInfo(size_t index) const { return GetInputDesc(index); }
  const CompileTimeTensorDesc* GetOutputTdInfo(size_t index) const { return GetOutputDesc(index); }
  const AnchorInstanceInfo* GetInputInstanceInfo(size_t at) const { return GetIrInputInstanceInfo(at); }
  const AnchorInstanceInfo* GetOutputInstanceInfo(size_t at) const { return GetIrOutputInstanceInfo(at); }
};

using ComputeNodeInfo = ExtendedKernelContext;

class InferShapeContext : public ExtendedKernelContext {
 public:
  using ExtendedKernelContext::ExtendedKernelContext;
  ASCENDTILE_INPUT_GETTERS(Shape, OriginOf)
  ASCENDTILE_INPUT_GETTERS(Tensor, Whole)
  Shape* GetOutputShape(size_t index) { return const_cast<Shape*>(OriginOf(node_.outputs.At(index))); }
};

class InferDataTypeContext : public ExtendedKernelContext {
 public:
  using ExtendedKernelContext::ExtendedKernelContext;
  ASCENDTILE_INPUT_GETTERS(DataType, TypeOf)
  ge::DataType GetOutputDataType(size_t index) const { return TypeOf(node_.outputs.At(index)); }
  ge::graphStatus SetOutputDataType(size_t index, ge::DataType type) {
    Tensor* output = node_.outputs.At(index);
    if (output) output->SetDataType(type);
    return output ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
  }
};

using TensorRange = Range<Tensor>;

// A range runs from a tensor's storage shape to its origin shape. Only a unit test has inputs with `bounds`:
// in a call every shape is known, so an input's range is a single shape.
class InferShapeRangeContext : public ExtendedKernelContext {
  const Range<Shape>* RangeOf(Tensor* tensor) const {
    return tensor ? &inputs_[tensor - node_.inputs.tensors.data()] : nullptr;
  }
  const TensorRange* TensorRangeOf(Tensor* tensor) const {
    return tensor ? &tensors_[tensor - node_.inputs.tensors.data()] : nullptr;
  }

  std::vector<Range<Shape>> inputs_, outputs_;
  std::vector<TensorRange> tensors_;

 public:
  explicit InferShapeRangeContext(ascendtile::operators::Node& node, bool bounds = false)
      : ExtendedKernelContext(node) {
    for (Tensor& input : node.inputs.tensors) {
      Shape* upper = &input.MutableOriginShape();
      inputs_.emplace_back(bounds ? &input.MutableStorageShape() : upper, upper);
      tensors_.emplace_back(&input);
    }
    for (Tensor& output : node.outputs.tensors)
      outputs_.emplace_back(&output.GetShape().MutableStorageShape(),
                            &output.GetShape().MutableOriginShape());
  }
  ASCENDTILE_INPUT_GETTERS(ShapeRange, RangeOf)
  ASCENDTILE_INPUT_GETTERS(TensorRange, TensorRangeOf)
  Range<Shape>* GetOutputShapeRange(size_t at) { return at < outputs_.size() ? &outputs_[at] : nullptr; }
};

// The bytes follow it in memory.
class TilingData {
 public:
  static std::unique_ptr<uint8_t[]> CreateCap(size_t capacity) {
    auto bytes = std::make_unique<uint8_t[]>(sizeof(TilingData) + capacity);
    reinterpret_cast<TilingData*>(bytes.get())->capacity_ = capacity;
    return bytes;
  }

  void* GetData() { return this + 1; }
  const void* GetData() const { return this + 1; }
  size_t GetCapacity() const { return capacity_; }
  size_t GetDataSize() const { return size_; }
  void SetDataSize(size_t size) { size_ = size; }

  // Adds room at the end, and returns it.
  void* Expand(size_t bytes) {
    if (size_ > capacity_ || bytes > capacity_ - size_) return nullptr;
    return static_cast<char*>(GetData()) + (size_ += bytes) - bytes;
  }
  template <typename T>
  ge::graphStatus Append(const T* values, size_t count) {
    void* room = count <= capacity_ ? Expand(count * sizeof(T)) : nullptr;
    if (!room) return ge::GRAPH_FAILED;
    memcpy(room, values, count * sizeof(T));
    return ge::GRAPH_SUCCESS;
  }
  template <typename T>
  ge::graphStatus Append(const T& value) {
    return Append(&value, 1);
  }
  template <typename T>
  TilingData& operator<<(const T& value) {
    return Append(value), *this;
  }

 private:
  size_t capacity_, size_;
};

class TilingParseContext : public ExtendedKernelContext {
 public:
  TilingParseContext(ascendtile::operators::Node& node, void* info, const char* json = "{}")
      : ExtendedKernelContext(node), info_(info), json_(json) {}
  fe::PlatFormInfos* GetPlatformInfo() const { return node_.platform; }
  const char* GetCompiledJson() const { return json_; }
  template <typename T>
  T* GetCompiledInfo() {
    return static_cast<T*>(info_);
  }

 private:
  void* info_;
  const char* json_;
};

// A registered `TilingParse` function is the only one that is called with the general context.
using KernelContext = TilingParseContext;

class TilingContext : public ExtendedKernelContext {
  static const Stride* NoStride(Tensor*) { return nullptr; }
  static int64_t NoOffset(Tensor*) { return -1; }

 public:
  TilingContext(ascendtile::operators::Node& node, const void* info, TilingData* data,
                ContinuousVector* workspaces)
      : ExtendedKernelContext(node), info_(info), data_(data), workspaces_(workspaces) {}

  ASCENDTILE_INPUT_GETTERS(Shape, ShapesOf)
  ASCENDTILE_INPUT_GETTERS(Tensor, Whole)
  const StorageShape* GetOutputShape(size_t index) const { return ShapesOf(node_.outputs.At(index)); }

  // Every tensor that reaches a kernel here is dense.
  ASCENDTILE_INPUT_GETTERS(Stride, NoStride)
  ASCENDTILE_INPUT_GETTERS(Offset, NoOffset)
  const Stride* GetOutputStride(size_t) const { return nullptr; }
  int64_t GetOutputOffset(size_t) const { return -1; }
  bool InputIsView(size_t) const { return false; }
  bool OptionalInputIsView(size_t) const { return false; }
  bool RequiredInputIsView(size_t) const { return false; }
  bool DynamicInputIsView(size_t, size_t) const { return false; }
  bool OutputIsView(size_t) const { return false; }

  fe::PlatFormInfos* GetPlatformInfo() const { return node_.platform; }
  int32_t GetDeterministic() const { return node_.deterministic; }
  int32_t GetDeterministicLevel() const { return node_.deterministicLevel; }
  template <typename T = void>
  const T* GetCompileInfo() const {
    return static_cast<const T*>(info_);
  }

  TilingData* GetRawTilingData() { return data_; }
  template <typename T>
  T* GetTilingData() {
    if (!data_ || sizeof(T) > data_->GetCapacity()) return nullptr;
    data_->SetDataSize(sizeof(T));
    return static_cast<T*>(data_->GetData());
  }

  size_t GetWorkspaceNum() const { return workspaces_ ? workspaces_->GetSize() : 0; }
  size_t* GetWorkspaceSizes(size_t count) {
    if (!workspaces_ || workspaces_->SetSize(count)) return nullptr;
    return static_cast<size_t*>(workspaces_->MutableData());
  }

#define ASCENDTILE_SETTING(Name, Type, member) \
  Type Get##Name() const { return member; }    \
  ge::graphStatus Set##Name(Type value) {      \
    member = value;                            \
    return ge::GRAPH_SUCCESS;                  \
  }
  ASCENDTILE_SETTING(TilingKey, uint64_t, key_)
  ASCENDTILE_SETTING(BlockDim, uint32_t, blocks_)
  ASCENDTILE_SETTING(SimdNumBlocks, uint32_t, blocks_)
  ASCENDTILE_SETTING(AicpuBlockDim, uint32_t, cpuBlocks_)
  ASCENDTILE_SETTING(AicpuNumBlocks, uint32_t, cpuBlocks_)
  ASCENDTILE_SETTING(DynUBufSize, uint32_t, localMemory_)
  ASCENDTILE_SETTING(ScheduleMode, uint32_t, scheduleMode_)
  ASCENDTILE_SETTING(TilingCond, int32_t, condition_)
  ASCENDTILE_SETTING(LocalMemorySize, uint32_t, localMemory_)
#undef ASCENDTILE_SETTING

  bool NeedAtomic() const { return needsAtomic_; }
  ge::graphStatus SetNeedAtomic(bool needs) {
    needsAtomic_ = needs;
    return ge::GRAPH_SUCCESS;
  }

 private:
  const void* info_;
  TilingData* data_;
  ContinuousVector* workspaces_;
  uint64_t key_ = 0;
  uint32_t blocks_ = 0, cpuBlocks_ = 0, scheduleMode_ = 0, localMemory_ = 0;
  int32_t condition_ = 0;
  bool needsAtomic_ = false;
};

}  // namespace gert

#undef ASCENDTILE_INPUT_GETTERS
