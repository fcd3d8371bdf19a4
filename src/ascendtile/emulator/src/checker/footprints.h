// Sums up a launch's log of GM, for the host to compare with the work of other streams.
#pragma once

#include "checker/checker.h"
#include "machine/footprint.h"

namespace ascendtile {

// Only the first run of each access is taken, which is enough to show that two kernels share a tensor.
Footprint FootprintOf(const LaunchChecker& checker);

}  // namespace ascendtile
