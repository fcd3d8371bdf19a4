// Which bytes of GM the L2 cache holds. It is empty when a launch begins.
#pragma once

#include <algorithm>
#include <vector>

#include "machine/pages.h"

namespace ascendtile {

constexpr uint32_t kLineBytes = 512, kSectorBytes = 128;

// Fully associative and write-back, with lines of four sectors. The clock algorithm picks its victims.
class L2 {
 public:
  // Sums over all the calls to which this struct was passed.
  struct Effect {
    uint64_t missingSectors = 0;
    uint64_t newSectors = 0;  // Sectors that the launch had not touched before.
    uint64_t evictedDirtyLines = 0;
  };

  L2(uint64_t gmLines, uint64_t capacityLines)
      : states_(MakeZeroed<uint16_t>(gmLines + 1)), capacity_(std::max<uint64_t>(capacityLines, 1)) {}

  // `sectors` has a bit for each sector of the line.
  void Touch(uint64_t line, uint32_t sectors, bool writes, Effect& effect) {
    uint16_t& state = states_[line];
    if ((state & sectors) != sectors) {
      effect.missingSectors += __builtin_popcount(sectors & ~state);
      Bypass(line, sectors, effect);
      if (!(state & kValid)) return Allocate(line, sectors | (writes ? kDirty : 0), effect);
    }
    state |= sectors | kUsed | (writes ? kDirty : 0);
  }

  void Bypass(uint64_t line, uint32_t sectors, Effect& effect) {
    effect.newSectors += __builtin_popcount(sectors << kSeenShift & ~states_[line]);
    states_[line] |= sectors << kSeenShift;
  }

 private:
  static constexpr uint16_t kValid = 0xf, kSeen = 0xf0, kUsed = 0x100, kDirty = 0x200, kSeenShift = 4;

  void Allocate(uint64_t line, uint16_t state, Effect& effect) {
    states_[line] |= state;
    if (held_.size() < capacity_) return held_.push_back(line);
    const auto turn = [&] { hand_ = hand_ + 1 == capacity_ ? 0 : hand_ + 1; };
    for (; states_[held_[hand_]] & kUsed; turn()) states_[held_[hand_]] &= ~kUsed;
    uint16_t& victim = states_[held_[hand_]];
    effect.evictedDirtyLines += !!(victim & kDirty);
    victim &= kSeen;
    held_[hand_] = line;
    turn();
  }

  Zeroed<uint16_t> states_;  // One for each line of GM.
  std::vector<uint64_t> held_;
  uint64_t capacity_, hand_ = 0;
};

}  // namespace ascendtile
