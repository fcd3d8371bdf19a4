#include "ascendtile/library/sort.h"

#include "library/routine.h"

namespace ascendtile::library {
namespace {

constexpr uint32_t kWays = AscendC::MRG_SORT_ELEMENT_LEN;

uint32_t ElementsOf(uint32_t records, DType dtype) { return records * kRecordBytes / Bytes(dtype); }

// Merges each four neighbouring runs of `run` records into one.
void MergePass(const Operand& dst, const Operand& src, uint32_t total, uint32_t run) {
  for (uint32_t start = 0; start < total; start += kWays * run) {
    const uint32_t left = total - start, ways = std::min(kWays, DivCeil(left, run));
    const Operand to = Advance(dst, start * kRecordBytes), from = Advance(src, start * kRecordBytes);
    if (ways == 1) {
      Move(to, from, ElementsOf(left, dst.dtype));
      continue;
    }
    Operand lists[kWays] = {from, from, from, from};
    uint16_t lengths[kWays] = {};
    for (uint32_t way = 0; way < ways; ++way) {
      lists[way] = Advance(from, way * run * kRecordBytes);
      lengths[way] = std::min(run, left - way * run);
    }
    MergeRuns(to, lists, {lengths, false, uint16_t((1 << ways) - 1), 1}, kPinned);
  }
  VectorBarrier();
}

bool Begin(Routine& routine, const Operand& scores, const Operand& indices, const Operand& records,
           int32_t repeats) {
  if (!routine.Runs()) return false;
  routine.RequireType(scores);
  routine.RequireRange("repeatTime", repeats, 0, kMaxRepeats);
  if (!repeats) return false;
  routine.Uses("the scores", scores, repeats * kRecordsPerRepeat);
  routine.Uses("the indices", indices, repeats * kRecordsPerRepeat);
  routine.Uses("the sorted records", records, ElementsOf(repeats * kRecordsPerRepeat, records.dtype));
  return true;
}

}  // namespace

void SortRecords(const Operand& dst, const Operand& scores, const Operand& indices, Temporary temporary,
                 int32_t repeats, bool merge, Site site) {
  Routine routine({"Sort", kFloatTypes}, temporary, site);
  if (!Begin(routine, scores, indices, dst, repeats)) return;
  SortRuns(dst, scores, indices, repeats, kPinned);
  VectorBarrier();
  // The inputs have been read, so programs may use their memory as the temporary buffer.
  routine.Releases(scores);
  routine.Releases(indices);
  if (!merge || repeats == 1) return;
  const uint32_t total = repeats * kRecordsPerRepeat, elements = ElementsOf(total, dst.dtype);
  Operand sorted = dst, other = routine.Take(dst.dtype, elements);
  for (uint32_t run = kRecordsPerRepeat; run < total; run *= kWays) {
    MergePass(other, sorted, total, run);
    std::swap(sorted, other);
  }
  Move(dst, sorted, elements);
}

void SplitRecords(const Operand& scores, const Operand& indices, const Operand& records, int32_t repeats,
                  Site site) {
  Routine routine({"Extract", kFloatTypes}, {}, site);
  if (!Begin(routine, scores, indices, records, repeats)) return;
  const uint32_t total = repeats * kRecordsPerRepeat;
  Compact(scores, records, scores.dtype == DType::kF16 ? Pick::kFirstOfFour : Pick::kEven,
          ElementsOf(total, scores.dtype));
  Compact(indices, As(DType::kU32, records), Pick::kOdd, ElementsOf(total, DType::kU32));
}

}  // namespace ascendtile::library
