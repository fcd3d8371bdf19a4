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
