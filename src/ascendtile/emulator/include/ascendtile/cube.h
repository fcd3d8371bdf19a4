// The cube core.
#pragma once

#include "ascendtile/cube/matrix.h"
