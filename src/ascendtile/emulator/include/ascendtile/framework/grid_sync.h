// Software sync between vector cores. It goes through words in GM that start as zero.
#pragma once

#include "ascendtile/framework/tensors.h"

namespace ascendtile {

// The words in GM, 32 bytes apart, and the UB that they are copied through.
struct SyncArea {
  const AscendC::GlobalTensor<int32_t>& gm;
  const AscendC::LocalTensor<int32_t>& ub;
};

ASCENDTILE_API void SyncAllInSoftware(SyncArea area, bool vectorCoresOnly, int32_t usedCores, Site site);
// Waits until a block's event differs from `value`, and then sets it to `value`.
ASCENDTILE_API void FlipBlockEvent(SyncArea area, bool vectorCoresOnly, int32_t block, int32_t event,
                                   int32_t value, Site site);

// Lets one group of cores wait until all the cores of another group have arrived.
class ASCENDTILE_API GroupBarrier {
 public:
  GroupBarrier(GM_ADDR workspace, uint32_t arriving, uint32_t waiting, ASCENDTILE_SITE);
  void Arrive(uint32_t index, ASCENDTILE_SITE);
  void Wait(uint32_t index, ASCENDTILE_SITE);
  uint64_t GetWorkspaceLen() const;

 private:
  AscendC::GlobalTensor<int32_t> counters_;
  uint32_t arriving_, waiting_, round_ = 1;
  bool arrived_ = false;
};

}  // namespace ascendtile

namespace AscendC {

template <bool isAIVOnly = true>
inline void SyncAll(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub, int32_t usedCores = 0,
                    ASCENDTILE_SITE) {
  ascendtile::SyncAllInSoftware({gm, ub}, isAIVOnly, usedCores, site);
}

template <bool isAIVOnly = true>
inline void IBSet(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub, int32_t block,
                  int32_t event, ASCENDTILE_SITE) {
  ascendtile::FlipBlockEvent({gm, ub}, isAIVOnly, block, event, 1, site);
}

template <bool isAIVOnly = true>
inline void IBWait(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub, int32_t block,
                   int32_t event, ASCENDTILE_SITE) {
  ascendtile::FlipBlockEvent({gm, ub}, isAIVOnly, block, event, 0, site);
}

// What lies between `WaitPreBlock` and `NotifyNextBlock` runs in the order of the blocks.
ASCENDTILE_API void InitDetermineComputeWorkspace(const GlobalTensor<int32_t>& gm,
                                                  const LocalTensor<int32_t>& ub, ASCENDTILE_SITE);
ASCENDTILE_API void WaitPreBlock(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub,
                                 ASCENDTILE_SITE);
ASCENDTILE_API void NotifyNextBlock(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub,
                                    ASCENDTILE_SITE);

enum class PipeMode : uint8_t { SCALAR_MODE, MTE3_MODE, MAX };

template <PipeMode mode>
class GroupBarrier : public ascendtile::GroupBarrier {
  static_assert(mode == PipeMode::MTE3_MODE, "this chip's GroupBarrier has only MTE3_MODE");

 public:
  using ascendtile::GroupBarrier::GroupBarrier;
};

}  // namespace AscendC
