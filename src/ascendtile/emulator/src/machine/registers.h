// The state that a core's scalar code sets and its later instructions obey.
#pragma once

#include "cube/registers.h"
#include "framework/registers.h"
#include "vector/registers.h"

namespace ascendtile {

// An instruction reads these when it is issued, never when it runs: writing them needs no sync.
struct Registers : FrameworkRegisters, CubeRegisters, VectorRegisters {};

}  // namespace ascendtile
