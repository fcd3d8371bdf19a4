// The state that a core's scalar code sets and its later instructions obey.
#pragma once

#include "isa/dav2201/registers/cube.h"
#include "isa/dav2201/registers/framework.h"
#include "isa/dav2201/registers/vector.h"
#include "machine/core.h"

namespace ascendtile {

// An instruction reads these when it is issued, never when it runs: writing them needs no sync.
struct Registers : FrameworkRegisters, CubeRegisters, VectorRegisters {};

inline Registers& RegistersOf(Core& core) { return core.RegistersAs<Registers>(); }

// What a launch needs to know of dav-2201's instruction set.
extern const InstructionSet kDav2201;

}  // namespace ascendtile
