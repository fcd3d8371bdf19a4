// TopK sorts one long row at a time, or many short ones. To find the smallest, it sorts their negatives.

#include <cmath>

#include "ascendtile/library/filters.h"
#include "ascendtile/library/sort.h"
#include "isa/basic/framework/steps.h"
#include "isa/basic/vector/shuffle.h"
#include "library/radix_sort.h"
#include "library/rows.h"
#include "library/sorting.h"

namespace ascendtile::library {
namespace {

constexpr int32_t kLongestRow = 4096;

// Rows that do not start blocks are written by the scalar pipe.
void StoreRow(const Operand& dst, uint32_t first, const Operand& src, uint32_t count) {
  if (first % PerBlock(dst.dtype) == 0) return Move(At(dst, first), src, count);
  Handshake(PIPE_V, PIPE_S, kPinned);
  for (uint32_t index = 0, bits = 0; index < count; ++index) {
    ReadScalar(src, index, &bits, Bits(src.dtype), kPinned);
    WriteScalar(dst, first + index, &bits, Bits(src.dtype), kPinned);
  }
  Handshake(PIPE_S, PIPE_V, kPinned);
}

bool IsFinished(const Ranking& job, int32_t row) {
  if (!job.finished) return false;
  Handshake(PIPE_V, PIPE_S, kPinned);
  return TensorOf<uint8_t>(*job.finished).GetValue(row, kPinned);
}

void CheckShape(Routine& routine, const Ranking& job) {
  routine.RequireType(job.src);
  routine.RequireRange("outter", job.shape.outter, 1, AscendC::TOTAL_UB_SIZE);
  routine.RequireRange("inner", job.shape.inner, kRecordsPerRepeat,
                       job.isSmall     ? kRecordsPerRepeat
                       : job.isByRadix ? INT32_MAX
                                       : kLongestRow);
  if (job.shape.inner % kRecordsPerRepeat)
    routine.Refuse(Format("needs inner to be a multiple of 32, not %d", job.shape.inner));
  routine.RequireRange("n", job.shape.n, 1, job.shape.inner);
  routine.RequireRange("k", job.k, 1, job.shape.n);
  if (job.isSmall && job.finished) routine.Refuse("cannot skip finished rows in TOPK_NSMALL mode");
}

bool SortsSource(const Ranking& job) { return job.isLargest && job.shape.n == job.shape.inner; }

// What to sort for `count` rows: the source, or a copy in `room` whose padding comes last. Several rows are
// taken only if they are short.
Operand ScoresOf(const Ranking& job, uint32_t row, uint32_t count, const Operand& room) {
  const uint32_t inner = job.shape.inner, used = job.shape.n;
  const Operand src = At(job.src, row * inner);
  if (SortsSource(job)) return src;
  if (used < inner) Fill(room, -INFINITY, count * inner);
  const uint16_t pitch = inner / PerBlock(src.dtype);
  Elementwise(VectorOp::Muls, room, &src, nullptr, Encode(src.dtype, job.isLargest ? 1 : -1),
              count == 1 ? Repeats(used) : Repeats(used, count, 1, 1, pitch, pitch), kPinned);
  VectorBarrier();
  return room;
}

// Packs the best of each row's sorted records.
void Unpack(const Ranking& job, const Operand& values, const Operand& indices, const Operand& records,
            uint16_t rows) {
  const uint32_t size = Bytes(values.dtype), bytes = job.k * kRecordBytes;
  Compact(values, records, size == 2 ? Pick::kFirstOfFour : Pick::kEven, bytes / size, {1, rows, 8, 0});
  Compact(indices, As(DType::kU32, records), Pick::kOdd, bytes / sizeof(uint32_t), {1, rows, 8, 0});
  if (!job.isLargest) Apply(VectorOp::Muls, values, values, -1.0, rows * job.k);
}

// One repeat sorts each row. Returns false unless enough rows fit for each batch's results to start a block.
bool RankShortRows(Routine& routine, const Ranking& job) {
  constexpr uint32_t kGroup = 16;
  const DType dtype = job.src.dtype;
  const uint32_t rows = job.shape.outter, inner = kRecordsPerRepeat;
  const uint32_t each =
      kRecordBytes + (SortsSource(job) ? 0 : Bytes(dtype)) + (job.srcIndices ? 0 : sizeof(int32_t));
  const uint32_t fitting = std::min(routine.UnsharedRoom() / (each * inner), kMaxRepeats);
  const uint32_t batch = fitting >= rows ? rows : fitting / kGroup * kGroup;
  if (!batch) return false;
  const Operand records = As(dtype, routine.Take(DType::kU8, batch * inner * kRecordBytes));
  const Operand room = routine.Take(dtype, SortsSource(job) ? 0 : batch * inner);
  const Rows numbers{routine.Take(DType::kI32, job.srcIndices ? 0 : batch * inner), inner};
  if (!job.srcIndices) {
    Enumerate(numbers.first, 0, inner);
    MoveRows(numbers.From(1), {numbers.first, 0}, batch - 1, inner);
  }
  InPieces(rows, batch, [&](uint32_t row, uint32_t count) {
    const Operand indices = job.srcIndices ? At(*job.srcIndices, row * inner) : numbers.first;
    SortRuns(records, ScoresOf(job, row, count, room), As(DType::kU32, indices), count, kPinned);
    VectorBarrier();
    Unpack(job, At(job.values, row * job.k), At(job.indices, row * job.k), records, count);
  });
  return true;
}

// The 310P sorts each row as proposals, between two buffers. The one that is idle holds what else a step
// needs.
void RankProposals(Routine& routine, const Ranking& job, uint32_t valuePitch, uint32_t indexPitch) {
  const DType dtype = job.src.dtype;
  const uint32_t inner = job.shape.inner, elements = inner * kProposalElements, k = job.k;
  const Operand first = routine.Take(dtype, elements), second = routine.Take(dtype, elements);
  for (uint32_t row = 0; row < uint32_t(job.shape.outter); ++row) {
    const Operand scores = ScoresOf(job, row, 1, second), numbers = As(DType::kI32, At(second, 2 * inner));
    ForEachProposalBatch(inner, [&](uint32_t at, uint32_t repeats) {
      FillField(At(first, at * kProposalElements), At(scores, at), repeats, kScoreField, kPinned);
    });
    if (!job.srcIndices) Enumerate(numbers, 0, inner);
    LabelProposals(first, job.srcIndices ? At(*job.srcIndices, job.isSmall ? row * inner : 0) : numbers,
                   second, inner);
    SortProposalRuns(second, first, inner);
    const Operand sorted = MergeAll(second, first, inner, kProposalsPerRepeat);
    const Operand values = sorted.address == first.address ? second : first,
                  indices = As(DType::kI32, At(values, inner));
    ForEachProposalBatch(k, [&](uint32_t at, uint32_t repeats) {
      const Operand from = At(sorted, at * kProposalElements);
      ExtractField(At(values, at), from, repeats, kScoreField, kPinned);
      if (dtype == DType::kF32) ExtractField(As(dtype, At(indices, at)), from, repeats, kLabelField, kPinned);
    });
    if (dtype == DType::kF16)
      Compact(As(DType::kU16, indices), sorted, kIndexOfProposal, k * kProposalElements);
    if (!job.isLargest) Apply(VectorOp::Muls, values, values, -1.0, k);
    if (IsFinished(job, row)) Fill(indices, job.shape.n, k);
    StoreRow(job.values, row * valuePitch, values, k);
    StoreRow(job.indices, row * indexPitch, indices, k);
  }
}

void RankByRadix(Routine& routine, const Ranking& job, uint32_t valuePitch, uint32_t indexPitch) {
  RadixSorter sorter(routine, job.shape.n);
  const Operand sorted = routine.Take(job.src.dtype, job.shape.n);
  for (int32_t row = 0; row < job.shape.outter; ++row) {
    sorter.Sort(sorted, At(job.src, row * job.shape.inner), job.isLargest);
    CopyAlongAxes(At(job.values, row * valuePitch), sorted, {{uint32_t(job.k), 1, 1}}, kPinned);
    const Operand indices = At(job.indices, row * indexPitch),
                  labels =
                      At(job.srcIndices ? *job.srcIndices : indices, job.isSmall * row * job.shape.inner);
    sorter.StoreIndices(indices, job.srcIndices ? &labels : nullptr, job.k);
    if (IsFinished(job, row)) Fill(indices, job.shape.n, job.k);
  }
}

}  // namespace

void KeepBest(const Ranking& job, Temporary temporary, Site site) {
  Routine routine({"TopK", job.isByRadix ? opcodes::kRealTypes : kFloatTypes, kForbidden}, temporary, site);
  if (!routine.Runs()) return;
  CheckShape(routine, job);
  const uint32_t rows = job.shape.outter, inner = job.shape.inner, k = job.k,
                 repeats = inner / kRecordsPerRepeat;
  const DType dtype = job.src.dtype;
  const uint32_t valuePitch = job.isSmall ? k : AlignUp(k, PerBlock(dtype));
  const uint32_t indexPitch = job.isSmall ? k : AlignUp(k, PerBlock(DType::kI32));
  routine.Uses("the values", job.values, uint64_t(rows - 1) * valuePitch + k);
  routine.Uses("the indices", job.indices, uint64_t(rows - 1) * indexPitch + k);
  routine.Uses("the source", job.src, uint64_t(rows) * inner);
  if (job.srcIndices)
    routine.Uses("the source's indices", *job.srcIndices, job.isSmall ? rows * inner : inner);
  if (job.finished) routine.Uses("finishLocal", *job.finished, rows);
  routine.RequireApart(job.values, job.src);
  routine.CheckApart(job.values, job.indices);
  routine.CheckApartOrInPlace(job.indices, job.src);
  if (job.srcIndices) routine.CheckApartOrInPlace(job.indices, *job.srcIndices);

  if (job.isByRadix) return RankByRadix(routine, job, valuePitch, indexPitch);
  if (routine.core.arch().sortsProposals) return RankProposals(routine, job, valuePitch, indexPitch);
  if (job.isSmall && RankShortRows(routine, job)) return;

  // Once they are sorted in runs, the scores and indices give their room to the merging.
  const Operand room = routine.Take(DType::kU8, inner * kRecordBytes);
  const Operand records = As(dtype, routine.Take(DType::kU8, inner * kRecordBytes));
  const Operand scores = As(dtype, room), indices = At(As(DType::kI32, room), inner);
  Temporary merging;
  merging.start = &room;
  merging.bytes = inner * kRecordBytes;
  const bool keepsNumbers = !job.srcIndices && routine.UnsharedRoom() >= inner * sizeof(int32_t);
  const Operand numbers = keepsNumbers ? routine.Take(DType::kI32, inner) : indices;
  for (uint32_t row = 0; row < rows; ++row) {
    if (!job.srcIndices && !(row && keepsNumbers)) Enumerate(numbers, 0, inner);
    const Operand labels = job.srcIndices ? At(*job.srcIndices, job.isSmall ? row * inner : 0) : numbers;
    SortRecords(records, ScoresOf(job, row, 1, scores), As(DType::kU32, labels), merging, repeats, true,
                site);
    const Operand bestValues = job.isSmall ? scores : At(job.values, row * valuePitch);
    const Operand bestIndices = job.isSmall ? indices : At(job.indices, row * indexPitch);
    Unpack(job, bestValues, bestIndices, records, 1);
    if (IsFinished(job, row)) Fill(bestIndices, job.shape.n, k);
    if (!job.isSmall) continue;
    StoreRow(job.values, row * k, scores, k);
    StoreRow(job.indices, row * k, indices, k);
  }
}

}  // namespace ascendtile::library
