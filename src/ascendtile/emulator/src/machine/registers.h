// The state that a core's scalar code sets and its later instructions obey.
#pragma once

#include "isa/dav2201/cube/registers.h"
#include "isa/dav2201/framework/registers.h"
#include "isa/dav2201/vector/registers.h"

namespace ascendtile {

// An instruction reads these when it is issued, never when it runs: writing them needs no sync.
struct Registers : FrameworkRegisters, CubeRegisters, VectorRegisters {};

}  // namespace ascendtile
