#include "library/matmul/core_split.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <tuple>

namespace ascendtile::matmul {
namespace {

// In fractals: a row that is long enough to use the bandwidth of GM, and the room of L0A, L0B or L0C.
constexpr int32_t kLongRow = 16, kL0Fractals = 128, kHalfL0 = kL0Fractals / 2;
constexpr int32_t kBytesOfFractal = 512;

Extents Divided(const Extents& whole, const Extents& by) {
  return {int32_t(Blocks(whole.m, by.m)), int32_t(Blocks(whole.n, by.n)), int32_t(Blocks(whole.k, by.k))};
}

Extents InFractals(const TilingRequest& request, const Extents& shape) {
  return Divided(shape, {kFractalRows, kFractalRows, FractalWidth(request.a.bits)});
}

int32_t CountDivisors(int32_t number, int32_t limit) {
  int32_t count = 0;
  for (int32_t divisor = 1; divisor <= std::min(number, limit); ++divisor) count += number % divisor == 0;
  return count;
}

// Whether so many fractals divide into blocks for L0, and those into loads for L1, in several ways.
bool DividesWell(int32_t count) {
  int32_t ways[2] = {};
  for (int32_t block = 1; block <= kL0Fractals; ++block)
    if (count % block == 0)
      ways[block > kHalfL0] = std::max(ways[block > kHalfL0], CountDivisors(block, block));
  return count <= 8 || (ways[0] > 2 && (count <= kL0Fractals || ways[0] + ways[1] > 4));
}

// The power of two that stands in for a long axis when the axis itself does not divide.
int32_t RoundLength(int32_t fractals) {
  if (fractals < kLongRow) return fractals;
  int32_t power = 2048;
  while (fractals > kLongRow && power / 2 >= fractals) power /= 2;
  return power;
}

// When K is split, it is the only axis that is rounded: down, and only if it has few divisors.
int32_t RoundDepth(int32_t fractals) {
  const bool isAwkward = (fractals > kHalfL0 && CountDivisors(fractals, kHalfL0) <= 2) ||
                         (fractals > kL0Fractals && CountDivisors(fractals, kL0Fractals) <= 4);
  return isAwkward ? RoundLength(fractals) / 2 : fractals;
}

// A core's share of an axis, grown until it divides well.
int32_t PlannedShare(int32_t fractals, int32_t cores) {
  int32_t share = Blocks(fractals, cores);
  while (share < Blocks(RoundLength(fractals), cores) && !DividesWell(share)) ++share;
  return share;
}

// The numbers of cores worth trying along an axis.
std::set<int32_t> CountsFor(int32_t fractals, int32_t rounded, int32_t cores, int32_t most) {
  std::set<int32_t> counts;
  for (int32_t count = 1; count <= std::min(most, cores); ++count)
    if (fractals % count == 0 || rounded % count == 0 || cores % count == 0) counts.insert(count);
  return counts;
}

// The base block that a part is assumed to get, if its sides may be `longest` fractals.
Extents WidestBlock(const Extents& part, int32_t longest) {
  const int32_t m = std::min({part.m, kL0Fractals / std::min(part.n, kLongRow), longest});
  const int32_t n = std::min({part.n, kL0Fractals / m, longest});
  return {m, n, std::min(kHalfL0 / std::max(m, n), part.k)};
}

// Keeps the best grid of cores, of those that it is shown.
class Contest {
 public:
  explicit Contest(const TilingRequest& request)
      : request_(request),
        whole_(InFractals(request, request.shape)),
        roundDepth_(request.splitsK ? RoundDepth(whole_.k) : whole_.k) {}

  // A cut that leaves long rows long beats any that does not. Of those, the first that is really a cut stands
  // until one is better. Where rows are short anyway, the last one shown wins.
  void Show(const Extents& grid) {
    if (Volume(grid) > request_.cores) return;
    Extents part = Divided(whole_, grid);
    part.k = roundDepth_ == whole_.k ? whole_.k / grid.k : roundDepth_ / grid.k * 2;
    const bool alongM = request_.a.transposed, alongN = !request_.b.transposed;
    const bool shortens = (alongM && whole_.m >= kLongRow && part.m < kLongRow) ||
                          (alongN && whole_.n >= kLongRow && part.n < kLongRow);
    if (hasLongRows_ && shortens) return;
    const bool isForced = (alongM || alongN) && !hasLongRows_ && !shortens;
    const Entry entry{grid, Volume(Divided(part, WidestBlock(part, kHalfL0))),
                      Traffic(grid, part) * (request_.splitsK ? part.k : 1)};
    if (best_ && !isForced && !entry.Beats(*best_)) return;
    best_ = entry;
    hasLongRows_ = (!alongM || part.m >= kLongRow) && (!alongN || part.n >= kLongRow) && Volume(grid) > 1;
  }

  const Extents& best() const { return best_->grid; }

 private:
  struct Entry {
    Extents grid;
    int64_t mmads, traffic;

    // Fewer `Mmad`s win, then more cores. On as many cores, less traffic wins too, even with more `Mmad`s.
    bool Beats(const Entry& other) const {
      return std::tuple(mmads, -Volume(grid)) < std::tuple(other.mmads, -Volume(other.grid)) ||
             (Volume(grid) == Volume(other.grid) &&
              std::tuple(traffic, grid.k) < std::tuple(other.traffic, other.grid.k));
    }
  };

  // The fractals that all cores read for each one along K. An input that L1 cannot keep is read again.
  int64_t Traffic(const Extents& grid, const Extents& part) const {
    const Extents block = WidestBlock(part, kLongRow);
    const int64_t m = whole_.m, n = whole_.n, room = request_.bytes.l1 / kBytesOfFractal;
    const int64_t k = std::max(whole_.k / grid.k, 1), strips = room / k;
    if (std::min({part.m + part.n, part.m + 2 * block.n, part.n + 2 * block.m}) <= strips)
      return m * grid.n + n * grid.m;
    const auto tall = [&](int64_t own, int64_t other) {
      return std::max<int64_t>(own, Padded(Blocks(room - 2 * other * k, 2 * k), own));
    };
    const bool keepsBoth = 2 * (block.m + block.n) <= strips;
    const bool keepsA = 2 * (block.m * k + block.n * block.k) <= room;
    const bool keepsB = 2 * (block.n * k + block.m * block.k) <= room;
    const int64_t ofA = m * Blocks(n, keepsBoth ? tall(block.n, block.m) : block.n);
    const int64_t ofB = n * Blocks(m, keepsBoth ? tall(block.m, block.n) : block.m);
    return std::min((keepsA ? m * grid.n : ofA) + ofB, (keepsB ? n * grid.m : ofB) + ofA);
  }

  const TilingRequest& request_;
  const Extents whole_;
  const int32_t roundDepth_;
  std::optional<Entry> best_;
  bool hasLongRows_ = false;
};

Extents ChooseGrid(const TilingRequest& request, const Extents& whole) {
  const int32_t cores = request.cores;
  const auto countsAlong = [&](int32_t axis) {
    return CountsFor(axis, request.splitsK ? axis : RoundLength(axis), cores, axis);
  };
  std::set<int32_t> ms = countsAlong(whole.m), ns = countsAlong(whole.n);
  const std::set<int32_t> ks = CountsFor(whole.k, RoundDepth(whole.k), cores, request.splitsK ? cores : 1);

  // Square parts load the least.
  const float square = std::sqrt(float(whole.m) / whole.n * cores);
  const int32_t alongM = std::ceil(square), alongN = std::ceil(cores / square);
  ms.insert({alongM, std::max(cores / alongN, 1)});
  ns.insert({alongN, std::max(cores / alongM, 1)});

  Contest contest(request);
  for (const int32_t n : ns)
    for (const int32_t m : ms)
      for (const int32_t k : ks) contest.Show({m, n, k});
  return contest.best();
}

// The part in fractals that blocks are chosen for. It may need fewer cores than the grid that it came from.
Extents ChoosePart(const TilingRequest& request, const Extents& whole) {
  const bool isTiny = int64_t(whole.m) * whole.n <= request.cores &&
                      int64_t(std::max(whole.m, whole.n)) * whole.k <= kL0Fractals;
  if (isTiny) {
    const auto piece = [](int32_t fractals) { return std::min(fractals, 32); };
    const Extents part{piece(whole.m), piece(whole.n), whole.k};
    int32_t pieces = 2;
    while (pieces <= request.cores && whole.k % pieces) ++pieces;
    if (!request.splitsK || whole.k <= 32 || pieces > request.cores) return part;
    return {part.m, part.n, int32_t(Blocks(RoundDepth(whole.k), pieces))};
  }
  const Extents grid = ChooseGrid(request, whole);
  const Extents part =
      request.splitsK ? Divided({whole.m, whole.n, whole.k % grid.k ? RoundDepth(whole.k) : whole.k}, grid)
                      : Extents{PlannedShare(whole.m, grid.m), PlannedShare(whole.n, grid.n), whole.k};
  return Volume(Divided(whole, part)) <= request.cores ? part : Divided(whole, grid);
}

// With `N_BUFFER_33`, a core's part of A is at most three base blocks each way.
Split ThreeByThree(const TilingRequest& request) {
  const Extents& shape = request.shape;
  const int32_t baseM = request.base.m > 0 ? request.base.m : 128, baseK = 4 * FractalWidth(request.a.bits);
  Extents part{std::min(shape.m, 3 * baseM), shape.n,
               request.splitsK ? std::min(shape.k, 3 * baseK) : shape.k};
  const int64_t spare = std::max<int64_t>(1, request.cores / Volume(Divided(shape, part)));
  part.n = std::min<int64_t>(shape.n, Padded(Blocks(shape.n, spare), Units(request).n));
  return {part, int32_t(std::min<int64_t>(request.cores, Volume(Divided(shape, part)))),
          InFractals(request, part)};
}

}  // namespace

Extents Units(const TilingRequest& request) {
  const int32_t width = FractalWidth(request.a.bits), side = std::max(width, kFractalRows);
  const bool turnsK = request.a.transposed || !request.b.transposed;
  return {request.a.transposed ? side : kFractalRows, request.b.transposed ? kFractalRows : side,
          request.sparse || request.isMx ? 64
          : turnsK                       ? side
                                         : width};
}

int32_t ShareInLines(int32_t length, int32_t cores, int32_t bits) {
  if (cores == 1) return length;
  const int64_t share = Padded(Blocks(length, cores), 256 * 8 / bits);
  return share < Blocks(length, cores - 1) ? share : 0;
}

Split OnGrid(const TilingRequest& request, const Extents& grid, bool wantsLines) {
  const TilingRequest::Matrix &a = request.a, &b = request.b, &c = request.c;
  const Extents whole = InFractals(request, request.shape), even = Divided(request.shape, grid);
  const bool mostlyStores =
      2.0 * even.m * even.n * c.bits > double(even.k) * (double(even.n) * a.bits + double(even.m) * b.bits);
  const auto share = [&](int32_t fractals, int32_t cores, int32_t bits, bool isRow) -> int32_t {
    const int32_t length = fractals * kFractalRows;
    const int32_t inLines = (wantsLines && isRow) || c.fractal ? ShareInLines(length, cores, bits) : 0;
    return inLines ? inLines : Blocks(length, cores);
  };
  Extents part{share(whole.m, grid.m, a.bits, a.transposed),
               share(whole.n, grid.n, b.bits, !b.transposed || mostlyStores),
               request.splitsK ? int32_t(Blocks(whole.k, grid.k) * FractalWidth(a.bits)) : request.shape.k};

  // CANN may cut through a fractal in GM, where no kernel could start its part.
  const Extents units = Units(request), cut = part;
  if ((a.fractal || c.fractal || a.bits < 8) && grid.m > 1) part.m = Padded(part.m, units.m);
  if ((b.fractal || c.fractal || a.bits < 8) && grid.n > 1) part.n = Padded(part.n, units.n);
  if ((a.fractal || b.fractal) && grid.k > 1) part.k = Padded(part.k, units.k);
  const int64_t cores = Volume(Volume(part) == Volume(cut) ? grid : Divided(request.shape, part));
  return {part, int32_t(cores), InFractals(request, part)};
}

Split Unsplit(const TilingRequest& request, const Extents& part) {
  const Extents own = InFractals(request, part);
  return {part, request.cores, {PlannedShare(own.m, 1), PlannedShare(own.n, 1), PlannedShare(own.k, 1)}};
}

Split SplitOverCores(const TilingRequest& request) {
  if (request.threeByThree) return ThreeByThree(request);
  const Extents whole = InFractals(request, request.shape), planned = ChoosePart(request, whole);
  Split split = OnGrid(request, Divided(whole, planned), request.a.fractal || request.b.fractal);
  split.planned = {planned.m, planned.n, std::max(planned.k, split.planned.k)};
  return split;
}

}  // namespace ascendtile::matmul
