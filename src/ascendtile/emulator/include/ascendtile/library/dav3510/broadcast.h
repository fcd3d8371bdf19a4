// The 950's broadcast along any of up to nine axes.
#pragma once

#include "ascendtile/library/broadcast.h"

namespace AscendC {

// The emulator needs only the rank.
struct BroadcastTiling {
  uint32_t oriRank, rank, dstSize, srcSize, loopNum = 0;
  uint32_t oriSrcShape[9], oriDstShape[9], dstShape[9], dstStride[9], srcStride[10];
};

template <typename T, int constRank = -1, uint32_t* constDstShape = nullptr,
          uint32_t* constSrcShape = nullptr>
inline void GetBroadcastTilingInfo(uint32_t rank, const uint32_t* dstShape, const uint32_t* srcShape,
                                   bool /*srcInnerPad*/, BroadcastTiling& tiling) {
  tiling = {};
  tiling.oriRank = tiling.rank = rank;
  tiling.dstSize = tiling.srcSize = 1;
  for (uint32_t axis = 0; axis < rank && axis < 9; ++axis) {
    tiling.dstSize *= tiling.oriDstShape[axis] = tiling.dstShape[axis] = dstShape[axis];
    tiling.srcSize *= tiling.oriSrcShape[axis] = srcShape[axis];
  }
}

template <typename T, int constRank = -1, uint32_t* constDstShape = nullptr,
          uint32_t* constSrcShape = nullptr, bool constSrcInnerPad = false>
inline void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* /*dstShape*/,
                      const uint32_t* /*srcShape*/, const BroadcastTiling* tiling, ASCENDTILE_SITE) {
  ascendtile::library::RepeatAlongAxes(dst.operand, src.operand, tiling->oriDstShape, tiling->oriSrcShape,
                                       tiling->oriRank, site);
}

}  // namespace AscendC
