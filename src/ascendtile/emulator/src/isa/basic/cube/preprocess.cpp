// The image preprocessor: crops a picture in GM, converts and pads it, and writes it to L1.
#include "ascendtile/cube/preprocess.h"

#include "instructions/call.h"
#include "isa/basic/opcodes.h"
#include "isa/basic/registers.h"

namespace ascendtile {
namespace {

using AscendC::AippInputFormat;
using AscendC::LoadImageToLocalParams;

enum PaddingMode : uint8_t { kConstant, kNearest, kBlock, kMirror };

struct Picture {
  PixelRecipe recipe;
  uint8_t top, left;
};

bool Is(const PixelRecipe& recipe, AippInputFormat format) { return recipe.format == uint8_t(format); }

uint32_t SourcePixelBytes(const PixelRecipe& recipe) {
  return Is(recipe, AippInputFormat::XRGB8888_U8) ? 4 : Is(recipe, AippInputFormat::RGB888_U8) ? 3 : 1;
}

// The row or column of the crop that shows at `at`, which counts from the crop's start; -1 for a constant.
int32_t Source(int32_t at, int32_t size, int32_t before, int32_t after, uint8_t mode) {
  if (at >= 0 && at < size) return at;
  switch (mode) {
    case kNearest:
      return at < 0 ? 0 : size - 1;
    case kBlock:
      return at < 0 ? at + before : at - after;
    case kMirror:
      return at < 0 ? -1 - at : 2 * size - 1 - at;
    default:
      return -1;
  }
}

// Returns how many channels the pixel has.
int ReadPixel(int32_t* channels, const Instruction& instruction, const PixelRecipe& recipe, int32_t y,
              int32_t x) {
  const uint32_t bytes = SourcePixelBytes(recipe);
  uint8_t raw[4] = {};
  std::memcpy(raw, instruction.accesses[1].At(y) + x * bytes, bytes);
  if (Is(recipe, AippInputFormat::YUV420SP_U8))
    std::memcpy(raw + 1, instruction.accesses[2].At(y / 2) + x / 2 * 2, 2);
  for (int channel = 0; channel < 3; ++channel) {
    int32_t sum = 128;
    for (int from = 0; from < 3; ++from)
      sum += recipe.matrix[channel][from] * (raw[recipe.order[from]] - recipe.biasIn[from]);
    channels[channel] = recipe.convertsColour ? std::clamp((sum >> 8) + recipe.biasOut[channel], 0, 255)
                                              : raw[recipe.order[channel]];
  }
  return Is(recipe, AippInputFormat::YUV400_U8) && !recipe.convertsColour ? 1 : 3;
}

// The bits of the output element.
uint16_t Normalise(int32_t value, const PixelRecipe& recipe, int channel, DType dtype) {
  value -= recipe.mean[channel];
  if (dtype == DType::kI8) return std::clamp(value, INT8_MIN, INT8_MAX);
  const half centred = value - HalfFormat::Widen(recipe.minimum[channel]);
  return half(centred * HalfFormat::Widen(recipe.scale[channel])).bits;
}

// The destination's axes are its columns and rows; the source's one axis is its rows.
void Execute(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  const auto& [recipe, top, left] = instruction.Params<Picture>();
  const int32_t rows = dst.pattern.axes[1].count, cols = dst.pattern.axes[0].count;
  const int32_t height = src.pattern.axes[0].count, width = src.pattern.run / SourcePixelBytes(recipe);
  const uint32_t size = Bytes(dst.operand.dtype);
  for (int32_t row = 0; row < rows; ++row) {
    const int32_t y = Source(row - top, height, top, rows - top - height, recipe.paddingMode);
    for (int32_t col = 0; col < cols; ++col) {
      const int32_t x = Source(col - left, width, left, cols - left - width, recipe.paddingMode);
      uint8_t* to = dst.At(col, row);
      FillWith(to, dst.pattern.run, recipe.channelPadValue, size);
      int32_t channels[3];
      const int count = x < 0 ? 4 : ReadPixel(channels, instruction, recipe, y, x);
      for (int channel = 0; channel < count; ++channel) {
        const uint16_t bits = x < 0 ? recipe.padValues[channel]
                                    : Normalise(channels[channel], recipe, channel, dst.operand.dtype);
        std::memcpy(to + channel * size, &bits, size);
      }
    }
  }
}

void CheckCrop(Call& call, const PixelRecipe& recipe, const LoadImageToLocalParams& params, uint32_t height) {
  call.RequireRange("horizSize", params.horizSize, 2, 4095);
  if (!recipe.singleLine) call.RequireRange("vertSize", params.vertSize, 2, 4095);
  call.RequireRange("horizStartPos", params.horizStartPos, 0, 4095);
  call.RequireRange("vertStartPos", params.vertStartPos, 0, 4095);
  call.RequireRange("srcHorizSize", params.srcHorizSize, 2, 4095);
  if (params.horizStartPos % 2) call.Refuse("needs an even horizStartPos");
  if (Is(recipe, AippInputFormat::YUV420SP_U8) && (params.vertStartPos % 2 || params.srcHorizSize % 2))
    call.Refuse("needs an even vertStartPos and srcHorizSize for YUV420SP");
  // Blocks are copied from the crop, and so cannot be larger than it.
  const uint32_t across = recipe.paddingMode >= kBlock ? std::min<uint32_t>(params.horizSize, 32) : 32;
  const uint32_t down = recipe.paddingMode >= kBlock     ? std::min(height, 32u)
                        : recipe.paddingMode == kNearest ? 32
                                                         : 0;
  call.RequireRange("leftPadSize", params.leftPadSize, 0, across);
  call.RequireRange("rightPadSize", params.rightPadSize, 0, across);
  call.RequireRange("topPadSize", params.topPadSize, 0, down);
  call.RequireRange("botPadSize", params.botPadSize, 0, down);
}

// A conversion from YUV takes only the input's biases, and one from RGB only the output's.
void SetColours(PixelRecipe& recipe, const AscendC::AippSwapParams& swaps,
                const AscendC::AippColorSpaceConvParams& csc) {
  const bool isRgb = SourcePixelBytes(recipe) > 1;
  for (int channel = 0; channel < 3; ++channel)
    recipe.order[channel] = channel + (swaps.isSwapAX && Is(recipe, AippInputFormat::XRGB8888_U8));
  if (isRgb && swaps.isSwapRB) std::swap(recipe.order[0], recipe.order[2]);
  if (!isRgb && swaps.isSwapUV) std::swap(recipe.order[1], recipe.order[2]);
  recipe.convertsColour = csc.isEnableCsc;
  const int16_t matrix[] = {csc.cscMatrixR0C0, csc.cscMatrixR0C1, csc.cscMatrixR0C2,
                            csc.cscMatrixR1C0, csc.cscMatrixR1C1, csc.cscMatrixR1C2,
                            csc.cscMatrixR2C0, csc.cscMatrixR2C1, csc.cscMatrixR2C2};
  const uint8_t in[] = {csc.cscBiasIn0, csc.cscBiasIn1, csc.cscBiasIn2},
                out[] = {csc.cscBiasOut0, csc.cscBiasOut1, csc.cscBiasOut2};
  std::memcpy(recipe.matrix, matrix, sizeof(matrix));
  std::memcpy(isRgb ? recipe.biasOut : recipe.biasIn, isRgb ? out : in, 3);
}

}  // namespace

void SetPreprocessing(const Operand& pixels, const Operand& chroma, AippInputFormat format, DType output,
                      const AscendC::AippParams<uint64_t>& config, Site site) {
  Call call(opcodes::kSetAippFunctions, site);
  const auto& padding = config.paddingParams;
  const AscendC::AippDataTypeConvParams& dtc = config.dtcParams;
  call.RequireType(pixels);
  call.RequireRange("paddingMode", padding.paddingMode, kConstant, kMirror);
  call.RequireRange("cPaddingMode", config.cPaddingParams.cPaddingMode, 0, 1);
  PixelRecipe recipe{{},
                     {},
                     {},
                     {dtc.dtcMeanCh0, dtc.dtcMeanCh1, dtc.dtcMeanCh2},
                     {},
                     {dtc.dtcMinCh0.bits, dtc.dtcMinCh1.bits, dtc.dtcMinCh2.bits},
                     {dtc.dtcVarCh0.bits, dtc.dtcVarCh1.bits, dtc.dtcVarCh2.bits},
                     {uint16_t(padding.paddingValueCh0), uint16_t(padding.paddingValueCh1),
                      uint16_t(padding.paddingValueCh2), uint16_t(padding.paddingValueCh3)},
                     uint16_t(config.cPaddingParams.cPaddingValue),
                     uint8_t(format),
                     uint8_t(padding.paddingMode),
                     false,
                     config.cPaddingParams.cPaddingMode == 1,
                     config.singleLineParams.isSingleLineCopy};
  SetColours(recipe, config.swapParams, config.cscParams);
  RegistersOf(call.core).preprocess = {pixels, chroma, output, recipe};
}

void LoadPicture(const Operand& dst, const LoadImageToLocalParams& params, Site site) {
  Call call(opcodes::kLoadImage, site);
  if (!call.Serves(Space::kL1)) return;
  call.RequireIn(dst, {Space::kL1});
  call.RequireType(dst);
  const auto& [pixels, chroma, output, recipe] = RegistersOf(call.core).preprocess;
  if (output != dst.dtype) {
    call.Refuse(Format("has no settings for %s output", Name(dst.dtype)),
                "call SetAippFunctions first, with AippParams of that type");
  }
  const uint32_t height = recipe.singleLine ? 1 : params.vertSize, width = params.horizSize;
  CheckCrop(call, recipe, params, height);
  const uint32_t rows = params.topPadSize + height + params.botPadSize;
  const uint32_t cols = params.leftPadSize + width + params.rightPadSize;
  const uint32_t to = recipe.fourChannels ? 4 * Bytes(output) : kBlockBytes, from = SourcePixelBytes(recipe);
  const int64_t x = params.horizStartPos, y = params.vertStartPos, pitch = params.srcHorizSize;
  call.Writes(dst, {to, {{cols, to}, {rows, cols * to}}});
  call.Reads(Advance(pixels, (y * pitch + x) * from), {width * from, {{height, pitch * from}}});
  if (Is(recipe, AippInputFormat::YUV420SP_U8))
    call.Reads(Advance(chroma, y / 2 * pitch + x),
               {RoundUp(width, 2), {{uint32_t(CeilDiv(height, 2)), pitch}}});
  call.Issue(uint64_t(rows) * cols * to, Execute,
             Picture{recipe, params.topPadSize, uint8_t(params.leftPadSize)});
}

}  // namespace ascendtile
