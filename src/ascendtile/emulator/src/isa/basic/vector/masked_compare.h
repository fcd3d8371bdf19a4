// Compare and Select as the 950 runs them: on any dtype, under the mask, and with no scratch in UB.
#pragma once

#include "ascendtile/vector/scalar_operands.h"
#include "isa/basic/vector/lanes.h"

namespace ascendtile {

// `src1` is null if `scalar` takes its place. Without `dst`, the bits go to the compare register.
void CompareUnderMask(Call& call, const Operand* dst, const Operand& src0, const Operand* src1,
                      ScalarOperand scalar, AscendC::CMPMODE mode, const Repeats& repeats);

}  // namespace ascendtile
