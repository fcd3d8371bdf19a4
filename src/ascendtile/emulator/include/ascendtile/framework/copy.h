// Copies between GM, UB and L1.
#pragma once

#include "ascendtile/framework/tensors.h"

namespace AscendC {

// Lengths and gaps in 32-byte blocks. A "stride" here is the gap from one run's end to the next's start.
struct DataCopyParams {
  uint16_t blockCount = 1, blockLen = 0, srcStride = 0, dstStride = 0;

  DataCopyParams() = default;
  DataCopyParams(uint16_t count, uint16_t length, uint16_t srcGap, uint16_t dstGap)
      : blockCount(count), blockLen(length), srcStride(srcGap), dstStride(dstGap) {}
};

// The length is in bytes; a gap is in bytes in GM and in blocks on the chip.
struct DataCopyExtParams {
  uint16_t blockCount = 1;
  uint32_t blockLen = 0, srcStride = 0, dstStride = 0, rsv = 0;

  DataCopyExtParams() = default;
  DataCopyExtParams(uint16_t count, uint32_t length, uint32_t srcGap, uint32_t dstGap, uint32_t reserved)
      : blockCount(count), blockLen(length), srcStride(srcGap), dstStride(dstGap), rsv(reserved) {}
};

template <typename T>
struct DataCopyPadExtParams {
  bool isPad = false;
  uint8_t leftPadding = 0, rightPadding = 0;
  T paddingValue{};

  DataCopyPadExtParams() = default;
  DataCopyPadExtParams(bool pad, uint8_t left, uint8_t right, T value)
      : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}
};

struct Nd2NzParams {
  uint16_t ndNum = 0, nValue = 0, dValue = 0, srcNdMatrixStride = 0, srcDValue = 0;
  uint16_t dstNzC0Stride = 0, dstNzNStride = 0, dstNzMatrixStride = 0;

  Nd2NzParams() = default;
  Nd2NzParams(uint16_t matrices, uint16_t rows, uint16_t cols, uint16_t srcMatrix, uint16_t srcRow,
              uint16_t dstColumn, uint16_t dstRow, uint16_t dstMatrix)
      : ndNum(matrices),
        nValue(rows),
        dValue(cols),
        srcNdMatrixStride(srcMatrix),
        srcDValue(srcRow),
        dstNzC0Stride(dstColumn),
        dstNzNStride(dstRow),
        dstNzMatrixStride(dstMatrix) {}
};

}  // namespace AscendC

namespace ascendtile {

struct Padding {
  bool given;
  uint8_t left, right;
  uint64_t value;
};

ASCENDTILE_API void CopyCount(const Operand& dst, const Operand& src, uint32_t count, Site site);
ASCENDTILE_API void CopyBlocks(const Operand& dst, const Operand& src, const AscendC::DataCopyParams& params,
                               Site site);
ASCENDTILE_API void LoadPadded(const Operand& dst, const Operand& src,
                               const AscendC::DataCopyExtParams& params, Padding padding, Site site);
ASCENDTILE_API void StoreExact(const Operand& dst, const Operand& src,
                               const AscendC::DataCopyExtParams& params, Site site);
ASCENDTILE_API void CopyNdToNz(const Operand& dst, const Operand& src, const AscendC::Nd2NzParams& params,
                               Site site);

}  // namespace ascendtile

namespace AscendC {

template <typename T, typename I, typename J>
inline void DataCopy(const ascendtile::Tensor<T, I>& dst, const ascendtile::Tensor<T, J>& src, uint32_t count,
                     ASCENDTILE_SITE) {
  ascendtile::CopyCount(dst.operand, src.operand, count, site);
}

template <typename T, typename I, typename J>
inline void DataCopy(const ascendtile::Tensor<T, I>& dst, const ascendtile::Tensor<T, J>& src,
                     const DataCopyParams& params, ASCENDTILE_SITE) {
  ascendtile::CopyBlocks(dst.operand, src.operand, params, site);
}

template <typename T>
inline void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const Nd2NzParams& params,
                     ASCENDTILE_SITE) {
  ascendtile::CopyNdToNz(dst.operand, src.operand, params, site);
}

template <typename T>
inline void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                        const DataCopyExtParams& params, const DataCopyPadExtParams<T>& pad,
                        ASCENDTILE_SITE) {
  ascendtile::LoadPadded(dst.operand, src.operand, params,
                         {pad.isPad, pad.leftPadding, pad.rightPadding, ascendtile::BitsOf(pad.paddingValue)},
                         site);
}

template <typename T>
inline void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                        const DataCopyExtParams& params, ASCENDTILE_SITE) {
  ascendtile::StoreExact(dst.operand, src.operand, params, site);
}

}  // namespace AscendC
