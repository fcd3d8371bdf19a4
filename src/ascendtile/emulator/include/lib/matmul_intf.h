// The Matmul object. As in CANN, `kernel_operator.h` leaves it out, so other kernels do not pay to compile
// it.
#pragma once

#include "ascendtile/library/matmul/registration.h"
#include "lib/matmul/matmul.h"
