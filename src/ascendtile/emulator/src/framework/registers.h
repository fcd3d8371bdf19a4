// The registers of the copy engines.
#pragma once

namespace ascendtile {

struct CopyRegisters {};

}  // namespace ascendtile
