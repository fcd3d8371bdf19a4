// The temporary space of the calls that only the 950 has. All but its sorts work in registers, and need none.
#pragma once

#include "tiling/library/temporary_sizes.h"

namespace AscendC {

// The helpers' other parameters differ from call to call, and their two results come last.
#define ASCENDTILE_NEEDS_NOTHING(name)                                   \
  template <typename... Arguments>                                       \
  inline void Get##name##MaxMinTmpSize(Arguments&&... arguments) {       \
    ascendtile::library::ZeroLastTwo(arguments...);                      \
  }                                                                      \
  template <typename... Arguments>                                       \
  inline void Get##name##TmpBufferFactorSize(Arguments&&... arguments) { \
    ascendtile::library::ZeroLastTwo(arguments...);                      \
  }
// clang-format off
#define ASCENDTILE_CALLS_ON_REGISTERS(X) \
  X(AntiQuantize) X(BitwiseAnd) X(BitwiseNot) X(BitwiseOr) X(BitwiseXor) X(Dequantize) X(Fma) X(Hypot) \
  X(IsInf) X(IsNan) X(LogicalAnd) X(LogicalAnds) X(LogicalNot) X(LogicalOr) X(LogicalOrs) X(LogicalXor) \
  X(Quantize) X(Rint) X(SinCos) X(Where)
// clang-format on

}  // namespace AscendC

namespace ascendtile::library {

inline void ZeroLastTwo(uint32_t& first, uint32_t& second) { first = second = 0; }

template <typename First, typename Second, typename Third, typename... Rest>
void ZeroLastTwo(First&, Second& second, Third& third, Rest&... rest) {
  ZeroLastTwo(second, third, rest...);
}

// Two offsets and two bits for each element.
constexpr uint32_t RadixSortBytes(uint32_t count) {
  return 2 * WholeBlocks(4 * count) + 2 * WholeBlocks((count + 7) / 8);
}

}  // namespace ascendtile::library

namespace AscendC {

ASCENDTILE_CALLS_ON_REGISTERS(ASCENDTILE_NEEDS_NOTHING)

inline void GetSortMaxMinTmpSize(const TensorShape& shape, TensorDataType /*values*/,
                                 TensorDataType /*indices*/, bool /*isReuseSource*/, const SortConfig&,
                                 ASCENDTILE_RANGE) {
  maxValue = minValue = ascendtile::library::RadixSortBytes(ascendtile::library::Matrix(shape).Size());
}

inline bool GetTopKMaxMinTmpSize(int32_t inner, int32_t /*outter*/, int32_t k, bool /*isReuseSource*/,
                                 bool /*isInitIndex*/, TopKMode, bool /*isLargest*/, TensorDataType dtype,
                                 const TopKConfig& config, ASCENDTILE_RANGE) {
  using namespace ascendtile::library;
  maxValue = minValue = config.algo == TopKAlgo::MERGE_SORT
                            ? 16 * inner
                            : RadixSortBytes(inner) + WholeBlocks(inner * ge::GetSizeByDataType(dtype));
  return k > 0 && k <= inner;
}

}  // namespace AscendC
