// Sorting and merging. A record has 8 bytes: a score, and an index in the upper four bytes.
#pragma once

#include "ascendtile/vector/repeats.h"

namespace AscendC {

struct MrgSort4Info {
  uint16_t elementLengths[MRG_SORT_ELEMENT_LEN] = {};
  bool ifExhaustedSuspension = false;
  uint16_t validBit = 0;
  uint8_t repeatTimes = 1;

  MrgSort4Info() = default;
  MrgSort4Info(const uint16_t* lengths, bool suspend, uint16_t valid, uint16_t times)
      : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
        ifExhaustedSuspension(suspend),
        validBit(valid),
        repeatTimes(uint8_t(times)) {}
};

template <typename T>
struct MrgSortSrcList {
  LocalTensor<T> src1, src2, src3, src4;

  MrgSortSrcList() = default;
  MrgSortSrcList(const LocalTensor<T>& first, const LocalTensor<T>& second, const LocalTensor<T>& third,
                 const LocalTensor<T>& fourth)
      : src1(first), src2(second), src3(third), src4(fourth) {}
};

}  // namespace AscendC

namespace ascendtile {

ASCENDTILE_API void SortRuns(const Operand& dst, const Operand& scores, const Operand& indices, int32_t times,
                             Site site);
ASCENDTILE_API void MergeRuns(const Operand& dst, const Operand (&lists)[4],
                              const AscendC::MrgSort4Info& info, Site site);
ASCENDTILE_API void MergeProposals(const Operand& dst, const Operand (&lists)[4],
                                   const AscendC::MrgSort4Info& info, Site site);

}  // namespace ascendtile

namespace AscendC {

template <typename T>
inline void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<uint32_t>& src1,
                   int32_t repeatTime, ASCENDTILE_SITE) {
  ascendtile::SortRuns(dst.operand, src0.operand, src1.operand, repeatTime, site);
}

template <typename T>
inline void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& info,
                    ASCENDTILE_SITE) {
  ascendtile::MergeRuns(dst.operand, {src.src1.operand, src.src2.operand, src.src3.operand, src.src4.operand},
                        info, site);
}

// On the 310P this form merges region proposals.
template <typename T, bool isExhaustedSuspension = false>
inline void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const uint16_t* lengths,
                    uint32_t* sortedNum, uint16_t validBit, int32_t repeatTime, ASCENDTILE_SITE) {
  const MrgSort4Info info(lengths, isExhaustedSuspension, validBit, repeatTime);
  (ASCENDTILE_ARCH == 2002 ? ascendtile::MergeProposals : ascendtile::MergeRuns)(
      dst.operand, {src.src1.operand, src.src2.operand, src.src3.operand, src.src4.operand}, info, site);
  if (!isExhaustedSuspension) return;
  const uint64_t taken = ascendtile::ReadVectorResult(ascendtile::VectorResult::kMerged, site);
  for (int list = 0; list < MRG_SORT_ELEMENT_LEN; ++list) sortedNum[list] = uint16_t(taken >> 16 * list);
}

inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth,
                             ASCENDTILE_SITE) {
  const uint64_t taken = ascendtile::ReadVectorResult(ascendtile::VectorResult::kMerged, site);
  first = uint16_t(taken);
  second = uint16_t(taken >> 16);
  third = uint16_t(taken >> 32);
  fourth = uint16_t(taken >> 48);
}

}  // namespace AscendC
