// Which bytes of GM the L2 cache holds. It is empty when a launch begins.
#pragma once

#include <cstdint>
#include <vector>

#include "machine/zeroed.h"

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

  L2(uint64_t gmLines, uint64_t capacityLines);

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

  void Allocate(uint64_t line, uint16_t state, Effect& effect);

  Zeroed<uint16_t> states_;  // One for each line of GM.
  std::vector<uint64_t> held_;
  uint64_t capacity_, hand_ = 0;
};

}  // namespace ascendtile
