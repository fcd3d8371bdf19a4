// Load2D and Fill: moving and filling fractals in L1, L0A and L0B.
#pragma once

#include "ascendtile/framework/tensors.h"

namespace AscendC {

// Everything counts fractals of 512 bytes.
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

// The source is counted in squares of elements, the destination in fractals.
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

// A rectangle of fractals in an Nz matrix: `m` counts down its rows of fractals, and `k` across its columns.
// The strides are those between columns.
struct LoadData2DParamsV2 {
  uint32_t mStartPosition = 0, kStartPosition = 0;
  uint16_t mStep = 0, kStep = 0;
  int32_t srcStride = 0;
  uint16_t dstStride = 0;
  bool ifTranspose = false;
  uint8_t sid = 0;

  LoadData2DParamsV2() = default;
  LoadData2DParamsV2(uint32_t firstRow, uint32_t firstCol, uint16_t rows, uint16_t cols, int32_t srcColumn,
                     uint16_t dstColumn, bool transpose, uint8_t id)
      : mStartPosition(firstRow),
        kStartPosition(firstCol),
        mStep(rows),
        kStep(cols),
        srcStride(srcColumn),
        dstStride(dstColumn),
        ifTranspose(transpose),
        sid(id) {}
};

// As `LoadData2dTransposeParams`, but the source too is counted in fractals.
struct LoadData2dTransposeParamsV2 : LoadData2dTransposeParams {
  uint16_t srcFracGap = 0;

  LoadData2dTransposeParamsV2() = default;
  LoadData2dTransposeParamsV2(uint16_t start, uint8_t repeats, uint16_t stride, uint16_t gap,
                              uint16_t dstFractalGap, uint16_t srcFractalGap, uint8_t descending = 0)
      : LoadData2dTransposeParams(start, repeats, stride, gap, dstFractalGap, descending),
        srcFracGap(srcFractalGap) {}
};

// A block is 32 bytes in L1 and a fractal in L0.
template <typename T>
struct InitConstValueParams {
  uint16_t repeatTimes = 0, blockNum = 0, dstGap = 0;
  T initValue{};

  InitConstValueParams() = default;
  InitConstValueParams(uint16_t repeats, T value) : repeatTimes(repeats), initValue(value) {}
  InitConstValueParams(uint16_t repeats, uint16_t blocks, uint16_t gap, T value)
      : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}
};

}  // namespace AscendC

namespace ascendtile {

ASCENDTILE_API void LoadFractals(const Operand& dst, const Operand& src,
                                 const AscendC::LoadData2DParams& params, Site site);
ASCENDTILE_API void LoadSquares(const Operand& dst, const Operand& src,
                                const AscendC::LoadData2dTransposeParams& params, Site site);
ASCENDTILE_API void LoadRectangle(const Operand& dst, const Operand& src,
                                  const AscendC::LoadData2DParamsV2& params, Site site);
ASCENDTILE_API void LoadSquares(const Operand& dst, const Operand& src,
                                const AscendC::LoadData2dTransposeParamsV2& params, Site site);
ASCENDTILE_API void LoadSparse(const Operand& dst, const Operand& src, const Operand& indices,
                               const AscendC::LoadData2DParams& params, Site site);
ASCENDTILE_API void FillMatrix(const Operand& dst, uint32_t repeats, uint32_t blocks, uint32_t gap,
                               uint64_t value, Site site);

}  // namespace ascendtile

namespace AscendC {

template <typename T>
inline void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData2DParams& params,
                     ASCENDTILE_SITE) {
  ascendtile::LoadFractals(dst.operand, src.operand, params, site);
}

template <typename T>
inline void LoadData(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const LoadData2DParams& params,
                     ASCENDTILE_SITE) {
  ascendtile::LoadFractals(dst.operand, src.operand, params, site);
}

template <typename T>
inline void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                  const LoadData2dTransposeParams& params, ASCENDTILE_SITE) {
  ascendtile::LoadSquares(dst.operand, src.operand, params, site);
}

template <typename T, typename J>
inline void LoadData(const LocalTensor<T>& dst, const ascendtile::Tensor<T, J>& src,
                     const LoadData2DParamsV2& params, ASCENDTILE_SITE) {
  ascendtile::LoadRectangle(dst.operand, src.operand, params, site);
}

// The struct is a template parameter, so that a call with a braced list does not choose this overload.
template <typename T, typename Params, typename = decltype(Params::srcFracGap)>
inline void LoadDataWithTranspose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Params& params,
                                  ASCENDTILE_SITE) {
  ascendtile::LoadSquares(dst.operand, src.operand, params, site);
}

template <typename T, typename U>
inline void LoadDataWithSparse(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                               const LocalTensor<U>& idx, const LoadData2DParams& params, ASCENDTILE_SITE) {
  ascendtile::LoadSparse(dst.operand, src.operand, idx.operand, params, site);
}

template <typename T, typename U = PrimT<T>>
inline void Fill(const LocalTensor<T>& dst, const InitConstValueParams<PrimT<T>>& params, ASCENDTILE_SITE) {
  ascendtile::FillMatrix(dst.operand, params.repeatTimes, params.blockNum, params.dstGap,
                         ascendtile::BitsOf(params.initValue), site);
}

template <typename T, typename U = PrimT<T>>
inline void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<PrimT<T>>& params,
                           ASCENDTILE_SITE) {
  Fill(dst, params, site);
}

}  // namespace AscendC
