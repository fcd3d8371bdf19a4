// Masks, repeats and strides. These, or a count, choose the elements of a vector instruction.
#pragma once

#include "ascendtile/framework/constants.h"
#include "ascendtile/framework/tensors.h"

namespace AscendC {

constexpr uint64_t MASK_PLACEHOLDER = 0;
constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {0, 0};
enum class MaskMode : uint8_t { NORMAL, COUNTER };

// Fields that CANN declares and this chip ignores.
struct ReservedRepeatFields {
  uint32_t blockNumber = 8;
  bool repeatStrideMode = false, strideSizeMode = false;
};

struct UnaryRepeatParams : ReservedRepeatFields {
  uint16_t dstBlkStride = 1, srcBlkStride = 1;
  uint8_t dstRepStride = 8, srcRepStride = 8;
  bool halfBlock = false;

  UnaryRepeatParams() = default;
  UnaryRepeatParams(uint16_t dstBlock, uint16_t srcBlock, uint8_t dstRepeat, uint8_t srcRepeat,
                    bool half = false)
      : dstBlkStride(dstBlock),
        srcBlkStride(srcBlock),
        dstRepStride(dstRepeat),
        srcRepStride(srcRepeat),
        halfBlock(half) {}
};

struct BinaryRepeatParams : ReservedRepeatFields {
  uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
  uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;

  BinaryRepeatParams() = default;
  BinaryRepeatParams(uint8_t dstBlock, uint8_t src0Block, uint8_t src1Block, uint8_t dstRepeat,
                     uint8_t src0Repeat, uint8_t src1Repeat)
      : dstBlkStride(dstBlock),
        src0BlkStride(src0Block),
        src1BlkStride(src1Block),
        dstRepStride(dstRepeat),
        src0RepStride(src0Repeat),
        src1RepStride(src1Repeat) {}
};

}  // namespace AscendC

namespace ascendtile {

// A scalar argument that goes with a tensor of `T`, and takes no part in deducing it.
template <typename T>
using ScalarOf = typename AscendC::LocalTensor<T>::PrimType;

// A `repeatTime`. Huawei declares it as uint8_t. This type is wider, so that the runtime can see a count that
// would wrap.
using RepeatCount = int64_t;

// The `mask` argument of a repeat form: a number of leading lanes, or two words with a bit per lane.
struct Mask {
  enum Form : uint8_t { kCount, kPrefix, kBits, kRegister };

  Mask(Form form, uint64_t low, uint64_t high = 0) : form(form), words{low, high} {}
  template <typename Integer, typename = decltype(Integer() % 2)>
  Mask(Integer lanes) : form(kPrefix), words{uint64_t(lanes), 0} {}
  // Wider types have 64 lanes or fewer, and their callers may pass an array of one word.
  template <size_t length>
  Mask(const uint64_t (&bits)[length]) : form(kBits), words{bits[0], length > 1 ? bits[length > 1] : 0} {}
  template <typename Word>
  Mask(Word* const& bits) : form(kBits), words{bits ? bits[0] : 0, bits ? bits[1] : 0} {}

  // With `isSetMask` false, a call ignores its argument and uses the mask register.
  Mask OrRegister(bool isSetMask) const { return isSetMask ? *this : Mask(kRegister, 0); }

  Form form;
  uint64_t words[2];
};

// Whether the count form of a call uses its count. On the 950 it does, whatever `isSetMask` says.
#define ASCENDTILE_TAKES_COUNT (isSetMask || ASCENDTILE_ARCH == 3510)

// Strides are in blocks, for the destination and then each source.
struct Repeats {
  explicit Repeats(int64_t count, bool isSetMask = true)
      : mask(Mask(Mask::kCount, count).OrRegister(isSetMask)) {}
  Repeats(Mask mask, RepeatCount times, const AscendC::UnaryRepeatParams& p)
      : Repeats(mask, times, p.dstBlkStride, p.srcBlkStride, p.dstRepStride, p.srcRepStride) {}
  Repeats(Mask mask, RepeatCount times, const AscendC::BinaryRepeatParams& p)
      : mask(mask),
        times(times),
        blockStride{p.dstBlkStride, p.src0BlkStride, p.src1BlkStride},
        repeatStride{p.dstRepStride, p.src0RepStride, p.src1RepStride},
        strided(true) {}
  Repeats(Mask mask, RepeatCount times, uint16_t dstBlock, uint16_t srcBlock, uint16_t dstRepeat,
          uint16_t srcRepeat)
      : mask(mask),
        times(times),
        blockStride{dstBlock, srcBlock},
        repeatStride{dstRepeat, srcRepeat},
        strided(true) {}

  Mask mask;
  RepeatCount times = 1;
  uint16_t blockStride[3] = {};
  uint16_t repeatStride[3] = {};
  bool strided = false;  // Otherwise every operand is contiguous.
};

// The registers in which vector instructions leave results for scalar code.
enum class VectorResult : uint8_t { kSum, kExtreme, kKept, kMerged };

ASCENDTILE_API uint64_t ReadVectorResult(VectorResult which, Site site);
// `mode` and `elementBytes` are what the caller means the mask for.
ASCENDTILE_API void SetMaskRegister(Mask mask, AscendC::MaskMode mode, uint32_t elementBytes, Site site);
ASCENDTILE_API void SetMaskMode(AscendC::MaskMode mode, Site site);

}  // namespace ascendtile

namespace AscendC {

inline void SetMaskCount(ASCENDTILE_SITE) { ascendtile::SetMaskMode(MaskMode::COUNTER, site); }
inline void SetMaskNorm(ASCENDTILE_SITE) { ascendtile::SetMaskMode(MaskMode::NORMAL, site); }

template <typename T, MaskMode mode = MaskMode::NORMAL>
inline void SetVectorMask(uint64_t high, uint64_t low, ASCENDTILE_SITE) {
  ascendtile::SetMaskRegister({ascendtile::Mask::kBits, low, high}, mode, sizeof(T), site);
}

template <typename T, MaskMode mode = MaskMode::NORMAL>
inline void SetVectorMask(int32_t lanes, ASCENDTILE_SITE) {
  using ascendtile::Mask;
  ascendtile::SetMaskRegister({mode == MaskMode::COUNTER ? Mask::kBits : Mask::kPrefix, uint64_t(lanes)},
                              mode, sizeof(T), site);
}

inline void ResetMask(ASCENDTILE_SITE) { SetVectorMask<half>(~uint64_t(0), ~uint64_t(0), site); }

}  // namespace AscendC
