// Chooses the base block, which one `Mmad` multiplies, by CANN's preferences.
#pragma once

#include <optional>

#include "library/matmul/core_split.h"

namespace ascendtile::matmul {

std::optional<Extents> ChooseBase(const TilingRequest& request, const Split& split);

// The local workspace of a chip that stages in UB.
int64_t BytesInUb(const TilingRequest& request, const Extents& base);
// Whether L0A and L0B hold `buffers` of a block, and the other memories what goes with it.
bool BaseFits(const TilingRequest& request, const Extents& base, int32_t buffers);

// A block with the sides that the request fixes, and its other sides in whole units.
Extents Conformed(const TilingRequest& request, const Extents& base);

// The bytes of a block in L0A and in L0B, and of its bias and scales in L1.
int64_t BytesOfA(const TilingRequest& request, const Extents& base);
int64_t BytesOfB(const TilingRequest& request, const Extents& base);
int64_t SideBytes(const TilingRequest& request, const Extents& base);

}  // namespace ascendtile::matmul
