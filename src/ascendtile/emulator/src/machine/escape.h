// Lets the host try a function that may turn out to be device code.
#pragma once

#include <csetjmp>

namespace ascendtile {

// If it is set, a device call outside a kernel jumps here, and does not end the process.
inline thread_local std::jmp_buf* escapeFromDeviceCall = nullptr;

}  // namespace ascendtile
