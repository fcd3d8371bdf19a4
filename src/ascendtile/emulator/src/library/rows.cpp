#include "library/rows.h"

namespace ascendtile::library {
namespace {

// Calls `visit(first, count)` for pieces of at most `most`.
template <typename Visit>
void InPieces(uint32_t total, uint32_t most, Visit visit) {
  for (uint32_t first = 0; first < total; first += most) visit(first, std::min(most, total - first));
}

// An instruction can step from row to row only as far as its 8-bit stride reaches.
uint32_t RowsAtOnce(const Rows& a, const Rows& b) {
  return std::max(a.PitchInBlocks(), b.PitchInBlocks()) > UINT8_MAX ? 1 : kMaxRepeats;
}

// One result from each repeat.
void ReduceRepeats(ReduceType type, const Rows& dst, const Rows& src, Mask mask, uint32_t repeats) {
  InPieces(repeats, kMaxRepeats, [&](uint32_t first, uint32_t count) {
    const int32_t dstStride = count > 1 ? dst.pitch : 1, srcStride = count > 1 ? src.PitchInBlocks() : 0;
    ReduceLanes({"ReduceRepeat", type, ReduceGroup::kRepeat, mask, int32_t(count), dstStride, 1, srcStride},
                dst.At(first), src.At(first), kPinned);
  });
}

// Reduces each repeat of each row, stepping along the rows or along the repeats, whichever are more numerous.
void ReduceToPartials(ReduceType type, const Rows& dst, const Rows& src, uint32_t rows, uint32_t columns) {
  const uint32_t lanes = PerRepeat(src.first.dtype), whole = columns / lanes;
  const bool inPlace = dst.first.address == src.first.address;
  if (rows >= whole) {
    for (uint32_t repeat = 0; repeat < whole; ++repeat) {
      ReduceRepeats(type, dst.From(0, repeat), src.From(0, repeat * lanes), lanes, rows);
      if (inPlace) VectorBarrier();
    }
  } else {
    for (uint32_t row = 0; row < rows; ++row) {
      InPieces(whole, kMaxRepeats, [&](uint32_t repeat, uint32_t count) {
        ReduceRepeats(type, {dst.At(row, repeat), 1}, {src.At(row, repeat * lanes), lanes}, lanes, count);
        if (inPlace) VectorBarrier();
      });
    }
  }
  if (columns % lanes)
    ReduceRepeats(type, dst.From(0, whole), src.From(0, whole * lanes), columns % lanes, rows);
  VectorBarrier();
}

}  // namespace

void ApplyPerRow(VectorOp op, const Rows& dst, const Rows& src, const Operand& blocks, uint32_t rows,
                 uint32_t columns) {
  const uint32_t lanes = PerRepeat(blocks.dtype);
  const auto issue = [&](uint32_t row, uint32_t column, uint32_t mask, uint32_t repeats, bool downRows) {
    const Operand from = src.At(row, column), value = Advance(blocks, row * kBlockBytes);
    const AscendC::BinaryRepeatParams along(1, 1, 0, 8, 8, 0);
    const AscendC::BinaryRepeatParams down(1, 1, 0, dst.PitchInBlocks(), src.PitchInBlocks(), 1);
    Elementwise(op, dst.At(row, column), &from, &value, 0, {mask, uint8_t(repeats), downRows ? down : along},
                kPinned);
  };
  if (RowsAtOnce(dst, src) > 1 && rows >= columns / lanes) {
    InPieces(rows, kMaxRepeats, [&](uint32_t row, uint32_t count) {
      InPieces(columns, lanes,
               [&](uint32_t column, uint32_t mask) { issue(row, column, mask, count, true); });
    });
  } else {
    for (uint32_t row = 0; row < rows; ++row) {
      InPieces(columns / lanes, kMaxRepeats,
               [&](uint32_t repeat, uint32_t count) { issue(row, repeat * lanes, lanes, count, false); });
      if (columns % lanes) issue(row, columns / lanes * lanes, columns % lanes, 1, false);
    }
  }
  VectorBarrier();
}

void ApplyPerColumn(VectorOp op, const Rows& rows, const Operand& values, uint32_t count, uint32_t columns) {
  const uint32_t lanes = PerRepeat(values.dtype);
  if (RowsAtOnce(rows, rows) == 1 || count < columns / lanes) {
    for (uint32_t row = 0; row < count; ++row) Apply(op, rows.At(row), rows.At(row), values, columns);
    return;
  }
  const AscendC::BinaryRepeatParams down(1, 1, 1, rows.PitchInBlocks(), rows.PitchInBlocks(), 0);
  InPieces(count, kMaxRepeats, [&](uint32_t row, uint32_t repeats) {
    InPieces(columns, lanes, [&](uint32_t column, uint32_t mask) {
      const Operand own = rows.At(row, column), shared = At(values, column);
      Elementwise(op, own, &own, &shared, 0, {mask, uint8_t(repeats), down}, kPinned);
    });
  });
  VectorBarrier();
}

void MoveRows(const Rows& dst, const Rows& src, uint32_t rows, uint32_t columns, bool repeatBlock) {
  const DType to = dst.first.dtype, from = src.first.dtype;
  InPieces(rows, RowsAtOnce(dst, src), [&](uint32_t row, uint32_t count) {
    const uint16_t dstStride = count > 1 ? dst.PitchInBlocks() : 8,
                   srcStride = count > 1 ? src.PitchInBlocks() : 8;
    const Repeats repeats(columns, count, 1, !repeatBlock, dstStride, srcStride);
    if (to == from)
      CopyLanes(dst.At(row), src.At(row), repeats, kPinned);
    else
      Convert(dst.At(row), src.At(row), NearestMode(to, from), repeats, kPinned);
  });
  VectorBarrier();
}

void ReduceRows(ReduceType type, const Operand& dst, const Rows& src, uint32_t rows, uint32_t columns,
                const Rows& partials) {
  const uint32_t lanes = PerRepeat(dst.dtype);
  if (columns > lanes) {
    ReduceToPartials(type, partials, src, rows, columns);
    return ReduceRows(type, dst, partials, rows, DivCeil(columns, lanes), partials);
  }
  ReduceRepeats(type, {dst, 1}, src, columns, rows);
  VectorBarrier();
}

void FillBlocksWith(const Operand& blocks, const Operand& values, uint32_t count) {
  constexpr uint32_t kPerBrcb = AscendC::BRCB_BROADCAST_NUMBER, kMostAligned = 254;
  const uint32_t perBlock = PerBlock(values.dtype),
                 byBrcb = values.address % kBlockBytes ? 0 : count / kPerBrcb;
  InPieces(byBrcb, kMostAligned, [&](uint32_t first, uint32_t repeats) {
    BroadcastToBlocks(Advance(blocks, first * kPerBrcb * kBlockBytes), At(values, first * kPerBrcb), repeats,
                      {1, 8}, kPinned);
  });
  // For the remaining values `Brcb` would write too much. A repeated maximum over one lane fills exactly one
  // block.
  for (uint32_t index = byBrcb * kPerBrcb; index < count; ++index) {
    const Operand value = At(values, index);
    const uint32_t offset = value.address % kBlockBytes;
    ReduceRepeats(ReduceType::MAX, {Advance(blocks, index * kBlockBytes), 1},
                  {Advance(value, -int64_t(offset)), 0},
                  {Mask::kBits, uint64_t(1) << offset / Bytes(value.dtype)}, perBlock);
  }
  VectorBarrier();
}

void RowBatch::Allocate(Routine& routine, uint32_t copies, std::initializer_list<Operand*> statistics) {
  const auto take = [&](uint32_t pitch) { return Rows{routine.Take(DType::kF32, capacity_ * pitch), pitch}; };
  for (uint32_t copy = 0; copy < copies; ++copy) work[copy] = take(columns_);
  partials_ = take(PartialBytes(columns_, sizeof(float)) / sizeof(float));
  for (Operand* blocks : statistics) *blocks = take(kFloatsPerBlock).first;
  staging_ = take(kFloatsPerBlock).first;
}

void RowBatch::LoadStatistic(const Operand& blocks, const Operand& tensor) const {
  const Operand own = isPacked_ ? As(tensor.dtype, staging_) : Advance(tensor, first_ * kBlockBytes);
  if (isPacked_) FillBlocksWith(own, At(tensor, first_), count_);
  MoveRows({blocks, kFloatsPerBlock}, {own, PerBlock(tensor.dtype)}, count_, kFloatsPerBlock);
}

}  // namespace ascendtile::library
