// `MatmulImpl` and its configurations. `ASCENDC_CUBE_ONLY` may still be defined after this header.
#pragma once

#include "ascendtile/library/matmul/object.h"
#include "kernel_operator.h"

namespace matmul = AscendC;
