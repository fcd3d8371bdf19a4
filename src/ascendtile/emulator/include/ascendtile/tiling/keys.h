// The tiling key. `compile_ascendc` builds once for each key, as CANN does, and so makes it a constant.
// In a whole program it is whatever the host set last.
#pragma once

#include "ascendtile/operand.h"

namespace ascendtile {

ASCENDTILE_API void SetTilingKey(uint64_t key);
ASCENDTILE_API uint64_t HostTilingKey();

#ifndef TILING_KEY_VAR
#define TILING_KEY_VAR ::ascendtile::HostTilingKey()
#endif

static inline uint64_t TilingKey() { return TILING_KEY_VAR; }

}  // namespace ascendtile
