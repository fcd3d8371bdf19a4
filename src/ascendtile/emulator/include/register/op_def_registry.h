// The host side of an operator project: its definition, and the contexts of its functions.
#pragma once

// Host code counts on CANN's header to bring these.
#include <stdio.h>

#include <algorithm>
#include <functional>
#include <iostream>
#include <memory>

#include "ascendtile/operators/definitions.h"
#include "register/tilingdata_base.h"
#include "utils/log/asc_cpu_log.h"
