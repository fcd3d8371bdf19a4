// Shares a product between cores.
//
// Programs often take for granted how CANN cuts their shape, so this follows CANN's preferences.
#pragma once

#include <optional>

#include "ascendtile/library/matmul/tiling_request.h"

namespace ascendtile::matmul {

struct Split {
  Extents part;
  int32_t cores;
};

std::optional<Split> SplitOverCores(const TilingRequest& request);

// The units to which a cut along each axis keeps, so that it passes through no fractal or square of fractals.
Extents Units(const TilingRequest& request);

// The least count of fractals, from `count` up, that divides into base blocks in several ways.
int32_t WellDivisible(int32_t count);

}  // namespace ascendtile::matmul
