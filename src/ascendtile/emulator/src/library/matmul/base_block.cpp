#include "library/matmul/base_block.h"

#include <algorithm>
#include <functional>
#include <set>

namespace ascendtile::matmul {
namespace {

// In fractals, the longest first.
using Lengths = std::set<int32_t, std::greater<>>;

// In fractals: half of L0A or L0B, the side of a square that fills L0C, and the most that `Mmad` takes.
constexpr int32_t kHalfL0 = 64, kSquareSide = 11, kLongest = 255;

int32_t PowerOfTwoUpTo(int32_t count) {
  int32_t power = 1;
  while (power <= count / 2) power *= 2;
  return power;
}

// The two divisors of an axis that are nearest to `target`, and those of the power of two below the axis.
// One of each pair is above the target, if `limit` allows that.
Lengths Around(int32_t axis, int32_t target, int32_t limit) {
  Lengths lengths;
  for (const int32_t whole : {axis, PowerOfTwoUpTo(axis)}) {
    const int32_t below = LargestDivisor(whole, target);
    int32_t above = target + 1;
    while (above <= limit && whole % above) ++above;
    lengths.insert({below, above <= limit ? above : LargestDivisor(whole, below - 1)});
  }
  return lengths;
}

// All the divisors of an axis and the powers of two, from `least` up.
Lengths From(int32_t axis, int32_t least) {
  Lengths lengths{least};
  for (int32_t length = least; length <= std::min(axis, kLongest); ++length)
    if (axis % length == 0 || PowerOfTwoUpTo(length) == length) lengths.insert(length);
  return lengths;
}

Lengths Unless(int32_t fixed, Lengths lengths) { return fixed > 0 ? Lengths{fixed / kFractalRows} : lengths; }

// Keeps the best block that fits, of those that it is shown.
class BlockContest {
 public:
  BlockContest(const TilingRequest& request, const Extents& part, int32_t buffers)
      : request_(request), part_(part), buffers_(buffers) {}

  void Show(const Extents& block) {
    const Extents base = Conformed(
        request_, {block.m * kFractalRows, block.n * kFractalRows, block.k * FractalWidth(request_.a.bits)});
    if (!BaseFits(request_, base, buffers_) || (best_ && !Beats(block, block_))) return;
    best_ = base, block_ = block;
  }

  const std::optional<Extents>& best() const { return best_; }

 private:
  // A fractal takes two cycles to reach L0A and four to reach L0B, and a pair takes one to multiply.
  static bool HidesLoads(const Extents& block) {
    return std::max(6, 2 * block.m * block.k) + std::max(6, 4 * block.n * block.k) < Volume(block);
  }

  static int32_t LoadInstructions(const Extents& block) {
    return (block.n > 1 ? block.k : 1) + (block.k > 1 ? block.m : 1);
  }

  // The fractals that enter L0 for each one along K. Where L0 could hold an input, all blocks count as equal.
  int64_t Traffic(const Extents& block) const {
    if (int64_t(std::min(part_.m, part_.n)) * part_.k <= 2 * kHalfL0) return 0;
    const int64_t ofA = Blocks(part_.n, block.n) * part_.m, ofB = Blocks(part_.m, block.m) * part_.n;
    return block.k >= part_.k ? std::min(ofA + part_.n, ofB + part_.m) : ofA + ofB;
  }

  // A larger block wins only if it does not give up as much of L0C as it gains in size.
  bool Beats(const Extents& block, const Extents& other) const {
    if (HidesLoads(block) != HidesLoads(other)) return HidesLoads(block);
    if (Traffic(block) != Traffic(other)) return Traffic(block) < Traffic(other);
    if (Volume(block) == Volume(other)) return LoadInstructions(block) < LoadInstructions(other);
    return Volume(block) > Volume(other) &&
           Volume(block) * block.m * block.n >= Volume(other) * other.m * other.n;
  }

  const TilingRequest& request_;
  const Extents part_;
  const int32_t buffers_;
  std::optional<Extents> best_;
  Extents block_;  // The best, in fractals.
};

// CANN settles N, then M, then K, each from a few lengths that suit what is left of L0. A block is at least
// 512 bytes wide, or 256 columns, if the part is.
std::optional<Extents> UsualBase(const TilingRequest& request, const Extents& part) {
  const int32_t pair = request.b.bits <= 8 ? 2 : 1, wide = request.a.bits == 32 ? 8 : 16;
  const int32_t area = request.bytes.l0c / (request.outerProduct ? 2048 : 1024);
  const int32_t room = std::min(request.bytes.l1 / 512, kHalfL0);
  const int32_t widest = request.hasBias ? request.bytes.biasTable / 64 : kHalfL0;
  BlockContest contest(request, part, 2);
  for (int32_t n :
       Unless(request.base.n, Around(Padded(part.n, pair), std::min(kSquareSide, widest), widest))) {
    if (request.base.n <= 0) n = Padded(n, pair);
    if (request.base.n <= 0 && part.n >= wide && n < wide) continue;
    for (const int32_t m : Unless(request.base.m, Around(part.m, std::min(area / n, room), 0)))
      for (const int32_t k : Around(part.k, room / std::max(m, n), 0)) contest.Show({m, n, k});
  }
  return contest.best();
}

std::optional<Extents> AnyBase(const TilingRequest& request, const Extents& part, int32_t buffers) {
  const auto least = [&](int32_t axis) { return request.threeByThree ? Blocks(axis, 3) : 1; };
  BlockContest contest(request, part, buffers);
  for (const int32_t n : Unless(request.base.n, From(std::min(part.n, 16), 1)))
    for (const int32_t m : Unless(request.base.m, From(part.m, least(part.m))))
      for (const int32_t k : From(part.k, least(part.k))) contest.Show({m, n, k});
  return contest.best();
}

}  // namespace

int64_t BytesOfA(const TilingRequest& request, const Extents& base) {
  return StagedBytes(base.m, base.k, request.a.bits, request.a.transposed);
}

int64_t BytesOfB(const TilingRequest& request, const Extents& base) {
  return StagedBytes(base.n, base.k, request.b.bits, !request.b.transposed);
}

int64_t SideBytes(const TilingRequest& request, const Extents& base) {
  return (request.hasBias && !request.bias.inL1 ? base.n * request.bias.bits / 8 : 0) +
         (request.hasScales ? base.n * 8 : 0) +
         (request.isMx ? 2 * ScaleBytes(BytesOfA(request, base) + BytesOfB(request, base)) : 0);
}

// One block of C, unless it goes straight to NZ in UB. The least is room for a square of bytes, or for the
// bias.
int64_t BytesInUb(const TilingRequest& request, const Extents& base) {
  if (!request.stagesInUb) return 0;
  const int64_t scales = request.hasScales * 32 * 8, cols = Padded(base.n, request.c.bits == 8 ? 32 : 16);
  const int64_t result = request.c.inUb && request.c.fractal ? 0 : base.m * cols * request.c.bits / 8;
  return std::max<int64_t>({result + scales, request.hasBias * base.n * 4, 1024});
}

bool BaseFits(const TilingRequest& request, const Extents& base, int32_t buffers) {
  const int64_t a = BytesOfA(request, base), b = BytesOfB(request, base);
  const int64_t staged = (request.a.inL1 ? 0 : a) + (request.b.inL1 ? 0 : b) + SideBytes(request, base);
  return a * buffers <= request.bytes.l0a && b * buffers <= request.bytes.l0b && staged <= request.bytes.l1 &&
         int64_t(base.m) * base.n * 4 * (request.outerProduct ? 2 : 1) <= request.bytes.l0c &&
         (!request.hasBias || base.n * 4 <= request.bytes.biasTable) &&
         BytesInUb(request, base) <= request.bytes.ub &&
         std::max({base.m, base.n, base.k}) <= kLongest * kFractalRows;
}

Extents Conformed(const TilingRequest& request, const Extents& base) {
  const Extents units = Units(request), &fixed = request.base;
  return {fixed.m > 0 ? fixed.m : int32_t(Padded(base.m, units.m)),
          fixed.n > 0 ? fixed.n : int32_t(Padded(base.n, units.n)), int32_t(Padded(base.k, units.k))};
}

std::optional<Extents> ChooseBase(const TilingRequest& request, const Split& split) {
  std::optional<Extents> base = UsualBase(request, split.planned);
  if (base && request.threeByThree && (split.part.m > 3 * base->m || split.part.k > 3 * base->k))
    base.reset();
  if (!base) base = AnyBase(request, split.planned, 2);
  return base ? base : AnyBase(request, split.planned, 1);
}

}  // namespace ascendtile::matmul
