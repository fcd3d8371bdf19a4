// Recognises a use of a tiling pointer after its scope.
#pragma once

namespace ascendtile {

class Core;

// For the handler of a crash at `address`: raises `dangling` if a tiling macro's local was there.
void FailIfDangling(Core& core, const void* address);

}  // namespace ascendtile
