// Faults of the scalar pipe's data cache, found after the launch.
#pragma once

#include "checker/gm_races.h"

namespace ascendtile {

// Reports stores that stay in a cache, reads of stale lines, and stale lines that are written back.
void FindCacheFaults(const std::vector<const GmLog*>& logs, const Stream& stream, Findings& findings);

}  // namespace ascendtile
