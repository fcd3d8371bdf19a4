// The LayerNorm family.
#include "ascendtile/library/normalisation.h"

#include "library/rows.h"

namespace ascendtile::library {
namespace {

// By `Normalisation::Kind`.
constexpr RoutineSpec kSpecs[] = {{"RmsNorm", kFloatTypes},
                                  {"LayerNorm", kFloatTypes | DTypes{DType::kBF16}, kForbidden, kReusesFloat},
                                  {"Normalize", kFloatTypes | DTypes{DType::kBF16}, kForbidden},
                                  {"DeepNorm", kFloatTypes, kForbidden, kReusesFloat}};

class NormalisationBatch : public RowBatch {
 public:
  NormalisationBatch(Routine& routine, RowShape shape, uint32_t copies, bool convertsWeights)
      : RowBatch(shape.rows, shape.columns, /*isPacked=*/true), used_(shape.used) {
    if (convertsWeights) weights_ = routine.Take(DType::kF32, shape.used);
    capacity_ = routine.Fit(SoftmaxRowBytes(shape.columns, copies), shape.rows);
    Allocate(routine, copies, {&mean, &variance, &reciprocal});
  }

  void Load(const Rows& rows, const Operand& matrix) const { Move(rows.first, Own(matrix), Elements()); }
  void Store(const Operand& matrix, const Rows& rows) const { Move(Own(matrix), rows.first, Elements()); }

  // A batch's statistics need not start a block, and only a reduction can write to such an address.
  void StoreStatistic(const Operand* tensor, const Operand& blocks) const {
    if (!tensor) return;
    const Rows own{As(tensor->dtype, staging_), PerBlock(tensor->dtype)};
    MoveRows(own, {blocks, kFloatsPerBlock}, count_, 1);
    ReduceRows(ReduceType::MAX, At(*tensor, first_), own, count_, 1, {});
  }

  void Average(const Operand& blocks, const Rows& rows) const {
    ReduceRows(ReduceType::SUM, staging_, rows, count_, used_, partials_);
    FinishAverage(blocks);
  }

  // This may overwrite the squares. CANN takes them a row at a time, unless they are a basic block.
  void AverageSquares(const Rows& squares, bool isBasicBlock) const {
    if (isBasicBlock && used_ >= PerRepeat(DType::kF32))
      FoldRows(ReduceType::SUM, staging_, squares, count_, used_, squares, Walk::kDown);
    else
      ReduceRowByRow(ReduceType::SUM, staging_, squares, count_, used_, partials_.first);
    FinishAverage(variance);
  }

  // reciprocal = 1 / sqrt(variance + epsilon). `Rsqrt` would be too coarse.
  void InvertDeviation(float epsilon) const {
    const uint32_t lanes = StatisticElements();
    Apply(VectorOp::Adds, staging_, variance, epsilon, lanes);
    Apply(VectorOp::Sqrt, staging_, staging_, lanes);
    Fill(reciprocal, 1, lanes);
    Apply(VectorOp::Div, reciprocal, reciprocal, staging_, lanes);
  }

  void ByRow(VectorOp op, const Rows& rows, const Operand& blocks) const { ByRow(op, rows, rows, blocks); }
  void ByRow(VectorOp op, const Rows& dst, const Rows& src, const Operand& blocks) const {
    ApplyPerRow(op, dst, src, blocks, count_, columns_);
  }

  void ByColumn(VectorOp op, const Rows& rows, const Operand* weights) const {
    if (!weights) return;
    const bool isFloat = weights->dtype == DType::kF32;
    if (!isFloat) Move(weights_, *weights, used_);
    ApplyPerColumn(op, rows, rows, isFloat ? *weights : weights_, count_, used_);
  }

  Operand mean, variance, reciprocal;

 private:
  void FinishAverage(const Operand& blocks) const {
    Apply(VectorOp::Muls, staging_, staging_, 1. / used_, count_);
    FillBlocksWith(blocks, staging_, count_);
  }

  uint32_t used_;
  Operand weights_;
};

bool Begin(Routine& routine, const Operand& matrix, RowShape shape) {
  if (!routine.Runs()) return false;
  routine.RequireType(matrix);
  if (!shape.columns)
    routine.Refuse("is not told the shape of its source", "pass a tiling that the host filled");
  routine.RequireRange("number of rows", shape.rows, 0, AscendC::TOTAL_UB_SIZE);
  routine.RequireRange("unpadded length of a row", shape.used, 1, shape.columns);
  routine.RequireWholeBlocks("a row", shape.columns, matrix.dtype);
  return shape.rows;
}

void UsesIfGiven(Routine& routine, const char* role, const Operand* tensor, uint64_t count) {
  if (!tensor) return;
  routine.RequireType(*tensor);
  routine.Uses(role, *tensor, count);
}

void NormaliseBatch(const Normalisation& job, const NormalisationBatch& batch, bool isBasicBlock) {
  const Rows& x = batch.work[0];
  // There is room for only one copy of the rows, and squaring overwrites it, so the rows are loaded twice.
  const auto load = [&]() -> Rows {
    if (!job.addend && job.src.dtype == DType::kF32) return {batch.Own(job.src), x.pitch};
    batch.Load(x, job.addend ? *job.addend : job.src);
    if (job.addend) Apply(VectorOp::Axpy, x.first, batch.Own(job.src), job.alpha, batch.Elements());
    return x;
  };
  const auto centre = [&](const Rows& rows) {
    if (job.kind == Normalisation::kRmsNorm) return rows;
    batch.ByRow(VectorOp::Sub, x, rows, batch.mean);
    return x;
  };
  if (job.kind == Normalisation::kNormalize) {
    batch.LoadStatistic(batch.mean, *job.mean);
    batch.LoadStatistic(batch.variance, *job.variance);
  } else {
    const Rows rows = load();
    if (job.kind != Normalisation::kRmsNorm) batch.Average(batch.mean, rows);
    const Operand centred = centre(rows).first;
    Apply(VectorOp::Mul, x.first, centred, centred, batch.Elements());
    batch.AverageSquares(x, isBasicBlock);
    batch.StoreStatistic(job.mean, batch.mean);
    batch.StoreStatistic(job.variance, batch.variance);
  }
  batch.InvertDeviation(job.epsilon);
  batch.StoreStatistic(job.reciprocal, batch.reciprocal);
  const Rows y = job.dst.dtype == DType::kF32 ? Rows{batch.Own(job.dst), x.pitch} : x;
  batch.ByRow(VectorOp::Mul, y, centre(load()), batch.reciprocal);
  batch.ByColumn(VectorOp::Mul, y, job.gamma);
  batch.ByColumn(VectorOp::Add, y, job.beta);
  batch.Store(job.dst, y);
}

// With n the normalised row and g = dy * gamma, dx = (g - E[g] - (n - E[n]) * E[g * n]) * reciprocal.
void DifferentiateBatch(const NormalisationGradient& job, const NormalisationBatch& batch) {
  const Rows &n = batch.work[0], &g = batch.work[1], &product = batch.work[2];
  batch.LoadStatistic(batch.mean, job.mean);
  batch.LoadStatistic(batch.variance, job.variance);
  batch.InvertDeviation(job.epsilon);
  batch.Load(n, job.x);
  batch.Load(g, job.dy);
  batch.ByRow(VectorOp::Sub, n, batch.mean);
  batch.ByRow(VectorOp::Mul, n, batch.reciprocal);
  batch.Store(job.normalised, n);
  batch.ByColumn(VectorOp::Mul, g, &job.gamma);
  Apply(VectorOp::Mul, product.first, g.first, n.first, batch.Elements());
  batch.Average(batch.variance, product);
  for (const Rows* rows : {&n, &g}) {
    batch.Average(batch.mean, *rows);
    batch.ByRow(VectorOp::Sub, *rows, batch.mean);
  }
  batch.ByRow(VectorOp::Mul, n, batch.variance);
  Apply(VectorOp::Sub, g.first, g.first, n.first, batch.Elements());
  batch.ByRow(VectorOp::Mul, g, batch.reciprocal);
  batch.Store(job.dx, g);
}

}  // namespace

void NormaliseRows(const Normalisation& job, NormalisationOptions options, Temporary temporary, Site site) {
  Routine routine(kSpecs[job.kind], temporary, site);
  const RowShape shape = job.shape;
  if (!Begin(routine, job.src, shape)) return;
  routine.Uses("the destination", job.dst, shape.rows * shape.columns);
  routine.Uses("the source", job.src, shape.rows * shape.columns);
  UsesIfGiven(routine, "the second source", job.addend, shape.rows * shape.columns);
  UsesIfGiven(routine, "gamma", job.gamma, shape.used);
  UsesIfGiven(routine, "beta", job.beta, shape.used);
  UsesIfGiven(routine, "the means", job.mean, shape.rows);
  UsesIfGiven(routine, "the variances", job.variance, shape.rows);
  UsesIfGiven(routine, "rstd", job.reciprocal, shape.rows);
  const bool inPlace = job.dst.address == job.src.address;
  if (!inPlace) routine.RequireApart(job.dst, job.src);
  if (inPlace && !options.mayRunInPlace) routine.CheckInPlace(job.src.dtype);
  for (const Operand* statistic : {job.mean, job.variance, job.reciprocal}) {
    if (statistic) routine.CheckApart(*statistic, job.src);
  }
  if (options.isBasicBlock) routine.CheckBasicBlock(shape.rows, shape.columns, PerRepeat(DType::kF32));
  for (const Operand* weights : {job.gamma, job.beta}) {
    if (weights) routine.RequireApart(job.dst, *weights);
  }
  const Operand* weights = job.gamma ? job.gamma : job.beta;
  NormalisationBatch batch(routine, shape, 1, weights && weights->dtype != DType::kF32);
  while (batch.Next()) NormaliseBatch(job, batch, options.isBasicBlock);
  if (options.mayOverwriteSource && !inPlace) routine.LoseReusedSource(job.src, shape.rows * shape.columns);
}

void DifferentiateRows(const NormalisationGradient& job, Temporary temporary, Site site) {
  Routine routine({"LayerNormGrad", kFloatTypes}, temporary, site);
  const RowShape shape = job.shape;
  if (!Begin(routine, job.x, shape)) return;
  routine.Uses("the gradient of x", job.dx, shape.rows * shape.columns);
  routine.Uses("resForGamma", job.normalised, shape.rows * shape.columns);
  routine.Uses("dy", job.dy, shape.rows * shape.columns);
  routine.Uses("x", job.x, shape.rows * shape.columns);
  routine.Uses("the variances", job.variance, shape.rows);
  routine.Uses("the means", job.mean, shape.rows);
  routine.Uses("gamma", job.gamma, shape.used);
  NormalisationBatch batch(routine, shape, 3, job.gamma.dtype != DType::kF32);
  while (batch.Next()) DifferentiateBatch(job, batch);
}

void DifferentiateWeights(const Operand& dGamma, const Operand& dBeta, const Operand& normalised,
                          const Operand& dy, RowShape shape, Temporary temporary, Site site) {
  Routine routine({"LayerNormGradBeta", kFloatTypes}, temporary, site);
  if (!Begin(routine, dy, shape)) return;
  const uint32_t columns = shape.columns;
  routine.Uses("the gradient of gamma", dGamma, columns);
  routine.Uses("the gradient of beta", dBeta, columns);
  routine.Uses("resForGamma", normalised, shape.rows * columns);
  routine.Uses("dy", dy, shape.rows * columns);
  const bool isFloat = dy.dtype == DType::kF32;
  const Operand forGamma = routine.Take(DType::kF32, columns), forBeta = routine.Take(DType::kF32, columns);
  const Operand widened = routine.Take(DType::kF32, isFloat ? 0 : columns);
  Fill(forGamma, 0, columns);
  Fill(forBeta, 0, columns);
  for (uint32_t start = 0; start < shape.rows * columns; start += columns) {
    Apply(VectorOp::MulAddDst, forGamma, At(dy, start), At(normalised, start), columns);
    if (!isFloat) Move(widened, At(dy, start), columns);
    Apply(VectorOp::Add, forBeta, forBeta, isFloat ? At(dy, start) : widened, columns);
  }
  Move(dGamma, forGamma, columns);
  Move(dBeta, forBeta, columns);
}

}  // namespace ascendtile::library
