// A value for each flag of a core that is in use. Few of the many are, and they are looked up all the time.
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
  uint16_t slots_[kPipeCount][kPipeCount][kImplicitFlagId + 1] = {};  // From 1.
  std::vector<Value> values_;
};

}  // namespace ascendtile
