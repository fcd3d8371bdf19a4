#include "timing/l2.h"

#include <algorithm>

namespace ascendtile {

L2::L2(uint64_t gmLines, uint64_t capacityLines)
    : states_(MakeZeroed<uint16_t>(gmLines + 1)), capacity_(std::max<uint64_t>(capacityLines, 1)) {}

void L2::Allocate(uint64_t line, uint16_t state, Effect& effect) {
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

}  // namespace ascendtile
