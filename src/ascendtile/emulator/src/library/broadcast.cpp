#include "ascendtile/library/broadcast.h"

#include "isa/basic/vector/shuffle.h"
#include "library/rows.h"

namespace ascendtile::library {
namespace {

struct BroadcastJob {
  Operand dst, src;
  uint32_t rows, columns;
  bool repeatsRow;  // Otherwise each row is one element of the source.

  uint32_t SourceCount() const { return repeatsRow ? columns : rows; }
};

// The same memory in elements of 16 bits, which every instruction that moves data takes.
Rows AsWords(const Operand& first, uint32_t pitch) {
  return {As(DType::kU16, first), pitch * Bytes(first.dtype) / 2};
}

// A short row goes to eight rows at a time, a block of each in every repeat.
void CopyRow(const BroadcastJob& job) {
  const Rows dst = AsWords(job.dst, job.columns);
  const Operand src = As(DType::kU16, job.src);
  const uint32_t blocks = dst.PitchInBlocks(), perBlock = PerBlock(DType::kU16);
  if (job.rows > 1 && blocks < kMaxRepeats) {
    InPieces(job.rows, 8, [&](uint32_t row, uint32_t count) {
      CopyLanes(dst.At(row), src, Repeats(count * perBlock, blocks, blocks, 0, 1, 1), kPinned);
    });
  } else {
    for (uint32_t row = 0; row < job.rows; ++row)
      Elementwise(VectorOp::Or, dst.At(row), &src, &src, 0, Repeats(dst.pitch), kPinned);
  }
  VectorBarrier();
}

// Copies a block along each row. In counter mode, one repeat of `Copy` is a whole row.
void RepeatBlocks(const Rows& dst, const Operand& blocks, uint32_t rows, uint32_t columns) {
  InPieces(rows, kMaxRepeats, [&](uint32_t row, uint32_t count) {
    AscendC::SetMaskCount(kPinned);
    CopyLanes(dst.At(row), Advance(blocks, row * kBlockBytes),
              Repeats({Mask::kCount, columns}, count, 1, 0, count > 1 ? dst.PitchInBlocks() : 0, 1), kPinned);
  });
  VectorBarrier();
}

// Fills a block with each element, and copies that along its row. Rows that do not start blocks are made with
// padding, and then closed up. Returns false if the temporary space is too small.
bool CopyColumn(Routine& routine, const BroadcastJob& job) {
  constexpr uint32_t kPerBrcb = AscendC::BRCB_BROADCAST_NUMBER, kMostGroups = 127;
  const Operand dst = AsUnsigned(job.dst), src = AsUnsigned(job.src);
  // A batch is whole groups of rows, so that it starts a block in both tensors.
  const uint32_t group = PerBlock(dst.dtype), pitch = AlignUp(job.columns, group);
  const uint32_t paddedBytes = job.rows > 1 && pitch != job.columns ? pitch * Bytes(dst.dtype) : 0;
  const uint32_t groupBytes = group * kBlockBytes + std::min(group, job.rows) * paddedBytes;
  const uint32_t groups = std::min({routine.Room() / groupBytes, DivCeil(job.rows, group), kMostGroups});
  if (!groups) return false;
  const Operand blocks = routine.Take(dst.dtype, groups * group * group);
  const Rows padded{routine.Take(dst.dtype, paddedBytes ? std::min(groups * group, job.rows) * pitch : 0),
                    pitch};
  InPieces(job.rows, groups * group, [&](uint32_t row, uint32_t count) {
    const Rows own{At(dst, row * job.columns), job.columns};
    BroadcastToBlocks(blocks, At(src, row), DivCeil(count, kPerBrcb), {1, 8}, kPinned);
    VectorBarrier();
    if (!paddedBytes) return RepeatBlocks(own, blocks, count, job.columns);
    RepeatBlocks(padded, blocks, count, pitch);
    Compact(own.first, padded.first, Pick::kAll, job.columns,
            {1, uint16_t(count), uint16_t(padded.PitchInBlocks()), 0});
  });
  return true;
}

// Where in the source, in bytes, each of `count` elements from `start` on comes from.
void ComputeOffsets(const BroadcastJob& job, const Operand& offsets, const Operand& work, uint32_t start,
                    uint32_t count, uint32_t elementBytes) {
  // Floats hold these integers exactly, and the added 0.5 keeps a quotient from rounding to below a whole
  // number.
  Enumerate(work, start + .5, count);
  Apply(VectorOp::Muls, work, work, 1. / job.columns, count);
  Cast(offsets, work, RoundMode::CAST_FLOOR, count);
  if (job.repeatsRow) {
    const Operand index = As(DType::kI32, work);
    Apply(VectorOp::Muls, offsets, offsets, job.columns, count);
    Enumerate(index, start, count);
    Apply(VectorOp::Sub, offsets, index, offsets, count);
  }
  Apply(VectorOp::Muls, offsets, offsets, elementBytes, count);
}

// The slow way, which needs little temporary space. Bytes go by way of half.
void GatherElements(Routine& routine, const BroadcastJob& job) {
  constexpr uint32_t kUnit = 32, kMostUnits = 256;
  const bool isBytes = Bytes(job.src.dtype) == 1;
  Operand src = job.src;
  if (isBytes) Move(src = routine.Take(DType::kF16, job.SourceCount()), job.src, job.SourceCount());
  const uint32_t total = job.rows * job.columns;
  const uint32_t chunk =
      kUnit * routine.Fit(kUnit * 2 * sizeof(float), std::min(DivCeil(total, kUnit), kMostUnits));
  const Operand offsets = routine.Take(DType::kI32, chunk), work = routine.Take(DType::kF32, chunk);
  for (uint32_t start = 0; start < total; start += chunk) {
    const uint32_t count = std::min(chunk, total - start);
    const Operand dst = At(job.dst, start), gathered = isBytes ? As(DType::kF16, work) : dst;
    ComputeOffsets(job, offsets, work, start, count, Bytes(src.dtype));
    Gather(gathered, src, offsets, count);
    Move(dst, gathered, count);
  }
}

void Spread(Routine& routine, const BroadcastJob& job) {
  const bool isBytes = Bytes(job.dst.dtype) == 1;
  if (job.repeatsRow && job.columns % PerBlock(job.dst.dtype) == 0) return CopyRow(job);
  if (job.repeatsRow && job.rows == 1 && !isBytes) return Move(job.dst, job.src, job.columns);
  if (job.repeatsRow || isBytes || !CopyColumn(routine, job)) GatherElements(routine, job);
}

// No instruction spreads bytes, so CANN spreads them as halves. Returns false if those do not fit.
bool SpreadAsHalves(Routine& routine, const BroadcastJob& job) {
  constexpr uint32_t kLeastForSpreading = 512;
  const uint32_t sources = job.SourceCount(), total = job.rows * job.columns;
  const uint32_t bytes = AlignUp(2 * sources, kBlockBytes) + AlignUp(2 * total, kBlockBytes);
  if (routine.UnsharedRoom() < bytes + kLeastForSpreading) return false;
  const Operand src = routine.Take(DType::kF16, sources), dst = routine.Take(DType::kF16, total);
  Move(src, job.src, sources);
  Spread(routine, {dst, src, job.rows, job.columns, job.repeatsRow});
  Move(job.dst, dst, total);
  return true;
}

BroadcastJob Describe(Routine& routine, const Operand& dst, const Operand& src, const uint32_t* to,
                      const uint32_t* from, int rank, int axis) {
  routine.RequireRange("dim", rank, 1, 2);
  routine.RequireRange("axis", axis, 0, rank - 1);
  for (int at = 0; at < rank; ++at) {
    routine.RequireRange("extent of the destination", to[at], 1, AscendC::TOTAL_UB_SIZE);
    if (from[at] == to[at] || (at == axis && from[at] == 1)) continue;
    routine.Refuse(
        Format("cannot make %u elements into %u along axis %d", from[at], to[at], at),
        Format("the source must have 1 along axis %d, and otherwise the destination's shape", axis));
  }
  const uint32_t rows = rank == 2 ? to[0] : 1, columns = to[rank - 1];
  routine.Uses("the destination", dst, uint64_t(rows) * columns);
  if (from[axis] == to[axis]) return {dst, src, 1, rows * columns, true};
  if (from[0] * from[rank - 1] == 1) return {dst, src, 1, rows * columns, false};
  return {dst, src, rows, columns, rank == 2 && axis == 0};
}

}  // namespace

void RepeatAlongAxes(const Operand& dst, const Operand& src, const uint32_t* dstShape,
                     const uint32_t* srcShape, int rank, Site site) {
  Routine routine({"Broadcast", opcodes::kMovedTypes}, {}, site);
  if (!routine.Runs()) return;
  routine.RequireType(dst);
  routine.RequireRange("rank", rank, 1, 9);
  std::vector<CopyAxis> axes;
  int64_t dstCount = 1, srcCount = 1;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const uint32_t to = dstShape[axis], from = srcShape[axis];
    if (from != to && from != 1)
      routine.Refuse(Format("cannot make %u elements into %u along axis %d", from, to, axis));
    axes.push_back({to, dstCount, from == to ? srcCount : 0});
    dstCount *= to, srcCount *= from;
    routine.RequireRange("size of the destination", dstCount, 1, INT32_MAX);
  }
  routine.Uses("the destination", dst, dstCount);
  routine.Uses("the source", src, srcCount);
  // One element, or one row, is in a register before the first store.
  const bool repeatsRow = std::equal(srcShape + 1, srcShape + rank, dstShape + 1);
  if (dst.address != src.address || (srcCount > 1 && !repeatsRow)) routine.RequireApart(dst, src);
  CopyAlongAxes(dst, src, axes, kPinned);
}

void Repeat(const Operand& dst, const Operand& src, const uint32_t* dstShape, const uint32_t* srcShape,
            int rank, int axis, Temporary temporary, Site site) {
  if (IsOnRegisters()) return RepeatAlongAxes(dst, src, dstShape, srcShape, rank, site);
  Routine routine({"Broadcast", k16Or32BitTypes | kByteTypes, kForbidden}, temporary, site);
  if (!routine.Runs()) return;
  routine.RequireType(dst);
  const BroadcastJob job = Describe(routine, dst, src, dstShape, srcShape, rank, axis);
  routine.Uses("the source", src, job.SourceCount());
  const bool aligned = job.columns % PerBlock(dst.dtype) == 0;
  if (job.repeatsRow && aligned && dst.address == src.address) {
    // The first row is in place already, and CANN only writes the same bits over it.
    routine.CheckInPlace(src.dtype);
    return CopyRow({At(dst, job.columns), src, job.rows - 1, job.columns, true});
  }
  routine.RequireApart(dst, src);
  if (job.repeatsRow && !aligned && job.rows > 1) {
    routine.ReportIllegal(
        Severity::kUndefined, "row length",
        Format("repeats only rows of whole blocks along axis 0, and %u elements of %s are not", job.columns,
               Name(dst.dtype)),
        "pad the row to a multiple of 32 bytes");
  }
  if (Bytes(dst.dtype) > 1 || !SpreadAsHalves(routine, job)) Spread(routine, job);
}

}  // namespace ascendtile::library
