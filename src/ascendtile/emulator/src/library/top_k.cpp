// TopK sorts one row at a time. To find the smallest, it sorts their negatives.

#include <cmath>

#include "ascendtile/library/filters.h"
#include "ascendtile/library/sort.h"
#include "isa/dav2201/framework/steps.h"
#include "library/routine.h"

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
                       job.isSmall ? kRecordsPerRepeat : kLongestRow);
  if (job.shape.inner % kRecordsPerRepeat)
    routine.Refuse(Format("needs inner to be a multiple of 32, not %d", job.shape.inner));
  routine.RequireRange("n", job.shape.n, 1, job.shape.inner);
  routine.RequireRange("k", job.k, 1, job.shape.n);
  if (job.isSmall && job.finished) routine.Refuse("cannot skip finished rows in TOPK_NSMALL mode");
}

}  // namespace

void KeepBest(const Ranking& job, Temporary temporary, Site site) {
  Routine routine({"TopK", kFloatTypes, kForbidden}, temporary, site);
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

  // Once they are sorted in runs, the scores and indices give their room to the merging.
  const Operand room = routine.Take(DType::kU8, inner * kRecordBytes);
  const Operand records = As(dtype, routine.Take(DType::kU8, inner * kRecordBytes));
  const Operand scores = As(dtype, room), indices = At(As(DType::kI32, room), inner);
  Temporary merging;
  merging.start = &room;
  merging.bytes = inner * kRecordBytes;
  const double sign = job.isLargest ? 1 : -1;
  for (uint32_t row = 0; row < rows; ++row) {
    Fill(scores, -INFINITY, inner);
    Apply(VectorOp::Muls, scores, At(job.src, row * inner), sign, job.shape.n);
    if (job.srcIndices) {
      Move(indices, At(*job.srcIndices, job.isSmall ? row * inner : 0), inner);
    } else {
      Enumerate(indices, 0, inner);
    }
    SortRecords(records, scores, As(DType::kU32, indices), merging, repeats, true, site);
    SplitRecords(scores, As(DType::kU32, indices), records, DivCeil(k, kRecordsPerRepeat), site);
    if (!job.isLargest) Apply(VectorOp::Muls, scores, scores, sign, k);
    if (IsFinished(job, row)) Fill(indices, job.shape.n, k);
    StoreRow(job.values, row * valuePitch, scores, k);
    StoreRow(job.indices, row * indexPitch, indices, k);
  }
}

}  // namespace ascendtile::library
