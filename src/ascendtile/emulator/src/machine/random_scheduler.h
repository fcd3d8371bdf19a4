// The random scheduler's choices for one core. They depend only on the seed and on which core it is.
#pragma once

#include "machine/names.h"

namespace ascendtile {

class RandomScheduler {
 public:
  void Reset(uint64_t seed, const CoreIdentity& core) {
    state_ = seed;
    state_ = Next() + (uint64_t(core.block) << 2 | core.index);
    ChangeSpeeds();
  }

  uint32_t Below(uint32_t limit) { return (Next() >> 32) * limit >> 32; }
  bool OneIn(uint32_t times) { return !Below(times); }

  // A race shows when one side is far slower than the other for a while, which seldom happens if all pipes
  // are equally likely to run.
  void ChangeSpeeds() {
    for (uint32_t& speed : speeds_) speed = 1 << 4 * Below(3);
    pausePeriod_ = 1 << 3 * Below(3);
    maxLead_ = 1 << 3 * Below(4);
  }
  uint32_t speed(int pipe) const { return speeds_[pipe]; }
  // Whether the core should let the other cores run.
  bool Pauses() { return OneIn(pausePeriod_); }
  // By how many instructions the scalar code may get ahead of the pipes.
  uint32_t maxLead() const { return maxLead_; }

 private:
  uint64_t Next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

  uint64_t state_ = 0;
  uint32_t speeds_[kPipeCount] = {}, pausePeriod_ = 1, maxLead_ = 1;
};

}  // namespace ascendtile
