// For whole programs, which have no Python to do this for them. `emulator/checks.py` and
// `runtime/findings.py` are the counterparts.
#pragma once

#include "machine/report.h"
#include "machine/stream.h"

namespace ascendtile {

// Applies the environment's variables, or reports a bad one. `autoSync` changes only if its variable is set.
std::optional<Report> ReadCheckSettings(CheckSettings& settings);

// The findings that no comment allows, and that this process has not shown before.
std::vector<Report> FindingsToShow(const Outcome& outcome);

}  // namespace ascendtile
