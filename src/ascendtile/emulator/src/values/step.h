// An instruction that is at work, as the watchers of values see it.
#pragma once

#include "machine/core.h"
#include "machine/spans.h"

namespace ascendtile {

struct ValueStep {
  Core& core;
  const Instruction& instruction;
  const Spans* spans;  // The spans of each access.

  const Spans& SpansOf(const Access& access) const { return spans[&access - instruction.accesses]; }
  Party Maker() const {
    return {instruction.site, instruction.name, instruction.pipe, Mode::kWrite, core.identity()};
  }
};

}  // namespace ascendtile
