// Type conversion, and dequantisation.
#pragma once

#include "ascendtile/vector/elementwise.h"

namespace AscendC {

constexpr int VDEQ_TENSOR_SIZE = 16;

// A scale, an offset and a signedness for each lane of a block.
struct VdeqInfo {
  float vdeqScale[VDEQ_TENSOR_SIZE] = {};
  int16_t vdeqOffset[VDEQ_TENSOR_SIZE] = {};
  bool vdeqSignMode[VDEQ_TENSOR_SIZE] = {};

  VdeqInfo() = default;
  VdeqInfo(const float* scales, const int16_t* offsets, const bool* signModes) {
    __builtin_memcpy(vdeqScale, scales, sizeof(vdeqScale));
    __builtin_memcpy(vdeqOffset, offsets, sizeof(vdeqOffset));
    __builtin_memcpy(vdeqSignMode, signModes, sizeof(vdeqSignMode));
  }
};

}  // namespace AscendC

namespace ascendtile {

ASCENDTILE_API void Convert(const Operand& dst, const Operand& src, AscendC::RoundMode mode,
                            const Repeats& repeats, Site site);
ASCENDTILE_API void SetDequantScale(half scale);
ASCENDTILE_API void SetDequantScale(float scale, int16_t offset, bool isSigned);
ASCENDTILE_API void SetDequantTable(const Operand& table, const AscendC::VdeqInfo& info, Site site);
ASCENDTILE_API void Dequantise(const char* name, const Operand& dst, const Operand& src, bool fromTable,
                               bool secondHalf, const Repeats& repeats, Site site);
ASCENDTILE_API void AddDequantRelu(const Operand& dst, const Operand& src0, const Operand& src1,
                                   const Repeats& repeats, Site site);

}  // namespace ascendtile

namespace AscendC {

template <typename T, typename U>
inline void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, uint32_t count,
                 ASCENDTILE_SITE) {
  ascendtile::Convert(dst.operand, src.operand, mode, ascendtile::Repeats(int32_t(count)), site);
}

template <typename T, typename U, bool isSetMask = true>
inline void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode, ascendtile::Mask mask,
                 ascendtile::RepeatCount repeatTime, const UnaryRepeatParams& params, ASCENDTILE_SITE) {
  ascendtile::Convert(dst.operand, src.operand, mode, {mask.OrRegister(isSetMask), repeatTime, params}, site);
}

inline void SetDeqScale(half scale) { ascendtile::SetDequantScale(scale); }
inline void SetDeqScale(float scale, int16_t offset, bool signMode) {
  ascendtile::SetDequantScale(scale, offset, signMode);
}

template <typename T>
inline void SetDeqScale(const LocalTensor<T>& vdeq, const VdeqInfo& info, ASCENDTILE_SITE) {
  ascendtile::SetDequantTable(vdeq.operand, info, site);
}

#define ASCENDTILE_CAST_DEQUANT(name)                                                                       \
  template <typename T, typename U, bool isVecDeq = true, bool halfBlock = true>                            \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<U>& src, uint32_t count, ASCENDTILE_SITE) { \
    ascendtile::Dequantise(#name, dst.operand, src.operand, isVecDeq, halfBlock,                            \
                           ascendtile::Repeats(int32_t(count)), site);                                      \
  }                                                                                                         \
  template <typename T, typename U, bool isSetMask = true, bool isVecDeq = true, bool halfBlock = true>     \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<U>& src, ascendtile::Mask mask,             \
                   ascendtile::RepeatCount repeatTime, const UnaryRepeatParams& params, ASCENDTILE_SITE) {  \
    ascendtile::Dequantise(#name, dst.operand, src.operand, isVecDeq, halfBlock,                            \
                           {mask.OrRegister(isSetMask), repeatTime, params}, site);                         \
  }
ASCENDTILE_CAST_DEQUANT(CastDequant)
ASCENDTILE_CAST_DEQUANT(CastDeq)

template <typename T, typename U>
inline void AddDeqRelu(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1,
                       int32_t count, ASCENDTILE_SITE) {
  ascendtile::AddDequantRelu(dst.operand, src0.operand, src1.operand, ascendtile::Repeats(count), site);
}

template <typename T, typename U, bool isSetMask = true>
inline void AddDeqRelu(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1,
                       ascendtile::Mask mask, ascendtile::RepeatCount repeatTime,
                       const BinaryRepeatParams& params, ASCENDTILE_SITE) {
  ascendtile::AddDequantRelu(dst.operand, src0.operand, src1.operand,
                             {mask.OrRegister(isSetMask), repeatTime, params}, site);
}

template <bool isSetMask, typename T, typename U>
inline void AddDeqRelu(const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1,
                       ascendtile::Mask mask, ascendtile::RepeatCount repeatTime,
                       const BinaryRepeatParams& params, ASCENDTILE_SITE) {
  AddDeqRelu<T, U, isSetMask>(dst, src0, src1, mask, repeatTime, params, site);
}

}  // namespace AscendC
