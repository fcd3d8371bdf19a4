#include "ascendtile/library/reductions.h"

#include "isa/basic/vector/shuffle.h"
#include "library/rows.h"

namespace ascendtile::library {
namespace {

struct FoldSpec {
  RoutineSpec routine;
  VectorOp op;
};

// By `Fold`. Of zeros and ones, "any" is the maximum and "all" the minimum.
constexpr FoldSpec kFolds[] = {
    {{"ReduceSum", {DType::kF32}, kForbidden, kAlwaysReuses}, VectorOp::Add},
    {{"ReduceMean", {DType::kF32}, kForbidden, kAlwaysReuses}, VectorOp::Add},
    {{"ReduceMax", kFloatTypes, kForbidden, kAlwaysReuses}, VectorOp::Max},
    {{"ReduceMin", kFloatTypes, kForbidden, kAlwaysReuses}, VectorOp::Min},
    {{"ReduceProd", {DType::kF32}, kForbidden, kAlwaysReuses}, VectorOp::Mul},
    {{"ReduceAny", {DType::kU8, DType::kF32}, kForbidden, kAlwaysReuses}, VectorOp::Max},
    {{"ReduceAll", {DType::kU8, DType::kF32}, kForbidden, kAlwaysReuses}, VectorOp::Min},
};

ReduceType TypeOf(Fold fold) {
  const VectorOp op = kFolds[int(fold)].op;
  return op == VectorOp::Max ? ReduceType::MAX : op == VectorOp::Min ? ReduceType::MIN : ReduceType::SUM;
}

void FinishMean(Fold fold, const Operand& sums, uint32_t count, uint32_t terms) {
  if (fold == Fold::kMean) Apply(VectorOp::Muls, sums, sums, 1. / terms, count);
}

// The way that needs least temporary space.
void ReduceEachRepeat(Routine& routine, Fold fold, const Operand& dst, const Rows& src, uint32_t rows,
                      uint32_t columns) {
  const uint32_t bytes = PartialBytes(columns, Bytes(dst.dtype)), pitch = bytes / Bytes(dst.dtype);
  const uint32_t batch = routine.Fit(bytes, rows);
  const Rows partials{routine.Take(dst.dtype, batch * pitch), pitch};
  InPieces(rows, batch, [&](uint32_t row, uint32_t count) {
    ReduceRows(TypeOf(fold), At(dst, row), src.From(row), count, columns, partials);
  });
}

void FoldEachRow(Routine& routine, const AxisReduction& reduction, const Operand& dst, const Rows& src) {
  const ReduceType type = TypeOf(reduction.fold);
  const uint32_t rows = reduction.shape[0], columns = reduction.shape[1];
  const uint32_t width = PerRepeat(dst.dtype), perBlock = PerBlock(dst.dtype);
  if (columns <= perBlock) return ReduceShortRows(type, dst, src.first, rows, columns);
  if (columns < width || (columns == width && type == ReduceType::SUM))
    return ReduceRows(type, dst, src, rows, columns, {});
  const Walk walk = type == ReduceType::SUM && src.PitchInBlocks() > UINT8_MAX ? Walk::kAlong : Walk::kDown;
  if (reduction.mayOverwriteSource) return FoldRows(type, dst, src, rows, columns, src, walk);
  // Each batch's results must start a block.
  const uint32_t fitting = routine.UnsharedRoom() / kRepeatBytes;
  const uint32_t batch = fitting >= rows ? rows : fitting / perBlock * perBlock;
  if (!batch) return ReduceEachRepeat(routine, reduction.fold, dst, src, rows, columns);
  const Rows lanes{routine.Take(dst.dtype, batch * width), width};
  InPieces(rows, batch, [&](uint32_t row, uint32_t count) {
    FoldRows(type, At(dst, row), src.From(row), count, columns, lanes, walk);
  });
}

// For a dtype that the instruction lacks, or that is to be added up in a wider one.
void FoldEachRowAs(DType wide, Routine& routine, Fold fold, const Operand& dst, const Rows& src,
                   uint32_t rows, uint32_t columns) {
  const uint32_t batch = PerBlock(dst.dtype);
  const Operand results = routine.Take(wide, batch);
  const Rows copy{routine.Take(wide, columns), 0};
  for (uint32_t first = 0; first < rows; first += batch) {
    const uint32_t count = std::min(batch, rows - first);
    for (uint32_t row = 0; row < count; ++row) {
      Move(copy.first, src.At(first + row), columns);
      ReduceRows(TypeOf(fold), At(results, row), copy, 1, columns, copy);
    }
    FinishMean(fold, results, count, columns);
    Move(At(dst, first), results, count);
  }
}

// No instruction multiplies across lanes: halves of a repeat are multiplied, and then even lanes by odd.
void MultiplyEachRow(Routine& routine, const Operand& dst, const Rows& src, uint32_t rows, uint32_t columns) {
  const uint32_t lanes = PerRepeat(dst.dtype), perBlock = PerBlock(dst.dtype);
  const Operand product = routine.Take(dst.dtype, lanes), even = At(product, perBlock),
                odd = At(even, perBlock);
  for (uint32_t row = 0; row < rows; ++row) {
    Fill(product, 1, lanes);
    for (uint32_t column = 0; column < columns; column += lanes)
      Apply(VectorOp::Mul, product, product, src.At(row, column), std::min(lanes, columns - column));
    for (uint32_t count = lanes / 2; count >= perBlock; count /= 2)
      Apply(VectorOp::Mul, product, product, At(product, count), count);
    for (uint32_t count = perBlock; count > 1; count /= 2) {
      Compact(even, product, Pick::kEven, count);
      Compact(odd, product, Pick::kOdd, count);
      Apply(VectorOp::Mul, product, even, odd, count / 2);
    }
    ReduceRows(ReduceType::MAX, At(dst, row), {product, 0}, 1, 1, {});
  }
}

// Folds the lower half of the rows onto the upper, until one is left. `work` has room for the upper half.
void FoldHalves(VectorOp op, const Operand& dst, Rows src, const Rows& work, uint32_t rows,
                uint32_t columns) {
  for (; rows > 2; rows = DivCeil(rows, 2), src = work) {
    const uint32_t pairs = rows / 2;
    if (rows % 2) Move(work.At(pairs), src.At(pairs), columns);
    Apply(op, work.first, src.first, src.At(rows - pairs), (pairs - 1) * src.pitch + columns);
  }
  Apply(op, dst, src.first, src.At(1), columns);
}

void FoldColumns(Routine& routine, const AxisReduction& reduction, Operand dst, Rows src) {
  const Fold fold = reduction.fold;
  const uint32_t rows = reduction.shape[0];
  uint32_t columns = reduction.shape[1];
  VectorOp op = kFolds[int(fold)].op;
  if (dst.dtype == DType::kU8) {
    op = fold == Fold::kAny ? VectorOp::Or : VectorOp::And;
    dst = As(DType::kU16, dst);
    src = {As(DType::kU16, src.first), src.pitch / 2};
    columns = DivCeil(columns, 2);
  }
  const uint32_t upper = DivCeil(rows, 2) * src.pitch;
  if (rows == 2 || (rows > 2 && reduction.mayOverwriteSource)) {
    FoldHalves(op, dst, src, src, rows, columns);
  } else if (rows > 2 && routine.UnsharedRoom() >= upper * Bytes(dst.dtype)) {
    FoldHalves(op, dst, src, {routine.Take(dst.dtype, upper), src.pitch}, rows, columns);
  } else {
    Move(dst, src.first, columns);
    for (uint32_t row = 1; row < rows; ++row) Apply(op, dst, dst, src.At(row), columns);
  }
  FinishMean(fold, dst, columns, rows);
}

// Adds each row of floats to those after it, in place or not.
void AddDown(const Rows& dst, const Rows& src, uint32_t rows, uint32_t columns) {
  Move(dst.first, src.first, columns);
  for (uint32_t row = 1; row < rows; ++row)
    Apply(VectorOp::Add, dst.At(row), dst.At(row - 1), src.At(row), columns);
}

void RunningSumDown(Routine& routine, const Rows& dst, const Rows& src, uint32_t rows) {
  const uint32_t columns = src.pitch;
  if (dst.first.dtype == DType::kF32) return AddDown(dst, src, rows, columns);
  if (routine.UnsharedRoom() >= rows * columns * sizeof(float)) {
    const Rows floats{routine.Take(DType::kF32, rows * columns), columns};
    MoveMatrix(floats, src, rows, columns);
    AddDown(floats, floats, rows, columns);
    return MoveMatrix(dst, floats, rows, columns);
  }
  const Operand sum = routine.Take(DType::kF32, columns), term = routine.Take(DType::kF32, columns);
  Fill(sum, 0, columns);
  for (uint32_t row = 0; row < rows; ++row) {
    Move(term, src.At(row), columns);
    Apply(VectorOp::Add, sum, sum, term, columns);
    Move(dst.At(row), sum, columns);
  }
}

// Running sums of the first `columns` of each row, added in the order of `RunningSumAlong`, which loses less
// than adding one row after another. Like CANN's, they take about an instruction for each row.
void AddDownByDoubling(const Rows& dst, const Rows& src, uint32_t rows, uint32_t columns) {
  const auto add = [&](const Rows& from, uint32_t first, uint32_t end, uint32_t shift) {
    Apply(VectorOp::Add, dst.At(first), from.At(first), from.At(first - shift),
          (end - first - 1) * dst.pitch + columns);
  };
  Move(dst.first, src.first, columns);
  add(src, 1, rows, 1);
  for (uint32_t shift = 2; shift < rows; shift *= 2) {
    // The last rows come first, since they need the earlier ones as those were.
    for (uint32_t end = rows; end > shift; end -= shift) add(dst, std::max(end - shift, shift), end, shift);
  }
}

// Transposes bands of rows, and adds down their columns. Returns false unless a band fits twice.
bool RunningSumTransposed(Routine& routine, const Rows& dst, const Rows& src, uint32_t rows) {
  const uint32_t columns = src.pitch, padded = AlignUp(columns, kSide);
  const uint32_t fitting = routine.UnsharedRoom() / (2 * padded * sizeof(float)) / kSide * kSide;
  const uint32_t batch = std::min(fitting, AlignUp(rows, kSide));
  if (!batch) return false;
  const Rows terms{routine.Take(DType::kF32, batch * padded), batch};
  const Rows sums{routine.Take(DType::kF32, batch * padded), batch};
  const Rows uprightTerms{sums.first, padded}, uprightSums{terms.first, padded};
  InPieces(rows, batch, [&](uint32_t first, uint32_t count) {
    const auto move = [&](const Rows& to, const Rows& from) {
      if (padded == columns) return MoveMatrix(to, from, count, columns);
      for (uint32_t row = 0; row < count; ++row) Move(to.At(row), from.At(row), columns);
    };
    move(uprightTerms, src.From(first));
    TransposeWhole(terms, uprightTerms, AlignUp(count, kSide), columns);
    AddDownByDoubling(sums, terms, columns, count);
    TransposeWhole(uprightSums, sums, padded, AlignUp(count, kFloatsPerBlock));
    move(dst.From(first), uprightSums);
  });
  return true;
}

// Adds the row to itself shifted by 1, 2, 4 and so on. A block of zeros before it supplies what shifts in.
void RunningSumAlong(Routine& routine, const Rows& dst, const Rows& src, uint32_t rows) {
  if (RunningSumTransposed(routine, dst, src, rows)) return;
  const uint32_t columns = src.pitch, lead = PerBlock(DType::kF32);
  const Operand zeros = routine.Take(DType::kF32, lead + columns), sums = At(zeros, lead);
  const Operand offsets = routine.Take(DType::kI32, columns), shifted = routine.Take(DType::kF32, columns);
  Fill(zeros, 0, lead);
  for (uint32_t row = 0; row < rows; ++row) {
    Move(sums, src.At(row), columns);
    for (uint32_t shift = 1; shift < columns; shift *= 2) {
      Enumerate(offsets, double(lead) - shift, columns);
      Apply(VectorOp::Maxs, offsets, offsets, 0.0, columns);
      Apply(VectorOp::Muls, offsets, offsets, sizeof(float), columns);
      Gather(shifted, zeros, offsets, columns);
      Apply(VectorOp::Add, sums, sums, shifted, columns);
    }
    Move(dst.At(row), sums, columns);
  }
}

void RequireShape(Routine& routine, uint32_t rows, uint32_t columns) {
  routine.RequireRange("number of rows", rows, 1, AscendC::TOTAL_UB_SIZE);
  routine.RequireRange("length of a row", columns, 1, AscendC::TOTAL_UB_SIZE);
}

void FoldMatrix(Routine& routine, const AxisReduction& reduction, const Operand& dst, const Rows& matrix) {
  const Fold fold = reduction.fold;
  const uint32_t rows = reduction.shape[0], columns = reduction.shape[1];
  if (!reduction.lastAxis) return FoldColumns(routine, reduction, dst, matrix);
  if (fold == Fold::kProd) return MultiplyEachRow(routine, dst, matrix, rows, columns);
  if (matrix.first.dtype == DType::kU8)
    return FoldEachRowAs(DType::kF16, routine, fold, dst, matrix, rows, columns);
  FoldEachRow(routine, reduction, dst, matrix);
  FinishMean(fold, dst, rows, columns);
}

// For the dtypes and the unpadded rows that only the 950 takes. A row that starts no block is copied first.
void FoldInRegisters(Routine& routine, const AxisReduction& reduction, const Operand& dst,
                     const Rows& matrix) {
  const uint32_t rows = reduction.shape[0], columns = reduction.shape[1];
  const VectorOp op = kFolds[int(reduction.fold)].op;
  const ReduceType type = op == VectorOp::Add   ? ReduceType::SUM
                          : op == VectorOp::Max ? ReduceType::MAX
                                                : ReduceType::MIN;
  const Operand aligned = routine.Take(dst.dtype, matrix.pitch % PerBlock(dst.dtype) ? columns : 0);
  for (uint32_t row = 0; row < rows; ++row) {
    Operand values = matrix.At(row);
    if (values.address % kBlockBytes)
      CopyAlongAxes(aligned, std::exchange(values, aligned), {{columns, 1, 1}}, kPinned);
    if (reduction.lastAxis) {
      ReduceTensor({type, At(dst, row), values, {}, false}, {Mask::kCount, columns}, 1, 8, kPinned);
    } else {
      row ? Apply(op, dst, dst, values, columns) : Move(dst, values, columns);
    }
  }
  FinishMean(reduction.fold, dst, reduction.lastAxis ? rows : columns, reduction.lastAxis ? columns : rows);
}

}  // namespace

void ReduceAxis(const Operand& dst, const Operand& src, const AxisReduction& reduction, Temporary temporary,
                Site site) {
  const Fold fold = reduction.fold;
  Routine routine(kFolds[int(fold)].routine, temporary, site);
  if (!routine.Runs()) return;
  const DTypes everywhere = kFolds[int(fold)].routine.dtypes;
  routine.RequireTypes(src.dtype);
  const uint32_t rows = reduction.shape[0], columns = reduction.shape[1];
  RequireShape(routine, rows, columns);
  const bool isPacked = !reduction.rowsArePadded && rows > 1 && columns % PerBlock(src.dtype);
  if (isPacked && (!IsOnRegisters() || fold == Fold::kProd))
    routine.RequireWholeBlocks("rows without padding", columns, src.dtype);
  const Rows matrix{src, isPacked ? columns : AlignUp(columns, PerBlock(src.dtype))};
  const uint64_t elements = uint64_t(rows - 1) * matrix.pitch + columns;
  routine.Uses("the source", src, elements);
  routine.Uses("the destination", dst, reduction.lastAxis ? rows : columns);
  routine.RequireApart(dst, src);
  (isPacked || !everywhere.Has(src.dtype) ? FoldInRegisters : FoldMatrix)(routine, reduction, dst, matrix);
  if (reduction.mayOverwriteSource) routine.LoseReusedSource(src, elements);
}

void SumRows(Fold fold, const Operand& dst, const Operand& src, AscendC::SumParams shape, DType accumulator,
             Temporary temporary, Site site) {
  Routine routine({fold == Fold::kSum ? "Sum" : "Mean", kFloatTypes}, temporary, site);
  if (!routine.Runs()) return;
  routine.RequireType(src);
  routine.RequireType(As(accumulator, src), {src.dtype, DType::kF32});
  RequireShape(routine, shape.outter, shape.inner);
  routine.RequireWholeBlocks("`inner`", shape.inner, src.dtype);
  routine.RequireRange("n", shape.n, 1, shape.inner);
  routine.Uses("the source", src, uint64_t(shape.outter - 1) * shape.inner + shape.n);
  routine.Uses("the destination", dst, shape.outter);
  routine.RequireApart(dst, src);
  const Rows matrix{src, shape.inner};
  if (accumulator != src.dtype)
    return FoldEachRowAs(accumulator, routine, fold, dst, matrix, shape.outter, shape.n);
  const Operand partials =
      routine.Take(src.dtype, PartialBytes(shape.n, Bytes(src.dtype)) / Bytes(src.dtype));
  ReduceRowByRow(ReduceType::SUM, dst, matrix, shape.outter, shape.n, partials);
  FinishMean(fold, dst, shape.outter, shape.n);
}

void SumXor(const Operand& dst, const Operand& src0, const Operand& src1, uint32_t count, Temporary temporary,
            Site site) {
  Routine routine({"ReduceXorSum", {DType::kI16}, kForbidden}, temporary, site);
  if (!routine.Runs()) return;
  routine.RequireType(dst);
  RequireShape(routine, 1, count);
  routine.Uses("the source", src0, count);
  routine.Uses("the source", src1, count);
  routine.Uses("the destination", dst, 1);
  for (const Operand* source : {&src0, &src1}) routine.CheckApartOrInPlace(dst, *source);
  const Operand differing = routine.Take(DType::kI16, count), terms = routine.Take(DType::kF32, count);
  const Operand common = As(DType::kI16, terms);
  Apply(VectorOp::Or, differing, src0, src1, count);
  Apply(VectorOp::And, common, src0, src1, count);
  Apply(VectorOp::Not, common, common, count);
  Apply(VectorOp::And, differing, differing, common, count);
  Move(terms, differing, count);
  ReduceRows(ReduceType::SUM, terms, {terms, 0}, 1, count, {terms, 0});
  Move(dst, terms, 1);
}

void RunningSum(const Operand& dst, const Operand& lastRow, const Operand& src, AscendC::CumSumInfo shape,
                const AscendC::CumSumConfig& config, Temporary temporary, Site site) {
  Routine routine({"CumSum", kFloatTypes}, temporary, site);
  if (!routine.Runs()) return;
  routine.RequireType(src);
  RequireShape(routine, shape.outter, shape.inner);
  routine.RequireWholeBlocks("`inner`", shape.inner, src.dtype);
  routine.Uses("the source", src, uint64_t(shape.outter) * shape.inner);
  routine.Uses("the destination", dst, uint64_t(shape.outter) * shape.inner);
  if (config.outputLastRow) routine.Uses("the last row", lastRow, shape.inner);
  const Rows sums{dst, shape.inner};
  (config.isLastAxis ? RunningSumAlong : RunningSumDown)(routine, sums, {src, shape.inner}, shape.outter);
  if (config.outputLastRow) Move(lastRow, sums.At(shape.outter - 1), shape.inner);
}

}  // namespace ascendtile::library
