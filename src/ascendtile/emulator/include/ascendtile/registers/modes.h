// The options of the calls on registers.
#pragma once

#include "ascendtile/vector/algorithms.h"
#include "ascendtile/vector/compare.h"
#include "ascendtile/vector/elementwise.h"
#include "ascendtile/vector/reduce.h"

namespace AscendC {

enum class SpecialPurposeReg { AR };

namespace Reg {

using AscendC::ReduceType;

enum class DataCopyMode { DATA_BLOCK_COPY };
enum class GatherMaskMode { NO_STORE_REG, STORE_REG };
enum class HighLowPart { LOWEST, HIGHEST };
enum class HistogramsBinType { BIN0, BIN1 };
enum class HistogramsType { FREQUENCY, ACCUMULATE };
enum class IndexOrder { INCREASE_ORDER, DECREASE_ORDER };
enum class MaskDist { DIST_NORM, DIST_US, DIST_DS, DIST_PACK = DIST_US };
enum class MaskMergeMode { UNKNOWN, MERGING, ZEROING };
enum class MaskPattern { ALL, VL1, VL2, VL3, VL4, VL8, VL16, VL32, VL64, VL128, M3, M4, H, Q, ALLF = 15 };
enum class MemType { VEC_STORE, VEC_LOAD, SCALAR_STORE, SCALAR_LOAD, VEC_ALL, SCALAR_ALL };
enum class PairReduce { SUM };
enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class RegLayout { UNKNOWN = -1, ZERO, ONE, TWO, THREE };
enum class SatMode { UNKNOWN = -1, NO_SAT, SAT };

// clang-format off
enum class LoadDist {
  DIST_NORM, DIST_BLK,
  DIST_BRC_B8, DIST_BRC_B16, DIST_BRC_B32,
  DIST_US_B8, DIST_US_B16,
  DIST_DS_B8, DIST_DS_B16,
  DIST_UNPACK_B8, DIST_UNPACK_B16, DIST_UNPACK_B32, DIST_UNPACK4_B8,
  DIST_E2B_B16, DIST_E2B_B32,
  DIST_DINTLV_B8, DIST_DINTLV_B16, DIST_DINTLV_B32,
};
enum class StoreDist {
  DIST_NORM, DIST_NORM_B8, DIST_NORM_B16, DIST_NORM_B32,
  DIST_FIRST_ELEMENT_B8, DIST_FIRST_ELEMENT_B16, DIST_FIRST_ELEMENT_B32,
  DIST_PACK_B16, DIST_PACK_B32, DIST_PACK_B64, DIST_PACK4_B32,
  DIST_INTLV_B8, DIST_INTLV_B16, DIST_INTLV_B32,
};
// clang-format on

struct CastTrait {
  RegLayout layoutMode = RegLayout::UNKNOWN;
  SatMode satMode = SatMode::UNKNOWN;
  MaskMergeMode mrgMode = MaskMergeMode::UNKNOWN;
  RoundMode roundMode = RoundMode::UNKNOWN;
};
inline constexpr CastTrait castTrait;

#define ASCENDTILE_MODE(name, ...)                  \
  struct name##SpecificMode {                       \
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING; \
    __VA_ARGS__;                                    \
    name##Algo algo = name##Algo::INTRINSIC;        \
  }
ASCENDTILE_MODE(Exp);
ASCENDTILE_MODE(Ln);
ASCENDTILE_MODE(Log);
ASCENDTILE_MODE(Log2);
ASCENDTILE_MODE(Log10);
ASCENDTILE_MODE(Div, bool precisionMode = false);
ASCENDTILE_MODE(Sqrt, bool precisionMode = false);
#undef ASCENDTILE_MODE

}  // namespace Reg

namespace MicroAPI = Reg;

}  // namespace AscendC
