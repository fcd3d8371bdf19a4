// Transposes: of one fractal, of sixteen listed blocks, and between NCHW and NHWC.
#pragma once

#include "ascendtile/vector/repeats.h"
#include "ascendtile/vector/transpose_types.h"

namespace AscendC {

struct TransposeParamsExt {
  uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
  TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;

  constexpr TransposeParamsExt() = default;
  constexpr TransposeParamsExt(uint16_t n, uint16_t c, uint16_t h, uint16_t w, TransposeType type)
      : nSize(n), cSize(c), hSize(h), wSize(w), transposeType(type) {}
};

struct TransDataTo5HDParams {
  bool dstHighHalf = false, srcHighHalf = false;
  uint8_t repeatTimes = 1;
  uint16_t dstRepStride = 0, srcRepStride = 0;

  constexpr TransDataTo5HDParams() = default;
  constexpr TransDataTo5HDParams(bool dstHigh, bool srcHigh, uint8_t times, uint16_t dstRepeat,
                                 uint16_t srcRepeat)
      : dstHighHalf(dstHigh),
        srcHighHalf(srcHigh),
        repeatTimes(times),
        dstRepStride(dstRepeat),
        srcRepStride(srcRepeat) {}
};

}  // namespace AscendC

namespace ascendtile {

using BlockList = Operand[AscendC::NCHW_CONV_ADDR_LIST_SIZE];

ASCENDTILE_API void TransposeSquare(const Operand& dst, const Operand& src, Site site);
ASCENDTILE_API void TransposeImages(const Operand& dst, const Operand& src, const Operand& work,
                                    const AscendC::TransposeParamsExt& params, Site site);
// The blocks come as tensors, as addresses, or as two tensors of addresses.
ASCENDTILE_API void TransposeBlocks(const BlockList& dst, const BlockList& src,
                                    const AscendC::TransDataTo5HDParams& params, Site site);
ASCENDTILE_API void TransposeBlocks(const uint64_t* dst, const uint64_t* src, DType dtype,
                                    const AscendC::TransDataTo5HDParams& params, Site site);
ASCENDTILE_API void TransposeBlocks(const Operand& dst, const Operand& src, DType dtype,
                                    const AscendC::TransDataTo5HDParams& params, Site site);

}  // namespace ascendtile

namespace AscendC {

template <typename T>
inline void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, ASCENDTILE_SITE) {
  ascendtile::TransposeSquare(dst.operand, src.operand, site);
}

template <typename T>
inline void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& work,
                      const TransposeParamsExt& params, ASCENDTILE_SITE) {
  ascendtile::TransposeImages(dst.operand, src.operand, work.operand, params, site);
}

template <typename T>
inline void TransDataTo5HD(const LocalTensor<T> (&dstList)[NCHW_CONV_ADDR_LIST_SIZE],
                           const LocalTensor<T> (&srcList)[NCHW_CONV_ADDR_LIST_SIZE],
                           const TransDataTo5HDParams& params, ASCENDTILE_SITE) {
  ascendtile::BlockList dst, src;
  for (int i = 0; i < NCHW_CONV_ADDR_LIST_SIZE; ++i) dst[i] = dstList[i].operand, src[i] = srcList[i].operand;
  ascendtile::TransposeBlocks(dst, src, params, site);
}

template <typename T>
inline void TransDataTo5HD(const uint64_t* dstList, const uint64_t* srcList,
                           const TransDataTo5HDParams& params, ASCENDTILE_SITE) {
  ascendtile::TransposeBlocks(dstList, srcList, ascendtile::kDTypeOf<T>, params, site);
}

template <typename T>
inline void TransDataTo5HD(const LocalTensor<uint64_t>& dstList, const LocalTensor<uint64_t>& srcList,
                           const TransDataTo5HDParams& params, ASCENDTILE_SITE) {
  ascendtile::TransposeBlocks(dstList.operand, srcList.operand, ascendtile::kDTypeOf<T>, params, site);
}

}  // namespace AscendC
