// Short forms of the questions that a tiling function asks about the chip.
#pragma once

#include "ascendtile/opbase/log.h"
#include "ascendtile/operators/contexts.h"

namespace Ops::Base {

#define ASCENDTILE_QUERY(name, ...)                        \
  template <typename Context>                              \
  uint32_t name([[maybe_unused]] const Context* context) { \
    return __VA_ARGS__;                                    \
  }
#define ASCENDTILE_PLATFORM platform_ascendc::PlatformAscendC(context->GetPlatformInfo())

ASCENDTILE_QUERY(GetAivCoreNum, ASCENDTILE_PLATFORM.GetCoreNumAiv())
ASCENDTILE_QUERY(GetAicCoreNum, ASCENDTILE_PLATFORM.GetCoreNumAic())
ASCENDTILE_QUERY(GetWorkspaceSize, ASCENDTILE_PLATFORM.GetLibApiWorkSpaceSize())

template <typename Context>
uint32_t GetUbSize(const Context* context) {
  uint64_t bytes = 0;
  ASCENDTILE_PLATFORM.GetCoreMemSize(platform_ascendc::CoreMemType::UB, bytes);
  return bytes;
}

// CANN gives these answers for every chip.
ASCENDTILE_QUERY(GetUbBlockSize, 32)
ASCENDTILE_QUERY(GetVRegSize, 256)
ASCENDTILE_QUERY(GetCacheLineSize, 256)
ASCENDTILE_QUERY(GetSectorCacheLineSize, 128)
ASCENDTILE_QUERY(GetNddmaDcacheSize, 8 << 10)
ASCENDTILE_QUERY(GetSimtMaxThreadNum, 2048)
ASCENDTILE_QUERY(GetSimtMaxDCacheSize, 128 << 10)

#undef ASCENDTILE_PLATFORM
#undef ASCENDTILE_QUERY

}  // namespace Ops::Base
