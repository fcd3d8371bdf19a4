// The registers of the cube's units.
#pragma once

namespace ascendtile {

struct CubeRegisters {};

}  // namespace ascendtile
