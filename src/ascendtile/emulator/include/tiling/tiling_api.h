// What a host asks about high-level calls: the temporary space they need, and their tiling.
#pragma once

// Programs count on CANN's header to bring this in.
#include <iostream>

#include "ascendtile/framework/block_sizes.h"
#include "securec.h"
#include "tiling/library/dav3510.h"
#include "tiling/library/filters.h"
#include "tiling/library/normalisation.h"
#include "tiling/library/softmax.h"
#include "tiling/library/temporary_sizes.h"
#include "tiling/library/transposes.h"
#include "tiling/matrix/matmul_tiling.h"
#include "tiling/platform/platform_ascendc.h"

#ifdef ASCENDTILE_OPERATOR_HOST
namespace matmul_tiling {

// As in CANN. Tiling functions take its size, and so get 8.
using half = double;

}  // namespace matmul_tiling
#endif
