#include "log/log.h"
#include "op_host/share_rows.h"
#include "register/op_impl_registry.h"
#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {

BEGIN_TILING_DATA_DEF(UnitNormTilingData)
TILING_DATA_FIELD_DEF(uint32_t, rows);
TILING_DATA_FIELD_DEF(uint32_t, columns);
TILING_DATA_FIELD_DEF(uint32_t, rowsPerBlock);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(UnitNorm, UnitNormTilingData)

constexpr int64_t kMostColumns = 8192;

static ge::graphStatus Tile(gert::TilingContext* context) {
  const gert::Shape& shape = context->GetInputShape(0)->GetStorageShape();
  OP_CHECK_IF(shape.GetDimNum() != 2 || shape.GetDim(1) > kMostColumns,
              OP_LOGE(context, "x must be a matrix of up to %ld columns", kMostColumns),
              return ge::GRAPH_FAILED);
  const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
  const shared::RowShare share = shared::ShareRows(shape.GetDim(0), platform.GetCoreNumAiv());

  UnitNormTilingData tiling;
  tiling.set_rows(shape.GetDim(0));
  tiling.set_columns(shape.GetDim(1));
  tiling.set_rowsPerBlock(share.rowsPerBlock);
  tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
  context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
  context->SetBlockDim(share.blocks);
  return ge::GRAPH_SUCCESS;
}

IMPL_OP_OPTILING(UnitNorm).Tiling(Tile);

}  // namespace optiling
