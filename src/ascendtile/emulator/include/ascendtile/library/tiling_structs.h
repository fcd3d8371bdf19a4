// The tiling structs of normalisation, transposes, padding and TopK. They are laid out as CANN's, but the
// emulator's calls read only the shape, and cut their work by the temporary space that they are given.
#pragma once

#include "ascendtile/framework/data_format.h"

#include "ascendtile/library/matmul/cube_tiling.h"
#include "ascendtile/library/softmax_tiling.h"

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
struct alignas(8) BatchNormTiling {
  uint32_t originalBLength, meanVarSize, unused[18];
};

// `g` groups of `d` channels. Each channel's `hw` elements are padded to whole blocks.
struct alignas(8) GroupNormTiling {
  uint32_t n, c, hw, g, d, hwAlignSize, unused[24];
};

struct alignas(8) ConfusionTransposeTiling {
  uint32_t param0 = 0, param1 = 0, param2 = 0, param3 = 0, param4 = 0, param5 = 0, param6 = 0, param7 = 0,
           param8 = 0, param9 = 0, param10 = 0, param11 = 0, param12 = 0, param13 = 0, param14 = 0,
           param15 = 0, param16 = 0, param17 = 0;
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
      AscendC::tiling::TopkTiling, AscendC::tiling::BatchNormTiling, AscendC::tiling::GroupNormTiling,     \
      AscendC::tiling::ConfusionTransposeTiling;
ASCENDTILE_USE_TILING_STRUCTS
namespace optiling {
ASCENDTILE_USE_TILING_STRUCTS
}
#undef ASCENDTILE_USE_TILING_STRUCTS

namespace AscendC {

enum class ReducePattern : uint32_t { AR, RA };
enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };
enum class TopKAlgo { RADIX_SELECT, MERGE_SORT };
enum class TopKOrder { UNSET, LARGEST, SMALLEST };
struct TopKConfig {
  TopKAlgo algo = TopKAlgo::MERGE_SORT;
  TopKOrder order = TopKOrder::UNSET;
  bool sorted = true;
};

enum class SortType { RADIX_SORT, MERGE_SORT };
struct SortConfig {
  SortType type = SortType::RADIX_SORT;
  bool isDescend = false, hasSrcIndex = false, hasDstIndex = false;
};

struct TransDataConfig {
  DataFormat srcFormat, dstFormat;
};

}  // namespace AscendC
