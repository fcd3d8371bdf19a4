#include "library/matmul/batch.h"

#include "library/matmul/engine.h"

namespace ascendtile::matmul {
namespace {

bool Interleaves(LayoutMode layout) { return layout == LayoutMode::BSNGD || layout == LayoutMode::SBNGD; }

// The matrix of `own` that a product uses, where `other` has an axis that `own` lacks.
int32_t Broadcast(int32_t product, const Axes& own, const Axes& other) {
  if (own.g == 1 && other.g > 1) return product / other.g;
  if (own.n == 1 && other.n > 1) return product / (other.n * other.g) * other.g + product % other.g;
  if (own.b == 1 && other.b > 1) return product % (other.n * other.g);
  return product;
}

Matrices MatricesOf(const Description& description, const Job& job, const Batch& batch, Side side) {
  const MatrixType& type = description.inputs[side];
  const Axes axes = AxesOf(job.tiling, side);
  const int64_t outer = side == kA ? job.tiling.singleCoreM : job.tiling.singleCoreN,
                k = job.tiling.singleCoreK;
  const bool kIsRows = job.transposed[side] == (side == kA);
  const int64_t rows = kIsRows ? k : outer, width = FractalWidth(Bits(type.dtype));
  const int64_t cols = Padded(kIsRows ? outer : k, type.space == Space::kUb ? width : 1);
  Matrices matrices{batch.counts[side], 0, 0, cols, rows * cols};
  if (type.format == CubeFormat::NZ) {
    matrices.pitch = rows, matrices.stride = Padded(rows, kFractalRows) * Padded(cols, width);
    return matrices;
  }
  if (Interleaves(type.layout)) {
    matrices.pitch = axes.d * axes.n * axes.g * (type.layout == LayoutMode::SBNGD ? axes.b : 1);
    matrices.stride = cols;
  }
  if (type.layout == LayoutMode::BSNGD)
    matrices.perPlane = std::max<int64_t>(axes.n * axes.g, 1), matrices.planeStride = rows * matrices.pitch;
  if (batch.strides[side]) matrices.stride = batch.strides[side];
  return matrices;
}

// Copies the batch in two halves, or in as many more parts as L1 needs. If not even one product fits,
// `perCopy` stays 0, and each product is staged by base blocks.
void PlanCopies(const Description& description, const Job& job, Matrices (&inputs)[2], int64_t room) {
  if (description.config.batchMode == BatchMode::SINGLE_LARGE_THAN_L1) return;
  const int32_t products = std::max(inputs[kA].count, inputs[kB].count);
  for (const int32_t mostBuffers : {2, 1}) {
    for (int32_t parts = products % 2 ? 1 : 2; parts <= products; ++parts) {
      int64_t bytes = 0;
      for (const Side side : {kA, kB}) {
        Matrices& input = inputs[side];
        input.perCopy = Blocks(input.count, parts);
        input.buffers = input.perCopy < input.count ? mostBuffers : 1;
        if (job.inputs[side].space == Space::kL1) continue;
        bytes +=
            input.perCopy * input.buffers *
            StagedBytes(side == kA ? job.tiling.singleCoreM : job.tiling.singleCoreN, job.tiling.singleCoreK,
                        Bits(StagedType(description, side)), job.transposed[side] == (side == kA));
      }
      if (bytes <= room) return;
    }
  }
  inputs[kA].perCopy = inputs[kB].perCopy = 0;
}

int64_t OffsetOfResult(const Description& description, const Job& job, int32_t index) {
  const MatrixType& c = description.c;
  if (Interleaves(c.layout)) {
    Axes axes = AxesOfC(job.tiling);
    axes.d = job.plannedN;
    return OffsetIn(c, axes, index);
  }
  int64_t row = c.space == Space::kGm ? job.plannedN : Padded(job.plannedN, PerBlock(c.dtype));
  if (c.format == CubeFormat::NZ) row = Padded(row, kPanelCols);
  return index * int64_t(job.plannedM) * row;
}

}  // namespace

Axes AxesOf(const TCubeTiling& t, Side side) {
  if (side == kA) return {t.ALayoutInfoB, t.ALayoutInfoS, t.ALayoutInfoN, t.ALayoutInfoG, t.ALayoutInfoD};
  return {t.BLayoutInfoB, t.BLayoutInfoS, t.BLayoutInfoN, t.BLayoutInfoG, t.BLayoutInfoD};
}

Axes AxesOfC(const TCubeTiling& t) {
  return {t.CLayoutInfoB, t.CLayoutInfoS1, t.CLayoutInfoN, t.CLayoutInfoG, t.CLayoutInfoS2};
}

int32_t ProductsPerResult(const Description& description, const TCubeTiling& tiling) {
  if (description.inputs[kA].layout == LayoutMode::NORMAL || tiling.CLayoutInfoG != 1) return 1;
  return std::max({tiling.ALayoutInfoG, tiling.BLayoutInfoG, 1});
}

int64_t OffsetIn(const MatrixType& type, const Axes& axes, int64_t matrix) {
  const int64_t row = AlignedRow(type, axes.d), heads = std::max<int64_t>(axes.n * axes.g, 1);
  if (type.layout == LayoutMode::SBNGD) return matrix * row;
  if (type.layout == LayoutMode::BSNGD) return (matrix / heads * axes.s * heads + matrix % heads) * row;
  return matrix * axes.s * row;
}

void Engine::IterateBatch(const Batch& batch, const Destination& c, Site site) {
  if (IsMx())
    Call("Matmul", PIPE_S, site).Fail(ErrorKind::kUnsupported, "of a batch of MX matrices is not emulated");
  const Description& description = *description_;
  const auto [fewer, products] = std::minmax(batch.counts[kA], batch.counts[kB]);
  if (description.inputs[kA].layout == LayoutMode::NONE)
    Refuse(site, "has no layout for a batch", "give each MatmulType a LayoutMode");
  if (fewer <= 0 || products % fewer)
    Refuse(site, Format("needs one of batchA and batchB to divide the other, not %d and %d", batch.counts[kA],
                        batch.counts[kB]));
  if (c.sequential && Interleaves(description.c.layout))
    Refuse(site, "cannot write BSNGD or SBNGD sequentially");
  if (!Works()) return;

  Claim(site);
  Matrices inputs[] = {MatricesOf(description, job_, batch, kA), MatricesOf(description, job_, batch, kB)};
  const int64_t side = job_.tiling.baseN *
                       (job_.hasBias * sizeof(float) + (job_.scaling == Scaling::kVector) * sizeof(uint64_t));
  PlanCopies(description, job_, inputs, Core::Current().Capacity(Space::kL1) - Shared().l1 - side);
  Begin(inputs, site);

  const Job whole = job_;
  const int32_t perResult = ProductsPerResult(description, job_.tiling);
  for (int32_t product = 0; product < products; ++product) {
    for (const Side side : {kA, kB}) {
      const bool isNormal = description.inputs[side].layout == LayoutMode::NORMAL;
      inputs_[side].SelectMatrix(
          isNormal ? product / (products / batch.counts[side])
                   : Broadcast(product, AxesOf(job_.tiling, side), AxesOf(job_.tiling, Side(!side))) %
                         batch.counts[side]);
      if (!inputs[side].perCopy) inputs_[side].ReleaseAll(site);
    }
    const int32_t result = product / perResult;
    job_.hasBias = whole.hasBias && product % perResult == 0;
    if (description.config.isBiasBatch)
      job_.bias = Skip(whole.bias, int64_t(result) * job_.tiling.singleCoreN);
    if (job_.scaling == Scaling::kVector)
      job_.scales = Skip(whole.scales, int64_t(result) * job_.tiling.singleCoreN);
    const Destination part{Skip(c.tensor, OffsetOfResult(description, job_, result)),
                           perResult > 1 ? uint8_t(1) : c.atomic, c.sequential};
    for (next_ = 0; Advance(batch.accumulates, nullptr, site);) Store(part, site);
  }
  job_ = whole;
}

}  // namespace ascendtile::matmul
