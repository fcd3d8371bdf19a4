// Modes that a kernel leaves set. Nothing resets a core's registers between kernels, so the next one gets
// them.
#pragma once

#include "machine/core.h"

namespace ascendtile {

// Call this when the core's program has ended.
void ReportModesLeftSet(const Core& core);

}  // namespace ascendtile
