// The steps of a full sort, which Sort and TopK share.
#pragma once

#include "library/routine.h"

namespace ascendtile::library {

// Puts each index into its proposal: as the label of a float32, or as the y1 and label of a float16. That
// needs `spare`, with an element for each proposal.
void LabelProposals(const Operand& proposals, const Operand& indices, const Operand& spare, uint32_t count);
void SortProposalRuns(const Operand& dst, const Operand& proposals, uint32_t count);
// Merges sorted runs of `run` records back and forth between two buffers. Returns the one that has the
// result.
Operand MergeAll(Operand sorted, Operand other, uint32_t total, uint32_t run);
// Calls `visit(first, repeats)` for as many proposals at a time as one instruction takes.
template <typename Visit>
void ForEachProposalBatch(uint32_t count, Visit visit) {
  constexpr uint32_t kBatch = 128 * kProposalsPerRepeat;
  for (uint32_t first = 0; first < count; first += kBatch)
    visit(first, DivCeil(std::min(kBatch, count - first), kProposalsPerRepeat));
  VectorBarrier();
}

// The fields that hold an index, of four elements of a float16 proposal.
constexpr Pick kIndexOfProposal = Pick(4);

}  // namespace ascendtile::library
