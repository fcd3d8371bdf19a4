// The reductions that the 950 adds: those of integers, and those of a whole tensor within registers.
#pragma once

#include "ascendtile/vector/reduce.h"
#include "isa/basic/vector/lanes.h"

namespace ascendtile {

// Both add the source's access to a record that has the destination's, and issue it. The first gives a result
// for each repeat.
void IssueRepeatReduction(Call& call, const Reduction& reduction, const Operand& src, uint32_t times);
void IssueWholeReduction(Call& call, const TensorReduction& job, const Repeats& repeats, uint32_t times);

}  // namespace ascendtile
