// A core's own values of the variables that are declared `__BLOCK_LOCAL__`.
//
// They are thread-local to the host compiler. The cores of a thread take turns, so each exchanges its values
// with the thread's when it resumes, and again when it pauses.
#pragma once

#include <algorithm>
#include <vector>

#include "ascendtile/host/launch.h"

namespace ascendtile {

class CoreLocals {
 public:
  // Call it on the core's thread. Each variable starts with its declared value.
  void Reset(ListOf<CoreLocal> declared) {
    variables_.clear();
    for (const CoreLocal& variable : declared) {
      uint8_t* const address = static_cast<uint8_t*>(variable.locate());
      // Several files may list the same variable.
      if (!Holds(uintptr_t(address))) variables_.push_back({address, {address, address + variable.bytes}});
    }
  }

  void Exchange() {
    for (Variable& it : variables_) std::swap_ranges(it.saved.begin(), it.saved.end(), it.address);
  }

  bool Holds(uintptr_t address) const {
    return std::any_of(variables_.begin(), variables_.end(),
                       [&](const Variable& it) { return address - uintptr_t(it.address) < it.saved.size(); });
  }

 private:
  struct Variable {
    uint8_t* address;
    std::vector<uint8_t> saved;
  };
  std::vector<Variable> variables_;
};

}  // namespace ascendtile
