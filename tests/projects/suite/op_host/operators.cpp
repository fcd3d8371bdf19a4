#include "../op_kernel/shared.h"
#include "exe_graph/runtime/tiling_context.h"
#include "register/op_def_registry.h"

namespace {

using gert::InferShapeContext;
using gert::TilingContext;

Numbers& Start(TilingContext* context) {
  Numbers& numbers = *context->GetTilingData<Numbers>();
  numbers.count = context->GetInputTensor(0)->GetShapeSize();
  context->SetBlockDim(1);
  return numbers;
}

ge::graphStatus Plain(TilingContext* context) { return Start(context), ge::GRAPH_SUCCESS; }

struct Chip {
  uint64_t ubBytes;
};

ge::graphStatus ReadChip(gert::TilingParseContext* context) {
  platform_ascendc::PlatformAscendC(context->GetPlatformInfo())
      .GetCoreMemSize(platform_ascendc::CoreMemType::UB, context->GetCompiledInfo<Chip>()->ubBytes);
  return ge::GRAPH_SUCCESS;
}

ge::graphStatus TileEcho(TilingContext* context) {
  const gert::RuntimeAttrs& attrs = *context->GetAttrs();
  const auto* axes = attrs.GetListInt(4);
  const auto* flags = attrs.GetAttrPointer<gert::ContinuousVector>(6);
  const gert::StorageShape* extra = context->GetOptionalInputShape(2);
  const std::vector<double> seen = {double(*attrs.GetInt(0)),
                                    *attrs.GetFloat(1),
                                    double(*attrs.GetBool(2)),
                                    double(strlen(attrs.GetStr(3))),
                                    double(axes->GetSize()),
                                    double(axes->GetData()[axes->GetSize() - 1]),
                                    attrs.GetListFloat(5)->GetData()[0],
                                    double(reinterpret_cast<const bool*>(flags->GetData())[1]),
                                    double(context->GetComputeNodeInputNum()),
                                    double(extra ? extra->GetStorageShape().GetDim(0) : -1),
                                    double(context->GetInputDesc(0)->GetStorageFormat()),
                                    double(context->GetInputShape(0)->GetOriginShape().GetDimNum()),
                                    double(context->GetInputShape(0)->GetStorageShape().GetDimNum()),
                                    double(context->GetCompileInfo<Chip>()->ubBytes),
                                    double(context->GetInputTensor(0)->GetSize())};
  std::copy(seen.begin(), seen.end(), Start(context).values);
  return ge::GRAPH_SUCCESS;
}

ge::graphStatus Sixteen(InferShapeContext* context) { return *context->GetOutputShape(0) = {16}, 0; }

IMPL_OP_OPTILING(Echo).Tiling(TileEcho).TilingParse<Chip>(ReadChip);
IMPL_OP_INFERSHAPE(Echo).InferShape(Sixteen);

ge::graphStatus TileTotal(TilingContext* context) {
  const size_t system =
      platform_ascendc::PlatformAscendC(context->GetPlatformInfo()).GetLibApiWorkSpaceSize();
  context->GetWorkspaceSizes(1)[0] =
      4 * Start(context).count + (*context->GetAttrs()->GetBool(0) ? 0 : system);
  return ge::GRAPH_SUCCESS;
}

int64_t Times(const gert::Tensor* times) { return times->GetData<int64_t>()[0]; }

ge::graphStatus TileRepeat(TilingContext* context) {
  Start(context).values[0] = Times(context->GetInputTensor(1));
  return ge::GRAPH_SUCCESS;
}

ge::graphStatus InferRepeat(InferShapeContext* context) {
  *context->GetOutputShape(0) = {context->GetInputShape(0)->GetShapeSize() *
                                 Times(context->GetInputTensor(1))};
  return ge::GRAPH_SUCCESS;
}

ge::graphStatus AtMostRankTwo(const ge::Operator& node, ge::AscendString& result) {
  const bool fits = node.GetInputDescByName("x").GetShape().GetDimNum() <= 2;
  result = fits ? R"({"ret_code": "1"})" : R"({"ret_code": "0", "reason": "x has too many axes"})";
  return fits ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}

ge::graphStatus AsManyAsInput(gert::InferShapeRangeContext* context) {
  *context->GetOutputShapeRange(0)->GetMax() = {context->GetInputShapeRange(0)->GetMax()->GetShapeSize()};
  return ge::GRAPH_SUCCESS;
}

ge::graphStatus TileStepped(TilingContext* context) {
  const int64_t step = *context->GetAttrs()->GetInt(0);
  const ge::DataType type = context->GetInputDesc(0)->GetDataType();
  ASCENDC_TPL_SEL_PARAM(context, type, std::abs(step), step < 0);  // selects
  return Plain(context);
}

ge::graphStatus TileFaulty(TilingContext* context) {
  const std::string how = context->GetAttrs()->GetStr(0);
  const int64_t rest = Start(context).count - 4;
  if (how == "divide") context->SetBlockDim(64 / rest);  // divides
  if (how == "null") context->SetTilingKey(context->GetInputShape(7)->GetOriginShape().GetDimNum());
  if (how == "misread") context->GetAttrs()->GetFloat(0);                                     // misreads
  if (how == "peek") context->SetTilingKey(context->GetInputTensor(0)->GetData<float>()[2]);  // peeks
  if (how == "idle") context->SetBlockDim(0);
  if (how == "refuse") std::cout << "will not tile" << std::endl;
  return how == "refuse" ? ge::GRAPH_FAILED : ge::GRAPH_SUCCESS;
}

// It forgets the shape of `squares`, and leaves that of `signs` unknown.
ge::graphStatus InferExtras(InferShapeContext* context) {
  *context->GetOutputShape(0) = *context->GetOutputShape(2) = *context->GetInputShape(0);
  *context->GetOutputShape(3) = {-1};
  return ge::GRAPH_SUCCESS;
}

// `wanted` lists the outputs that the kernel writes, apart from the last.
ge::graphStatus TileExtras(TilingContext* context) {
  const gert::RuntimeAttrs& attrs = *context->GetAttrs();
  Numbers& numbers = Start(context);
  const auto* wanted = attrs.GetListInt(0);
  for (size_t at = 0; at < wanted->GetSize(); ++at) numbers.values[wanted->GetData()[at]] = 1;
  numbers.count -= *attrs.GetInt(1) + strlen(attrs.GetStr(2));
  return ge::GRAPH_SUCCESS;
}

}  // namespace

namespace ops {

struct Base : OpDef {
  Base(const char* name, gert::OpImplRegisterV2::TilingKernelFunc tiling) : OpDef(name) {
    OpAICoreConfig config;
    config.ExtendCfgInfo("opFile.value", "kernels").NeedCheckSupportFlag(true);
    AICore().SetTiling(tiling).AddConfig("ascend910b", config);
  }
  OpParamDef& Floats(const char* name) { return Input(name).DataTypeList({ge::DT_FLOAT}); }
};

struct Echo : OpDef {
  explicit Echo(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_FLOAT, ge::DT_FLOAT}).Format({ge::FORMAT_NC1HWC0, ge::FORMAT_ND});
    Input("bias").ParamType(OPTIONAL).DataTypeList({ge::DT_INT32, ge::DT_UINT8}).FormatList({ge::FORMAT_ND});
    Input("extra").ParamType(OPTIONAL).Version(1).Follow("x", FollowType::DTYPE);
    Output("y").Follow("x", FollowType::DTYPE);
    Attr("count").Int();
    Attr("rate").AttrType(OPTIONAL).Float(0.1);
    Attr("flag").AttrType(OPTIONAL).Bool(true);
    Attr("mode").AttrType(OPTIONAL).String("mean");
    Attr("axes").AttrType(OPTIONAL).ListInt({1, -2});
    Attr("weights").AttrType(OPTIONAL).ListFloat({0.25});
    Attr("flags").AttrType(OPTIONAL).ListBool({false, true});
    AICore().AddConfig("ascend310p").AddConfig("ascend910b");
  }
};

struct Total : Base {
  explicit Total(const char* name) : Base(name, TileTotal) {
    Floats("xs").ParamType(DYNAMIC);
    Output("y").Follow("xs").InitValue({ScalarType::FLOAT32, 0.5});
    Attr("forgets").AttrType(OPTIONAL).Bool(false);
  }
};

struct Bump : Base {
  explicit Bump(const char* name) : Base(name, Plain) {
    Floats("x").AutoContiguous();
    Floats("amount").Scalar().To("x");
    Output("x").Follow("x");
  }
};

struct Positives : Base {
  explicit Positives(const char* name) : Base(name, Plain) {
    Floats("x");
    Output("y").DataTypeList({ge::DT_FLOAT}).OutputShapeDependOnCompute();
    SetInferShapeRange(AsManyAsInput);
  }
};

struct Repeat : Base {
  explicit Repeat(const char* name) : Base(name, TileRepeat) {
    Floats("x");
    Input("times").DataTypeList({ge::DT_INT64}).ValueDepend(REQUIRED);
    Output("y").DataTypeList({ge::DT_FLOAT});
    SetInferShape(InferRepeat).AICore().SetCheckSupport(AtMostRankTwo);
  }
};

struct Stepped : Base {
  explicit Stepped(const char* name) : Base(name, TileStepped) {
    Input("x").DataType({ge::DT_FLOAT, ge::DT_INT32});
    Output("y").Follow("x");
    Attr("step").Int();
  }
};

struct Faulty : Base {
  explicit Faulty(const char* name) : Base(name, TileFaulty) {
    Floats("x");
    Output("y").DataTypeList({ge::DT_FLOAT});
    Attr("how").String();
  }
};

struct Extras : Base {
  explicit Extras(const char* name) : Base(name, TileExtras) {
    Floats("x");
    Output("y").DataTypeList({ge::DT_FLOAT});
    Output("squares").DataTypeList({ge::DT_FLOAT});
    Output("doubles").ParamType(OPTIONAL).DataTypeList({ge::DT_FLOAT});
    Output("signs").ParamType(OPTIONAL).DataTypeList({ge::DT_FLOAT});
    Attr("wanted").AttrType(OPTIONAL).ListInt();
    Attr("skipped").AttrType(OPTIONAL).Int();
    Attr("name").AttrType(OPTIONAL).String();
    SetInferShape(InferExtras);
  }
};

OP_ADD(Echo);
OP_ADD(Total);
OP_ADD(Bump);
OP_ADD(Positives);
OP_ADD(Repeat);
OP_ADD(Stepped);
OP_ADD(Faulty);
OP_ADD(Extras);

}  // namespace ops
