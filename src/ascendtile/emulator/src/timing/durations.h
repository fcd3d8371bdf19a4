// How long an instruction takes inside its core. What GM adds to that is in `memory_system.h`.
#pragma once

#include "machine/instruction.h"

namespace ascendtile {

// In cycles.
struct Duration {
  double busy = 0;      // Until the pipe can start its next instruction.
  double latency = 0;   // From then until the results can be used.
  double ideal = 0;     // The part of `busy` that is arithmetic at the unit's full rate.
  double conflict = 0;  // The part of `busy` that is lost to UB's banks.
};

// The factor by which conflicts between UB's banks slow a vector instruction's repeats.
double BankSlowdown(const Instruction& instruction);

Duration DurationOf(const Instruction& instruction, const Costs& costs);

}  // namespace ascendtile
