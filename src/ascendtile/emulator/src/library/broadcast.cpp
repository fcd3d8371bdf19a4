#include "ascendtile/library/broadcast.h"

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

void CopyRow(const BroadcastJob& job) {
  const Rows dst = AsWords(job.dst, job.columns), src = AsWords(job.src, 0);
  const uint32_t lanes = PerRepeat(DType::kU16);
  if (!job.rows || job.rows < dst.pitch / lanes) {
    for (uint32_t row = 0; row < job.rows; ++row) Move(dst.At(row), src.first, dst.pitch);
    return;
  }
  for (uint32_t column = 0; column < dst.pitch; column += lanes)
    MoveRows(dst.From(0, column), src.From(0, column), job.rows, std::min(lanes, dst.pitch - column));
}

// Fills a block with each element, and copies that along its row.
void CopyBlocks(Routine& routine, const BroadcastJob& job) {
  constexpr uint32_t kPerBrcb = AscendC::BRCB_BROADCAST_NUMBER, kMostGroups = 127;
  const DType bits = Bytes(job.src.dtype) == 2 ? DType::kU16 : DType::kU32;
  const uint32_t group = PerBlock(bits), lanes = PerRepeat(DType::kU16);
  const uint32_t batch =
      group * routine.Fit(group * kBlockBytes, std::min(DivCeil(job.rows, group), kMostGroups));
  const Operand blocks = routine.Take(bits, batch * group);
  const Rows dst = AsWords(job.dst, job.columns);
  for (uint32_t row = 0; row < job.rows; row += batch) {
    const uint32_t count = std::min(batch, job.rows - row);
    BroadcastToBlocks(blocks, At(As(bits, job.src), row), DivCeil(count, kPerBrcb), {1, 8}, kPinned);
    VectorBarrier();
    for (uint32_t column = 0; column < dst.pitch; column += lanes)
      MoveRows(dst.From(row, column), AsWords(blocks, group), count, std::min(lanes, dst.pitch - column),
               true);
  }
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

// For rows that do not start on blocks, and for bytes, which go by way of half.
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
  return {dst, src, rows, columns, rank == 2 && axis == 0};
}

}  // namespace

void Repeat(const Operand& dst, const Operand& src, const uint32_t* dstShape, const uint32_t* srcShape,
            int rank, int axis, Temporary temporary, Site site) {
  Routine routine({"Broadcast", k16Or32BitTypes | kByteTypes, kForbidden}, temporary, site);
  if (!routine.Runs()) return;
  routine.RequireType(dst);
  const BroadcastJob job = Describe(routine, dst, src, dstShape, srcShape, rank, axis);
  routine.Uses("the source", src, job.SourceCount());
  const uint32_t perBlock = PerBlock(dst.dtype);
  const bool isBytes = Bytes(dst.dtype) == 1, aligned = job.columns % perBlock == 0;
  if (job.repeatsRow && aligned && dst.address == src.address) {
    // The first row is in place already, and CANN only writes the same bits over it.
    routine.CheckInPlace(src.dtype);
    return CopyRow({At(dst, job.columns), src, job.rows - 1, job.columns, true});
  }
  routine.RequireApart(dst, src);
  if (job.repeatsRow && aligned) return CopyRow(job);
  if (job.repeatsRow && job.rows > 1 && job.columns > 1) {
    routine.ReportIllegal(
        Severity::kUndefined, "row length",
        Format("repeats only rows of whole blocks along axis 0, and %u elements of %s are not", job.columns,
               Name(dst.dtype)),
        "pad the row to a multiple of 32 bytes");
  }
  if (job.repeatsRow && job.rows == 1 && !isBytes) return Move(dst, src, job.columns);
  if (!job.repeatsRow && aligned && !isBytes && routine.Room() >= perBlock * kBlockBytes)
    return CopyBlocks(routine, job);
  GatherElements(routine, job);
}

}  // namespace ascendtile::library
