// What nearly every source of a project's host side includes. `toolchain/host_side.py` precompiles it.
#pragma once

#include <climits>
#include <cmath>
#include <numeric>
#include <sstream>
#include <unordered_map>

#include "ascendtile/host/prelude.h"
#include "register/op_def_registry.h"
