// BatchNorm and GroupNorm, whose gamma and beta have a value for each row and not for each column.
#include "ascendtile/library/normalisation.h"
#include "library/rows.h"

namespace ascendtile::library {
namespace {

// Scales and shifts rows of floats.
class RowWeights {
 public:
  RowWeights(Routine& routine, const ChannelNormalisation& job, uint32_t count, uint32_t rowsAtOnce)
      : gamma_(routine.Take(DType::kF32, count)),
        beta_(routine.Take(DType::kF32, count)),
        blocks_(routine.Take(DType::kF32, rowsAtOnce * kFloatsPerBlock)),
        rows_(rowsAtOnce) {
    Move(gamma_, job.gamma, count);
    Move(beta_, job.beta, count);
  }

  void ApplyTo(const Rows& rows, uint32_t first, uint32_t columns) const {
    FillBlocksWith(blocks_, At(gamma_, first), rows_);
    ApplyPerRow(VectorOp::Mul, rows, rows, blocks_, rows_, columns);
    FillBlocksWith(blocks_, At(beta_, first), rows_);
    ApplyPerRow(VectorOp::Add, rows, rows, blocks_, rows_, columns);
  }

 private:
  Operand gamma_, beta_, blocks_;
  uint32_t rows_;
};

bool Begin(Routine& routine, const ChannelNormalisation& job, uint64_t elements, uint64_t statistics,
           uint32_t weights) {
  if (!routine.Runs()) return false;
  routine.RequireType(job.src);
  if (!elements || !statistics)
    routine.Refuse("is not told the shape of its source", "pass a tiling that the host filled");
  routine.Uses("the destination", job.dst, elements);
  routine.Uses("the source", job.src, elements);
  routine.Uses("the means", job.mean, statistics);
  routine.Uses("the variances", job.variance, statistics);
  routine.Uses("gamma", job.gamma, weights);
  routine.Uses("beta", job.beta, weights);
  routine.CheckApartOrInPlace(job.dst, job.src);
  for (const Operand* statistic : {&job.mean, &job.variance}) routine.CheckApart(*statistic, job.src);
  return true;
}

void ToDeviation(const Operand& variance, float epsilon, uint32_t count) {
  Apply(VectorOp::Adds, variance, variance, epsilon, count);
  Apply(VectorOp::Sqrt, variance, variance, count);
}

}  // namespace

void NormaliseColumns(const ChannelNormalisation& job, uint32_t rows, uint32_t columns, bool isBasicBlock,
                      Temporary temporary, Site site) {
  Routine routine({"BatchNorm", kFloatTypes}, temporary, site);
  if (!Begin(routine, job, uint64_t(rows) * columns, columns, rows)) return;
  routine.RequireWholeBlocks("S * H", columns, job.src.dtype);
  if (isBasicBlock) routine.CheckBasicBlock(rows, columns, PerRepeat(DType::kF32));
  const RowWeights weights(routine, job, rows, 1);
  const uint32_t unit = PerBlock(DType::kF16);
  const uint32_t chunk = unit * routine.Fit(3 * unit * sizeof(float), DivCeil(columns, unit));
  const Operand x = routine.Take(DType::kF32, chunk), mean = routine.Take(DType::kF32, chunk),
                variance = routine.Take(DType::kF32, chunk);

  for (uint32_t start = 0; start < columns; start += chunk) {
    const uint32_t count = std::min(chunk, columns - start);
    const auto load = [&](uint32_t row, bool centres) {
      Move(x, At(job.src, row * columns + start), count);
      if (centres) Apply(VectorOp::Sub, x, x, mean, count);
    };
    const auto average = [&](const Operand& sum, const Operand& result, bool ofSquares) {
      Fill(sum, 0, count);
      for (uint32_t row = 0; row < rows; ++row) {
        load(row, ofSquares);
        Apply(ofSquares ? VectorOp::MulAddDst : VectorOp::Add, sum, x, ofSquares ? x : sum, count);
      }
      Apply(VectorOp::Muls, sum, sum, 1. / rows, count);
      Move(At(result, start), sum, count);
    };
    average(mean, job.mean, false);
    average(variance, job.variance, true);
    ToDeviation(variance, job.epsilon, count);
    for (uint32_t row = 0; row < rows; ++row) {
      load(row, true);
      Apply(VectorOp::Div, x, x, variance, count);
      weights.ApplyTo({x, chunk}, row, count);
      Move(At(job.dst, row * columns + start), x, count);
    }
  }
}

void NormaliseGroups(const ChannelNormalisation& job, const GroupNormTiling& shape, bool mayOverwriteSource,
                     Temporary temporary, Site site) {
  Routine routine({"GroupNorm", kFloatTypes, kAllowed, kReusesFloat}, temporary, site);
  const uint32_t rows = shape.d, pitch = shape.hwAlignSize, size = rows * pitch, groups = shape.n * shape.g;
  if (!Begin(routine, job, uint64_t(groups) * size, groups, shape.g * rows)) return;
  routine.RequireRange("hw", shape.hw, 1, pitch);
  routine.RequireWholeBlocks("hwAlignSize", pitch, job.src.dtype);
  const RowWeights weights(routine, job, shape.g * rows, rows);
  const Rows x{routine.Take(DType::kF32, size), pitch}, spent{routine.Take(DType::kF32, size), pitch};
  const Operand means = routine.Take(DType::kF32, groups), variances = routine.Take(DType::kF32, groups);
  const Rows sums{routine.Take(DType::kF32, rows), AlignUp(rows, kFloatsPerBlock)};
  const Operand block = routine.Take(DType::kF32, kFloatsPerBlock);
  const Rows flat{x.first, size};
  // Leaves the mean of the group in `block`, and in one element of `results`.
  const auto average = [&](const Rows& terms, const Operand& result) {
    ReduceRows(ReduceType::SUM, sums.first, terms, rows, shape.hw, spent);
    Apply(VectorOp::Muls, sums.first, sums.first, 1. / rows / shape.hw, rows);
    ReduceRows(ReduceType::SUM, result, sums, 1, rows, sums);
    FillBlocksWith(block, result, 1);
  };

  for (uint32_t group = 0; group < groups; ++group) {
    Move(x.first, At(job.src, group * size), size);
    average(x, At(means, group));
    ApplyPerRow(VectorOp::Sub, flat, flat, block, 1, size);
    Apply(VectorOp::Mul, spent.first, x.first, x.first, size);
    average(spent, At(variances, group));
    ToDeviation(block, job.epsilon, kFloatsPerBlock);
    ApplyPerRow(VectorOp::Div, flat, flat, block, 1, size);
    weights.ApplyTo(x, group % shape.g * rows, shape.hw);
    Move(At(job.dst, group * size), x.first, size);
  }
  Move(job.mean, means, groups);
  Move(job.variance, variances, groups);
  if (mayOverwriteSource && job.dst.address != job.src.address)
    routine.LoseReusedSource(job.src, uint64_t(groups) * size);
}

}  // namespace ascendtile::library
