// The counters through which cores signal each other.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <string>

#include "machine/report.h"

namespace ascendtile {

// For `kAcrossGrid`: a round is complete when every core of one kind, in every block, has set the flag.
class GridFlags {
 public:
  // Notes the `round`th set by one of `cores` cores.
  void Arrive(const CoreKind& kind, int id, uint32_t round, int64_t cores);
  uint32_t Completed(const CoreKind& kind, int id) const {
    return completed_[kind.index][id].load(std::memory_order_acquire);
  }

 private:
  std::mutex mutex_;
  std::deque<int64_t> arrivals_[kCoreKindCount][kFlagIds];  // For each round that is not complete yet.
  std::atomic<uint32_t> completed_[kCoreKindCount][kFlagIds] = {};
};

// The flags of one block's cores. Each is a count since the block began.
class CrossFlags {
 public:
  void Reset(GridFlags& grid, BlockShape shape);
  void Set(const CoreIdentity& core, int mode, int id, Site site);
  bool IsSet(const CoreIdentity& core, int id) const { return Delivered(core, id) > taken_[core.index][id]; }
  void Take(const CoreIdentity& core, int id) { ++taken_[core.index][id]; }
  uint32_t Taken(const CoreIdentity& core, int id) const { return taken_[core.index][id]; }
  // What follows the name of the waiter, in a sentence about a wait that never ends.
  std::string Describe(const CoreIdentity& core, int id) const;
  // Adds a remark for each flag that was sent to this core, and that it has not taken.
  void DescribeUntaken(const CoreIdentity& core, std::vector<Remark>& remarks) const;

  // A flag's counts once the block has ended. A set across the grid counts for the core that made it.
  struct Balance {
    uint32_t sets, waits;
    Site lastSet;
  };
  Balance BalanceOf(const CoreIdentity& core, int id) const;

 private:
  Site LastSetFor(const CoreIdentity& core, int id) const;
  uint32_t SetByAll(const CoreKind& kind, CrossMode mode, int id) const;
  uint32_t DeliveredWithinBlock(const CoreIdentity& core, int id) const;
  uint32_t Delivered(const CoreIdentity& core, int id) const;

  GridFlags* grid_ = nullptr;
  BlockShape shape_{};
  uint32_t sets_[kCrossModes][kCoresPerBlock][kCrossIds];  // By mode, then core.
  uint32_t taken_[kCoresPerBlock][kCrossIds];
  Site lastSet_[kCoresPerBlock][kCrossIds];
};

}  // namespace ascendtile
