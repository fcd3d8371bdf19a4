// A value for each flag of a core that is in use. A kernel uses few of the possible flags, and looks them up
// very often.
#pragma once

#include <vector>

#include "machine/instruction.h"

namespace ascendtile {

template <typename Value>
class FlagTable {
 public:
  Value& operator[](Flag flag) {
    uint16_t& slot = slots_[flag.source][flag.target][flag.id];
    if (!slot) values_.emplace_back(), slot = values_.size();
    return values_[slot - 1];
  }
  std::vector<Value>& values() { return values_; }

 private:
  uint16_t slots_[kPipeCount][kPipeCount][kImplicitFlagId + 1] = {};  // An index from 1, or 0 if unused.
  std::vector<Value> values_;
};

}  // namespace ascendtile
