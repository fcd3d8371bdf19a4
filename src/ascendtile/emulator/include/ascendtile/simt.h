// The 950's SIMT functions: what BiSheng builds in, and `AscendC::Simt`. The headers under `simt_api/` all
// lead to `simt/api.h`, which adds the rest.
#pragma once

#include "ascendtile/simt/atomics.h"
#include "ascendtile/simt/functions.h"
#include "ascendtile/simt/threads.h"
#include "ascendtile/simt/warps.h"
