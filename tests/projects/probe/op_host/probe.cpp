// An operator that has no kernel. Its tiling data is the answer to the question in its first attribute.
#include "log/log.h"
#include "op_host/infershape_broadcast_util.h"
#include "op_host/infershape_reduce_util.h"
#include "op_host/tiling_base_class.h"
#include "op_host/util/bfloat16.h"
#include "op_host/util/fp16.h"
#include "platform/platform_info.h"
#include "register/op_def_registry.h"
#include "util/const_util.h"
#include "util/math_util.h"
#include "util/platform_util.h"

namespace optiling {

using namespace Ops::Base;
using Answer = vector<int64_t>;

BEGIN_TILING_DATA_DEF(Inner)
TILING_DATA_FIELD_DEF_ARR(int64_t, 2, pair);
END_TILING_DATA_DEF;

BEGIN_TILING_DATA_DEF(Outer)
TILING_DATA_FIELD_DEF(int64_t, first);
TILING_DATA_FIELD_DEF_STRUCT(Inner, inner);
END_TILING_DATA_DEF;

// Writes straight into the context's buffer, if there are as many numbers as it was made for.
class Direct : public TilingBaseClass {
 public:
  Direct(gert::TilingContext* context, int64_t count) : TilingBaseClass(context), count_(count) {}

 private:
  ge::graphStatus GetShapeAttrsInfo() override {
    data_.SetDataPtr(context_->GetRawTilingData()->GetData());
    return ge::GRAPH_SUCCESS;
  }
  ge::graphStatus GetPlatformInfo() override { return ge::GRAPH_SUCCESS; }
  bool IsCapable() override {
    const int64_t given = context_->GetInputTensor(1)->GetShapeSize();
    OP_CHECK_IF(given != count_, OP_LOGE(context_, "this template takes %ld numbers", count_), return false);
    return true;
  }
  ge::graphStatus DoOpTiling() override {
    data_.set_first(count_);
    data_.inner.get_pair()[1] = 7;
    return ge::GRAPH_SUCCESS;
  }
  ge::graphStatus DoLibApiTiling() override { return ge::GRAPH_SUCCESS; }
  ge::graphStatus GetWorkspaceSize() override { return ge::GRAPH_SUCCESS; }
  ge::graphStatus PostTiling() override { return Finish(data_); }
  uint64_t GetTilingKey() const override { return 100 + count_; }

  ge::graphStatus Finish(TilingDef& data) {
    context_->GetRawTilingData()->SetDataSize(data.GetDataSize());
    return ge::GRAPH_SUCCESS;
  }

  Outer data_;
  int64_t count_;
};

static ge::graphStatus TryTemplates(gert::TilingContext* context) {
  for (const int64_t count : {1, 2}) {
    if (Direct(context, count).DoTiling() != ge::GRAPH_PARAM_INVALID) return ge::GRAPH_SUCCESS;
  }
  return ge::GRAPH_FAILED;
}

static Answer Platform(gert::TilingContext* context) {
  fe::PlatFormInfos& facts = *context->GetPlatformInfo();
  uint64_t ub, l2;
  facts.GetLocalMemSize(fe::LocalMemType::UB, ub);
  platform_ascendc::PlatformAscendC(&facts).GetCoreMemSize(platform_ascendc::CoreMemType::L2, l2);
  string name, clock;
  facts.GetPlatformRes("version", "SoC_version", name);
  facts.GetPlatformRes("AICoreSpec", "cube_freq", clock);
  fe::PlatformInfo older;
  fe::OptionalInfo options;
  fe::PlatformInfoManager::Instance().GetPlatformInfoWithOutSocVersion(older, options);
  return {GetAicCoreNum(context), GetAivCoreNum(context), GetUbSize(context), int64_t(ub), int64_t(l2),
          std::stol(clock),       name.back(),            older.soc_info.ai_core_cnt};
}

static Answer Compute(const string& question, gert::TilingContext* context) {
  const int64_t* numbers = context->GetInputTensor(1)->GetData<int64_t>();
  Answer answer;
  for (int64_t at = 0; at < context->GetInputTensor(1)->GetShapeSize(); at += 2) {
    const int64_t a = numbers[at], b = numbers[at + 1];
    SplitResult split;
    if (question == "divide") answer.insert(answer.end(), {CeilDiv(a, b), CeilAlign(a, b), FloorAlign(a, b)});
    if (question == "round") answer.insert(answer.end(), {fp16_t(1.0 * a / b).val, bfloat16(1.0f * a / b).value});
    if (question == "split" && SplitIntoEqualByParts(a, b, split))
      answer.insert(answer.end(), {split.splitCount, split.splitFactor, split.splitTailFactor});
  }
  return question == "platform" ? Platform(context) : answer;
}

static ge::graphStatus Refuse(gert::TilingContext* context) {
  const string shape = ToString(context->GetInputShape(0)->GetStorageShape());
  OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON(context->GetNodeName(), "x", shape, "it is too small");  // cause
  OP_LOGD("a remark with no format");
  OP_CHECK_NULL_WITH_CONTEXT(context, context->GetInputShape(9));  // note
  return ge::GRAPH_SUCCESS;
}

static ge::graphStatus Tile(gert::TilingContext* context) {
  const string question = context->GetAttrs()->GetStr(1);
  context->SetBlockDim(1);
  if (question == "templates") return TryTemplates(context);
  if (question == "refuse") return Refuse(context);
  Answer answer = Compute(question, context);
  if (question == "shape") {
    const gert::Shape& shape = context->GetOutputShape(0)->GetStorageShape();
    for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) answer.push_back(shape[axis]);
  }
  return context->GetRawTilingData()->Append(answer.data(), answer.size());
}

IMPL_OP_OPTILING(Reduced).Tiling(Tile).TilingInputsDataDependency({1}, {gert::TILING_ON_HOST});
IMPL_OP_INFERSHAPE(Reduced).InferShape(InferShape4Reduce).InferOutDataTypeSameWithFirstInput();
IMPL_OP(Probe).Tiling(Tile).InputsDataDependency({1}).InferShape(InferShape4Elewise);
IMPL_OP(Joint).Tiling(Tile).InputsDataDependency({1}).InferShape(InferShape4Broadcast);

}  // namespace optiling

namespace ops {

struct Probe : OpDef {
  explicit Probe(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_INT64});
    Input("numbers").DataType({ge::DT_INT64});
    Output("y").DataType({ge::DT_INT64});
    Attr("keep").AttrType(OPTIONAL).Bool(false);
    Attr("question").AttrType(OPTIONAL).String("shape");
    AICore().AddConfig("ascend910b");
  }
};
using Reduced = Probe;
using Joint = Probe;

OP_ADD(Probe);
OP_ADD(Reduced);
OP_ADD(Joint);

}  // namespace ops
