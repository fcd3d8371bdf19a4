// Broadcast of a row, a column or one element.
#pragma once

#include "ascendtile/library/arguments.h"

namespace ascendtile::library {

ASCENDTILE_API void Repeat(const Operand& dst, const Operand& src, const uint32_t* dstShape,
                           const uint32_t* srcShape, int rank, int axis, Temporary temporary, Site site);
// On the 950, any axes of the source may have one element.
ASCENDTILE_API void RepeatAlongAxes(const Operand& dst, const Operand& src, const uint32_t* dstShape,
                                    const uint32_t* srcShape, int rank, Site site);

}  // namespace ascendtile::library

namespace AscendC {

#define ASCENDTILE_BROADCAST_FORM(Buffer, temporary, name)                                                 \
  template <typename T, int32_t dim, int32_t axis, bool isReuseSource = false>                             \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dstShape,         \
                   const uint32_t* srcShape, Buffer() ASCENDTILE_SITE) {                                   \
    ascendtile::library::Repeat(dst.operand, src.operand, dstShape, srcShape, dim, axis, temporary, site); \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_BROADCAST_FORM, Broadcast)
ASCENDTILE_BOTH_FORMS(ASCENDTILE_BROADCAST_FORM, BroadCast)

}  // namespace AscendC
