// The choices of a random schedule, for one core. They depend only on the seed and on which core it is.
#pragma once

#include "machine/names.h"

namespace ascendtile {

class Chance {
 public:
  void Reset(uint64_t seed, const CoreIdentity& core) {
    state_ = seed;
    state_ = Next() + (uint64_t(core.block) << 2 | core.index);
    ChangePace();
  }

  uint32_t Below(uint32_t limit) { return (Next() >> 32) * limit >> 32; }
  bool OneIn(uint32_t times) { return !Below(times); }

  // A race shows when one side is far slower than the other for a while, which even odds seldom give.
  void ChangePace() {
    for (uint32_t& speed : speeds_) speed = 1 << 4 * Below(3);
    patience_ = 1 << 3 * Below(3);
    lead_ = 1 << 3 * Below(4);
  }
  uint32_t speed(int pipe) const { return speeds_[pipe]; }
  // Whether to give way to the other cores.
  bool Pauses() { return OneIn(patience_); }
  // How far the scalar code may get ahead of the pipes.
  uint32_t lead() const { return lead_; }

 private:
  uint64_t Next() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

  uint64_t state_ = 0;
  uint32_t speeds_[kPipeCount] = {}, patience_ = 1, lead_ = 1;
};

}  // namespace ascendtile
