// What a whole program does with the checker's findings. `device/checking.py` does the same for Python.
#pragma once

#include "machine/report.h"
#include "machine/stream.h"

namespace ascendtile {

// Warns of each finding once in the life of the process, unless a comment allows it. The first that
// `level` does not let pass is raised.
void ShowFindings(const std::vector<Report>& findings, CheckLevel level, bool isLaunch = true);

// Hands a fault to `ascendtile check`. Returns false if the program is not running under it.
bool LogFault(const Report& fault);

}  // namespace ascendtile
