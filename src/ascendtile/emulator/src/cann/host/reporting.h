// Shows a program's user what went wrong, in the form that `diagnostics/errors.py` gives it.
#pragma once

#include "machine/report.h"
#include "machine/stream.h"

namespace ascendtile {

void Warn(const Report& report);

// Prints the error and ends the process with status 1.
[[noreturn]] void Abort(const Report& report);

// As `Abort`; but where Python is the caller, it gets an exception once the library returns to it.
void Raise(const Report& report);

// Prints what the kernel printed, shows its findings, and reports its fault.
void Publish(const Outcome& outcome, CheckLevel level);

// Without its indentation; empty if the file cannot be read.
std::string SourceLine(Site site);

}  // namespace ascendtile
