// A library may be called from Python, through ctypes or an extension. If ascendtile is installed there,
// `cc/callbacks.py` knows the sizes of the arrays, and a fault becomes an exception.
#pragma once

#include <optional>
#include <string>

#include "ascendtile/operand.h"

namespace ascendtile::python {

// Whether an exception awaits the library's return, so that no more kernels should run.
bool IsRaising();

// Whether Ctrl-C should stop a kernel, and then be passed to `Interrupt`.
bool HandlesInterrupt();
// Raises `KeyboardInterrupt` once the library returns.
void Interrupt();

// The bytes from `address` to the end of the caller's array that holds it.
std::optional<uint64_t> BytesFrom(uint64_t address);

// Returns false if there is no Python to raise it in.
bool Raise(const char* kind, const std::string& cause, Site site);

}  // namespace ascendtile::python
