// Chooses how many base blocks of A and B stay in L1. The host's tiling and the tiling of compile time share
// it.
#pragma once

#include <stdint.h>

namespace ascendtile::matmul {

constexpr int64_t Blocks(int64_t length, int64_t block) {
  return block > 0 ? (length + block - 1) / block : 0;
}
constexpr int64_t Padded(int64_t length, int64_t block) { return Blocks(length, block) * block; }

// The elements in one 32-byte row of a fractal.
constexpr int32_t FractalWidth(int32_t bits) { return 256 / bits; }

// The bytes of an input in L1. `outer` is M or N. An input whose K runs down its columns is transposed on its
// way to L0, a square at a time, so it is padded to whole squares.
constexpr int64_t StagedBytes(int64_t outer, int64_t k, int32_t bits, bool kIsRows) {
  const int32_t width = FractalWidth(bits), side = width > 16 ? width : 16;
  return (kIsRows ? Padded(outer, side) * Padded(k, side) : Padded(outer, 16) * Padded(k, width)) * bits / 8;
}

struct StagedInput {
  int64_t blocks;      // Along M or N.
  int64_t blockBytes;  // Zero if the kernel keeps this input in L1 itself.
};

// One load brings `outer` by `k` base blocks, and L1 holds `buffers` such loads.
struct Steps {
  int32_t outer = 1, k = 1, buffers = 1;

  constexpr int32_t Depth() const { return outer * k * buffers; }
};

struct Staging {
  Steps a, b;
  int32_t order = 0;  // As `iterateOrder`: 0 moves along M first, and so reuses B.
  bool fits = false;
};

constexpr int32_t LargestDivisor(int64_t number, int64_t limit) {
  for (int64_t divisor = limit < number ? limit : number; divisor > 1; --divisor)
    if (number % divisor == 0) return divisor;
  return 1;
}

// The steps of an input that streams through `room` bytes. It has two buffers if they fit, and spans several
// blocks of M or N only once it spans all of K.
constexpr Steps Stream(const StagedInput& input, int64_t kBlocks, int64_t room) {
  const int64_t capacity = input.blockBytes ? room / input.blockBytes : input.blocks * kBlocks;
  if (capacity >= input.blocks * kBlocks) return {int32_t(input.blocks), int32_t(kBlocks), 1};
  if (capacity < 2) return {};
  if (capacity >= 2 * kBlocks)
    return {LargestDivisor(input.blocks, capacity / 2 / kBlocks), int32_t(kBlocks), 2};
  int32_t powerOfTwo = 1;
  while (4 * powerOfTwo <= capacity) powerOfTwo *= 2;
  const int32_t divisor = LargestDivisor(kBlocks, capacity / 2);
  return {1, 2 * divisor > powerOfTwo ? divisor : powerOfTwo, 2};
}

// The bytes that come from GM, for each base block along K.
constexpr int64_t Traffic(const Staging& staging, const StagedInput& a, const StagedInput& b,
                          int64_t kBlocks) {
  const auto passes = [&](const Steps& own, int64_t blocks, const Steps& other, int64_t otherBlocks,
                          bool kept) {
    if (own.k < kBlocks) return otherBlocks;
    return kept || own.outer >= blocks ? 1 : Blocks(otherBlocks, other.outer);
  };
  return a.blocks * a.blockBytes * passes(staging.a, a.blocks, staging.b, b.blocks, staging.order == 1) +
         b.blocks * b.blockBytes * passes(staging.b, b.blocks, staging.a, a.blocks, staging.order == 0);
}

// Tries to keep all of A, all of B, a strip of either, or neither, and takes what loads the least.
constexpr Staging PlanStaging(const StagedInput& a, const StagedInput& b, int64_t kBlocks, int64_t room) {
  const int64_t aStrip = kBlocks * a.blockBytes, bStrip = kBlocks * b.blockBytes;
  const int64_t sharesOfA[] = {a.blocks * aStrip, room - b.blocks * bStrip, room / 2,
                               2 * aStrip,        room - 2 * bStrip,        a.blockBytes};
  Staging best;
  for (const int64_t share : sharesOfA) {
    if (share < a.blockBytes || share > room - b.blockBytes) continue;
    Staging plan{Stream(a, kBlocks, share), {}, 0, true};
    plan.b = Stream(b, kBlocks, room - plan.a.Depth() * a.blockBytes);
    if (plan.a.k < kBlocks && plan.b.k < kBlocks) {
      // The loads of one input must end where loads of the other end.
      if (plan.a.k > plan.b.k)
        plan.a.k -= plan.a.k % plan.b.k;
      else
        plan.b.k -= plan.b.k % plan.a.k;
    }
    Staging turned = plan;
    turned.order = 1;
    const bool keepsOnlyA = plan.a.k == kBlocks && plan.b.k < kBlocks;
    if (keepsOnlyA || Traffic(turned, a, b, kBlocks) < Traffic(plan, a, b, kBlocks)) plan = turned;
    if (!best.fits || Traffic(plan, a, b, kBlocks) < Traffic(best, a, b, kBlocks)) best = plan;
  }
  return best;
}

// `Tiling` is `TCubeTiling` or `MatmulApiStaticTiling`.
template <typename Tiling>
constexpr void SetStaging(Tiling& tiling, const Staging& staging) {
  tiling.stepM = staging.a.outer;
  tiling.stepKa = staging.a.k;
  tiling.depthA1 = staging.a.Depth();
  tiling.stepN = staging.b.outer;
  tiling.stepKb = staging.b.k;
  tiling.depthB1 = staging.b.Depth();
  tiling.iterateOrder = staging.order;
}

}  // namespace ascendtile::matmul
