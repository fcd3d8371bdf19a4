// `TCubeTiling`: how the host has cut a matrix product between cores, L1 and L0.
#pragma once

#include <stdint.h>

// The fields that a tiling of compile time has too, in the order of `MatmulApiStaticTiling`.
// clang-format off
#define ASCENDTILE_CUBE_TILING_HEAD(FIELD) \
  FIELD(usedCoreNum) FIELD(M) FIELD(N) FIELD(Ka) FIELD(Kb) FIELD(singleCoreM) FIELD(singleCoreN) \
  FIELD(singleCoreK) FIELD(baseM) FIELD(baseN) FIELD(baseK) FIELD(depthA1) FIELD(depthB1) FIELD(stepM) \
  FIELD(stepN) FIELD(isBias) FIELD(transLength) FIELD(iterateOrder) FIELD(shareMode) FIELD(shareL1Size) \
  FIELD(shareL0CSize) FIELD(shareUbSize)
#define ASCENDTILE_CUBE_TILING_TAIL(FIELD) \
  FIELD(stepKa) FIELD(stepKb) FIELD(depthAL1CacheUB) FIELD(depthBL1CacheUB) FIELD(dbL0A) FIELD(dbL0B) \
  FIELD(dbL0C) FIELD(ALayoutInfoB) FIELD(ALayoutInfoS) FIELD(ALayoutInfoN) FIELD(ALayoutInfoG) \
  FIELD(ALayoutInfoD) FIELD(BLayoutInfoB) FIELD(BLayoutInfoS) FIELD(BLayoutInfoN) FIELD(BLayoutInfoG) \
  FIELD(BLayoutInfoD) FIELD(CLayoutInfoB) FIELD(CLayoutInfoS1) FIELD(CLayoutInfoN) FIELD(CLayoutInfoG) \
  FIELD(CLayoutInfoS2) FIELD(BatchNum) FIELD(mxTypePara)
// clang-format on

// Every field, in the order of CANN's struct. Each is an `int32_t`.
#define ASCENDTILE_CUBE_TILING(FIELD) \
  ASCENDTILE_CUBE_TILING_HEAD(FIELD)  \
  FIELD(batchM) FIELD(batchN) FIELD(singleBatchM) FIELD(singleBatchN) ASCENDTILE_CUBE_TILING_TAIL(FIELD)

namespace AscendC::tiling {

struct TCubeTiling {
#define ASCENDTILE_FIELD(name) int32_t name = 0;
  ASCENDTILE_CUBE_TILING(ASCENDTILE_FIELD)
#undef ASCENDTILE_FIELD
};

}  // namespace AscendC::tiling

using AscendC::tiling::TCubeTiling;
