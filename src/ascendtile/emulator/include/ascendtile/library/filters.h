// DropOut, selection by a mask of bytes, TopK and padding.
#pragma once

#include "ascendtile/library/arguments.h"
#include "ascendtile/library/tiling_structs.h"

namespace AscendC {

constexpr uint32_t DROPOUT_MODE_BYTE_MISALIGN = 1, DROPOUT_MODE_BYTE_ALIGN = 2, DROPOUT_MODE_BIT_ALIGN = 3,
                   DROPOUT_MODE_BIT_MISALIGN = 4;

struct DropOutShapeInfo {
  uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};
using SelectWithBytesMaskShapeInfo = DropOutShapeInfo;

struct TopKInfo {
  int32_t outter = 1, inner = 0, n = 0;
};

struct PadParams {
  PadParams(uint16_t left = 0, uint16_t right = 0, int32_t value = 0)
      : leftPad(left), rightPad(right), padValue(value) {}
  uint16_t leftPad, rightPad;
  int32_t padValue;
};
struct UnPadParams {
  UnPadParams(uint16_t left = 0, uint16_t right = 0) : leftPad(left), rightPad(right) {}
  uint16_t leftPad, rightPad;
};

}  // namespace AscendC

namespace ascendtile::library {

struct Masking {
  const Operand &dst, &src, &mask;
  AscendC::DropOutShapeInfo shape;
};
// `scalar` takes the place of the elements whose mask is set, or with `keepsSet` of the elements whose mask
// is clear.
ASCENDTILE_API void ReplaceByMask(const Masking& job, float scalar, bool keepsSet, Temporary temporary,
                                  Site site);
ASCENDTILE_API void DropByMask(const Masking& job, float keptShare, uint32_t mode, Temporary temporary,
                               Site site);

// Gives the selections of a scalar that follow a 0 to choose.
ASCENDTILE_API void PrepareToDrop(Temporary temporary, Site site);

struct Ranking {
  const Operand &values, &indices, &src, *srcIndices, *finished;
  int32_t k;
  AscendC::TopKInfo shape;
  bool isSmall, isLargest, isByRadix = false;
};
ASCENDTILE_API void KeepBest(const Ranking& job, Temporary temporary, Site site);

ASCENDTILE_API void PadRows(const Operand& dst, const Operand& src, AscendC::PadParams params,
                            const PadTiling& shape, Temporary temporary, Site site);
ASCENDTILE_API void TrimRows(const Operand& dst, const Operand& src, AscendC::UnPadParams params,
                             const UnPadTiling& shape, Site site);

}  // namespace ascendtile::library

namespace AscendC {

#define ASCENDTILE_SELECT_BY_BYTES(name, keepsSet, ...)                                                   \
  template <typename T, typename U, bool isReuseMask = true>                                              \
  inline void name(const LocalTensor<T>& dst, __VA_ARGS__, const LocalTensor<U>& mask,                    \
                   const LocalTensor<uint8_t>& sharedTmpBuffer, const SelectWithBytesMaskShapeInfo& info, \
                   ASCENDTILE_SITE) {                                                                     \
    ascendtile::library::ReplaceByMask({dst.operand, src.operand, mask.operand, info}, float(scalar),     \
                                       keepsSet, sharedTmpBuffer, site);                                  \
  }
ASCENDTILE_SELECT_BY_BYTES(Select, false, const LocalTensor<T>& src, T scalar)
ASCENDTILE_SELECT_BY_BYTES(Select, true, T scalar, const LocalTensor<T>& src)
ASCENDTILE_SELECT_BY_BYTES(SelectWithBytesMask, false, const LocalTensor<T>& src, T scalar)
ASCENDTILE_SELECT_BY_BYTES(SelectWithBytesMask, true, T scalar, const LocalTensor<T>& src)

#define ASCENDTILE_FILTERS(Buffer, temporary, Tensor)                                                      \
  template <typename T, bool isInitBitMode = false, uint32_t dropOutMode = 0>                              \
  inline void DropOut(Tensor dst, Tensor src, const LocalTensor<uint8_t>& mask, Buffer() float keepProb,   \
                      const DropOutShapeInfo& info, ASCENDTILE_SITE) {                                     \
    ascendtile::library::DropByMask({dst.operand, src.operand, mask.operand, info}, keepProb, dropOutMode, \
                                    temporary, site);                                                      \
  }                                                                                                        \
  template <typename T, bool isInitIndex = false, bool isHasfinish = false, bool isReuseSrc = false,       \
            TopKMode mode = TopKMode::TOPK_NORMAL>                                                         \
  inline void TopK(Tensor values, const LocalTensor<int32_t>& indices, Tensor src,                         \
                   const LocalTensor<int32_t>& srcIndices, const LocalTensor<bool>& finished,              \
                   Buffer() int32_t k, const TopkTiling&, const TopKInfo& info, bool isLargest = true,     \
                   ASCENDTILE_SITE) {                                                                      \
    ascendtile::library::KeepBest(                                                                         \
        {values.operand, indices.operand, src.operand, isInitIndex ? &srcIndices.operand : nullptr,        \
         isHasfinish ? &finished.operand : nullptr, k, info, mode == TopKMode::TOPK_NSMALL, isLargest},    \
        temporary, site);                                                                                  \
  }                                                                                                        \
  template <typename T>                                                                                    \
  inline void Pad(Tensor dst, Tensor src, const PadParams& params, Buffer() const PadTiling& tiling,       \
                  ASCENDTILE_SITE) {                                                                       \
    ascendtile::library::PadRows(dst.operand, src.operand, params, tiling, temporary, site);               \
  }                                                                                                        \
  template <typename T>                                                                                    \
  inline void UnPad(Tensor dst, Tensor src, const UnPadParams& params, Buffer() const UnPadTiling& tiling, \
                    ASCENDTILE_SITE) {                                                                     \
    [[maybe_unused]] const ascendtile::library::Temporary unneeded = temporary;                            \
    ascendtile::library::TrimRows(dst.operand, src.operand, params, tiling, site);                         \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_FILTERS, const LocalTensor<T>&)

inline void DropOutBitModeInit(ASCENDTILE_SITE) { ascendtile::library::PrepareToDrop({}, site); }

template <typename T>
inline void DropOutBitModeInit(const LocalTensor<T>& sharedTmpBuffer, ASCENDTILE_SITE) {
  ascendtile::library::PrepareToDrop(sharedTmpBuffer, site);
}

}  // namespace AscendC
