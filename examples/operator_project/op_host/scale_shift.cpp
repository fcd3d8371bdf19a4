// The host side of y = x * scale + shift.
#include "register/op_def_registry.h"
#include "scale_shift_tiling.h"
#include "tiling/platform/platform_ascendc.h"

namespace {

constexpr int64_t kGranule = 512;

ge::graphStatus Tile(gert::TilingContext* context) {
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  uint64_t ubBytes;
  platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ubBytes);
  const int64_t count = context->GetInputShape(0)->GetStorageShape().GetShapeSize();
  const int64_t cores = platform.GetCoreNumAiv();
  const int64_t share = (count + cores * kGranule - 1) / (cores * kGranule) * kGranule;
  const float shift = *context->GetAttrs()->GetFloat(1);

  optiling::ScaleShiftTiling tiling;
  tiling.set_count(count);
  tiling.set_share(share);
  // Two queues hold two tiles each.
  tiling.set_tile(ubBytes / 4 / sizeof(float) / kGranule * kGranule);
  tiling.set_scale(*context->GetAttrs()->GetFloat(0));
  tiling.set_shift(shift);
  tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
  context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
  context->SetBlockDim((count + share - 1) / share);
  context->SetTilingKey(shift == 0 ? 1 : 2);
  return ge::GRAPH_SUCCESS;
}

ge::graphStatus SameShape(gert::InferShapeContext* context) {
  *context->GetOutputShape(0) = *context->GetInputShape(0);
  return ge::GRAPH_SUCCESS;
}

}  // namespace

namespace ops {

struct ScaleShift : OpDef {
  explicit ScaleShift(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_FLOAT16, ge::DT_FLOAT}).Format({ge::FORMAT_ND, ge::FORMAT_ND});
    Output("y").DataType({ge::DT_FLOAT16, ge::DT_FLOAT}).Format({ge::FORMAT_ND, ge::FORMAT_ND});
    Attr("scale").Float();
    Attr("shift").AttrType(OPTIONAL).Float(0);
    SetInferShape(SameShape);
    AICore().SetTiling(Tile).AddConfig("ascend910b").AddConfig("ascend310b");
  }
};

OP_ADD(ScaleShift);

}  // namespace ops
