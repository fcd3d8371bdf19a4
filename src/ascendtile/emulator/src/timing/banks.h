// UB's banks. Bits 8:5 of an address pick one of 16 groups, and bits 17:16 a bank within the group.
#pragma once

#include "machine/instruction.h"

namespace ascendtile {

// The factor by which bank conflicts slow the instruction's repeats. In a cycle a group serves one read and
// one write, and a bank only one of the two. A repeat's results are written while the next repeat reads.
double BankSlowdown(const Instruction& instruction);

}  // namespace ascendtile
