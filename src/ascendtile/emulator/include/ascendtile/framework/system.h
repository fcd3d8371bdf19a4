// Which core is running.
#pragma once

#include "ascendtile/operand.h"

namespace ascendtile {

struct CoreIdentity {
  bool isCube;
  int32_t block;
  int32_t blocks;
  int32_t subBlock;   // Which of its block's cores of this kind it is.
  int32_t subBlocks;  // How many cores of this kind a block has.
};

ASCENDTILE_API const CoreIdentity& ThisCore();

}  // namespace ascendtile

// BiSheng compiles a mixed kernel once for each kind of core. Here one build serves both.
#define ASCEND_IS_AIC (::ascendtile::ThisCore().isCube)
#define ASCEND_IS_AIV (!::ascendtile::ThisCore().isCube)

namespace AscendC {

inline int64_t GetBlockNum() { return ascendtile::ThisCore().blocks; }
inline int64_t GetSubBlockIdx() { return ascendtile::ThisCore().subBlock; }
inline int64_t GetSubBlockNum() { return ascendtile::ThisCore().subBlocks; }
inline int64_t GetTaskRatio() { return GetSubBlockNum(); }
inline int64_t GetTaskRation() { return GetTaskRatio(); }

inline int64_t GetBlockIdx() {
  const ascendtile::CoreIdentity& core = ascendtile::ThisCore();
  return int64_t(core.block) * core.subBlocks + core.subBlock;
}

}  // namespace AscendC
