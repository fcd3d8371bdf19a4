// Shows a program's user what went wrong, in the form that `diagnostics/errors.py` gives it.
#pragma once

#include "machine/report.h"

namespace ascendtile {

void Warn(const Report& report);

// Prints the error and ends the process with status 1.
[[noreturn]] void Abort(const Report& report);

// As `Abort`; but where Python is the caller, it gets an exception once the library returns to it.
void Raise(const Report& report);

// Prints what the kernel printed, and raises its fault.
void Publish(const Outcome& outcome);

}  // namespace ascendtile
