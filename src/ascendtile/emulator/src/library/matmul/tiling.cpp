// Plans a `TCubeTiling` from the outside in: each core's part, the base block for L0, and then L1.
// The results obey the limits that CANN documents, but need not be the ones that CANN picks.
#include <algorithm>
#include <optional>
#include <tuple>
#include <vector>

#include "ascendtile/library/matmul/staging.h"
#include "library/matmul/core_split.h"

namespace ascendtile::matmul {
namespace {

constexpr int32_t kFractal = 16;

int64_t BytesOfA(const TilingRequest& request, int64_t m, int64_t k) {
  return StagedBytes(m, k, request.a.bits, request.a.transposed);
}
int64_t BytesOfB(const TilingRequest& request, int64_t n, int64_t k) {
  return StagedBytes(n, k, request.b.bits, !request.b.transposed);
}

bool Within(int32_t length, int32_t least, int32_t most) {
  return length >= least && (most < 0 || length <= most);
}

// The lengths worth trying for a base block along one axis, the longest first: those that divide the axis,
// and powers of two.
std::vector<int32_t> BaseLengths(int32_t length, int32_t unit, int32_t fixed, int32_t least, int32_t most) {
  if (fixed > 0) return {fixed};
  constexpr int32_t kLongest = 4095;  // What `Mmad` takes.
  const int32_t units = WellDivisible(Blocks(std::max(length, least), unit));
  std::vector<int32_t> lengths;
  for (int32_t count = std::min(units, kLongest / unit); count > 0; --count) {
    const bool even = units % count == 0 || (count & (count - 1)) == 0 || count * unit == least;
    if (even && Within(count * unit, least, most)) lengths.push_back(count * unit);
  }
  return lengths;
}

int64_t SideBytes(const TilingRequest& request, int32_t baseN) {
  return (request.hasBias && !request.bias.inL1 ? baseN * request.bias.bits / 8 : 0) +
         (request.hasScales ? baseN * 8 : 0);
}

bool FitsL0(const TilingRequest& request, const Extents& base, int32_t buffers) {
  const int64_t a = BytesOfA(request, base.m, base.k), b = BytesOfB(request, base.n, base.k);
  const int64_t staged = (request.a.inL1 ? 0 : a) + (request.b.inL1 ? 0 : b) + SideBytes(request, base.n);
  return a * buffers <= request.bytes.l0a && b * buffers <= request.bytes.l0b && staged <= request.bytes.l1 &&
         int64_t(base.m) * base.n * 4 * (request.outerProduct ? 2 : 1) <= request.bytes.l0c &&
         (!request.hasBias || base.n * 4 <= request.bytes.biasTable);
}

// A block should be as wide as a long row of GM, and take longer to multiply than to load. Then the one that
// loads L0 the least wins, and then the largest.
std::optional<Extents> ChooseBase(const TilingRequest& request, const Extents& single, int32_t buffers) {
  const Extents units = Units(request), &fixed = request.base, &most = request.maxBase;
  Extents least = request.minBase;
  if (request.threeByThree) {
    least.m = std::max<int32_t>(least.m, Padded(Blocks(single.m, 3), units.m));
    least.k = std::max<int32_t>(least.k, Padded(Blocks(single.k, 3), units.k));
  }
  const int32_t wide = std::min(16 * FractalWidth(request.a.bits), 256);
  const bool fitsWhole = BytesOfA(request, single.m, single.k) <= request.bytes.l0a ||
                         BytesOfB(request, single.n, single.k) <= request.bytes.l0b;
  const auto cost = [&](const Extents& base) {
    const int64_t m = Padded(single.m, kFractal), n = Padded(single.n, kFractal);
    const int64_t ofA = Blocks(n, base.n) * m, ofB = Blocks(m, base.m) * n;
    const int64_t loads = fitsWhole ? 0 : base.k >= single.k ? std::min(ofA + n, ofB + m) : ofA + ofB;
    const bool waitsForLoads = (2 * base.m + 4 * base.n) * kFractal >= base.m * base.n;
    return std::tuple(n >= wide && base.n < wide, waitsForLoads, base.n > 256, loads,
                      -int64_t(base.m) * base.n * base.k, base.k + base.m);
  };
  std::optional<Extents> best;
  for (const int32_t m : BaseLengths(single.m, units.m, fixed.m, least.m, most.m))
    for (const int32_t n : BaseLengths(single.n, units.n, fixed.n, least.n, most.n))
      for (const int32_t k : BaseLengths(single.k, units.k, fixed.k, least.k, most.k))
        if (const Extents base{m, n, k};
            FitsL0(request, base, buffers) && (!best || cost(base) < cost(*best)))
          best = base;
  return best;
}

bool SetParts(const TilingRequest& request, TCubeTiling& tiling) {
  const Extents &shape = request.shape, &given = request.single;
  const Extents part{given.m > 0 ? given.m : shape.m, given.n > 0 ? given.n : shape.n,
                     given.k > 0 ? given.k : shape.k};
  if (part.m <= 0 || part.n <= 0 || part.k <= 0) return false;
  const bool isSettled = given.m > 0 || given.n > 0 || given.k > 0 || request.cores <= 1;
  const std::optional<Split> split = isSettled ? Split{part, request.cores} : SplitOverCores(request);
  if (!split) return false;
  tiling.singleCoreM = split->part.m, tiling.singleCoreN = split->part.n, tiling.singleCoreK = split->part.k;
  tiling.usedCoreNum = split->cores;
  return true;
}

bool SetBase(const TilingRequest& request, TCubeTiling& tiling) {
  const Extents single{tiling.singleCoreM, tiling.singleCoreN, tiling.singleCoreK};
  std::optional<Extents> base = ChooseBase(request, single, 2);
  if (!base) base = ChooseBase(request, single, 1);
  if (!base) return false;
  tiling.baseM = base->m, tiling.baseN = base->n, tiling.baseK = base->k;
  tiling.dbL0A = 2 * BytesOfA(request, base->m, base->k) <= request.bytes.l0a ? 2 : 1;
  tiling.dbL0B = 2 * BytesOfB(request, base->n, base->k) <= request.bytes.l0b ? 2 : 1;
  tiling.dbL0C = 1;
  tiling.shareL0CSize = base->m * base->n * 4;
  const bool needsAllOfK = request.outerProduct && (request.multiLoad || tiling.BatchNum);
  return !needsAllOfK || base->k >= single.k;
}

bool SetL1(const TilingRequest& request, TCubeTiling& tiling) {
  const StagedInput a{Blocks(tiling.singleCoreM, tiling.baseM),
                      request.a.inL1 ? 0 : BytesOfA(request, tiling.baseM, tiling.baseK)};
  const StagedInput b{Blocks(tiling.singleCoreN, tiling.baseN),
                      request.b.inL1 ? 0 : BytesOfB(request, tiling.baseN, tiling.baseK)};
  const int32_t kBlocks = Blocks(tiling.singleCoreK, tiling.baseK);
  const int64_t side = SideBytes(request, tiling.baseN), room = request.bytes.l1 - side;
  Staging staging = PlanStaging(a, b, kBlocks, room);
  if (request.threeByThree) {
    staging.a = {int32_t(a.blocks), kBlocks, 1};
    staging.b = {1, kBlocks, (a.blocks * a.blockBytes + 2 * b.blockBytes) * kBlocks <= room ? 2 : 1};
  }
  if (request.order >= 0) staging.order = request.order;
  SetStaging(tiling, staging);
  tiling.shareL1Size = tiling.depthA1 * a.blockBytes + tiling.depthB1 * b.blockBytes + side;
  return staging.fits && tiling.shareL1Size <= request.bytes.l1;
}

bool BatchFits(const TilingRequest& request, const TCubeTiling& tiling) {
  const int64_t elements = (int64_t(tiling.singleCoreM) + tiling.singleCoreN) * tiling.singleCoreK +
                           (request.hasBias ? tiling.singleCoreN : 0);
  return !request.batchMustFit || elements * tiling.BatchNum * request.a.bits / 8 <= request.bytes.l1;
}

}  // namespace

bool PlanTiling(const TilingRequest& request, TCubeTiling& tiling) {
  tiling.isBias = request.hasBias;
  return SetParts(request, tiling) && SetBase(request, tiling) && SetL1(request, tiling) &&
         BatchFits(request, tiling);
}

}  // namespace ascendtile::matmul
