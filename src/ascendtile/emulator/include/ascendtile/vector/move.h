// Masked copies within UB, broadcasts into blocks, and index sequences.
#pragma once

#include "ascendtile/vector/repeats.h"

namespace AscendC {

struct CopyRepeatParams {
  uint16_t dstStride = 0, srcStride = 0, dstRepeatSize = 8, srcRepeatSize = 8;

  CopyRepeatParams() = default;
  CopyRepeatParams(uint16_t dstBlock, uint16_t srcBlock, uint16_t dstRepeat, uint16_t srcRepeat)
      : dstStride(dstBlock), srcStride(srcBlock), dstRepeatSize(dstRepeat), srcRepeatSize(srcRepeat) {}
};

// Only the destination's strides count: the source is contiguous.
struct BrcbRepeatParams : ReservedRepeatFields {
  uint16_t dstBlkStride = 1, dstRepStride = 8;
  uint8_t src0BlkStride = 1, src1BlkStride = 1, src0RepStride = 8, src1RepStride = 8;

  BrcbRepeatParams() = default;
  BrcbRepeatParams(uint16_t dstBlock, uint16_t dstRepeat) : dstBlkStride(dstBlock), dstRepStride(dstRepeat) {}
};

}  // namespace AscendC

namespace ascendtile {

ASCENDTILE_API void CopyLanes(const Operand& dst, const Operand& src, const Repeats& repeats, Site site);
ASCENDTILE_API void BroadcastInSoftware(const Operand& dst, const Operand& src, RepeatCount repeats,
                                        const AscendC::BrcbRepeatParams& params, Site site);
ASCENDTILE_API void BroadcastToBlocks(const Operand& dst, const Operand& src, RepeatCount repeats,
                                      const AscendC::BrcbRepeatParams& params, Site site);
ASCENDTILE_API void FillWithIndices(const Operand& dst, uint64_t first, const Repeats& repeats, Site site);

}  // namespace ascendtile

namespace AscendC {

template <typename T, bool isSetMask = true>
inline void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, ascendtile::Mask mask,
                 ascendtile::RepeatCount repeatTime, const CopyRepeatParams& params, ASCENDTILE_SITE) {
  ascendtile::CopyLanes(dst.operand, src.operand,
                        {mask.OrRegister(isSetMask), repeatTime, params.dstStride, params.srcStride,
                         params.dstRepeatSize, params.srcRepeatSize},
                        site);
}

template <typename T>
inline void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, ascendtile::RepeatCount repeatTime,
                 const BrcbRepeatParams& params, ASCENDTILE_SITE) {
  const auto broadcast =
      ASCENDTILE_ARCH == 2002 ? ascendtile::BroadcastInSoftware : ascendtile::BroadcastToBlocks;
  broadcast(dst.operand, src.operand, repeatTime, params, site);
}

template <typename T>
inline void CreateVecIndex(const LocalTensor<T>& dst, ascendtile::ScalarOf<T> first, uint32_t count,
                           ASCENDTILE_SITE) {
  ascendtile::FillWithIndices(dst.operand, ascendtile::BitsOf(first), ascendtile::Repeats(int32_t(count)),
                              site);
}

template <typename T>
inline void CreateVecIndex(const LocalTensor<T>& dst, ascendtile::ScalarOf<T> first, ascendtile::Mask mask,
                           ascendtile::RepeatCount repeatTime, uint16_t dstBlkStride, uint8_t dstRepStride,
                           ASCENDTILE_SITE) {
  ascendtile::FillWithIndices(dst.operand, ascendtile::BitsOf(first),
                              {mask, repeatTime, dstBlkStride, dstBlkStride, dstRepStride, dstRepStride},
                              site);
}

}  // namespace AscendC
