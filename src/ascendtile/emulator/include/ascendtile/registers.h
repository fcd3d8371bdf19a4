// Vector functions, and the calls of `AscendC::Reg` that they make on registers. Only dav-3510 has them.
#pragma once

#include "ascendtile/registers/arithmetic.h"
#include "ascendtile/registers/functions.h"
#include "ascendtile/registers/intrinsics.h"
#include "ascendtile/registers/masks.h"
#include "ascendtile/registers/memory.h"
#include "ascendtile/registers/moves.h"
