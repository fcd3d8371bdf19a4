// The layer below CANN's basic calls, which takes pointers in place of tensors.
#pragma once

#include "ascendtile/framework.h"
#include "ascendtile/vector.h"

namespace ascendtile {

// A pointer says nothing of its buffer, so the tensor reaches to the end of UB.
template <typename T>
inline AscendC::LocalTensor<T> UbTensorAt(T* pointer) {
  const uint32_t address = UbAddressOf(pointer);
  const uint32_t bytes = address < AscendC::TOTAL_UB_SIZE ? AscendC::TOTAL_UB_SIZE - address : 0;
  return TensorIn<T>({bytes, address, nullptr, uint8_t(AscendC::TPosition::VECCALC)});
}

}  // namespace ascendtile

namespace AscendC {

#define ASCENDTILE_UB(pointer) ascendtile::UbTensorAt(pointer)
#define ASCENDTILE_GM(pointer) ascendtile::TensorAt(pointer)

#define ASCENDTILE_COPY(name, call, To, From, Params)                       \
  template <typename T>                                                     \
  inline void name(T* dst, T* src, const Params& params, ASCENDTILE_SITE) { \
    call(ASCENDTILE_##To(dst), ASCENDTILE_##From(src), params, site);       \
  }
ASCENDTILE_COPY(DataCopyGM2UBImpl, DataCopy, UB, GM, DataCopyParams)
ASCENDTILE_COPY(DataCopyUB2GMImpl, DataCopy, GM, UB, DataCopyParams)
ASCENDTILE_COPY(DataCopyUB2UBImpl, DataCopy, UB, UB, DataCopyParams)
ASCENDTILE_COPY(DataCopyPadUB2GMImpl, DataCopyPad, GM, UB, DataCopyParams)
ASCENDTILE_COPY(DataCopyPadUB2GMImpl, DataCopyPad, GM, UB, DataCopyExtParams)
#undef ASCENDTILE_COPY

#define ASCENDTILE_PADDED_LOAD(Params, Padding)                                              \
  template <typename T>                                                                      \
  inline void DataCopyPadGm2UBImpl(T* dst, T* src, const Params& params, const Padding& pad, \
                                   ASCENDTILE_SITE) {                                        \
    DataCopyPad(ASCENDTILE_UB(dst), ASCENDTILE_GM(src), params, pad, site);                  \
  }
ASCENDTILE_PADDED_LOAD(DataCopyParams, DataCopyPadParams)
ASCENDTILE_PADDED_LOAD(DataCopyExtParams, DataCopyPadExtParams<T>)
#undef ASCENDTILE_PADDED_LOAD

template <typename T>
inline void DuplicateImpl(T* dst, ascendtile::Given<T> scalar, int32_t count, ASCENDTILE_SITE) {
  Duplicate(ASCENDTILE_UB(dst), scalar, count, site);
}

template <typename T, bool isSetMask = true>
inline void DuplicateImpl(T* dst, ascendtile::Given<T> scalar, ascendtile::Mask mask,
                          ascendtile::RepeatCount repeatTime, uint16_t dstBlockStride,
                          uint8_t dstRepeatStride, ASCENDTILE_SITE) {
  Duplicate<T, isSetMask>(ASCENDTILE_UB(dst), scalar, mask, repeatTime, dstBlockStride, dstRepeatStride,
                          site);
}

// A call with `Intrinsics` in its name is the bare instruction, which uses the mask register.
template <typename T>
inline void DuplicateIntrinsicsImpl(T* dst, ascendtile::Given<T> scalar, ascendtile::RepeatCount repeatTime,
                                    uint16_t dstBlockStride, uint8_t dstRepeatStride, ASCENDTILE_SITE) {
  DuplicateImpl<T, false>(dst, scalar, MASK_PLACEHOLDER, repeatTime, dstBlockStride, dstRepeatStride, site);
}

#define ASCENDTILE_BARE_REDUCTION(name)                                                                \
  template <typename T>                                                                                \
  inline void name##IntrinsicsImpl(T* dst, T* src, int32_t repeatTime, ASCENDTILE_REDUCE_STRIDES,      \
                                   ASCENDTILE_SITE) {                                                  \
    name<T, false>(ASCENDTILE_UB(dst), ASCENDTILE_UB(src), repeatTime, MASK_PLACEHOLDER, dstRepStride, \
                   srcBlkStride, srcRepStride, site);                                                  \
  }
ASCENDTILE_BARE_REDUCTION(BlockReduceMax)
ASCENDTILE_BARE_REDUCTION(BlockReduceMin)
ASCENDTILE_BARE_REDUCTION(BlockReduceSum)
ASCENDTILE_BARE_REDUCTION(PairReduceSum)
#undef ASCENDTILE_BARE_REDUCTION

template <typename T>
inline void BrcbImpl(T* dst, T* src, ascendtile::RepeatCount repeatTime, const BrcbRepeatParams& params,
                     ASCENDTILE_SITE) {
  Brcb(ASCENDTILE_UB(dst), ASCENDTILE_UB(src), repeatTime, params, site);
}

template <typename T>
inline void TransposeImpl(T* dst, T* src, ASCENDTILE_SITE) {
  Transpose(ASCENDTILE_UB(dst), ASCENDTILE_UB(src), site);
}

template <typename T>
inline void TransDataTo5HDImpl(const uint64_t* dstList, const uint64_t* srcList,
                               const TransDataTo5HDParams& params, ASCENDTILE_SITE) {
  TransDataTo5HD<T>(dstList, srcList, params, site);
}

template <typename T>
inline void TransDataTo5HDImpl(T* const* dstList, T* const* srcList, const TransDataTo5HDParams& params,
                               ASCENDTILE_SITE) {
  uint64_t dst[NCHW_CONV_ADDR_LIST_SIZE], src[NCHW_CONV_ADDR_LIST_SIZE];
  for (int at = 0; at < NCHW_CONV_ADDR_LIST_SIZE; ++at) {
    dst[at] = ascendtile::UbAddressOf(dstList[at]);
    src[at] = ascendtile::UbAddressOf(srcList[at]);
  }
  TransDataTo5HD<T>(dst, src, params, site);
}

#undef ASCENDTILE_GM
#undef ASCENDTILE_UB

}  // namespace AscendC
