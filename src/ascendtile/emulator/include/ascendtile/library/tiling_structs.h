// The tiling structs of normalisation, padding and TopK. They are laid out as CANN's, but the emulator's
// calls read only the shape, and cut their work by the temporary space that they are given.
#pragma once

#include <stdint.h>

#include "ascendtile/library/matmul/cube_tiling.h"

namespace AscendC::tiling {

struct alignas(8) RmsNormTiling {
  uint32_t bLength, sLength, hLength, originalHLength;
  float reciprocalOfHLength;
  uint32_t mainBshLength, mainBsLength, mainBsLengthAlign, loopRound, inputTailPos, tailBshLength,
      tailBsLength;
};

struct alignas(8) LayerNormTiling {
  uint32_t bLength, sLength, hLength, originalHLength, unused[22];
};
struct alignas(8) DeepNormTiling {
  uint32_t bLength, sLength, hLength, originalHLength, unused[22];
};
struct alignas(8) LayerNormSeparateTiling {
  uint32_t aLength, rLength, unused[24];
};
struct alignas(8) LayerNormGradTiling {
  uint32_t stackBufferSize, bLength, sLength, hLength, originalHLength, unused[25];
};
struct alignas(8) LayerNormGradBetaTiling {
  uint32_t stackBufferSize, bLength, sLength, hLength, originalHLength, unused[15];
};
struct alignas(8) PadTiling {
  uint32_t srcHeight, srcWidth, srcOriWidth, unused[23];
};
struct alignas(8) UnPadTiling {
  uint32_t srcHeight, srcWidth, unused[6];
};
struct alignas(8) TopkTiling {
  int32_t tmpLocalSize, unused[27];
};

}  // namespace AscendC::tiling

#define ASCENDTILE_USE_TILING_STRUCTS                                                                      \
  using AscendC::tiling::RmsNormTiling, AscendC::tiling::LayerNormTiling, AscendC::tiling::DeepNormTiling, \
      AscendC::tiling::LayerNormSeparateTiling, AscendC::tiling::LayerNormGradTiling,                      \
      AscendC::tiling::LayerNormGradBetaTiling, AscendC::tiling::PadTiling, AscendC::tiling::UnPadTiling,  \
      AscendC::tiling::TopkTiling;
ASCENDTILE_USE_TILING_STRUCTS
namespace optiling {
ASCENDTILE_USE_TILING_STRUCTS
}
#undef ASCENDTILE_USE_TILING_STRUCTS

namespace AscendC {

enum class ReducePattern : uint32_t { AR, RA };
enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };

}  // namespace AscendC
