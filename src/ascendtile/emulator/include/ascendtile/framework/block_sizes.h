// The sizes that both kernels and tiling functions know. CANN gives them other types on the host.
#pragma once

#include <stdint.h>

namespace AscendC {

#ifdef ASCENDTILE_OPERATOR_HOST
constexpr uint32_t ONE_BLK_SIZE = 32, BLOCK_CUBE = 16;
#else
constexpr uint16_t ONE_BLK_SIZE = 32;
constexpr int32_t BLOCK_CUBE = 16;
#endif
constexpr int32_t CUBE_MAX_SIZE = 256;

}  // namespace AscendC
