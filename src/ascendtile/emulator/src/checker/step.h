// An instruction that is about to run, with what every check needs to know of it.
#pragma once

#include "checker/clock.h"
#include "machine/core.h"
#include "machine/spans.h"

namespace ascendtile {

struct ExecutionStep {
  Core& core;
  const Instruction& instruction;
  const Spans* spans;  // The spans of each access, without any tail padding.
  const Clock& clock;  // What has finished before the instruction.
  Agent agent{};
  uint32_t epoch = 0, serial = 0;

  Party PartyOf(Mode mode) const {
    return {instruction.site, instruction.name, instruction.pipe, mode, core.identity(), serial};
  }

  // Calls `visit(access, spans)` for each access that touches anything.
  template <typename Visit>
  void ForEachAccess(Visit visit) const {
    for (int index = 0; index < instruction.accessCount; ++index) {
      if (!spans[index].empty()) visit(instruction.accesses[index], spans[index]);
    }
  }
};

// Names the tensor at `origin` in an on-chip memory.
inline Remark LocalTensorAt(Site site, Space space, uint64_t origin) {
  return {site, "{tensor}", Operand{origin, origin, 0, space, DType::kOther}};
}

inline Remark TensorOf(Site site, const Region& region) {
  return {site, region.name, Operand{region.begin, region.begin, 0, Space::kGm, DType::kOther}};
}

}  // namespace ascendtile
