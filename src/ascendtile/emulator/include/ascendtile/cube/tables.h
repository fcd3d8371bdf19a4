// Copies from L1 into the cube's two small tables: biases in BT, and Fixpipe's scales in FB.
#pragma once

#include "ascendtile/framework/copy.h"

namespace ascendtile {

constexpr bool IsTable(Space space) { return space == Space::kBt || space == Space::kFb; }

// The unit of a table copy's length and of its destination's gap, on the running chip.
uint32_t TableUnitBytes(Space space);

ASCENDTILE_API void CopyToTable(const Operand& dst, const Operand& src, const AscendC::DataCopyParams& params,
                                Site site);
void CopyToTable(const Operand& dst, const Operand& src, uint32_t count, Site site);

}  // namespace ascendtile

namespace AscendC {

// Only a bias changes its type on the way.
template <typename T, typename U, typename = Std::enable_if_t<!IsSameType<T, U>::value>>
inline void DataCopy(const LocalTensor<T>& dst, const LocalTensor<U>& src, const DataCopyParams& params,
                     ASCENDTILE_SITE) {
  ascendtile::CopyToTable(dst.operand, src.operand, params, site);
}

}  // namespace AscendC
