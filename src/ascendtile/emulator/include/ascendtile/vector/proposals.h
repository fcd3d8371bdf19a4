// The 310P's region proposals. Each has eight elements: x1, y1, x2, y2, a score, a label, and two unused.
#pragma once

#include "ascendtile/vector/sort.h"

namespace ascendtile {

constexpr uint32_t kProposalElements = 8, kProposalsPerRepeat = 16;
constexpr int32_t kY1Field = 1, kScoreField = 4, kLabelField = 5;

ASCENDTILE_API void FillField(const Operand& proposals, const Operand& values, int32_t times, int32_t field,
                              Site site);
ASCENDTILE_API void ExtractField(const Operand& values, const Operand& proposals, int32_t times,
                                 int32_t field, Site site);
ASCENDTILE_API void SortProposals(const Operand& dst, const Operand& src, int32_t times, Site site);

}  // namespace ascendtile

namespace AscendC {

template <typename T>
inline void ProposalConcat(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime,
                           int32_t modeNumber, ASCENDTILE_SITE) {
  ascendtile::FillField(dst.operand, src.operand, repeatTime, modeNumber, site);
}

template <typename T>
inline void ProposalExtract(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime,
                            int32_t modeNumber, ASCENDTILE_SITE) {
  ascendtile::ExtractField(dst.operand, src.operand, repeatTime, modeNumber, site);
}

template <typename T>
inline void RpSort16(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime,
                     ASCENDTILE_SITE) {
  ascendtile::SortProposals(dst.operand, src.operand, repeatTime, site);
}

template <typename T>
inline void MrgSort4(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& info,
                     ASCENDTILE_SITE) {
  ascendtile::MergeProposals(
      dst.operand, {src.src1.operand, src.src2.operand, src.src3.operand, src.src4.operand}, info, site);
}

}  // namespace AscendC
