// Gathering and scattering by offsets, and compacting by a pattern of bits.
#pragma once

#include "ascendtile/vector/move.h"

namespace AscendC {

struct GatherRepeatParams : BrcbRepeatParams {
  GatherRepeatParams() = default;
  GatherRepeatParams(uint8_t dstBlock, uint8_t dstRepeat) : BrcbRepeatParams(dstBlock, dstRepeat) {}
};

enum class GatherMaskMode : uint8_t { VERSION_V1, VERSION_V2 };
constexpr GatherMaskMode defaultGatherMaskMode = GatherMaskMode::VERSION_V2;

struct GatherMaskParams {
  uint8_t src0BlockStride = 1;
  uint16_t repeatTimes = 0, src0RepeatStride = 8;
  uint8_t src1RepeatStride = 8;

  GatherMaskParams() = default;
  GatherMaskParams(uint8_t src0Block, uint16_t times, uint16_t src0Repeat, uint8_t src1Repeat)
      : src0BlockStride(src0Block),
        repeatTimes(times),
        src0RepeatStride(src0Repeat),
        src1RepeatStride(src1Repeat) {}
};

}  // namespace AscendC

namespace ascendtile {

ASCENDTILE_API void GatherElements(const Operand& dst, const Operand& src, const Operand& offsets,
                                   uint32_t base, const Repeats& repeats, Site site);
ASCENDTILE_API void ScatterElements(const Operand& dst, const Operand& src, const Operand& offsets,
                                    uint32_t base, const Repeats& repeats, Site site);
ASCENDTILE_API void GatherBlocks(const Operand& dst, const Operand& src, const Operand& offsets,
                                 RepeatCount repeats, const AscendC::GatherRepeatParams& params, Site site);
// Without `bits`, the built-in `pattern` chooses. Returns how many elements were kept.
ASCENDTILE_API uint64_t Compact(const Operand& dst, const Operand& src, const Operand* bits, uint8_t pattern,
                                bool counted, uint32_t count, const AscendC::GatherMaskParams& params,
                                Site site);

struct Bilinear {
  const Operand &dst, &src, &offsets, &weights, &work;
  Mask mask;
  uint8_t across, down;
  bool weightPerBlock;
  uint16_t dstBlockStride, dstRowElements;
};

ASCENDTILE_API void Interpolate(const Bilinear& job, Site site);

}  // namespace ascendtile

namespace AscendC {

template <typename T>
inline void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                   const LocalTensor<uint32_t>& srcOffset, uint32_t srcBaseAddr, uint32_t count,
                   ASCENDTILE_SITE) {
  ascendtile::GatherElements(dst.operand, src.operand, srcOffset.operand, srcBaseAddr,
                             ascendtile::Repeats(int32_t(count)), site);
}

template <typename T>
inline void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                   const LocalTensor<uint32_t>& srcOffset, uint32_t srcBaseAddr, ascendtile::Mask mask,
                   ascendtile::RepeatCount repeatTime, uint16_t dstRepStride, ASCENDTILE_SITE) {
  ascendtile::GatherElements(dst.operand, src.operand, srcOffset.operand, srcBaseAddr,
                             {mask, repeatTime, 1, 1, dstRepStride, 8}, site);
}

template <typename T>
inline void Scatter(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                    const LocalTensor<uint32_t>& dstOffset, uint32_t dstBaseAddr, uint32_t count,
                    ASCENDTILE_SITE) {
  ascendtile::ScatterElements(dst.operand, src.operand, dstOffset.operand, dstBaseAddr,
                              ascendtile::Repeats(int32_t(count)), site);
}

template <typename T>
inline void Scatter(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                    const LocalTensor<uint32_t>& dstOffset, uint32_t dstBaseAddr, ascendtile::Mask mask,
                    ascendtile::RepeatCount repeatTime, uint8_t srcRepStride, ASCENDTILE_SITE) {
  ascendtile::ScatterElements(dst.operand, src.operand, dstOffset.operand, dstBaseAddr,
                              {mask, repeatTime, 1, 1, 8, srcRepStride}, site);
}

template <typename T>
inline void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offset,
                    ascendtile::RepeatCount repeatTime, const GatherRepeatParams& params, ASCENDTILE_SITE) {
  ascendtile::GatherBlocks(dst.operand, src.operand, offset.operand, repeatTime, params, site);
}

template <typename T, typename U, GatherMaskMode mode = defaultGatherMaskMode>
inline void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0,
                       const LocalTensor<U>& src1Pattern, bool reduceMode, uint32_t mask,
                       const GatherMaskParams& params, uint64_t& rsvdCnt, ASCENDTILE_SITE) {
  rsvdCnt =
      ascendtile::Compact(dst.operand, src0.operand, &src1Pattern.operand, 0, reduceMode, mask, params, site);
}

template <typename T, GatherMaskMode mode = defaultGatherMaskMode>
inline void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0, uint8_t src1Pattern,
                       bool reduceMode, uint32_t mask, const GatherMaskParams& params, uint64_t& rsvdCnt,
                       ASCENDTILE_SITE) {
  rsvdCnt =
      ascendtile::Compact(dst.operand, src0.operand, nullptr, src1Pattern, reduceMode, mask, params, site);
}

inline int64_t GetGatherMaskRemainCount(ASCENDTILE_SITE) {
  return ascendtile::ReadVectorResult(ascendtile::VectorResult::kKept, site);
}

template <typename T>
inline void BilinearInterpolation(const LocalTensor<T>& dst, const LocalTensor<T>& src0,
                                  const LocalTensor<uint32_t>& src0Offset, const LocalTensor<T>& src1,
                                  ascendtile::Mask mask, uint8_t hRepeat, bool repeatMode,
                                  uint16_t dstBlkStride, uint16_t vROffset, uint8_t vRepeat,
                                  const LocalTensor<uint8_t>& work, ASCENDTILE_SITE) {
  ascendtile::Interpolate({dst.operand, src0.operand, src0Offset.operand, src1.operand, work.operand, mask,
                           hRepeat, vRepeat, repeatMode, dstBlkStride, vROffset},
                          site);
}

}  // namespace AscendC
