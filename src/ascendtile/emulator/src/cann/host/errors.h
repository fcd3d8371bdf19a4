// How a call of the host runtime fails, and how the device does.
#pragma once

#include <string>

#include "acl/acl.h"

namespace ascendtile {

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
