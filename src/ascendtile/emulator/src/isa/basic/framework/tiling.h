// Recognises a use of a tiling pointer after its scope.
#pragma once

#include <cstdint>

namespace ascendtile {

class Core;

// Whether a tiling macro's local is, or lately was, at `address`.
bool IsTilingLocal(const Core& core, uintptr_t address);

// For the handler of a crash at `address`: raises `dangling` if a tiling macro's local was there.
void FailIfDangling(Core& core, const void* address);

}  // namespace ascendtile
