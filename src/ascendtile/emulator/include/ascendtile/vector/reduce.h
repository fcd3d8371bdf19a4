// Reductions: of pairs, blocks and repeats in one instruction, and of a whole tensor in several.
#pragma once

#include "ascendtile/vector/repeats.h"

namespace AscendC {

enum class ReduceType { NONE = -1, SUM, MAX, MIN };
enum class ReduceOrder : uint8_t { ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX };

}  // namespace AscendC

namespace ascendtile {

// The lanes that make one result.
enum class ReduceGroup : uint8_t { kPair, kBlock, kRepeat };

struct Reduction {
  const char* name;
  AscendC::ReduceType type;
  ReduceGroup group;
  Mask mask;
  int32_t times, dstRepeatStride, srcBlockStride, srcRepeatStride;
  AscendC::ReduceOrder order = AscendC::ReduceOrder::ORDER_ONLY_VALUE;
};

ASCENDTILE_API void ReduceLanes(const Reduction& reduction, const Operand& dst, const Operand& src,
                                Site site);

struct TensorReduction {
  AscendC::ReduceType type;
  const Operand &dst, &src, &work;
  bool withIndex;
};

// A count is passed as a mask of the form `kCount`.
ASCENDTILE_API void ReduceTensor(const TensorReduction& reduction, Mask mask, int32_t times,
                                 int32_t srcRepeatStride, Site site);

}  // namespace ascendtile

namespace AscendC {

#define ASCENDTILE_REDUCE_STRIDES int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride
#define ASCENDTILE_REDUCE(name, type, group, ...)                                                   \
  ascendtile::ReduceLanes({#name, type, ascendtile::ReduceGroup::group, mask.OrRegister(isSetMask), \
                           repeatTime, dstRepStride, srcBlkStride, srcRepStride, __VA_ARGS__},      \
                          dst.operand, src.operand, site)

#define ASCENDTILE_REDUCE_GROUPS(name, group)                                                   \
  template <ReduceType type, typename T, typename U, bool isSetMask = true>                     \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<U>& src, ascendtile::Mask mask, \
                   int32_t repeatTime, ASCENDTILE_REDUCE_STRIDES, ASCENDTILE_SITE) {            \
    ASCENDTILE_REDUCE(name, type, group, );                                                     \
  }
ASCENDTILE_REDUCE_GROUPS(ReducePairElem, kPair)
ASCENDTILE_REDUCE_GROUPS(ReduceDataBlock, kBlock)

template <ReduceType type, typename T, typename U, bool isSetMask = true>
inline void ReduceRepeat(const LocalTensor<T>& dst, const LocalTensor<U>& src, ascendtile::Mask mask,
                         int32_t repeatTime, ASCENDTILE_REDUCE_STRIDES,
                         ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, ASCENDTILE_SITE) {
  ASCENDTILE_REDUCE(ReduceRepeat, type, kRepeat, order);
}

// The older names. Some take the repeats before the mask.
#define ASCENDTILE_REDUCE_TIMES_FIRST(name, type, group)                                     \
  template <typename T, bool isSetMask = true>                                               \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime, \
                   ascendtile::Mask mask, ASCENDTILE_REDUCE_STRIDES, ASCENDTILE_SITE) {      \
    ASCENDTILE_REDUCE(name, ReduceType::type, group, );                                      \
  }
ASCENDTILE_REDUCE_TIMES_FIRST(PairReduceSum, SUM, kPair)
ASCENDTILE_REDUCE_TIMES_FIRST(BlockReduceSum, SUM, kBlock)
ASCENDTILE_REDUCE_TIMES_FIRST(BlockReduceMax, MAX, kBlock)
ASCENDTILE_REDUCE_TIMES_FIRST(BlockReduceMin, MIN, kBlock)

#define ASCENDTILE_WHOLE_REDUCE(name, type)                                                     \
  template <typename T, bool isSetMask = true>                                                  \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, ascendtile::Mask mask, \
                   int32_t repeatTime, ASCENDTILE_REDUCE_STRIDES,                               \
                   ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, ASCENDTILE_SITE) {       \
    ASCENDTILE_REDUCE(name, ReduceType::type, kRepeat, order);                                  \
  }
ASCENDTILE_WHOLE_REDUCE(WholeReduceSum, SUM)
ASCENDTILE_WHOLE_REDUCE(WholeReduceMax, MAX)
ASCENDTILE_WHOLE_REDUCE(WholeReduceMin, MIN)

template <typename T, bool isSetMask = true>
inline void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime,
                            ascendtile::Mask mask, int32_t /*dstBlkStride*/, int32_t srcBlkStride,
                            int32_t dstRepStride, int32_t srcRepStride, ASCENDTILE_SITE) {
  ASCENDTILE_REDUCE(RepeatReduceSum, ReduceType::SUM, kRepeat, );
}

template <typename T, bool isSetMask = true>
inline void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,
                      int32_t count, ASCENDTILE_SITE) {
  ascendtile::ReduceTensor({ReduceType::SUM, dst.operand, src.operand, work.operand, false},
                           ascendtile::Repeats(count, ASCENDTILE_TAKES_COUNT).mask, 1, 8, site);
}

template <typename T>
inline void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,
                      ascendtile::Mask mask, int32_t repeatTime, int32_t srcRepStride, ASCENDTILE_SITE) {
  ascendtile::ReduceTensor({ReduceType::SUM, dst.operand, src.operand, work.operand, false}, mask, repeatTime,
                           srcRepStride, site);
}

#define ASCENDTILE_REDUCE_EXTREME(name, type)                                                              \
  template <typename T>                                                                                    \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,       \
                   ascendtile::Mask mask, int32_t repeatTime, int32_t srcRepStride, bool calIndex = false, \
                   ASCENDTILE_SITE) {                                                                      \
    ascendtile::ReduceTensor({ReduceType::type, dst.operand, src.operand, work.operand, calIndex}, mask,   \
                             repeatTime, srcRepStride, site);                                              \
  }                                                                                                        \
  template <typename T>                                                                                    \
  inline void name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& work,       \
                   int32_t count, bool calIndex = false, ASCENDTILE_SITE) {                                \
    name(dst, src, work, ascendtile::Repeats(count).mask, 1, 8, calIndex, site);                           \
  }
ASCENDTILE_REDUCE_EXTREME(ReduceMax, MAX)
ASCENDTILE_REDUCE_EXTREME(ReduceMin, MIN)

// A register holds a value's bits, and beside the extreme those of its index.
#define ASCENDTILE_RESULT_READERS(sum, extreme)                                                   \
  template <typename T = int64_t>                                                                 \
  inline T sum(ASCENDTILE_SITE) {                                                                 \
    const uint64_t bits = ascendtile::ReadVectorResult(ascendtile::VectorResult::kSum, site);     \
    T value;                                                                                      \
    __builtin_memcpy(&value, &bits, sizeof(T));                                                   \
    return value;                                                                                 \
  }                                                                                               \
  template <typename T = float, typename Holder>                                                  \
  inline void extreme(Holder& value, Holder& index, ASCENDTILE_SITE) {                            \
    const uint64_t bits = ascendtile::ReadVectorResult(ascendtile::VectorResult::kExtreme, site); \
    const uint64_t words[2] = {uint32_t(bits), bits >> 32};                                       \
    __builtin_memcpy(&value, &words[0], sizeof(Holder));                                          \
    __builtin_memcpy(&index, &words[1], sizeof(Holder));                                          \
  }
ASCENDTILE_RESULT_READERS(GetReduceRepeatSumSpr, GetReduceRepeatMaxMinSpr)
ASCENDTILE_RESULT_READERS(GetAccVal, GetReduceMaxMinCount)

}  // namespace AscendC
