#include "ascendtile/library/sort.h"

#include "library/sorting.h"

namespace ascendtile::library {
namespace {

constexpr uint32_t kWays = AscendC::MRG_SORT_ELEMENT_LEN;

bool HasProposals() { return Core::Current().arch().sortsProposals; }
uint32_t RecordsPerRepeat() { return HasProposals() ? kProposalsPerRepeat : kRecordsPerRepeat; }
uint32_t ElementsOf(uint32_t records, DType dtype) {
  return HasProposals() ? records * kProposalElements : records * kRecordBytes / Bytes(dtype);
}

// Merges each four neighbouring runs of `run` records into one.
void MergePass(const Operand& dst, const Operand& src, uint32_t total, uint32_t run) {
  for (uint32_t start = 0; start < total; start += kWays * run) {
    const uint32_t left = total - start, ways = std::min(kWays, DivCeil(left, run));
    const Operand to = At(dst, ElementsOf(start, dst.dtype)), from = At(src, ElementsOf(start, src.dtype));
    if (ways == 1) {
      Move(to, from, ElementsOf(left, dst.dtype));
      continue;
    }
    Operand lists[kWays] = {from, from, from, from};
    uint16_t lengths[kWays] = {};
    for (uint32_t way = 0; way < ways; ++way) {
      lists[way] = At(from, ElementsOf(way * run, from.dtype));
      lengths[way] = std::min(run, left - way * run);
    }
    (HasProposals() ? MergeProposals : MergeRuns)(to, lists, {lengths, false, uint16_t((1 << ways) - 1), 1},
                                                  kPinned);
  }
  VectorBarrier();
}

bool Begin(Routine& routine, const Operand& scores, const Operand& indices, const Operand& records,
           int32_t repeats, bool areProposals = false) {
  if (!routine.Runs()) return false;
  routine.RequireType(scores);
  routine.RequireRange("repeatTime", repeats, 0, kMaxRepeats);
  if (!repeats) return false;
  const uint32_t total = repeats * RecordsPerRepeat();
  routine.Uses("the scores", scores, areProposals ? ElementsOf(total, scores.dtype) : total);
  if (!HasProposals() || indices.bytes) routine.Uses("the indices", indices, total);
  routine.Uses("the sorted records", records, ElementsOf(total, records.dtype));
  return true;
}

}  // namespace

void LabelProposals(const Operand& proposals, const Operand& indices, const Operand& spare, uint32_t count) {
  const auto fill = [&](const Operand& values, int32_t field) {
    ForEachProposalBatch(count, [&](uint32_t first, uint32_t repeats) {
      FillField(At(proposals, first * kProposalElements), At(values, first), repeats, field, kPinned);
    });
  };
  if (proposals.dtype == DType::kF32) return fill(As(DType::kF32, indices), kLabelField);
  for (const Pick part : {Pick::kEven, Pick::kOdd}) {
    Compact(spare, As(DType::kU16, indices), part, 2 * count);
    fill(As(DType::kF16, spare), part == Pick::kEven ? kY1Field : kLabelField);
  }
}

void SortProposalRuns(const Operand& dst, const Operand& proposals, uint32_t count) {
  ForEachProposalBatch(count, [&](uint32_t first, uint32_t repeats) {
    SortProposals(At(dst, first * kProposalElements), At(proposals, first * kProposalElements), repeats,
                  kPinned);
  });
}

Operand MergeAll(Operand sorted, Operand other, uint32_t total, uint32_t run) {
  for (; run < total; run *= kWays) {
    MergePass(other, sorted, total, run);
    std::swap(sorted, other);
  }
  return sorted;
}

// On the 310P the scores are proposals already, and the indices may be an empty tensor.
void SortRecords(const Operand& dst, const Operand& scores, const Operand& indices, Temporary temporary,
                 int32_t repeats, bool merge, Site site) {
  Routine routine({"Sort", kFloatTypes}, temporary, site);
  if (!Begin(routine, scores, indices, dst, repeats, HasProposals())) return;
  const uint32_t total = repeats * RecordsPerRepeat(), elements = ElementsOf(total, dst.dtype);
  const bool hasIndices = !HasProposals() || indices.bytes;
  if (HasProposals()) {
    if (hasIndices) LabelProposals(scores, indices, dst, total);
    SortProposalRuns(dst, scores, total);
  } else {
    SortRuns(dst, scores, indices, repeats, kPinned);
    VectorBarrier();
  }
  // The inputs have been read, so programs may use their memory as the temporary buffer.
  routine.Releases(scores);
  if (hasIndices) routine.Releases(indices);
  if (!merge || repeats == 1) return;
  Move(dst, MergeAll(dst, routine.Take(dst.dtype, elements), total, RecordsPerRepeat()), elements);
}

void SplitRecords(const Operand& scores, const Operand& indices, const Operand& records, int32_t repeats,
                  Site site) {
  Routine routine({"Extract", kFloatTypes}, {}, site);
  if (!Begin(routine, scores, indices, records, repeats)) return;
  const uint32_t total = repeats * RecordsPerRepeat();
  if (HasProposals()) {
    ExtractField(scores, records, repeats, kScoreField, kPinned);
    VectorBarrier();
    if (!indices.bytes) return;
    if (scores.dtype == DType::kF16)
      return Compact(As(DType::kU16, indices), records, kIndexOfProposal, ElementsOf(total, scores.dtype));
    ExtractField(As(DType::kF32, indices), records, repeats, kLabelField, kPinned);
    return VectorBarrier();
  }
  Compact(scores, records, scores.dtype == DType::kF16 ? Pick::kFirstOfFour : Pick::kEven,
          ElementsOf(total, scores.dtype));
  Compact(indices, As(DType::kU32, records), Pick::kOdd, ElementsOf(total, DType::kU32));
}

}  // namespace ascendtile::library
