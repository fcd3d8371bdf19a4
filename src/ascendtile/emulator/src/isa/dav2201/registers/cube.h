// The registers of the cube's units.
#pragma once

#include <optional>

#include "ascendtile/operand.h"

namespace ascendtile {

// The image that a 3D load reads.
struct FeatureMap {
  uint16_t height, width;
  uint8_t left, right, top, bottom;
};

struct Load3DRegisters {
  FeatureMap maps[2] = {};  // By `FmatrixMode`.
  bool mapIsSet[2] = {};
  std::optional<uint32_t> padValue;  // Empty until this kernel sets it.
  uint32_t boundary = 0;             // Addresses in L1 wrap here, unless it is 0.
  uint16_t repeatStride = 0;
  uint8_t repeats = 1;
  bool repeatsAcross = false;
};

// An empty register holds what the core's last kernel left in it.
struct FixpipeRegisters {
  std::optional<uint64_t> scale;
  std::optional<uint32_t> scalesAddress;  // In FB.
  uint16_t matrices = 0, srcMatrixStride = 0, dstMatrixStride = 0;
};

// What the image preprocessor does to each pixel.
struct PixelRecipe {
  int16_t matrix[3][3];  // In 256ths.
  uint8_t biasIn[3], biasOut[3], mean[3];
  uint8_t order[3];               // The source's channel for each channel, after the swaps.
  uint16_t minimum[3], scale[3];  // The bits of halves.
  uint16_t padValues[4], channelPadValue;
  uint8_t format, paddingMode;
  bool convertsColour : 1, fourChannels : 1, singleLine : 1;
};

struct PreprocessRegisters {
  Operand pixels{}, chroma{};
  DType output = DType::kOther;
  PixelRecipe recipe{};
};

struct CubeRegisters {
  bool hf32 = false, hf32TiesAway = false;
  Site hf32Site = {};
  Load3DRegisters load3d;
  FixpipeRegisters fixpipe;
  PreprocessRegisters preprocess;
};

}  // namespace ascendtile
