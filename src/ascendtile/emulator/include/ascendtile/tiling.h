// Tiling data and tiling keys: what CANN generates for each operator that it builds.
#pragma once

#include "ascendtile/tiling/keys.h"
#include "ascendtile/tiling/storage.h"

#define ASCENDTILE_TILING ascendtile::tiling
#include "ascendtile/tiling/macros.h"
