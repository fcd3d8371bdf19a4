// The 950's stable sort of any dtype, and its configured TopK.
#pragma once

#include "ascendtile/library/filters.h"

namespace ascendtile::library {

// Either list of indices may be null.
struct Sorting {
  const Operand &values, *indices, &src, *srcIndices;
  bool descends;
};

ASCENDTILE_API void SortValues(const Sorting& job, uint32_t count, Temporary temporary, Site site);

}  // namespace ascendtile::library

namespace AscendC {

inline constexpr SortConfig DEFAULT_SORT_CONFIG;
inline constexpr TopKConfig defaultTopKConfig;

#define ASCENDTILE_SORT_OPTIONS bool isReuseSource = false, const SortConfig &config = DEFAULT_SORT_CONFIG
#define ASCENDTILE_SORT(temporary, indices, srcIndices)                                                     \
  ascendtile::library::SortValues({dst.operand, indices, src.operand, srcIndices, config.isDescend}, count, \
                                  temporary, site)
#define ASCENDTILE_SORT_FORMS(Buffer, temporary, Tensor)                                                   \
  template <typename T, ASCENDTILE_SORT_OPTIONS>                                                           \
  inline void Sort(Tensor dst, Tensor src, Buffer() uint32_t count, ASCENDTILE_SITE) {                     \
    ASCENDTILE_SORT(temporary, nullptr, nullptr);                                                          \
  }                                                                                                        \
  template <typename T, ASCENDTILE_SORT_OPTIONS>                                                           \
  inline void Sort(Tensor dst, const LocalTensor<uint32_t>& dstIndex, Tensor src, Buffer() uint32_t count, \
                   ASCENDTILE_SITE) {                                                                      \
    ASCENDTILE_SORT(temporary, &dstIndex.operand, nullptr);                                                \
  }                                                                                                        \
  template <typename T, typename U, ASCENDTILE_SORT_OPTIONS>                                               \
  inline void Sort(Tensor dst, const LocalTensor<U>& dstIndex, Tensor src, const LocalTensor<U>& srcIndex, \
                   Buffer() uint32_t count, ASCENDTILE_SITE) {                                             \
    ASCENDTILE_SORT(temporary, &dstIndex.operand, &srcIndex.operand);                                      \
  }                                                                                                        \
  template <typename T, bool isInitIndex, bool isHasfinish, bool isReuseSrc, TopKMode mode,                \
            const TopKConfig& config>                                                                      \
  inline void TopK(Tensor values, const LocalTensor<int32_t>& indices, Tensor src,                         \
                   const LocalTensor<int32_t>& srcIndices, const LocalTensor<bool>& finished,              \
                   Buffer() int32_t k, const TopkTiling&, const TopKInfo& info, bool isLargest = true,     \
                   ASCENDTILE_SITE) {                                                                      \
    if (config.order != TopKOrder::UNSET) isLargest = config.order == TopKOrder::LARGEST;                  \
    ascendtile::library::KeepBest(                                                                         \
        {values.operand, indices.operand, src.operand, isInitIndex ? &srcIndices.operand : nullptr,        \
         isHasfinish ? &finished.operand : nullptr, k, info, mode == TopKMode::TOPK_NSMALL, isLargest,     \
         config.algo == TopKAlgo::RADIX_SELECT},                                                           \
        temporary, site);                                                                                  \
  }
ASCENDTILE_BOTH_FORMS(ASCENDTILE_SORT_FORMS, const LocalTensor<T>&)

}  // namespace AscendC
