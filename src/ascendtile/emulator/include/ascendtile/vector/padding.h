// The 310P's VectorPadding, which makes the block that would lie to the left or right of each block.
#pragma once

#include "ascendtile/vector/repeats.h"

namespace ascendtile {

ASCENDTILE_API void PadBlocks(const Operand& dst, const Operand& src, uint8_t mode, bool toRight,
                              const Repeats& repeats, Site site);

}  // namespace ascendtile

namespace AscendC {

template <typename T>
inline void VectorPadding(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t padMode, bool padSide,
                          uint32_t count, ASCENDTILE_SITE) {
  ascendtile::PadBlocks(dst.operand, src.operand, padMode, padSide, ascendtile::Repeats(count), site);
}

template <typename T, bool isSetMask = true>
inline void VectorPadding(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t padMode, bool padSide,
                          ascendtile::Mask mask, ascendtile::RepeatCount repeatTime,
                          const UnaryRepeatParams& params, ASCENDTILE_SITE) {
  ascendtile::PadBlocks(dst.operand, src.operand, padMode, padSide,
                        {mask.OrRegister(isSetMask), repeatTime, params}, site);
}

}  // namespace AscendC
