// The counters through which cores signal each other.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <string>

#include "machine/report.h"

namespace ascendtile {

// Mode 0: a round is complete when every core of one kind, in every block, has set the flag.
class GridFlags {
 public:
  // Notes the `round`th set by one of `cores` cores.
  void Arrive(bool isCube, int id, uint32_t round, int64_t cores);
  uint32_t Completed(bool isCube, int id) const {
    return completed_[isCube][id].load(std::memory_order_acquire);
  }

 private:
  std::mutex mutex_;
  std::deque<int64_t> arrivals_[2][kFlagIds];  // For each round that is not complete yet.
  std::atomic<uint32_t> completed_[2][kFlagIds] = {};
};

// The flags of one block's cores. All are counts since the block began.
class CrossFlags {
 public:
  void Reset(GridFlags& grid, int vectorCores);
  void Set(const CoreIdentity& core, int mode, int id, Site site);
  bool IsSet(const CoreIdentity& core, int id) const {
    return Delivered(core, id) > taken_[CoreIndex(core)][id];
  }
  void Take(const CoreIdentity& core, int id) { ++taken_[CoreIndex(core)][id]; }
  uint32_t Taken(const CoreIdentity& core, int id) const { return taken_[CoreIndex(core)][id]; }
  std::string Describe(const CoreIdentity& core, int id, const std::string& label) const;
  // Adds a remark for each flag that was sent to this core, and that it has not taken.
  void DescribeUntaken(const CoreIdentity& core, std::vector<Remark>& remarks) const;

  // A flag's counts once the block has ended. A set in mode 0 counts for the core that made it.
  struct Balance {
    uint32_t sets, waits;
    Site lastSet;
  };
  Balance BalanceOf(const CoreIdentity& core, int id) const;

 private:
  Site LastSetFor(const CoreIdentity& core, int id) const;
  uint32_t DeliveredWithinBlock(const CoreIdentity& core, int id) const;
  uint32_t Delivered(const CoreIdentity& core, int id) const;

  GridFlags* grid_ = nullptr;
  int vectorCores_ = 0;
  uint32_t sets_[3][kCoresPerBlock][kFlagIds];  // By mode, then core.
  uint32_t taken_[kCoresPerBlock][kFlagIds];
  Site lastSet_[kCoresPerBlock][kFlagIds];
};

}  // namespace ascendtile
