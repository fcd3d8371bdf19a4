#pragma once

#include "register/op_tiling_registry.h"
