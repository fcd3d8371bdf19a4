// The cube core.
#pragma once

#include "ascendtile/cube/accumulators.h"
#include "ascendtile/cube/fixpipe.h"
#include "ascendtile/cube/load.h"
#include "ascendtile/cube/load3d.h"
#include "ascendtile/cube/mmad.h"
#include "ascendtile/cube/other_chips.h"
#include "ascendtile/cube/preprocess.h"
#include "ascendtile/cube/tables.h"

#if ASCENDTILE_ARCH == 3510
#include "ascendtile/cube/bit_modes.h"
#include "ascendtile/cube/fixpipe_3510.h"
#include "ascendtile/cube/microscaling.h"
#endif
