// The softmax family.
#include "ascendtile/library/softmax.h"

#include "isa/basic/framework/steps.h"
#include "library/rows.h"

namespace ascendtile::library {
namespace {

// By `SoftmaxKind`.
constexpr RoutineSpec kSpecs[] = {{"SoftMax", kFloatTypes},          {"LogSoftMax", kFloatTypes, kForbidden},
                                  {"SimpleSoftMax", kFloatTypes},    {"SoftmaxFlashV2", kFloatTypes},
                                  {"SoftmaxFlashV2", kFloatTypes},   {"SoftmaxGrad", kFloatTypes},
                                  {"SoftmaxGradFront", kFloatTypes}, {"SoftmaxFlash", kFloatTypes},
                                  {"SoftmaxFlash", kFloatTypes}};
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

// How a batch goes about its work.
struct Method {
  uint32_t copies;  // Of the rows, in float. With none, the destination is the working space.
  bool hasPackedStatistics = false;
  bool isAllFloat = false;
  Walk folding = Walk::kLonger, combining = Walk::kLonger;
};

class SoftmaxBatch : public RowBatch {
 public:
  SoftmaxBatch(Routine& routine, const Shape& shape, const Method& method)
      : RowBatch(shape.rows, shape.columns, method.hasPackedStatistics), shape_(shape), method_(method) {
    const uint32_t width = PerRepeat(DType::kF32), least = SoftmaxRowBytes(shape.columns, method.copies);
    const bool folds = shape.usedColumns >= width && routine.Room() >= least + kRepeatBytes;
    capacity_ = routine.Fit(least + folds * kRepeatBytes, shape.rows);
    if (capacity_ < shape.rows && capacity_ > kFloatsPerBlock) capacity_ -= capacity_ % kFloatsPerBlock;
    Allocate(routine, method.copies, {&max, &sum, &earlier});
    if (folds) lanes_ = {routine.Take(DType::kF32, capacity_ * width), width};
    // Packed statistics can be computed with as they are, if those of each batch start a block.
    staysPacked_ =
        isPacked_ && method.isAllFloat && (capacity_ == shape.rows || capacity_ % kFloatsPerBlock == 0);
  }

  uint32_t StatisticLanes() const { return staysPacked_ ? count_ : StatisticElements(); }

  // Where to compute a statistic for a tensor: there, if it has the batch's own layout, or else in `room`.
  Operand Place(const Operand* tensor, const Operand& room) const {
    if (!tensor || tensor->dtype != DType::kF32 || isPacked_ != staysPacked_) return room;
    return At(*tensor, first_ * (staysPacked_ ? 1 : kFloatsPerBlock));
  }

  // A tensor's statistic in the batch's own layout: where it is, or else in `room`.
  Operand Statistic(const Operand& tensor, const Operand& room) const {
    const Operand place = Place(&tensor, room);
    if (place.address == room.address) LoadStatistic(room, tensor);
    return place;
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
    const Operand place = Place(tensor, staging_);
    if (place.address != staging_.address) return Move(place, blocks, StatisticLanes());
    const Rows own{isPacked_ ? As(tensor->dtype, staging_) : Advance(*tensor, first_ * kBlockBytes),
                   PerBlock(tensor->dtype)};
    MoveRows(own, {blocks, kFloatsPerBlock}, count_, own.pitch, true);
    if (isPacked_) ReduceRows(ReduceType::MAX, At(*tensor, first_), own, count_, 1, {});
  }

  void Reduce(ReduceType type, const Operand& statistic, const Rows& rows) const {
    const Operand results = staysPacked_ ? statistic : staging_;
    if (lanes_.pitch)
      FoldRows(type, results, rows, count_, shape_.usedColumns, lanes_, method_.folding);
    else
      ReduceRows(type, results, rows, count_, shape_.usedColumns, partials_);
    if (!staysPacked_) Spread(statistic, results);
  }

  // work = op(rows, each row's statistic)
  void Combine(VectorOp op, const Rows& rows, const Operand& statistic) const {
    if (staysPacked_) Spread(staging_, statistic);
    ApplyPerRow(op, work[0], rows, staysPacked_ ? staging_ : statistic, count_, shape_.columns,
                method_.combining);
  }

  // work = exp(rows - maxima)
  void Exponentiate(const Rows& rows, const Operand& maxima) const {
    Combine(VectorOp::Sub, rows, maxima);
    Apply(VectorOp::Exp, work[0].first, work[0].first, Elements());
  }

  Operand max, sum, earlier;

 private:
  // `Brcb` fills eight blocks at a time, and the lanes have room for the excess.
  void Spread(const Operand& blocks, const Operand& values) const {
    if (count_ == 1 || count_ % kFloatsPerBlock == 0 || !lanes_.pitch)
      return FillBlocksWith(blocks, values, count_);
    FillBlocksWith(lanes_.first, values, AlignUp(count_, kFloatsPerBlock));
    Move(blocks, lanes_.first, StatisticElements());
  }

  Shape shape_;
  Method method_;
  Rows lanes_ = {};  // For `FoldRows`, if there is room.
  bool staysPacked_;
};

void Forward(SoftmaxKind kind, const SoftmaxBatch& batch, const Rows& x, const Statistics& statistics) {
  const Operand max = batch.Place(statistics.max, batch.max), sum = batch.Place(statistics.sum, batch.sum);
  batch.Reduce(ReduceType::MAX, max, x);
  batch.Exponentiate(x, max);
  batch.StoreStatistic(statistics.max, max);
  batch.Reduce(ReduceType::SUM, sum, batch.work[0]);
  batch.StoreStatistic(statistics.sum, sum);
  if (kind == SoftmaxKind::kFlashFirst) return;
  batch.Combine(VectorOp::Div, batch.work[0], sum);
  if (kind != SoftmaxKind::kLog) return;
  Apply(VectorOp::Ln, batch.work[0].first, batch.work[0].first, batch.Elements());
  Apply(VectorOp::Muls, batch.work[0].first, batch.work[0].first, 0.4342944819032518, batch.Elements());
}

void Normalise(const SoftmaxBatch& batch, const Rows& x, const Statistics& statistics) {
  batch.Exponentiate(x, batch.Statistic(*statistics.inMax, batch.max));
  batch.Combine(VectorOp::Div, batch.work[0], batch.Statistic(*statistics.inSum, batch.sum));
}

// The outputs may be the inputs, so each is read before it is written.
void Update(SoftmaxKind kind, const SoftmaxBatch& batch, const Rows& x, const Statistics& statistics) {
  const uint32_t count = batch.StatisticLanes();
  const bool isFlash = kind == SoftmaxKind::kFlashUpdate;
  batch.Reduce(ReduceType::MAX, batch.max, x);
  batch.StoreStatistic(statistics.ownMax, batch.max);
  const Operand inMax = batch.Statistic(*statistics.inMax, batch.earlier);
  Apply(VectorOp::Max, batch.max, batch.max, inMax, count);
  Apply(VectorOp::Sub, batch.earlier, inMax, batch.max, count);
  const Operand factor = batch.Place(isFlash ? statistics.expMax : nullptr, batch.earlier);
  Apply(VectorOp::Exp, factor, batch.earlier, count);
  if (isFlash) batch.StoreStatistic(statistics.expMax, factor);
  Apply(VectorOp::Mul, batch.earlier, factor, batch.Statistic(*statistics.inSum, batch.sum), count);
  batch.Exponentiate(x, batch.max);
  batch.StoreStatistic(statistics.max, batch.max);
  batch.Reduce(ReduceType::SUM, batch.sum, batch.work[0]);
  const Operand sum = batch.Place(statistics.sum, batch.sum);
  Apply(VectorOp::Add, sum, batch.sum, batch.earlier, count);
  batch.StoreStatistic(statistics.sum, sum);
  if (isFlash) return;
  Apply(VectorOp::Div, batch.earlier, batch.earlier, sum, count);
  batch.StoreStatistic(statistics.expMax, batch.earlier);
  batch.Combine(VectorOp::Div, batch.work[0], sum);
}

// The steps of pseudo-average shifting attention, which moves the scores towards their mean so that half
// holds them. Its own values lie in the batch's second copy of the rows.
class Shifter {
 public:
  static constexpr uint32_t kSegments = 8, kLanes = 64, kLeastColumns = kSegments * kLanes;

  Shifter(const SoftmaxBatch& batch, const AscendC::SoftMaxParams& params)
      : batch_(batch),
        params_(params),
        count_(batch.StatisticElements()),
        rows_(count_ / kFloatsPerBlock),
        gain_(params.alpha / (1. - params.alpha)),
        lanes_{batch.work[1].first, kLanes},
        local_(lanes_.At(rows_)),
        global_(At(local_, count_)),
        mean_(At(global_, count_)),
        shift_(At(mean_, count_)) {}

  // Moves each segment of each row by the gain times the distance of its mean from the row's.
  void Level() const {
    const Rows& x = batch_.work[0];
    const uint32_t width = params_.srcK / kSegments;
    SumSegments();
    Apply(VectorOp::Muls, local_, local_, 1. / width, count_);
    ReduceRows(ReduceType::SUM, shift_, {local_, kSegments}, rows_, kSegments, {});
    FillBlocksWith(global_, shift_, rows_);
    Apply(VectorOp::Muls, global_, global_, 1. / kSegments, count_);
    Scale(local_, global_, local_);
    FillBlocksWith(lanes_.first, local_, count_);
    ApplyPerRow(VectorOp::Sub, {x.first, width}, {x.first, width}, lanes_.first, count_, width);
  }

  void First(const Operand& mean, const Statistics& statistics) const {
    batch_.StoreStatistic(&mean, global_);
    Forward(SoftmaxKind::kFlashFirst, batch_, batch_.work[0], statistics);
  }

  // The maxima are kept relative to the running mean, so both the earlier one and this block's are moved.
  void Update(const Operand& mean, const Operand& inMean, const Statistics& statistics) const {
    const Operand &max = batch_.max, &sum = batch_.sum, &earlier = batch_.earlier;
    batch_.LoadStatistic(earlier, inMean);
    Apply(VectorOp::Muls, mean_, earlier, params_.loopCnt - 1., count_);
    Apply(VectorOp::Add, mean_, mean_, global_, count_);
    Apply(VectorOp::Muls, mean_, mean_, 1. / params_.loopCnt, count_);
    batch_.StoreStatistic(&mean, mean_);
    Scale(shift_, global_, mean_);
    Scale(earlier, earlier, mean_);
    batch_.LoadStatistic(max, *statistics.inMax);
    Apply(VectorOp::Add, earlier, earlier, max, count_);

    batch_.Reduce(ReduceType::MAX, max, batch_.work[0]);
    Apply(VectorOp::Add, max, max, shift_, count_);
    Apply(VectorOp::Max, max, max, earlier, count_);
    batch_.StoreStatistic(statistics.max, max);
    Apply(VectorOp::Sub, earlier, earlier, max, count_);
    Apply(VectorOp::Exp, earlier, earlier, count_);
    batch_.StoreStatistic(statistics.expMax, earlier);
    batch_.LoadStatistic(sum, *statistics.inSum);
    Apply(VectorOp::Mul, earlier, earlier, sum, count_);

    Apply(VectorOp::Sub, max, max, shift_, count_);
    batch_.Exponentiate(batch_.work[0], max);
    batch_.Reduce(ReduceType::SUM, sum, batch_.work[0]);
    Apply(VectorOp::Add, sum, sum, earlier, count_);
    batch_.StoreStatistic(statistics.sum, sum);
  }

 private:
  // As Huawei defines these sums, the first 512 columns count towards their runs of 64, and each later column
  // towards its block within a run. So they are those of the segments only for rows of 512.
  void SumSegments() const {
    const Rows& x = batch_.work[0];
    for (uint32_t row = 0; row < rows_; ++row) {
      SumBlocks(lanes_.At(row), x.At(row));
      for (uint32_t column = kLeastColumns; column < params_.srcK; column += kLanes)
        Apply(VectorOp::Add, lanes_.At(row), lanes_.At(row), x.At(row, column), kLanes);
      SumBlocks(At(local_, row * kSegments), lanes_.At(row), 1);
    }
  }
  static void SumBlocks(const Operand& dst, const Operand& src, int32_t repeats = kSegments) {
    ReduceLanes({"ReduceDataBlock", ReduceType::SUM, ReduceGroup::kBlock, kLanes, repeats, 1, 1, 8}, dst, src,
                kPinned);
    VectorBarrier();
  }
  // dst = (a - b) * gain
  void Scale(const Operand& dst, const Operand& a, const Operand& b) const {
    Apply(VectorOp::Sub, dst, a, b, count_);
    Apply(VectorOp::Muls, dst, dst, gain_, count_);
  }

  const SoftmaxBatch& batch_;
  const AscendC::SoftMaxParams& params_;
  uint32_t count_, rows_;
  double gain_;
  Rows lanes_;
  Operand local_, global_, mean_, shift_;
};

void Backward(SoftmaxKind kind, const SoftmaxBatch& batch, const Operand& gradient, const Rows& y) {
  Apply(VectorOp::Mul, batch.work[0].first, batch.Load(gradient, batch.work[0]).first, y.first,
        batch.Elements());
  batch.Reduce(ReduceType::SUM, batch.sum, batch.work[0]);
  if (kind == SoftmaxKind::kGradFront) return;
  batch.Combine(VectorOp::Sub, batch.Load(gradient, batch.work[0]), batch.sum);
  Apply(VectorOp::Mul, batch.work[0].first, batch.work[0].first, y.first, batch.Elements());
}

// CANN combines a basic block down its rows, other short rows by blocks, and the rest row by row.
Walk CombiningWalk(const Shape& shape, const SoftmaxLayout& layout) {
  constexpr uint32_t kLeastLongRow = 192, kLeastWithoutBasicBlock = 2048;
  const auto [rows, columns] = std::pair(layout.config.oriSrcM, layout.config.oriSrcK);
  const bool isConstant = rows && columns;
  if (isConstant ? rows % 8 == 0 && columns % 64 == 0 && columns < kLeastWithoutBasicBlock
                 : layout.isBasicBlock)
    return Walk::kDown;
  return shape.columns < kLeastLongRow ? Walk::kBlocks : Walk::kAlong;
}

Method ChooseMethod(const Shape& shape, const SoftmaxLayout& layout, DType dtype, bool isGradient) {
  const bool isPacked = layout.config.mode == AscendC::SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC;
  const bool isFloat = dtype == DType::kF32, converts = shape.isNz || !isFloat;
  if (isGradient) return {1u + converts, isPacked, isFloat, Walk::kDown, Walk::kLonger};
  return {converts, isPacked, isFloat, Walk::kLonger,
          shape.isNz ? Walk::kLonger : CombiningWalk(shape, layout)};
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
  if (kind == SoftmaxKind::kFlashFirst || kind == SoftmaxKind::kRunningFirst) return;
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

  Method method = ChooseMethod(shape, layout, src.dtype, gradient);
  if (dst.address != src.address && routine.Overlap(dst, src)) method.copies = std::max(method.copies, 1u);
  SoftmaxBatch batch(routine, shape, method);
  while (batch.Next()) {
    if (!method.copies) batch.work[0] = {batch.Own(dst), shape.columns};
    const Rows x = batch.Load(src, batch.work[method.copies > 1]);
    if (gradient)
      Backward(kind, batch, *gradient, x);
    else if (kind == SoftmaxKind::kSimple)
      Normalise(batch, x, statistics);
    else if (kind == SoftmaxKind::kFlashUpdate || kind == SoftmaxKind::kRunningUpdate)
      Update(kind, batch, x, statistics);
    else
      Forward(kind, batch, x, statistics);
    if (isFront) {
      batch.StoreStatistic(&dst, batch.sum);
    } else {
      batch.Store(dst);
    }
  }
}

void ShiftedSoftmax(const Operand& dst, const Operand& src, const Operand& mean, const Operand* inMean,
                    const Statistics& statistics, const AscendC::SoftMaxParams& params, Temporary temporary,
                    Site site) {
  Routine routine({"SoftmaxFlashV3", {DType::kF16}, kAllowed, kNeverReuses, {DType::kF32}}, temporary, site);
  if (!routine.Runs()) return;
  routine.RequireType(src);
  routine.RequireAuxiliaryType(mean);
  const uint32_t rows = params.srcM, columns = params.srcK;
  if (!rows || rows % 8 || columns < Shifter::kLeastColumns || columns % Shifter::kLanes) {
    routine.Refuse(
        Format("needs a multiple of 8 rows, each a multiple of 64 elements from 512 up, not %u rows of %u",
               rows, columns));
  }
  if (params.oriSrcM != rows || params.oriSrcK != columns) routine.Refuse("takes no padded rows or columns");
  routine.RequireRange("splitMeanCnt", params.splitMeanCnt, Shifter::kSegments, Shifter::kSegments);
  if (inMean) routine.RequireRange("loopCnt", params.loopCnt, 1, INT32_MAX);
  routine.Uses("the source", src, uint64_t(rows) * columns);
  routine.Uses("the destination", dst, uint64_t(rows) * columns);
  routine.Uses("the means", mean, rows * kFloatsPerBlock);
  if (inMean) routine.Uses("the earlier means", *inMean, rows * kFloatsPerBlock);
  UseStatistics(routine, inMean ? SoftmaxKind::kFlashUpdate : SoftmaxKind::kFlashFirst, statistics, src, rows,
                false);
  routine.CheckApartOrInPlace(dst, src);

  SoftmaxBatch batch(routine, {rows, columns, columns, false}, {2});
  while (batch.Next()) {
    batch.Load(src, batch.work[0]);
    const Shifter shifter(batch, params);
    shifter.Level();
    if (inMean) {
      shifter.Update(mean, *inMean, statistics);
    } else {
      shifter.First(mean, statistics);
    }
    batch.Store(dst);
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
