#pragma once

#include "register/tilingdata_base.h"

namespace optiling {

constexpr int kRank = 3;

BEGIN_TILING_DATA_DEF(Window)
TILING_DATA_FIELD_DEF(uint16_t, start);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(WindowOp, Window)

BEGIN_TILING_DATA_DEF(PickTiling)
TILING_DATA_FIELD_DEF(uint8_t, axis);
TILING_DATA_FIELD_DEF_ARR(uint16_t, kRank, shape);
TILING_DATA_FIELD_DEF(float, scale);
TILING_DATA_FIELD_DEF_STRUCT(Window, window);
TILING_DATA_FIELD_DEF(int8_t, last);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Pick, PickTiling)

BEGIN_TILING_DATA_DEF(FillTiling)
TILING_DATA_FIELD_DEF(float, value);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Pick_7, FillTiling)

}  // namespace optiling
