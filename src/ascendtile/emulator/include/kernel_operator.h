// Ascend C for dav-2201, as the emulator provides it.
//
// Every kernel parses these headers, so they stay thin: no standard C++ headers, and each call only
// forwards its operands and its source line to the runtime, which checks and runs it.
#pragma once

#include "ascendtile/copy.h"
#include "ascendtile/cube.h"
#include "ascendtile/debug.h"
#include "ascendtile/launch.h"
#include "ascendtile/memory.h"
#include "ascendtile/scalars.h"
#include "ascendtile/sync.h"
#include "ascendtile/system.h"
#include "ascendtile/tensors.h"
#include "ascendtile/vector.h"
