// The host side of an operator project: its definition, and the contexts of its functions.
#pragma once

// Host code relies on CANN's header to include these headers.
#include <stdio.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <memory>
#include <mutex>
#include <unordered_set>

#include "ascendtile/operators/definitions.h"
#include "register/tilingdata_base.h"
#include "securec.h"
#include "utils/log/asc_cpu_log.h"

using UINT32 = uint32_t;

// The host side is one program here, so nothing needs exporting.
#define FMK_FUNC_HOST_VISIBILITY
#define FMK_FUNC_DEV_VISIBILITY
#define GE_FUNC_HOST_VISIBILITY
#define GE_FUNC_DEV_VISIBILITY
