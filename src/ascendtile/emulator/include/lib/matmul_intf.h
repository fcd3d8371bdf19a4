// The Matmul object. As in CANN, `kernel_operator.h` leaves it out, so other kernels do not pay to compile
// it.
#pragma once

#include "ascendtile/library/matmul/registration.h"
#include "lib/matmul/matmul.h"

// BiSheng gives these to every source. Here only Matmul's users get them, as others may have taken the names.
enum addr_cal_mode_t : uint8_t { inc, dec };
enum : uint8_t { UFMode0, UFMode1, UFMode2, UFMode3 };
