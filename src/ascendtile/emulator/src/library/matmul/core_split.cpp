#include "library/matmul/core_split.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include "ascendtile/library/matmul/staging.h"

namespace ascendtile::matmul {
namespace {

constexpr int32_t kFractal = 16;
// In fractals: a row that is long enough to use the bandwidth of GM, and the room of L0A, L0B or L0C.
constexpr int32_t kLongRow = 16, kL0Fractals = 128;

Extents InFractals(const TilingRequest& request) {
  const Extents& shape = request.shape;
  return {int32_t(Blocks(shape.m, kFractal)), int32_t(Blocks(shape.n, kFractal)),
          int32_t(Blocks(shape.k, FractalWidth(request.a.bits)))};
}

Extents Divided(const Extents& whole, const Extents& by) {
  return {int32_t(Blocks(whole.m, by.m)), int32_t(Blocks(whole.n, by.n)), int32_t(Blocks(whole.k, by.k))};
}

int64_t Volume(const Extents& extents) { return int64_t(extents.m) * extents.n * extents.k; }

int32_t PowerOfTwoFrom(int32_t count) {
  int32_t power = 1;
  while (power < count) power *= 2;
  return power;
}

// The numbers of cores worth trying along an axis.
std::set<int32_t> CountsFor(int32_t fractals, int32_t cores) {
  std::set<int32_t> counts;
  for (int32_t count = 1; count <= std::min(fractals, cores); ++count) {
    if (fractals % count == 0 || cores % count == 0 ||
        (fractals >= kLongRow && PowerOfTwoFrom(count) == count))
      counts.insert(count);
  }
  return counts;
}

// How many `Mmad`s a part takes, with the widest base block.
int64_t MmadsFor(const Extents& part) {
  const int32_t m = std::min({part.m, kL0Fractals / std::min(part.n, kLongRow), 64});
  const int32_t n = std::min({part.n, kL0Fractals / m, 64});
  return Volume(Divided(part, {m, n, std::min(64 / std::max(m, n), part.k)}));
}

bool Within(int32_t length, int32_t least, int32_t most) {
  return length >= least && (most < 0 || length <= most);
}

// The length of a core's part along M or N. Unless fractals in GM forbid it, the parts are equal.
int32_t PartLength(int32_t fractals, int32_t cores, int32_t unit) {
  return Padded(Blocks(fractals * kFractal, cores), unit);
}

Split WithCores(const TilingRequest& request, const Extents& cores) {
  const Extents whole = InFractals(request), units = Units(request), &aligned = request.alignSingle;
  const bool hasFractals = request.a.fractal || request.b.fractal || request.c.fractal || request.a.bits < 8;
  const int32_t width = FractalWidth(request.a.bits);
  const Extents part{PartLength(whole.m, cores.m, std::max(hasFractals ? units.m : 1, aligned.m)),
                     PartLength(whole.n, cores.n, std::max(hasFractals ? units.n : 1, aligned.n)),
                     request.splitsK ? int32_t(Padded(Blocks(whole.k, cores.k) * width,
                                                      std::max(hasFractals ? units.k : 1, aligned.k)))
                                     : request.shape.k};
  return {part, int32_t(Volume(Divided(request.shape, part)))};
}

bool IsAllowed(const TilingRequest& request, const Extents& part) {
  const Extents &least = request.minSingle, &most = request.maxSingle, &shape = request.shape;
  return Within(std::min(part.m, shape.m), std::min(least.m, shape.m), most.m) &&
         Within(std::min(part.n, shape.n), std::min(least.n, shape.n), most.n) &&
         Within(std::min(part.k, shape.k), std::min(least.k, shape.k), most.k);
}

// Keeps the best way to cut, of those that it is shown.
class Contest {
 public:
  explicit Contest(const TilingRequest& request) : request_(request), whole_(InFractals(request)) {}

  // A cut that leaves long rows long beats any that does not. Of those, the first that is really a cut stands
  // until one has less to do. Where rows are short anyway, the last one shown wins.
  void Show(const Extents& cores) {
    if (Volume(cores) > request_.cores || !IsAllowed(request_, WithCores(request_, cores).part)) return;
    const Extents part = Divided(whole_, cores);
    const bool alongM = request_.a.transposed, alongN = !request_.b.transposed;
    const bool shortens = (alongM && whole_.m >= kLongRow && part.m < kLongRow) ||
                          (alongN && whole_.n >= kLongRow && part.n < kLongRow);
    if (hasLongRows_ && shortens) return;
    const bool isForced = (alongM || alongN) && !hasLongRows_ && !shortens;
    if (best_ && !isForced && !(Cost(cores) < Cost(*best_))) return;
    best_ = cores;
    hasLongRows_ = (!alongM || part.m >= kLongRow) && (!alongN || part.n >= kLongRow) && Volume(cores) > 1;
  }

  const std::optional<Extents>& best() const { return best_; }

 private:
  std::tuple<int64_t, int64_t, int64_t, int32_t> Cost(const Extents& cores) const {
    const Extents part = Divided(whole_, cores);
    const int64_t loads =
        (int64_t(whole_.m) * cores.n + int64_t(whole_.n) * cores.m) * (request_.splitsK ? part.k : 1);
    return {MmadsFor(part), -Volume(cores), loads, -cores.m * cores.n};
  }

  const TilingRequest& request_;
  const Extents whole_;
  std::optional<Extents> best_;
  bool hasLongRows_ = false;
};

std::optional<Extents> ChooseCores(const TilingRequest& request) {
  const Extents whole = InFractals(request);
  const int32_t cores = request.cores;
  const bool isTiny =
      int64_t(whole.m) * whole.n <= cores && int64_t(std::max(whole.m, whole.n)) * whole.k <= kL0Fractals;
  const Extents few{1, 1, request.splitsK && whole.k > 32 && whole.k % 2 == 0 ? 2 : 1};
  if (isTiny && IsAllowed(request, WithCores(request, few).part)) return few;

  // Square parts load the least.
  std::set<int32_t> ms = CountsFor(whole.m, cores), ns = CountsFor(whole.n, cores);
  const float square = std::sqrt(float(whole.m) / whole.n * cores);
  const int32_t alongM = std::ceil(square), alongN = std::ceil(cores / square);
  ms.insert({alongM, std::max(cores / alongN, 1)});
  ns.insert({alongN, std::max(cores / alongM, 1)});

  Contest contest(request);
  for (const int32_t n : ns)
    for (const int32_t m : ms)
      for (const int32_t k : CountsFor(whole.k, request.splitsK ? cores : 1)) contest.Show({m, n, k});
  if (!contest.best()) return std::nullopt;

  const Extents part = Divided(whole, *contest.best());
  const auto rounded = [](int32_t own, int32_t all, int32_t count) {
    return all < kLongRow ? own
                          : std::min<int32_t>(WellDivisible(own),
                                              std::max<int32_t>(own, Blocks(PowerOfTwoFrom(all), count)));
  };
  const Extents fewer = Divided(whole, {rounded(part.m, whole.m, contest.best()->m),
                                        rounded(part.n, whole.n, contest.best()->n), part.k});
  return IsAllowed(request, WithCores(request, fewer).part) ? fewer : contest.best();
}

// With `N_BUFFER_33`, a core's part of A is at most three base blocks each way.
Split ThreeByThree(const TilingRequest& request) {
  const Extents& shape = request.shape;
  const int32_t baseM = request.base.m > 0 ? request.base.m : 128;
  const int32_t baseK = request.base.k > 0 ? request.base.k : 4 * FractalWidth(request.a.bits);
  Extents part{std::min(shape.m, 3 * baseM), shape.n,
               request.splitsK ? std::min(shape.k, 3 * baseK) : shape.k};
  const int64_t spare = std::max<int64_t>(1, request.cores / Volume(Divided(shape, part)));
  part.n = std::min<int64_t>(shape.n, Padded(Blocks(shape.n, spare), Units(request).n));
  return {part, int32_t(std::min<int64_t>(request.cores, Volume(Divided(shape, part))))};
}

}  // namespace

Extents Units(const TilingRequest& request) {
  const int32_t width = FractalWidth(request.a.bits), side = std::max(width, kFractal);
  const bool turnsK = request.a.transposed || !request.b.transposed;
  return {request.a.transposed ? side : kFractal, request.b.transposed ? kFractal : side,
          request.sparse ? 64
          : turnsK       ? side
                         : width};
}

int32_t WellDivisible(int32_t count) {
  // It needs a divisor that fits L0 and is no prime.
  const auto isComposite = [](int32_t number) { return LargestDivisor(number, number - 1) > 1; };
  for (; count > 8; ++count)
    for (int32_t divisor = 4; divisor <= 64; ++divisor)
      if (count % divisor == 0 && isComposite(divisor)) return count;
  return count;
}

std::optional<Split> SplitOverCores(const TilingRequest& request) {
  if (request.threeByThree) return ThreeByThree(request);
  const std::optional<Extents> cores = ChooseCores(request);
  return cores ? std::optional(WithCores(request, *cores)) : std::nullopt;
}

}  // namespace ascendtile::matmul
