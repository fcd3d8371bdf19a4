// Full sorts of scores with their indices, in descending order.
#pragma once

#include "ascendtile/library/arguments.h"

namespace ascendtile::library {

// A score and its index take 8 bytes, and a repeat covers 32 such records.
constexpr uint32_t kRecordBytes = 8, kRecordsPerRepeat = 32;

ASCENDTILE_API void SortRecords(const Operand& dst, const Operand& scores, const Operand& indices,
                                Temporary temporary, int32_t repeats, bool merge, Site site);
ASCENDTILE_API void SplitRecords(const Operand& scores, const Operand& indices, const Operand& records,
                                 int32_t repeats, Site site);

}  // namespace ascendtile::library

namespace AscendC {

// This chip sorts plain scores, so there is nothing to prepare.
template <typename T>
inline void Concat(LocalTensor<T>& concat, const LocalTensor<T>& src, const LocalTensor<T>& /*tmp*/,
                   int32_t /*repeatTime*/) {
  concat = src;
}

template <typename T, bool isFullSort>
inline void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& concat, const LocalTensor<uint32_t>& index,
                 const LocalTensor<T>& tmp, int32_t repeatTime, ASCENDTILE_SITE) {
  ascendtile::library::SortRecords(dst.operand, concat.operand, index.operand, tmp, repeatTime, isFullSort,
                                   site);
}

template <typename T>
inline void Extract(const LocalTensor<T>& dstValue, const LocalTensor<uint32_t>& dstIndex,
                    const LocalTensor<T>& sorted, int32_t repeatTime, ASCENDTILE_SITE) {
  ascendtile::library::SplitRecords(dstValue.operand, dstIndex.operand, sorted.operand, repeatTime, site);
}

// The elements of `T` that so many records take.
template <typename T>
constexpr uint32_t GetSortLen(uint32_t records) {
  return records * (ascendtile::library::kRecordBytes / sizeof(T));
}
template <typename T>
constexpr uint32_t GetSortOffset(uint32_t records) {
  return GetSortLen<T>(records);
}

}  // namespace AscendC
