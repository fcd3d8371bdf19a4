// The plain structs of CANN's schedules for dav-3510, which host headers for all chips mention. The schedules
// themselves are not provided.
#pragma once

#include "ascendc/host_api/tiling/template_argument.h"
#include "ascendtile/opbase/platform.h"
#include "register/op_def_registry.h"

namespace optiling {}

namespace Ops::Base {

using namespace optiling;

struct EleBaseTilingData {
  int64_t dim0;
  int32_t coreNum, ubFormer;
  int64_t blockFormer, blockNum, ubLoopOfFormerBlock, ubLoopOfTailBlock;
  int64_t ubTailOfFormerBlock, ubTailOfTailBlock, elemNum;
  uint64_t scheMode;
};
using EleBaseTilingDataV2 = EleBaseTilingData;
class ElewiseBaseTiling;
struct ReduceOpInputParam;

// The bytes of UB that a reduction keeps for its partial results.
constexpr uint64_t CACHE_BUF_SIZE = 16 * 1024;

struct ReduceOpCompileInfo {
  uint64_t vectorCoreNum = 0, ubSize = 0, cacheLineSize = 0, ubBlockSize = 0, vRegSize = 0;
};

struct ReduceTilingKey {
  uint32_t patternID = 0, loopARCount = 0, loopInnerARCount = 0;
  bool isContiguous = true, batchInvariant = false;
};

struct ElewiseCompileInfo {
  uint64_t coreNum = 0, ubSize = 0;
};

struct BroadcastCompileInfo {
  bool isAscendC = false;
  uint64_t coreNum = 0, ubSize = 0;
};

}  // namespace Ops::Base
