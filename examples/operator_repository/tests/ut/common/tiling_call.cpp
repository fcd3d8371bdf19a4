#include "tiling_call.h"

#include "base/registry/op_impl_space_registry_v2.h"
#include "op_tiling_context_builder.h"

TilingResult TileMatrix(const char* type, int64_t rows, int64_t columns, int cores) {
  fe::PlatFormInfos platform;
  platform.Init();
  platform.SetPlatformRes("SoCInfo", {{"ai_core_cnt", std::to_string(cores)}});
  gert::Tensor matrix({{rows, columns}, {rows, columns}}, {ge::FORMAT_ND, ge::FORMAT_ND, {}}, ge::DT_FLOAT);
  const auto holder = gert::OpTilingContextBuilder()
                          .OpType(type)
                          .IONum(1, 1)
                          .InputTensors({&matrix})
                          .OutputTensors({&matrix})
                          .PlatformInfo(&platform)
                          .TilingDataSize(64)
                          .Build();
  gert::TilingContext* context = holder.GetContext();
  const auto registry = gert::DefaultOpImplSpaceRegistryV2::GetInstance().GetSpaceRegistry();
  const bool accepted = registry->GetOpImpl(type)->tiling(context) == ge::GRAPH_SUCCESS;
  const gert::TilingData& data = *context->GetRawTilingData();
  const auto* words = static_cast<const uint32_t*>(data.GetData());
  return {accepted, context->GetBlockDim(), {words, words + data.GetDataSize() / sizeof(uint32_t)}};
}
