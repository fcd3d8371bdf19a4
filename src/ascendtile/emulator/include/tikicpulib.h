// CANN's CPU debug mode: running a kernel from a host program.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel_operator.h"

enum class KernelMode { MIX_MODE, AIC_MODE, AIV_MODE, MIX_AIC_1_1 };

namespace AscendC {

using ::KernelMode;

// Memory that both the host and kernels may use.
ASCENDTILE_API void* GmAlloc(size_t bytes, ASCENDTILE_SITE);
ASCENDTILE_API void GmFree(void* memory);

// Chooses the cores of later kernels that do not declare their type.
ASCENDTILE_API void SetKernelMode(KernelMode mode);

}  // namespace AscendC

#define ICPU_SET_TILING_KEY(key) ::ascendtile::SetTilingKey(key)
#define ICPU_RUN_KF(kernel, blocks, ...)                \
  ::ascendtile::Launcher([&](auto... ascendtile_args) { \
    kernel(ascendtile_args...);                         \
  }).On(blocks, 0, ::ascendtile::kWaitedFor)(__VA_ARGS__)
