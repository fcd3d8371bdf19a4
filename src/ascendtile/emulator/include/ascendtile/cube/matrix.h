// The cube core: loads into L0, the matrix unit, and the drain of its result.
#pragma once

#include "ascendtile/framework/tensors.h"

enum QuantMode_t : uint8_t { NoQuant, F322F16, F322BF16 };

namespace AscendC {

struct LoadData2DParams {
  uint16_t startIndex = 0;
  uint8_t repeatTimes = 0;
  uint16_t srcStride = 0;
  uint8_t sid = 0;
  uint16_t dstGap = 0;
  bool ifTranspose = false;
  uint8_t addrMode = 0;

  LoadData2DParams() = default;
  LoadData2DParams(uint16_t start, uint8_t repeats, uint16_t stride, uint8_t id, uint16_t gap, bool transpose,
                   uint8_t descending)
      : startIndex(start),
        repeatTimes(repeats),
        srcStride(stride),
        sid(id),
        dstGap(gap),
        ifTranspose(transpose),
        addrMode(descending) {}
};
using LoadData2dParams = LoadData2DParams;

struct LoadData2dTransposeParams {
  uint16_t startIndex = 0;
  uint8_t repeatTimes = 0;
  uint16_t srcStride = 0, dstGap = 0, dstFracGap = 0;
  uint8_t addrMode = 0;

  LoadData2dTransposeParams() = default;
  LoadData2dTransposeParams(uint16_t start, uint8_t repeats, uint16_t stride, uint16_t gap,
                            uint16_t fractalGap, uint8_t descending = 0)
      : startIndex(start),
        repeatTimes(repeats),
        srcStride(stride),
        dstGap(gap),
        dstFracGap(fractalGap),
        addrMode(descending) {}
};

}  // namespace AscendC

namespace ascendtile {

// The fields of `LoadData3DParamsV2` that do not depend on the element type.
struct ImageWindow {
  uint8_t padList[4] = {};  // Left, right, top, bottom.
  uint16_t l1H = 0, l1W = 0, channelSize = 0;
  uint16_t kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
  uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
  bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
};

}  // namespace ascendtile

namespace AscendC {

template <typename T>
struct LoadData3DParamsV2 : ascendtile::ImageWindow {
  T padValue{};
};

template <typename T>
struct InitConstValueParams {
  uint16_t repeatTimes = 0, blockNum = 0, dstGap = 0;
  T initValue{};

  InitConstValueParams() = default;
  InitConstValueParams(uint16_t repeats, uint16_t blocks, uint16_t gap, T value)
      : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}
};

struct MmadParams {
  uint16_t m = 0, n = 0, k = 0;
  uint8_t unitFlag = 0;
  bool cmatrixSource = false, cmatrixInitVal = true, isBias = false, kDirectionAlign = false;

  MmadParams() = default;
  MmadParams(uint16_t rows, uint16_t cols, uint16_t depth, uint8_t unit, bool fromBias, bool clear)
      : m(rows), n(cols), k(depth), unitFlag(unit), cmatrixSource(fromBias), cmatrixInitVal(clear) {}
};

struct FixpipeParamsV220 {
  uint16_t nSize = 0, mSize = 0, srcStride = 0;
  uint32_t dstStride = 0;
  bool reluEn = false;
  QuantMode_t quantPre = NoQuant;
  uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0;

  FixpipeParamsV220() = default;
  FixpipeParamsV220(uint16_t cols, uint16_t rows, uint16_t srcRows, uint32_t dstPitch, bool relu)
      : nSize(cols), mSize(rows), srcStride(srcRows), dstStride(dstPitch), reluEn(relu) {}
};

}  // namespace AscendC

namespace ascendtile {

ASCENDTILE_API void LoadFractals(const Operand& dst, const Operand& src,
                                 const AscendC::LoadData2DParams& params, Site site);
ASCENDTILE_API void LoadSquares(const Operand& dst, const Operand& src,
                                const AscendC::LoadData2dTransposeParams& params, Site site);
ASCENDTILE_API void LoadImage(const Operand& dst, const Operand& src, const ImageWindow& window,
                              uint64_t padValue, Site site);
ASCENDTILE_API void FillMatrix(const Operand& dst, uint32_t repeats, uint32_t blocks, uint32_t gap,
                               uint64_t value, Site site);
ASCENDTILE_API void MultiplyMatrices(const Operand& c, const Operand& a, const Operand& b,
                                     const AscendC::MmadParams& params, Site site);
ASCENDTILE_API void DrainToRows(const Operand& dst, const Operand& src,
                                const AscendC::FixpipeParamsV220& params, Site site);

}  // namespace ascendtile

namespace AscendC {

template <typename T, typename Index>
inline void LoadData(const LocalTensor<T>& dst, const ascendtile::Tensor<T, Index>& src,
                     const LoadData2DParams& params, ASCENDTILE_SITE) {
  ascendtile::LoadFractals(dst.operand, src.operand, params, site);
}

template <typename T>
inline void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                     const LoadData3DParamsV2<T>& params, ASCENDTILE_SITE) {
  ascendtile::LoadImage(dst.operand, src.operand, params, ascendtile::BitsOf(params.padValue), site);
}

template <typename T>
inline void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                  const LoadData2dTransposeParams& params, ASCENDTILE_SITE) {
  ascendtile::LoadSquares(dst.operand, src.operand, params, site);
}

template <typename T>
inline void Fill(const LocalTensor<T>& dst, const InitConstValueParams<T>& params, ASCENDTILE_SITE) {
  ascendtile::FillMatrix(dst.operand, params.repeatTimes, params.blockNum, params.dstGap,
                         ascendtile::BitsOf(params.initValue), site);
}

template <typename T>
inline void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<T>& params,
                           ASCENDTILE_SITE) {
  Fill(dst, params, site);
}

template <typename T, typename U, typename S>
inline void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& fm, const LocalTensor<S>& filter,
                 const MmadParams& params, ASCENDTILE_SITE) {
  ascendtile::MultiplyMatrices(dst.operand, fm.operand, filter.operand, params, site);
}

template <typename T, typename U>
inline void Fixpipe(const GlobalTensor<T>& dst, const LocalTensor<U>& src, const FixpipeParamsV220& params,
                    ASCENDTILE_SITE) {
  ascendtile::DrainToRows(dst.operand, src.operand, params, site);
}

}  // namespace AscendC
