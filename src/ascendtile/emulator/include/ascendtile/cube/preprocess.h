// Image preprocessing (AIPP), from GM into L1.
#pragma once

#include "ascendtile/framework/tensors.h"

namespace AscendC {

enum class AippInputFormat : uint8_t { YUV420SP_U8 = 0, XRGB8888_U8 = 1, RGB888_U8 = 4, YUV400_U8 = 9 };

// The modes: a constant, the nearest pixel, the nearest block, and that block mirrored.
template <typename T>
struct AippPaddingParams {
  uint32_t paddingMode = 0;
  T paddingValueCh0{}, paddingValueCh1{}, paddingValueCh2{}, paddingValueCh3{};
};

struct AippSwapParams {
  bool isSwapRB = false, isSwapUV = false, isSwapAX = false;
};

struct AippSingleLineParams {
  bool isSingleLineCopy = false;
};

struct AippDataTypeConvParams {
  uint8_t dtcMeanCh0 = 0, dtcMeanCh1 = 0, dtcMeanCh2 = 0;
  half dtcMinCh0{}, dtcMinCh1{}, dtcMinCh2{};
  half dtcVarCh0 = 1, dtcVarCh1 = 1, dtcVarCh2 = 1;
  uint32_t dtcRoundMode = 0;
};

// Mode 0 pads a pixel to 32 bytes, mode 1 to four channels.
template <typename T>
struct AippChannelPaddingParams {
  uint32_t cPaddingMode = 0;
  T cPaddingValue{};
};

struct AippColorSpaceConvParams {
  bool isEnableCsc = false;
  int16_t cscMatrixR0C0 = 0, cscMatrixR0C1 = 0, cscMatrixR0C2 = 0;
  int16_t cscMatrixR1C0 = 0, cscMatrixR1C1 = 0, cscMatrixR1C2 = 0;
  int16_t cscMatrixR2C0 = 0, cscMatrixR2C1 = 0, cscMatrixR2C2 = 0;
  uint8_t cscBiasIn0 = 0, cscBiasIn1 = 0, cscBiasIn2 = 0, cscBiasOut0 = 0, cscBiasOut1 = 0, cscBiasOut2 = 0;
};

template <typename T>
struct AippParams {
  AippPaddingParams<T> paddingParams;
  AippSwapParams swapParams;
  AippSingleLineParams singleLineParams;
  AippDataTypeConvParams dtcParams;
  AippChannelPaddingParams<T> cPaddingParams;
  AippColorSpaceConvParams cscParams;
};

// Everything counts pixels.
struct LoadImageToLocalParams {
  uint16_t horizSize = 0, vertSize = 0, horizStartPos = 0, vertStartPos = 0, srcHorizSize = 0;
  uint8_t topPadSize = 0, botPadSize = 0;
  uint16_t leftPadSize = 0, rightPadSize = 0;
  uint8_t sid = 0;

  LoadImageToLocalParams() = default;
  LoadImageToLocalParams(uint16_t width, uint16_t height, uint16_t x, uint16_t y, uint16_t pitch, uint8_t top,
                         uint8_t bottom, uint16_t left, uint16_t right)
      : horizSize(width),
        vertSize(height),
        horizStartPos(x),
        vertStartPos(y),
        srcHorizSize(pitch),
        topPadSize(top),
        botPadSize(bottom),
        leftPadSize(left),
        rightPadSize(right) {}
};

}  // namespace AscendC

namespace ascendtile {

// The padding values in `config` are the bits of `output` elements.
ASCENDTILE_API void SetPreprocessing(const Operand& pixels, const Operand& chroma,
                                     AscendC::AippInputFormat format, DType output,
                                     const AscendC::AippParams<uint64_t>& config, Site site);
ASCENDTILE_API void LoadPicture(const Operand& dst, const AscendC::LoadImageToLocalParams& params, Site site);

}  // namespace ascendtile

namespace AscendC {

template <typename T, typename U>
inline void SetAippFunctions(const GlobalTensor<T>& src0, const GlobalTensor<T>& src1, AippInputFormat format,
                             const AippParams<U>& config, ASCENDTILE_SITE) {
  using ascendtile::BitsOf;
  const auto& [mode, first, second, third, fourth] = config.paddingParams;
  ascendtile::SetPreprocessing(
      src0.operand, src1.operand, format, ascendtile::kDTypeOf<U>,
      {{mode, BitsOf(first), BitsOf(second), BitsOf(third), BitsOf(fourth)},
       config.swapParams,
       config.singleLineParams,
       config.dtcParams,
       {config.cPaddingParams.cPaddingMode, BitsOf(config.cPaddingParams.cPaddingValue)},
       config.cscParams},
      site);
}

template <typename T, typename U>
inline void SetAippFunctions(const GlobalTensor<T>& src0, AippInputFormat format, const AippParams<U>& config,
                             ASCENDTILE_SITE) {
  SetAippFunctions(src0, GlobalTensor<T>(), format, config, site);
}

template <typename T>
inline void LoadImageToLocal(const LocalTensor<T>& dst, const LoadImageToLocalParams& params,
                             ASCENDTILE_SITE) {
  ascendtile::LoadPicture(dst.operand, params, site);
}

}  // namespace AscendC
