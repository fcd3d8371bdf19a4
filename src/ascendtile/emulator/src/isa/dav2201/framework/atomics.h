// Stores to GM that combine with what is there.
#pragma once

#include "isa/dav2201/registers/framework.h"
#include "machine/instruction.h"

namespace ascendtile {

// Each element is updated in one step, as seen from every thread. If atomics are off, this is a plain copy.
void StoreAtomically(Atomic atomic, uint8_t* to, const uint8_t* from, uint64_t bytes);

// `CopyRuns`, for an instruction whose parameters are an `Atomic`.
void CombineRuns(const Instruction& instruction);

}  // namespace ascendtile
