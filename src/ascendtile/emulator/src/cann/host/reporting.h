// Shows a program's user what went wrong, in the form that `diagnostics/errors.py` gives it.
#pragma once

#include "acl/acl.h"
#include "machine/report.h"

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

// Warns of each finding once in the life of the process, unless a comment allows it. The first that
// `level` does not let pass is raised.
void ShowFindings(const std::vector<Report>& findings, CheckLevel level, bool isLaunch = true);

// Hands a fault to `ascendtile check`. Returns false if the program is not running under it.
bool LogFault(const Report& fault);

// Returns `code`, as CANN would. Programs seldom look at it, so the cause is also printed.
aclError Reject(aclError code, const std::string& cause, Site site = {});

// After a kernel's fault a program goes on, as on the chip: until the device is reset, no kernel runs and
// every wait for it returns an error. Programs seldom look at that error either, so the process ends with
// status 1.
void FailDevice(const std::string& cause);
bool HasDeviceFailed();
void ResetDevice();

// What a wait for the device returns.
aclError DeviceStatus();

}  // namespace ascendtile
