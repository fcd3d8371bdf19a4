// Gives a launch the observers that its stream asks for: the checker, the timing model, or both.
#pragma once

#include "machine/launch.h"

namespace ascendtile {

// With `wantsFootprint`, the outcome of a checked launch lists the bytes of GM that it touched.
Outcome RunObserved(Stream stream, const Launch::Kernel& kernel, bool wantsFootprint);

}  // namespace ascendtile
