// Load3D: im2col for convolutions, and its registers.
#pragma once

#include "ascendtile/framework/tensors.h"

namespace ascendtile {

// The filter, and the part of the im2col matrix to load.
struct ImageWindow {
  uint16_t channelSize = 0, kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
  uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
  bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
};

// The filter, the first fractal's window, plane and tap, and how each repeat moves on from there.
struct FractalWalk {
  uint16_t c1Index = 0;
  uint8_t fetchFilterW = 0, fetchFilterH = 0;
  int16_t leftTopW = 0, leftTopH = 0;
  uint8_t strideW = 0, strideH = 0, filterW = 0, filterH = 0, dilationFilterW = 0, dilationFilterH = 0;
  uint8_t jumpStride = 0, repeatMode = 0, repeatTime = 0, cSize = 0;
};

}  // namespace ascendtile

namespace AscendC {

template <typename T>
struct LoadData3DParamsV1 : ascendtile::FractalWalk {
  uint8_t padList[4] = {};  // Left, right, top, bottom.
  uint16_t l1H = 0, l1W = 0;
  T padValue{};

  LoadData3DParamsV1() = default;
  LoadData3DParamsV1(const uint8_t pads[4], uint16_t height, uint16_t width, uint16_t plane, uint8_t tapW,
                     uint8_t tapH, int16_t left, int16_t top, uint8_t stepW, uint8_t stepH, uint8_t tapsW,
                     uint8_t tapsH, uint8_t dilationW, uint8_t dilationH, uint8_t jump, uint8_t mode,
                     uint8_t repeats, uint8_t narrow, T pad)
      : FractalWalk{plane, tapW,      tapH,      left, top,  stepW,   stepH, tapsW,
                    tapsH, dilationW, dilationH, jump, mode, repeats, narrow},
        padList{pads[0], pads[1], pads[2], pads[3]},
        l1H(height),
        l1W(width),
        padValue(pad) {}
};

template <typename T>
struct LoadData3DParamsV2 : ascendtile::ImageWindow {
  uint8_t padList[4] = {};  // Left, right, top, bottom.
  uint16_t l1H = 0, l1W = 0;
  T padValue{};

  LoadData3DParamsV2() = default;
  LoadData3DParamsV2(const uint8_t pads[4], uint16_t height, uint16_t width, uint16_t channels, uint16_t cols,
                     uint16_t rows, uint16_t firstCol, uint16_t firstRow, uint8_t stepW, uint8_t stepH,
                     uint8_t tapsW, uint8_t tapsH, uint8_t dilationW, uint8_t dilationH, bool transpose,
                     bool smallK, T pad, bool wideFilter = false, bool tallFilter = false, bool right = false)
      : ImageWindow{channels, cols,      rows,      firstCol,  firstRow, stepW,      stepH,      tapsW,
                    tapsH,    dilationW, dilationH, transpose, smallK,   wideFilter, tallFilter, right},
        padList{pads[0], pads[1], pads[2], pads[3]},
        l1H(height),
        l1W(width),
        padValue(pad) {}
};

// The same fields, packed as the instruction holds them. The image and its padding come from registers.
struct LoadData3DParamsV2Pro {
  uint16_t channelSize = 0;
  bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
  uint64_t extConfig = 0, filterConfig = 0x010101010101;

  LoadData3DParamsV2Pro() = default;
  LoadData3DParamsV2Pro(uint16_t channels, bool transpose, bool smallK, bool wideFilter, bool tallFilter,
                        bool right, uint64_t extents, uint64_t filter)
      : channelSize(channels),
        enTranspose(transpose),
        enSmallK(smallK),
        filterSizeW(wideFilter),
        filterSizeH(tallFilter),
        fMatrixCtrl(right),
        extConfig(extents),
        filterConfig(filter) {}
};

// Mode 0 repeats down the rows, in steps of 16; mode 1 across the columns, in steps of 32 bytes.
struct LoadDataRepeatParam {
  uint16_t repeatStride = 0;
  uint8_t repeatTime = 1, repeatMode = 0, reserved = 0;

  LoadDataRepeatParam() = default;
  LoadDataRepeatParam(uint16_t stride, uint8_t repeats, uint8_t mode)
      : repeatStride(stride), repeatTime(repeats), repeatMode(mode) {}
};

// `dstStride` is the fractals from one column of the result's to the next.
struct LoadDataRepeatParamWithStride : LoadDataRepeatParam {
  uint16_t dstStride = 0;

  LoadDataRepeatParamWithStride() = default;
  LoadDataRepeatParamWithStride(uint16_t stride, uint8_t repeats, uint8_t mode, uint16_t dstColumn)
      : LoadDataRepeatParam(stride, repeats, mode), dstStride(dstColumn) {}
};

// Which registers a load sets from its own parameters.
struct IsResetLoad3dConfig {
  bool isSetFMatrix = true, isSetPadding = true;

  constexpr IsResetLoad3dConfig(bool image, bool padding) : isSetFMatrix(image), isSetPadding(padding) {}
};
inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG{true, true};

enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };

ASCENDTILE_API void SetFmatrix(uint16_t l1H, uint16_t l1W, const uint8_t padList[4], FmatrixMode mode,
                               ASCENDTILE_SITE);
ASCENDTILE_API void SetLoadDataBoundary(uint32_t boundary, ASCENDTILE_SITE);
ASCENDTILE_API void SetLoadDataRepeat(const LoadDataRepeatParam& params, ASCENDTILE_SITE);
ASCENDTILE_API void SetLoadDataRepeatWithStride(const LoadDataRepeatParamWithStride& params, ASCENDTILE_SITE);

}  // namespace AscendC

namespace ascendtile {

ASCENDTILE_API void SetImagePadding(uint64_t value);
ASCENDTILE_API void LoadIm2col(const Operand& dst, const Operand& src, const FractalWalk& walk, Site site);
ASCENDTILE_API void LoadIm2col(const Operand& dst, const Operand& src, const ImageWindow& window, Site site);
// Takes the stride of the result from its register.
ASCENDTILE_API void LoadWithStride(const Operand& dst, const Operand& src, const ImageWindow& window,
                                   Site site);
ASCENDTILE_API void LoadIm2col(const Operand& dst, const Operand& src,
                               const AscendC::LoadData3DParamsV2Pro& packed, Site site);

}  // namespace ascendtile

namespace AscendC {

template <typename T>
inline void SetLoadDataPaddingValue(T value) {
  ascendtile::SetImagePadding(ascendtile::BitsOf(value));
}

template <typename T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG,
          typename U = PrimT<T>>
inline void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                     const LoadData3DParamsV2<PrimT<T>>& params, ASCENDTILE_SITE) {
  if (config.isSetFMatrix)
    SetFmatrix(params.l1H, params.l1W, params.padList, FmatrixMode::FMATRIX_LEFT, site);
  if (config.isSetPadding) SetLoadDataPaddingValue(params.padValue);
  ascendtile::LoadIm2col(dst.operand, src.operand, params, site);
}

// The struct is a template parameter, so that a call with a braced list chooses the second form.
template <typename T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG, typename U>
inline void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                     const LoadData3DParamsV1<U>& params, ASCENDTILE_SITE) {
  if (config.isSetFMatrix)
    SetFmatrix(params.l1H, params.l1W, params.padList, FmatrixMode::FMATRIX_LEFT, site);
  if (config.isSetPadding) SetLoadDataPaddingValue(params.padValue);
  ascendtile::LoadIm2col(dst.operand, src.operand, params, site);
}

template <typename T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG,
          typename U = PrimT<T>>
inline void LoadDataWithStride(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                               const LoadData3DParamsV2<PrimT<T>>& params, ASCENDTILE_SITE) {
  if (config.isSetFMatrix)
    SetFmatrix(params.l1H, params.l1W, params.padList, FmatrixMode::FMATRIX_LEFT, site);
  if (config.isSetPadding) SetLoadDataPaddingValue(params.padValue);
  ascendtile::LoadWithStride(dst.operand, src.operand, params, site);
}

template <typename T>
inline void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                     const LoadData3DParamsV2Pro& params, ASCENDTILE_SITE) {
  ascendtile::LoadIm2col(dst.operand, src.operand, params, site);
}

}  // namespace AscendC
