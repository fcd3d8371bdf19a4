// The LayerNorm family. A batch of rows is computed in float, with each row's statistics filling a block.
#include "ascendtile/library/normalisation.h"

#include "ascendtile/library/softmax_tiling.h"
#include "library/rows.h"

namespace ascendtile::library {
namespace {

// By `Normalisation::Kind`.
constexpr RoutineSpec kSpecs[] = {{"RmsNorm", kFloatTypes},
                                  {"LayerNorm", kFloatTypes, kForbidden, kReusesFloat},
                                  {"Normalize", kFloatTypes, kForbidden},
                                  {"DeepNorm", kFloatTypes, kForbidden, kReusesFloat}};

// The steps, on the rows that `Select` last named.
class Batch {
 public:
  Batch(Routine& routine, RowShape shape, uint32_t copies, bool convertsWeights) : shape_(shape) {
    if (convertsWeights) weights_ = routine.Take(DType::kF32, shape.used);
    capacity = routine.Fit(SoftmaxRowBytes(shape.columns, copies), shape.rows);
    const auto take = [&](uint32_t pitch) {
      return Rows{routine.Take(DType::kF32, capacity * pitch), pitch};
    };
    for (uint32_t copy = 0; copy < copies; ++copy) work[copy] = take(shape.columns);
    partials_ = take(PartialBytes(shape.columns, sizeof(float)) / sizeof(float));
    for (Operand* blocks : {&mean, &spread, &reciprocal, &staging_}) *blocks = take(kFloatsPerBlock).first;
  }

  void Select(uint32_t first) {
    first_ = first;
    count_ = std::min<uint64_t>(capacity, shape_.rows - first);
  }

  Operand Own(const Operand& matrix) const { return At(matrix, first_ * shape_.columns); }
  void Load(const Rows& rows, const Operand& matrix) const { Move(rows.first, Own(matrix), Elements()); }
  void Store(const Operand& matrix, const Rows& rows) const { Move(Own(matrix), rows.first, Elements()); }

  void LoadStatistic(const Operand& blocks, const Operand& tensor) const {
    const Rows own{As(tensor.dtype, staging_), PerBlock(tensor.dtype)};
    SpreadToBlocks(own.first, At(tensor, first_), count_);
    MoveRows({blocks, kFloatsPerBlock}, own, count_, kFloatsPerBlock);
  }

  // A batch's statistics need not start a block, and only a reduction can write such.
  void StoreStatistic(const Operand* tensor, const Operand& blocks) const {
    if (!tensor) return;
    const Rows own{As(tensor->dtype, staging_), PerBlock(tensor->dtype)};
    MoveRows(own, {blocks, kFloatsPerBlock}, count_, 1);
    ReduceRows(ReduceType::MAX, At(*tensor, first_), own, count_, 1, {});
  }

  void Average(const Operand& blocks, const Rows& rows) const {
    ReduceRows(ReduceType::SUM, staging_, rows, count_, shape_.used, partials_);
    Apply(VectorOp::Muls, staging_, staging_, 1. / shape_.used, count_);
    SpreadToBlocks(blocks, staging_, count_);
  }

  // reciprocal = 1 / sqrt(spread + epsilon). `Rsqrt` would be too coarse.
  void InvertSpread(float epsilon) const {
    const uint32_t lanes = count_ * kFloatsPerBlock;
    Apply(VectorOp::Adds, staging_, spread, epsilon, lanes);
    Apply(VectorOp::Sqrt, staging_, staging_, lanes);
    Fill(reciprocal, 1, lanes);
    Apply(VectorOp::Div, reciprocal, reciprocal, staging_, lanes);
  }

  void ByRow(VectorOp op, const Rows& rows, const Operand& blocks) const {
    ApplyPerRow(op, rows, rows, blocks, count_, shape_.columns);
  }

  void ByColumn(VectorOp op, const Rows& rows, const Operand* weights) const {
    if (!weights) return;
    const bool isFloat = weights->dtype == DType::kF32;
    if (!isFloat) Move(weights_, *weights, shape_.used);
    ApplyPerColumn(op, rows, isFloat ? *weights : weights_, count_, shape_.used);
  }

  uint32_t Elements() const { return count_ * shape_.columns; }

  uint32_t capacity;
  Rows work[3];
  Operand mean, spread, reciprocal;

 private:
  RowShape shape_;
  Rows partials_;
  Operand weights_, staging_;
  uint32_t first_ = 0, count_ = 0;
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

void NormaliseBatch(const Normalisation& job, const Batch& batch) {
  const Rows& x = batch.work[0];
  // Squaring spoils the one copy that there is room for, so it is loaded again.
  const auto load = [&] {
    batch.Load(x, job.addend ? *job.addend : job.src);
    if (job.addend) Apply(VectorOp::Axpy, x.first, batch.Own(job.src), job.alpha, batch.Elements());
  };
  const auto centre = [&] {
    if (job.kind != Normalisation::kRmsNorm) batch.ByRow(VectorOp::Sub, x, batch.mean);
  };
  if (job.kind == Normalisation::kNormalize) {
    batch.LoadStatistic(batch.mean, *job.mean);
    batch.LoadStatistic(batch.spread, *job.variance);
  } else {
    load();
    if (job.kind != Normalisation::kRmsNorm) batch.Average(batch.mean, x);
    centre();
    Apply(VectorOp::Mul, x.first, x.first, x.first, batch.Elements());
    batch.Average(batch.spread, x);
    batch.StoreStatistic(job.mean, batch.mean);
    batch.StoreStatistic(job.variance, batch.spread);
  }
  batch.InvertSpread(job.epsilon);
  batch.StoreStatistic(job.reciprocal, batch.reciprocal);
  load();
  centre();
  batch.ByRow(VectorOp::Mul, x, batch.reciprocal);
  batch.ByColumn(VectorOp::Mul, x, job.gamma);
  batch.ByColumn(VectorOp::Add, x, job.beta);
  batch.Store(job.dst, x);
}

// With n the normalised row and g = dy * gamma, dx = (g - E[g] - (n - E[n]) * E[g * n]) * reciprocal.
void DifferentiateBatch(const NormalisationGradient& job, const Batch& batch) {
  const Rows &n = batch.work[0], &g = batch.work[1], &product = batch.work[2];
  batch.LoadStatistic(batch.mean, job.mean);
  batch.LoadStatistic(batch.spread, job.variance);
  batch.InvertSpread(job.epsilon);
  batch.Load(n, job.x);
  batch.Load(g, job.dy);
  batch.ByRow(VectorOp::Sub, n, batch.mean);
  batch.ByRow(VectorOp::Mul, n, batch.reciprocal);
  batch.Store(job.normalised, n);
  batch.ByColumn(VectorOp::Mul, g, &job.gamma);
  Apply(VectorOp::Mul, product.first, g.first, n.first, batch.Elements());
  batch.Average(batch.spread, product);
  for (const Rows* rows : {&n, &g}) {
    batch.Average(batch.mean, *rows);
    batch.ByRow(VectorOp::Sub, *rows, batch.mean);
  }
  batch.ByRow(VectorOp::Mul, n, batch.spread);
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
  Batch batch(routine, shape, 1, weights && weights->dtype != DType::kF32);
  for (uint32_t first = 0; first < shape.rows; first += batch.capacity) {
    batch.Select(first);
    NormaliseBatch(job, batch);
  }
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
  Batch batch(routine, shape, 3, job.gamma.dtype != DType::kF32);
  for (uint32_t first = 0; first < shape.rows; first += batch.capacity) {
    batch.Select(first);
    DifferentiateBatch(job, batch);
  }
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
