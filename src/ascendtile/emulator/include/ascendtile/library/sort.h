// Full sorts of scores with their indices, in descending order.
#pragma once

#include "ascendtile/library/arguments.h"
#include "ascendtile/vector/proposals.h"

namespace ascendtile::library {

// A score and its index take 8 bytes, and a repeat covers 32 such records. The 310P sorts region proposals
// instead, 16 to a repeat.
constexpr uint32_t kRecordBytes = 8, kRecordsPerRepeat = 32;

ASCENDTILE_API void SortRecords(const Operand& dst, const Operand& scores, const Operand& indices,
                                Temporary temporary, int32_t repeats, bool merge, Site site);
ASCENDTILE_API void SplitRecords(const Operand& scores, const Operand& indices, const Operand& records,
                                 int32_t repeats, Site site);

}  // namespace ascendtile::library

namespace AscendC {

// The other chips sort plain scores, so there is nothing to prepare.
template <typename T>
inline void Concat(LocalTensor<T>& concat, const LocalTensor<T>& src, const LocalTensor<T>& tmp,
                   int32_t repeatTime, ASCENDTILE_SITE) {
  if (ASCENDTILE_ARCH == 2002) ProposalConcat(tmp, src, repeatTime, ascendtile::kScoreField, site);
  concat = ASCENDTILE_ARCH == 2002 ? tmp : src;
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
  if (ASCENDTILE_ARCH == 2002) return records * ascendtile::kProposalElements;
  return records * (ascendtile::library::kRecordBytes / sizeof(T));
}
template <typename T>
constexpr uint32_t GetSortOffset(uint32_t records) {
  return GetSortLen<T>(records);
}

}  // namespace AscendC
