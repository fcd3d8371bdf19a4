// Copies between GM, UB and L1.
#pragma once

#include "ascendtile/core.h"
#include "ascendtile/framework/tensors.h"

enum pad_t : uint8_t {
  PAD_NONE,
  PAD_MODE1,
  PAD_MODE2,
  PAD_MODE3,
  PAD_MODE4,
  PAD_MODE5,
  PAD_MODE6,
  PAD_MODE7,
  PAD_MODE8
};

namespace ascendtile {

// These two have wider fields on the 950. The runtime takes the wide forms.

// The length is in bytes; a gap is in bytes in GM and in blocks on the chip.
template <typename Gap>
struct ByteCopyOf {
  uint16_t blockCount = 1;
  uint32_t blockLen = 0;
  Gap srcStride = 0, dstStride = 0;
  uint32_t rsv = 0;

  ByteCopyOf() = default;
  ByteCopyOf(uint16_t count, uint32_t length, Gap srcGap, Gap dstGap, uint32_t reserved)
      : blockCount(count), blockLen(length), srcStride(srcGap), dstStride(dstGap), rsv(reserved) {}
  template <typename Other>
  ByteCopyOf(const ByteCopyOf<Other>& it)
      : ByteCopyOf(it.blockCount, it.blockLen, it.srcStride, it.dstStride, 0) {}
};
using ByteCopy = ByteCopyOf<int64_t>;

template <typename Size, typename Stride>
struct NdToNzOf {
  uint16_t ndNum = 0, nValue = 0;
  Size dValue = 0;
  Stride srcNdMatrixStride = 0, srcDValue = 0;
  uint16_t dstNzC0Stride = 0, dstNzNStride = 0;
  Size dstNzMatrixStride = 0;

  NdToNzOf() = default;
  NdToNzOf(uint16_t matrices, uint16_t rows, Size cols, Stride srcMatrix, Stride srcRow, uint16_t dstColumn,
           uint16_t dstRow, Size dstMatrix)
      : ndNum(matrices),
        nValue(rows),
        dValue(cols),
        srcNdMatrixStride(srcMatrix),
        srcDValue(srcRow),
        dstNzC0Stride(dstColumn),
        dstNzNStride(dstRow),
        dstNzMatrixStride(dstMatrix) {}
  template <typename A, typename B>
  NdToNzOf(const NdToNzOf<A, B>& it)
      : NdToNzOf(it.ndNum, it.nValue, it.dValue, it.srcNdMatrixStride, it.srcDValue, it.dstNzC0Stride,
                 it.dstNzNStride, it.dstNzMatrixStride) {}
};
using NdToNz = NdToNzOf<uint32_t, uint64_t>;

}  // namespace ascendtile

namespace AscendC {

// Lengths and gaps in 32-byte blocks. A "stride" here is the gap from one run's end to the next's start.
struct DataCopyParams {
  uint16_t blockCount = 1, blockLen = 0;
  union {
    uint16_t srcStride = 0;
    uint16_t srcGap;
  };
  union {
    uint16_t dstStride = 0;
    uint16_t dstGap;
  };

  DataCopyParams() = default;
  DataCopyParams(uint16_t count, uint16_t length, uint16_t srcGap, uint16_t dstGap)
      : blockCount(count), blockLen(length), srcStride(srcGap), dstStride(dstGap) {}
};

#if ASCENDTILE_ARCH == 3510
using DataCopyExtParams = ascendtile::ByteCopy;
using Nd2NzParams = ascendtile::NdToNz;
#else
using DataCopyExtParams = ascendtile::ByteCopyOf<uint32_t>;
using Nd2NzParams = ascendtile::NdToNzOf<uint16_t, uint16_t>;
#endif

// In compact mode the runs follow one another on the chip, and only the last is padded to a block.
enum class PaddingMode : uint8_t { Normal, Compact };

template <typename T>
struct DataCopyPadExtParams {
  bool isPad = false;
  uint8_t leftPadding = 0, rightPadding = 0;
  T paddingValue{};

  DataCopyPadExtParams() = default;
  DataCopyPadExtParams(bool pad, uint8_t left, uint8_t right, T value)
      : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}
};

// `paddingValue` holds the bits of the element.
struct DataCopyPadParams : DataCopyPadExtParams<uint64_t> {
  using DataCopyPadExtParams::DataCopyPadExtParams;
};

enum class BlockMode : uint8_t {
  BLOCK_MODE_NORMAL,
  BLOCK_MODE_MATRIX,
  BLOCK_MODE_VECTOR,
  BLOCK_MODE_SMALL_CHANNEL,
  BLOCK_MODE_DEPTHWISE
};
enum class DeqScale : uint8_t { DEQ_NONE, DEQ, VDEQ, DEQ8, VDEQ8, DEQ16, VDEQ16 };

// These count only on the 310P's paths to and from L0C.
struct DataCopyEnhancedParams {
  BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
  DeqScale deqScale = DeqScale::DEQ_NONE;
  uint64_t deqValue = 0;
  uint8_t sidStoreMode = 0;
  bool isRelu = false;
  pad_t padMode = PAD_NONE;
  uint64_t padValue = 0, deqTensorAddr = 0;

  DataCopyEnhancedParams() = default;
  DataCopyEnhancedParams(BlockMode mode, DeqScale scale, uint64_t scaleValue, uint8_t storeMode, bool relu,
                         pad_t pad, uint64_t value)
      : blockMode(mode),
        deqScale(scale),
        deqValue(scaleValue),
        sidStoreMode(storeMode),
        isRelu(relu),
        padMode(pad),
        padValue(value) {}
};

// One axis of a slice, innermost first. In elements, except for `burstLen`, which is in blocks.
struct SliceInfo {
  uint32_t startIndex = 0, endIndex = 31, stride = 0, burstLen = 32, shapeValue = 0;

  SliceInfo() = default;
  SliceInfo(uint32_t first, uint32_t last, uint32_t gap, uint32_t blocks, uint32_t extent = 0)
      : startIndex(first), endIndex(last), stride(gap), burstLen(blocks), shapeValue(extent) {}
};

// The source's strides are in fractals of 256 elements and in rows of 16; the destination's in elements.
struct Nz2NdParamsFull {
  uint16_t ndNum = 1, nValue = 0, dValue = 0, srcNdMatrixStride = 1, srcNStride = 0;
  uint16_t dstDStride = 0, dstNdMatrixStride = 1;

  Nz2NdParamsFull() = default;
  Nz2NdParamsFull(uint16_t matrices, uint16_t rows, uint16_t cols, uint16_t srcMatrix, uint16_t srcColumn,
                  uint16_t dstRow, uint16_t dstMatrix)
      : ndNum(matrices),
        nValue(rows),
        dValue(cols),
        srcNdMatrixStride(srcMatrix),
        srcNStride(srcColumn),
        dstDStride(dstRow),
        dstNdMatrixStride(dstMatrix) {}
};

}  // namespace AscendC

namespace ascendtile {

// A slice's axes, and the shape to use if they give none.
struct Slice {
  const Operand& tensor;
  const AscendC::SliceInfo* axes;
  const AscendC::ShapeInfo* shape;
};

ASCENDTILE_API void CopyCount(const Operand& dst, const Operand& src, uint32_t count, Site site);
ASCENDTILE_API void CopyBlocks(const Operand& dst, const Operand& src, const AscendC::DataCopyParams& params,
                               Site site);
ASCENDTILE_API void LoadPadded(const Operand& dst, const Operand& src, const ByteCopy& params,
                               Padding padding, Site site,
                               AscendC::PaddingMode mode = AscendC::PaddingMode::Normal);
ASCENDTILE_API void StoreExact(const Operand& dst, const Operand& src, const ByteCopy& params, Site site,
                               AscendC::PaddingMode mode = AscendC::PaddingMode::Normal);
ASCENDTILE_API void CopyNdToNz(const Operand& dst, const Operand& src, const NdToNz& params, Site site);
ASCENDTILE_API void CopyNzToNd(const Operand& dst, const Operand& src, const AscendC::Nz2NdParamsFull& params,
                               Site site);
ASCENDTILE_API void CopySlices(const Slice& dst, const Slice& src, uint32_t rank, Site site);
ASCENDTILE_API void SetPadRegister(uint64_t value);

// `DataCopyPad` reads the short form of the parameters in the units of the long one.
inline ByteCopy Extended(const AscendC::DataCopyParams& params) {
  return {params.blockCount, params.blockLen, params.srcStride, params.dstStride, 0};
}

}  // namespace ascendtile

namespace AscendC {

template <typename T, typename I, typename J>
inline void DataCopy(const ascendtile::Tensor<T, I>& dst, const ascendtile::Tensor<T, J>& src, uint32_t count,
                     ASCENDTILE_SITE) {
  // The runtime counts a struct in bytes.
  constexpr bool isStruct = ascendtile::kDTypeOf<PrimT<T>> == ascendtile::DType::kOther;
  ascendtile::CopyCount(dst.operand, src.operand, isStruct ? count * sizeof(PrimT<T>) : count, site);
}

template <typename T, typename I, typename J>
inline void DataCopy(const ascendtile::Tensor<T, I>& dst, const ascendtile::Tensor<T, J>& src,
                     const DataCopyParams& params, ASCENDTILE_SITE) {
  ascendtile::CopyBlocks(dst.operand, src.operand, params, site);
}

template <typename T, typename I, typename J>
inline void DataCopy(const ascendtile::Tensor<T, I>& dst, const ascendtile::Tensor<T, J>& src,
                     const SliceInfo dstSlice[], const SliceInfo srcSlice[], uint32_t rank = 1,
                     ASCENDTILE_SITE) {
  ascendtile::CopySlices({dst.operand, dstSlice, dst.shape}, {src.operand, srcSlice, src.shape}, rank, site);
}

template <typename T, typename J>
inline void DataCopy(const LocalTensor<T>& dst, const ascendtile::Tensor<T, J>& src,
                     const Nd2NzParams& params, ASCENDTILE_SITE) {
  ascendtile::CopyNdToNz(dst.operand, src.operand, params, site);
}

template <typename T>
inline void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const Nz2NdParamsFull& params,
                     ASCENDTILE_SITE) {
  ascendtile::CopyNzToNd(dst.operand, src.operand, params, site);
}

template <typename T, typename = PrimT<T>>
inline void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                        const DataCopyExtParams& params, const DataCopyPadExtParams<PrimT<T>>& pad,
                        ASCENDTILE_SITE) {
  ascendtile::LoadPadded(dst.operand, src.operand, params,
                         {pad.isPad, pad.leftPadding, pad.rightPadding, ascendtile::BitsOf(pad.paddingValue)},
                         site);
}

template <typename T, PaddingMode mode>
inline void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                        const DataCopyExtParams& params, const DataCopyPadExtParams<PrimT<T>>& pad,
                        ASCENDTILE_SITE) {
  ascendtile::LoadPadded(dst.operand, src.operand, params,
                         {pad.isPad, pad.leftPadding, pad.rightPadding, ascendtile::BitsOf(pad.paddingValue)},
                         site, mode);
}

template <typename T, PaddingMode mode = PaddingMode::Normal>
inline void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                        const DataCopyExtParams& params, ASCENDTILE_SITE) {
  ascendtile::StoreExact(dst.operand, src.operand, params, site, mode);
}

template <typename T, PaddingMode mode = PaddingMode::Normal>
inline void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& params,
                        const DataCopyPadParams& pad, ASCENDTILE_SITE) {
  ascendtile::LoadPadded(dst.operand, src.operand, ascendtile::Extended(params),
                         {pad.isPad, pad.leftPadding, pad.rightPadding, pad.paddingValue}, site, mode);
}

template <typename T, PaddingMode mode = PaddingMode::Normal>
inline void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& params,
                        ASCENDTILE_SITE) {
  ascendtile::StoreExact(dst.operand, src.operand, ascendtile::Extended(params), site, mode);
}

// This form copies from UB to L1.
template <typename T, typename Params = DataCopyExtParams>
inline void DataCopyPad(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Params&,
                        const Nd2NzParams& params, ASCENDTILE_SITE) {
  ascendtile::CopyNdToNz(dst.operand, src.operand, params, site);
}

template <typename T, TPosition = TPosition::MAX>
inline void SetPadValue(T value) {
  ascendtile::SetPadRegister(ascendtile::BitsOf(value));
}

}  // namespace AscendC
