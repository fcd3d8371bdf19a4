// The commonest of the helpers that msopgen copies into `op_proto/util`, and of CANN's internal graph
// classes. The project's own copies need headers that only CANN has.
#pragma once

#include <sstream>

#include "graph/operator_reg.h"
#include "op_log.h"

#define OP_CHECK(condition, report, action) \
  if (condition) {                          \
    report;                                 \
    action;                                 \
  }
#define CHECK OP_CHECK
#define GELOGE OP_LOGE
#define GE_LOGE(...) OP_LOGE("", __VA_ARGS__)
#define GELOGW OP_LOGW
#define GELOGI OP_LOGI
#define GELOGD OP_LOGD
#define CUBE_INNER_ERR_REPORT OP_LOGE
#define VECTOR_INFER_SHAPE_INNER_ERR_REPORT(op, message) OP_LOGE(op, "%s", std::string(message).c_str())
// Sizes are always known here, and constants need not be asked for.
#define PREPARE_DYNAMIC_SHAPE(inputs) auto op_desc = ::ge::OpDescUtils::GetOpDescFromOperator(op)

struct ErrorManager {
  static ErrorManager GetInstance() { return {}; }
  int ReportErrMessage(const std::string&, const std::map<std::string, std::string>&) { return 0; }
};

namespace ge {

using ShapeRange = vector<std::pair<int64_t, int64_t>>;
const string ATTR_NAME_DATA_SLICE = "_data_slice";
constexpr graphStatus NOT_SUPPORT_SLICE = 50331645, NO_OVERLAP_DIM = 50331646;

class GeShape : public Shape {
 public:
  GeShape() = default;
  explicit GeShape(vector<int64_t> extents) : Shape(std::move(extents)) {}

  bool IsScalar() const { return !GetDimNum(); }
  bool IsUnknownShape() const { return false; }
  bool IsUnknownDimNum() const { return false; }
  void SetDimNum(size_t rank) { *this = GeShape(vector<int64_t>(rank, UNKNOWN_DIM)); }
  void AppendDim(int64_t extent) {
    vector<int64_t> extents = GetDims();
    extents.push_back(extent);
    *this = GeShape(extents);
  }
};

// A function changes it in place. What it holds is written back when the function has returned.
class GeTensorDesc : public TensorDesc {
 public:
  GeTensorDesc() = default;
  explicit GeTensorDesc(const TensorDesc& desc)
      : TensorDesc(desc), shape_(desc.GetShape().GetDims()), originShape_(desc.GetOriginShape().GetDims()) {}

  const GeShape& GetShape() const { return shape_; }
  const GeShape& GetOriginShape() const { return originShape_; }
  GeShape& MutableShape() { return shape_; }
  void SetShape(const GeShape& shape) { shape_ = shape; }
  void SetOriginShape(const GeShape& shape) { originShape_ = shape; }

 private:
  GeShape shape_, originShape_;
};

class GeTensor {
 public:
  struct Data : vector<uint8_t> {
    const uint8_t* GetData() const { return data(); }
    size_t GetSize() const { return size(); }
  };

  GeTensor(const TensorDesc& desc, const vector<uint8_t>& bytes) : desc_(desc), data_{bytes} {}

  const GeTensorDesc& GetTensorDesc() const { return desc_; }
  const Data& GetData() const { return data_; }

 private:
  GeTensorDesc desc_;
  Data data_;
};

using ConstGeTensorBarePtr = const GeTensor*;

using GeTensorDescPtr = std::shared_ptr<GeTensorDesc>;
using ConstGeTensorDescPtr = GeTensorDescPtr;

class OpDesc {
  using Slot = ascendtile::prototypes::Slot;

 public:
  explicit OpDesc(ascendtile::prototypes::Node& node) : node_(node) {}

  string GetName() const { return node_.type; }
  size_t GetInputsSize() const { return node_.inputs.slots.size(); }
  size_t GetOutputsSize() const { return node_.outputs.slots.size(); }
  GeTensorDescPtr MutableInputDesc(uint32_t index) { return Lend(node_.inputs.At(index)); }
  GeTensorDescPtr MutableInputDesc(const string& name) { return Lend(node_.inputs.Named(name)); }
  GeTensorDescPtr MutableOutputDesc(uint32_t index) { return Lend(node_.outputs.At(index)); }
  GeTensorDescPtr MutableOutputDesc(const string& name) { return Lend(node_.outputs.Named(name)); }
  template <typename Key>
  GeTensorDescPtr GetInputDescPtr(const Key& key) {
    return MutableInputDesc(key);
  }
  GeTensorDescPtr GetOutputDescPtr(uint32_t index) { return MutableOutputDesc(index); }
  GeTensorDesc GetOutputDesc(uint32_t index) { return *MutableOutputDesc(index); }
  template <typename Key>
  GeTensorDesc GetInputDesc(const Key& key) {
    const GeTensorDescPtr desc = MutableInputDesc(key);
    return desc ? *desc : GeTensorDesc();
  }
  int GetInputIndexByName(const string& name) {
    const Slot* slot = node_.inputs.Named(name);
    return slot ? slot - node_.inputs.slots.data() : -1;
  }
  void SetOpInferDepends(const vector<string>&) {}

 private:
  GeTensorDescPtr Lend(Slot* slot) {
    static map<Slot*, GeTensorDescPtr> lent;
    if (slot && !lent.count(slot)) {
      const GeTensorDescPtr desc = lent[slot] = std::make_shared<GeTensorDesc>(slot->desc);
      node_.finishers.push_back([slot, desc] {
        if (slot->isUpdated || (desc->GetShape().IsScalar() && desc->GetDataType() == DT_UNDEFINED)) return;
        slot->desc = TensorDesc(desc->GetShape(), desc->GetFormat(), desc->GetDataType());
        slot->isUpdated = true;
      });
    }
    return slot ? lent[slot] : nullptr;
  }

  ascendtile::prototypes::Node& node_;
};

using OpDescPtr = std::shared_ptr<OpDesc>;

struct OpDescUtils {
  static OpDescPtr GetOpDescFromOperator(const Operator& op) {
    return std::make_shared<OpDesc>(op.GetNode());
  }
  // The program serves one node, so the tensor may live until it ends.
  static const GeTensor* GetInputConstData(const Operator& op, uint32_t index) {
    const auto* slot = op.GetNode().inputs.At(index);
    return slot && !slot->bytes.empty() ? new GeTensor(slot->desc, slot->bytes) : nullptr;
  }
};

// Only the functions that slice a node use these, and those never run.
struct AttrUtils {
  template <typename... Arguments>
  static bool GetListListInt(Arguments&&...) {
    return false;
  }
  template <typename... Arguments>
  static bool SetListListInt(Arguments&&...) {
    return false;
  }
};

inline string TbeGetName(const Operator& op) { return op.GetName(); }
inline string TbeGetOpType(const Operator& op) { return op.GetOpType(); }

template <typename... Parts>
string ConcatString(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

#define ASCENDTILE_MESSAGE(Name, what)                      \
  template <typename... Parts>                              \
  string Name(const Parts&... parts) {                      \
    return (string(what) + ... + ConcatString(' ', parts)); \
  }
ASCENDTILE_MESSAGE(OtherErrMsg, "")
ASCENDTILE_MESSAGE(GetInputInvalidErrMsg, "invalid:")
ASCENDTILE_MESSAGE(GetAttrValueErrMsg, "wrong attribute:")
ASCENDTILE_MESSAGE(GetAttrSizeErrMsg, "wrong length of attribute:")
ASCENDTILE_MESSAGE(GetInputFormatNotSupportErrMsg, "wrong format:")
ASCENDTILE_MESSAGE(GetInputDtypeNotSupportErrMsg, "wrong dtype:")
ASCENDTILE_MESSAGE(UpdateParamErrMsg, "cannot update:")
#undef ASCENDTILE_MESSAGE

#define ASCENDTILE_REPORT(Name)                        \
  template <typename... Parts>                         \
  void Name(const string& op, const Parts&... parts) { \
    OP_LOGE(op, "%s", OtherErrMsg(parts...).c_str());  \
  }
ASCENDTILE_REPORT(OpsAttrValueErrReport)
ASCENDTILE_REPORT(OpsGetCompileParamsErrReport)
ASCENDTILE_REPORT(OpsInputShapeErrReport)
ASCENDTILE_REPORT(OpsOneInputShapeErrReport)
ASCENDTILE_REPORT(OpsOneOutputShapeErrReport)
ASCENDTILE_REPORT(OpsTwoInputShapeErrReport)
#undef ASCENDTILE_REPORT

inline bool IsUnknown(const vector<int64_t>& sizes) {
  return std::any_of(sizes.begin(), sizes.end(), [](int64_t size) { return size < 0; });
}
inline bool IsUnknownVec(const vector<int64_t>& sizes) { return IsUnknown(sizes); }
inline bool IsUnKnownShape(const vector<int64_t>& sizes) { return IsUnknown(sizes); }
inline bool IsUnknownRankShape(const vector<int64_t>& sizes) { return sizes == UNKNOWN_RANK; }
inline bool IsUnknownRankShape(const GeShape&) { return false; }

inline void MakeUpShapeRange(const vector<int64_t>& sizes, ShapeRange& ranges) {
  for (size_t axis = ranges.size(); axis < sizes.size(); ++axis)
    ranges.emplace_back(sizes[axis], sizes[axis]);
}
inline void MakeUpShapeRange(const GeShape& shape, ShapeRange& ranges) {
  MakeUpShapeRange(shape.GetDims(), ranges);
}

inline bool CheckInputDataType(const Operator& op, const string& input, const vector<DataType>& dtypes) {
  return std::count(dtypes.begin(), dtypes.end(), op.GetInputDesc(input).GetDataType());
}

inline bool CheckTwoInputDtypeSame(const Operator& op, const string& first, const string& second) {
  return CheckInputDataType(op, first, {op.GetInputDesc(second).GetDataType()});
}

inline bool CheckInputsShapeDtypeSame(const Operator& op, const vector<string>& inputs) {
  return std::all_of(inputs.begin(), inputs.end(), [&](const string& input) {
    const bool isAsLarge =
        op.GetInputDesc(input).GetShape().GetDims() == op.GetInputDesc(inputs[0]).GetShape().GetDims();
    return isAsLarge && CheckTwoInputDtypeSame(op, input, inputs[0]);
  });
}

inline bool GetConstValue(const Operator&, const Tensor& data, DataType dtype, vector<int64_t>& values) {
  if (dtype != DT_INT32 && dtype != DT_INT64) return false;
  const size_t size = GetSizeByDataType(dtype);
  for (const uint8_t* at = data.GetData(); at < data.GetData() + data.GetSize(); at += size) {
    values.push_back(size == 4 ? *reinterpret_cast<const int32_t*>(at)
                               : *reinterpret_cast<const int64_t*>(at));
  }
  return true;
}

// A port is given by its name or by its number.
template <typename Key>
bool InferAlike(Operator op, const Key& input, const vector<Key>& outputs) {
  return std::all_of(outputs.begin(), outputs.end(), [&](const Key& output) {
    return op.UpdateOutputDesc(output, op.GetInputDesc(input)) == GRAPH_SUCCESS;
  });
}
inline bool OneInOneOutDynamicInfer(const Operator& op, const string& input, const vector<string>& outputs) {
  return InferAlike(op, input, outputs);
}
inline bool OneInOneOutDynamicInfer(const Operator& op, int64_t input, const vector<int64_t>& outputs) {
  return InferAlike(op, input, outputs);
}
inline bool TwoInOneOutDynamicInferNoBroadcast(const Operator& op, const string& first, const string&,
                                               const vector<string>& outputs) {
  return InferAlike(op, first, outputs);
}

template <typename First, typename Second, typename Output>
bool InferShapeAndTypeTwoInOneOutBroadcast(Operator& op, const First& first, const Second& second,
                                           const Output& output, bool = false) {
  TensorDesc desc = op.GetInputDesc(first);
  vector<int64_t> sizes = desc.GetShape().GetDims(), others = op.GetInputDesc(second).GetShape().GetDims();
  if (sizes.size() < others.size()) sizes.swap(others);
  for (size_t back = 1; back <= others.size(); ++back) {
    int64_t &size = sizes[sizes.size() - back], other = others[others.size() - back];
    if (size != other && size != 1 && other != 1) return OP_LOGE(op, "the shapes do not broadcast"), false;
    size = size == 1 ? other : size;
  }
  desc.SetShape(Shape(sizes));
  return op.UpdateOutputDesc(output, desc) == GRAPH_SUCCESS;
}

}  // namespace ge

namespace ops {

template <typename T>
bool GetConstIntData(const ge::Operator& op, int64_t index, std::vector<T>& values) {
  const auto* slot = op.GetNode().inputs.At(index);
  std::vector<int64_t> wide;
  if (!slot || slot->bytes.empty()) return false;
  if (!GetConstValue(op, ge::Tensor(slot->desc, slot->bytes), slot->desc.GetDataType(), wide)) return false;
  return values.assign(wide.begin(), wide.end()), true;
}

template <typename T>
std::string to_string(const std::vector<T>& values) {
  std::string text;
  for (const T& value : values) text += ge::ConcatString(text.empty() ? "" : ", ", value);
  return "[" + text + "]";
}

}  // namespace ops
