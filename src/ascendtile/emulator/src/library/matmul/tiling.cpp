// Plans a `TCubeTiling` from the outside in: each core's part, the base block for L0, and then L1.
// A kernel's time depends on these, so each step follows CANN's preferences, even where they are not the
// best.
#include <algorithm>
#include <optional>

#include "library/matmul/base_block.h"
#include "library/matmul/whole_product.h"

namespace ascendtile::matmul {
namespace {

StagedInput InputA(const TilingRequest& request, int64_t m, const Extents& base) {
  return {m, base.m, request.a.bits, request.a.transposed, request.a.inL1};
}
StagedInput InputB(const TilingRequest& request, int64_t n, const Extents& base) {
  return {n, base.n, request.b.bits, !request.b.transposed, request.b.inL1};
}

int64_t BytesInL1(const TilingRequest& request, const Plan& plan) {
  const int64_t matrices = (request.a.inL1 ? 0 : plan.staging.of[0].Depth() * BytesOfA(request, plan.base)) +
                           (request.b.inL1 ? 0 : plan.staging.of[1].Depth() * BytesOfB(request, plan.base));
  return matrices + (request.isMx ? ScaleBytes(matrices) : 0) + SideBytes(request, plan.base);
}

// With `N_BUFFER_33`, L1 holds all of A's part, and one or two strips of B.
Staging ThreeByThreeStaging(const TilingRequest& request, Plan plan) {
  const int32_t kBlocks = Blocks(plan.split.part.k, plan.base.k);
  plan.staging = {{{int32_t(Blocks(plan.split.part.m, plan.base.m)), kBlocks, 1}, {1, kBlocks, 2}}};
  if (BytesInL1(request, plan) > request.bytes.l1) plan.staging.of[1].buffers = 1;
  return plan.staging;
}

std::optional<Plan> PlanPart(const TilingRequest& request, const Split& split) {
  const std::optional<Extents> base = ChooseBase(request, split);
  if (!base) return std::nullopt;
  if (request.threeByThree) return Plan{split, *base, ThreeByThreeStaging(request, {split, *base, {}})};
  const Extents& planned = split.planned;
  const StagingPlanner planner(InputA(request, int64_t(planned.m) * kFractalRows, *base),
                               InputB(request, int64_t(planned.n) * kFractalRows, *base),
                               Padded(int64_t(planned.k) * FractalWidth(request.a.bits), Units(request).k),
                               base->k,
                               RoomForMatrices(request.bytes.l1 - SideBytes(request, *base), request.isMx));
  Staging staging = planner.Plan();
  // CANN loads a B of float32 that is one fractal deep a block at a time.
  if (base->k == 8 && planned.k > 1) staging.of[1] = {1, 1, staging.of[1].buffers};
  return Plan{split, *base, staging};
}

std::optional<Plan> ChoosePlan(const TilingRequest& request) {
  const Extents &shape = request.shape, &given = request.single;
  const Extents part{given.m > 0 ? given.m : shape.m, given.n > 0 ? given.n : shape.n,
                     given.k > 0 ? given.k : shape.k};
  if (part.m <= 0 || part.n <= 0 || part.k <= 0) return std::nullopt;
  if (given.m > 0 || given.n > 0 || given.k > 0 || request.cores <= 1)
    return PlanPart(request, Unsplit(request, part));
  const std::optional<Plan> whole = PlanWholeProduct(request);
  if (!whole) return PlanPart(request, SplitOverCores(request));
  const bool fits = BaseFits(request, whole->base, 2) && BytesInL1(request, *whole) <= request.bytes.l1;
  return fits ? whole : PlanPart(request, whole->split);
}

void Write(const TilingRequest& request, const Plan& plan, TCubeTiling& tiling) {
  const Extents &part = plan.split.part, &base = plan.base;
  tiling.usedCoreNum = plan.split.cores;
  tiling.singleCoreM = part.m, tiling.singleCoreN = part.n, tiling.singleCoreK = part.k;
  tiling.baseM = base.m, tiling.baseN = base.n, tiling.baseK = base.k;
  tiling.dbL0A = 2 * BytesOfA(request, base) <= request.bytes.l0a ? 2 : 1;
  tiling.dbL0B = 2 * BytesOfB(request, base) <= request.bytes.l0b ? 2 : 1;
  tiling.dbL0C = 1;
  SetStaging(tiling, plan.staging);
  tiling.iterateOrder = request.order >= 0 ? request.order
                                           : OrderFor(plan.staging, InputA(request, part.m, base),
                                                      InputB(request, part.n, base), Blocks(part.k, base.k));
  tiling.isBias = request.hasBias;
  if (request.isMx) tiling.mxTypePara = 0x01010101;  // L1 holds the scales of just what it holds of A and B.
  tiling.shareL0CSize = base.m * base.n * 4;
  tiling.shareL1Size = BytesInL1(request, plan);
  tiling.shareUbSize = tiling.transLength = BytesInUb(request, base);
}

bool BatchFits(const TilingRequest& request, const TCubeTiling& tiling) {
  const int64_t elements = (int64_t(tiling.singleCoreM) + tiling.singleCoreN) * tiling.singleCoreK +
                           (request.hasBias ? tiling.singleCoreN : 0);
  return !request.batchMustFit || elements * tiling.BatchNum * request.a.bits / 8 <= request.bytes.l1;
}

}  // namespace

bool PlanTiling(const TilingRequest& request, TCubeTiling& tiling) {
  const std::optional<Plan> plan = ChoosePlan(request);
  if (!plan || BytesInL1(request, *plan) > request.bytes.l1) return false;
  Write(request, *plan, tiling);
  const bool needsAllOfK = request.outerProduct && (request.multiLoad || tiling.BatchNum);
  return (!needsAllOfK || tiling.baseK >= tiling.singleCoreK) && BatchFits(request, tiling);
}

}  // namespace ascendtile::matmul
