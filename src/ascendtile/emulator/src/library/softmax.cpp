// The softmax family.
#include "ascendtile/library/softmax.h"

#include "isa/dav2201/framework/steps.h"
#include "library/rows.h"

namespace ascendtile::library {
namespace {

// By `SoftmaxKind`.
constexpr RoutineSpec kSpecs[] = {{"SoftMax", kFloatTypes},         {"LogSoftMax", kFloatTypes, kForbidden},
                                  {"SimpleSoftMax", kFloatTypes},   {"SoftmaxFlashV2", kFloatTypes},
                                  {"SoftmaxFlashV2", kFloatTypes},  {"SoftmaxGrad", kFloatTypes},
                                  {"SoftmaxGradFront", kFloatTypes}};
constexpr uint32_t kNzColumns = AscendC::BLOCK_CUBE;

struct Shape {
  uint32_t rows, columns, usedColumns;
  bool isNz;

  // The `kNzColumns` columns from `column` on, of a matrix in the NZ format.
  Rows Strip(const Operand& matrix, uint32_t column) const { return {At(matrix, column * rows), kNzColumns}; }
};

AscendC::SoftMaxShapeInfo FromLabel(const AscendC::ShapeInfo& label) {
  const auto leading = [](const uint32_t* extents, int rank) {
    uint32_t product = 1;
    for (int axis = 0; axis < rank - 1; ++axis) product *= extents[axis];
    return product;
  };
  const int rank = label.shapeDim, original = label.originalShapeDim;
  return {leading(label.shape, rank), label.shape[rank - 1], leading(label.originalShape, original),
          original ? label.originalShape[original - 1] : 0};
}

Shape FindShape(Routine& routine, const SoftmaxLayout& layout, DType dtype) {
  AscendC::SoftMaxShapeInfo info = layout.info;
  if (!info.srcM || !info.srcK) {
    const bool labelled = layout.label && layout.label->shapeDim;
    info = labelled ? FromLabel(*layout.label)
                    : AscendC::SoftMaxShapeInfo{layout.tilingRows, layout.tilingColumns};
  }
  if (!info.srcM || !info.srcK)
    routine.Refuse("is not told the shape of its source",
                   "pass a SoftMaxShapeInfo, or a tiling that the host filled");
  if (layout.config.oriSrcM && layout.config.oriSrcK) info.oriSrcK = layout.config.oriSrcK;
  routine.RequireRange("oriSrcM", info.oriSrcM, 0, info.srcM);
  routine.RequireRange("oriSrcK", info.oriSrcK, 0, info.srcK);
  routine.RequireWholeBlocks("a row", info.srcK, dtype);
  if (layout.isNz && info.srcK % kNzColumns)
    routine.Refuse("needs a multiple of 16 columns in the NZ format");
  return {info.srcM, info.srcK, info.oriSrcK ? info.oriSrcK : info.srcK, layout.isNz};
}

class SoftmaxBatch : public RowBatch {
 public:
  SoftmaxBatch(Routine& routine, const Shape& shape, uint32_t copies, bool packedStatistics)
      : RowBatch(shape.rows, shape.columns, packedStatistics), shape_(shape) {
    capacity_ = routine.Fit(SoftmaxRowBytes(shape.columns, copies), shape.rows);
    if (capacity_ < shape.rows && capacity_ > kFloatsPerBlock) capacity_ -= capacity_ % kFloatsPerBlock;
    Allocate(routine, copies, {&max, &sum, &earlier});
  }

  // The rows in float: where they are, or else in `room`.
  Rows Load(const Operand& matrix, const Rows& room) const {
    const Rows rows{Own(matrix), shape_.columns};
    if (!shape_.isNz && matrix.dtype == DType::kF32) return rows;
    if (!shape_.isNz) Move(room.first, rows.first, Elements());
    for (uint32_t column = 0; shape_.isNz && column < shape_.columns; column += kNzColumns)
      MoveRows(room.From(0, column), shape_.Strip(matrix, column).From(first_), count_, kNzColumns);
    return room;
  }

  void Store(const Operand& matrix) const {
    if (!shape_.isNz) return Move(Own(matrix), work[0].first, Elements());
    for (uint32_t column = 0; column < shape_.columns; column += kNzColumns)
      MoveRows(shape_.Strip(matrix, column).From(first_), work[0].From(0, column), count_, kNzColumns);
  }

  void StoreStatistic(const Operand* tensor, const Operand& blocks) const {
    if (!tensor) return;
    const Rows own{isPacked_ ? As(tensor->dtype, staging_) : Advance(*tensor, first_ * kBlockBytes),
                   PerBlock(tensor->dtype)};
    MoveRows(own, {blocks, kFloatsPerBlock}, count_, own.pitch, true);
    if (isPacked_) ReduceRows(ReduceType::MAX, At(*tensor, first_), own, count_, 1, {});
  }

  void Reduce(ReduceType type, const Operand& blocks, const Rows& rows) const {
    ReduceRows(type, staging_, rows, count_, shape_.usedColumns, partials_);
    FillBlocksWith(blocks, staging_, count_);
  }

  // work = op(rows, each row's statistic)
  void Combine(VectorOp op, const Rows& rows, const Operand& blocks) const {
    ApplyPerRow(op, work[0], rows, blocks, count_, shape_.columns);
  }

  // work = exp(rows - max)
  void Exponentiate(const Rows& rows) const {
    Combine(VectorOp::Sub, rows, max);
    Apply(VectorOp::Exp, work[0].first, work[0].first, Elements());
  }

  Operand max, sum, earlier;

 private:
  Shape shape_;
};

void Forward(SoftmaxKind kind, const SoftmaxBatch& batch, const Rows& x, const Statistics& statistics) {
  batch.Reduce(ReduceType::MAX, batch.max, x);
  batch.Exponentiate(x);
  batch.Reduce(ReduceType::SUM, batch.sum, batch.work[0]);
  batch.StoreStatistic(statistics.max, batch.max);
  batch.StoreStatistic(statistics.sum, batch.sum);
  if (kind == SoftmaxKind::kFlashFirst) return;
  batch.Combine(VectorOp::Div, batch.work[0], batch.sum);
  if (kind != SoftmaxKind::kLog) return;
  Apply(VectorOp::Ln, batch.work[0].first, batch.work[0].first, batch.Elements());
  Apply(VectorOp::Muls, batch.work[0].first, batch.work[0].first, 0.4342944819032518, batch.Elements());
}

void Normalise(const SoftmaxBatch& batch, const Rows& x, const Statistics& statistics) {
  batch.LoadStatistic(batch.max, *statistics.inMax);
  batch.LoadStatistic(batch.sum, *statistics.inSum);
  batch.Exponentiate(x);
  batch.Combine(VectorOp::Div, batch.work[0], batch.sum);
}

// The outputs may be the inputs, so each is read before it is written.
void Update(const SoftmaxBatch& batch, const Rows& x, const Statistics& statistics) {
  const uint32_t count = batch.StatisticElements();
  batch.Reduce(ReduceType::MAX, batch.max, x);
  batch.StoreStatistic(statistics.ownMax, batch.max);
  batch.LoadStatistic(batch.earlier, *statistics.inMax);
  Apply(VectorOp::Max, batch.max, batch.max, batch.earlier, count);
  Apply(VectorOp::Sub, batch.earlier, batch.earlier, batch.max, count);
  Apply(VectorOp::Exp, batch.earlier, batch.earlier, count);
  batch.LoadStatistic(batch.sum, *statistics.inSum);
  batch.StoreStatistic(statistics.expMax, batch.earlier);
  Apply(VectorOp::Mul, batch.earlier, batch.earlier, batch.sum, count);
  batch.Exponentiate(x);
  batch.Reduce(ReduceType::SUM, batch.sum, batch.work[0]);
  Apply(VectorOp::Add, batch.sum, batch.sum, batch.earlier, count);
  batch.StoreStatistic(statistics.max, batch.max);
  batch.StoreStatistic(statistics.sum, batch.sum);
}

void Backward(SoftmaxKind kind, const SoftmaxBatch& batch, const Operand& gradient, const Rows& y) {
  Apply(VectorOp::Mul, batch.work[0].first, batch.Load(gradient, batch.work[0]).first, y.first,
        batch.Elements());
  batch.Reduce(ReduceType::SUM, batch.sum, batch.work[0]);
  if (kind == SoftmaxKind::kGradFront) return;
  batch.Combine(VectorOp::Sub, batch.Load(gradient, batch.work[0]), batch.sum);
  Apply(VectorOp::Mul, batch.work[0].first, batch.work[0].first, y.first, batch.Elements());
}

void UseStatistics(Routine& routine, SoftmaxKind kind, const Statistics& all, const Operand& src,
                   uint32_t rows, bool packed) {
  const auto use = [&](const char* role, const Operand* tensor) {
    if (!tensor) return;
    routine.RequireType(*tensor, {src.dtype, DType::kF32});
    routine.Uses(role, *tensor, packed ? rows : uint64_t(rows) * PerBlock(tensor->dtype));
  };
  use("the sums", all.sum);
  use("the maxima", all.max);
  if (kind == SoftmaxKind::kFlashFirst) return;
  use("the earlier sums", all.inSum);
  use("the earlier maxima", all.inMax);
  use("the factors", all.expMax);
  use("the block's own maxima", all.ownMax);
}

}  // namespace

void Softmax(SoftmaxKind kind, const Operand& dst, const Operand& src, const Operand* gradient,
             const Statistics& statistics, const SoftmaxLayout& layout, Temporary temporary, Site site) {
  Routine routine(kSpecs[int(kind)], temporary, site);
  if (!routine.Runs()) return;
  routine.RequireType(src);
  const Shape shape = FindShape(routine, layout, src.dtype);
  const bool packed = layout.config.mode == AscendC::SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC;
  const bool isFlash = kind == SoftmaxKind::kFlashFirst || kind == SoftmaxKind::kFlashUpdate;
  const bool isFront = kind == SoftmaxKind::kGradFront;
  if (packed && (!isFlash || shape.isNz))
    routine.Refuse("has SOFTMAX_OUTPUT_WITHOUT_BRC on this chip only as SoftmaxFlashV2, in the ND format");
  if (statistics.ownMax && !packed)
    routine.Refuse("gives `outReduceMax` only with SOFTMAX_OUTPUT_WITHOUT_BRC");
  const uint64_t elements = uint64_t(shape.rows) * shape.columns;
  routine.Uses("the source", src, elements);
  routine.Uses("the destination", dst, isFront ? shape.rows * PerBlock(dst.dtype) : elements);
  if (gradient) routine.Uses("the gradient", *gradient, elements);
  UseStatistics(routine, kind, statistics, src, shape.rows, packed);
  routine.CheckApartOrInPlace(dst, src);
  if (gradient) routine.CheckApartOrInPlace(dst, *gradient);
  if (layout.isBasicBlock && !shape.isNz)
    routine.CheckBasicBlock(shape.rows, shape.columns, PerRepeat(src.dtype));

  const bool copiesSource = gradient && (shape.isNz || src.dtype != DType::kF32);
  SoftmaxBatch batch(routine, shape, 1 + copiesSource, packed);
  while (batch.Next()) {
    const Rows x = batch.Load(src, batch.work[copiesSource]);
    if (gradient)
      Backward(kind, batch, *gradient, x);
    else if (kind == SoftmaxKind::kSimple)
      Normalise(batch, x, statistics);
    else if (kind == SoftmaxKind::kFlashUpdate)
      Update(batch, x, statistics);
    else
      Forward(kind, batch, x, statistics);
    if (isFront) {
      batch.StoreStatistic(&dst, batch.sum);
    } else {
      batch.Store(dst);
    }
  }
}

bool ReplaceRows(const Operand& rows, const Operand& maxima, bool packed, uint32_t from, double to,
                 const SoftmaxLayout& layout, Site site) {
  Routine routine({"AdjustSoftMaxRes", kFloatTypes}, {}, site);
  if (!routine.Runs()) return false;
  routine.RequireType(rows);
  routine.RequireType(maxima);
  const Shape shape = FindShape(routine, layout, rows.dtype);
  const uint32_t step = packed ? 1 : PerBlock(maxima.dtype), bits = Bits(maxima.dtype);
  routine.Uses("the results", rows, uint64_t(shape.rows) * shape.columns);
  routine.Uses("the maxima", maxima, uint64_t(shape.rows) * step);
  Handshake(PIPE_V, PIPE_S, kPinned);
  bool found = false;
  for (uint32_t row = 0; row < (layout.info.oriSrcM ? layout.info.oriSrcM : shape.rows); ++row) {
    uint32_t maximum = 0;
    ReadScalar(maxima, row * step, &maximum, bits, kPinned);
    if (maximum != (bits == 16 ? uint16_t(from) : from)) continue;
    found = true;
    if (!shape.isNz) Fill(At(rows, row * shape.columns), to, shape.columns);
    for (uint32_t column = 0; shape.isNz && column < shape.columns; column += kNzColumns)
      Fill(shape.Strip(rows, column).At(row), to, kNzColumns);
  }
  return found;
}

}  // namespace ascendtile::library
