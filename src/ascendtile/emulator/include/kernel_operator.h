// Ascend C, as the emulator provides it.
//
// Every kernel parses these headers, so they stay thin: no standard C++ headers, and each call only
// forwards its operands and its source line to the runtime, which checks and runs it.
#pragma once

#include "ascendtile/cube.h"
#include "ascendtile/framework.h"
#include "ascendtile/host.h"
#include "ascendtile/internals.h"
#include "ascendtile/library.h"
#include "ascendtile/tiling.h"
#include "ascendtile/vector.h"

#if ASCENDTILE_ARCH == 3510
#include "ascendtile/registers.h"
#include "ascendtile/simt.h"
#endif
