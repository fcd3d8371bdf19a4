// The vector unit.
#pragma once

#include "ascendtile/vector/elementwise.h"
