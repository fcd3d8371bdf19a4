// Stands for every header under `simt_api/`.
#pragma once

#include "kernel_operator.h"

// Operators include these headers whichever chip they are built for.
#if ASCENDTILE_ARCH == 3510
#include "ascendtile/simt/api.h"
#endif
