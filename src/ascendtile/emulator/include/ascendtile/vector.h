// The vector unit.
#pragma once

#include "ascendtile/vector/cast.h"
#include "ascendtile/vector/compare.h"
#include "ascendtile/vector/elementwise.h"
#include "ascendtile/vector/gather.h"
#include "ascendtile/vector/intrinsics.h"
#include "ascendtile/vector/move.h"
#include "ascendtile/vector/operators.h"
#include "ascendtile/vector/other_chips.h"
#include "ascendtile/vector/padding.h"
#include "ascendtile/vector/proposals.h"
#include "ascendtile/vector/reduce.h"
#include "ascendtile/vector/sort.h"
#include "ascendtile/vector/transpose.h"

#if ASCENDTILE_ARCH == 3510
#include "ascendtile/vector/dav3510.h"
#endif
