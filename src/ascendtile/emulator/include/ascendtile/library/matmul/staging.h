// Chooses how many base blocks of A and B stay in L1, by CANN's preferences. The host's tiling and the tiling
// of compile time share it.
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

// The scales that go with so many bytes of MX matrices, at most: one for 32 elements of 4 bits.
constexpr int64_t ScaleBytes(int64_t bytes) { return bytes / 16; }
// The most bytes of matrices that fit in `room` with their scales.
constexpr int64_t RoomForMatrices(int64_t room, bool hasScales) { return hasScales ? room * 16 / 17 : room; }

struct StagedInput {
  int64_t length;  // Along M or N.
  int32_t base, bits;
  bool kIsRows;
  bool inL1;  // Whether the kernel keeps it in L1 itself.

  constexpr int64_t Count() const { return Blocks(length, base); }
  constexpr int64_t BlockBytes(int32_t baseK) const {
    return inL1 ? 0 : StagedBytes(base, baseK, bits, kIsRows);
  }
};

// One load brings `outer` by `k` base blocks, and L1 holds `buffers` such loads.
struct Steps {
  int32_t outer = 1, k = 1, buffers = 1;

  constexpr int64_t Depth() const { return int64_t(outer) * k * buffers; }
};

struct Staging {
  Steps of[2];        // A's, then B's.
  int32_t order = 0;  // As `iterateOrder`: 0 moves along M first, and so reuses B.
};

// At least 1, whatever the limit.
constexpr int32_t LargestDivisor(int64_t number, int64_t limit) {
  for (int64_t divisor = limit < number ? limit : number; divisor > 1; --divisor)
    if (number % divisor == 0) return divisor;
  return 1;
}

// The order that reuses an input whose loads span K, or of two such inputs the one that saves more.
constexpr int32_t OrderFor(const Staging& staging, const StagedInput& a, const StagedInput& b,
                           int64_t kBlocks) {
  if (staging.of[0].k < kBlocks) return 0;
  if (staging.of[1].k < kBlocks) return 1;
  return a.length + b.length * Blocks(a.Count(), staging.of[0].outer) <
         b.length + a.length * Blocks(b.Count(), staging.of[1].outer);
}

// Weighs keeping both inputs in L1, either or neither. Steps always divide the count of blocks along their
// axis. An input is named by its side: 0 for A and 1 for B.
class StagingPlanner {
 public:
  constexpr StagingPlanner(const StagedInput& a, const StagedInput& b, int64_t k, int32_t baseK, int64_t room)
      : inputs_{a, b},
        baseK_(baseK),
        blockDepth_(Blocks(baseK, FractalWidth(a.bits))),
        kBlocks_(Blocks(k, baseK)),
        fullKBlocks_(Blocks(k, FractalWidth(a.bits)) / blockDepth_),
        room_(room) {}

  // The result overflows L1 only if one base block of each input does.
  constexpr Staging Plan() const {
    Option best = inputs_[0].inL1 ? Keeping(0) : inputs_[1].inL1 ? Keeping(1) : Streaming();
    const Option others[] = {Keeping(0), Keeping(1), KeepingBoth()};
    for (const Option& other : others)
      if (other.traffic < best.traffic || (other.traffic == best.traffic && other.Span() >= best.Span()))
        best = other;
    best.staging.order = OrderFor(best.staging, inputs_[0], inputs_[1], kBlocks_);
    return best.staging;
  }

 private:
  struct Option {
    Staging staging;
    int64_t traffic = INT64_MAX;  // Fractals from GM, for each fractal along K. The default does not fit.

    constexpr int64_t Span() const { return staging.of[0].outer + staging.of[1].outer; }
  };

  static constexpr int64_t Least(int64_t x, int64_t y) { return x < y ? x : y; }
  static constexpr int64_t Most(int64_t x, int64_t y) { return x < y ? y : x; }

  constexpr Steps Whole(int side) const { return {int32_t(inputs_[side].Count()), int32_t(kBlocks_), 1}; }
  constexpr int64_t Bytes(int side, const Steps& steps) const {
    return steps.Depth() * inputs_[side].BlockBytes(baseK_);
  }
  constexpr int64_t Fractals(int side) const {
    return inputs_[side].inL1 ? 0 : Blocks(inputs_[side].length, 16);
  }

  // CANN allows twice the room for an input that it may have to pad: float32, and int8 that it transposes.
  constexpr int32_t Margin(int side) const {
    return inputs_[side].bits == 32 || (inputs_[side].bits == 8 && inputs_[side].kIsRows) ? 2 : 1;
  }
  constexpr bool Fits(const Staging& staging) const {
    return Bytes(0, staging.of[0]) * Margin(0) + Bytes(1, staging.of[1]) * Margin(1) <= room_;
  }

  // How many times `steps` fit beside the other input's.
  constexpr int64_t Times(int side, const Steps& steps, const Steps& other) const {
    return (room_ - Bytes(!side, other)) / Most(Bytes(side, steps), 1);
  }

  // The step along K that is long enough: it brings 32 fractals, or feeds 32 loads into L0.
  constexpr int64_t Ample(int side) const {
    const int64_t loadsOfA = blockDepth_ == 1 ? 1 : inputs_[0].base / 16;
    const int64_t loadsOfB = inputs_[1].base == 16 ? 1 : blockDepth_;
    return Most(32 / (loadsOfA + loadsOfB), Blocks(32, Blocks(inputs_[side].base, 16) * blockDepth_));
  }
  constexpr int32_t StepAlongK(int64_t limit) const {
    return LargestDivisor(kBlocks_, Least(limit, fullKBlocks_));
  }

  // Stretches an input's loads over as many blocks of M or N as fit.
  constexpr void Widen(Staging& staging, int side) const {
    Steps& own = staging.of[side];
    own.outer = LargestDivisor(inputs_[side].Count(), Times(side, own, staging.of[!side]));
  }

  constexpr Option KeepingBoth() const {
    const Staging staging{{Whole(0), Whole(1)}};
    return Fits(staging) ? Option{staging, Fractals(0) + Fractals(1)} : Option{};
  }

  constexpr Option Keeping(int kept) const {
    Staging staging;
    staging.of[kept] = Whole(kept);
    if (inputs_[!kept].inL1 || !Fits(staging)) return {};
    Steps& own = staging.of[!kept];
    own.buffers = 2;
    if (!Fits(staging)) own.buffers = 1;
    own.k = StepAlongK(Least(Times(!kept, own, Whole(kept)), Ample(!kept)));
    if (own.k < kBlocks_) return {staging, Fractals(kept) + Fractals(!kept) * inputs_[kept].Count()};
    Widen(staging, !kept);
    if (own.outer == inputs_[!kept].Count()) own.buffers = 1;
    return {staging, Fractals(0) + Fractals(1)};
  }

  // How many times its size CANN charges for a block of the input that takes the second turn at L1.
  constexpr int64_t Surcharge(int side) const {
    const StagedInput& input = inputs_[side];
    if (input.bits == 32) return side == 1 || input.kIsRows ? blockDepth_ : 1;
    if (input.bits > 8) return 1;
    return input.kIsRows ? blockDepth_ * FractalWidth(input.bits) / 16 : side == 0 ? blockDepth_ : 1;
  }

  // An input whose rows run along K gains from long steps, so it has the first turn. Of two, the larger has.
  constexpr void LengthenInTurn(Staging& staging) const {
    const int first = inputs_[0].kIsRows || (!inputs_[1].kIsRows && inputs_[0].base <= inputs_[1].base);
    Steps &leader = staging.of[first], &follower = staging.of[!first];
    const Steps charged{1, int32_t(Surcharge(!first)), follower.buffers};
    leader.k = StepAlongK(Times(first, leader, charged));
    follower.k = StepAlongK(Least(Times(!first, charged, leader), Ample(!first)));
  }

  // With no rows along K, B spans K if it can. Otherwise the two keep step.
  constexpr void LengthenTogether(Staging& staging) const {
    Steps &a = staging.of[0], &b = staging.of[1];
    if (const Steps strip{1, int32_t(kBlocks_), b.buffers}; Fits({{a, strip}})) {
      b = strip;
      a.k = StepAlongK(Least(Times(0, a, b), Ample(0)));
    } else {
      a.k = b.k = StepAlongK(Least(room_ / (Bytes(0, a) + Bytes(1, b)), Most(Ample(0), Ample(1))));
    }
  }

  // The loads of one input must end where loads of the other end.
  constexpr void Nest(Staging& staging) const {
    const int side = staging.of[0].k < staging.of[1].k;
    int32_t& longer = staging.of[side].k;
    const int32_t shorter = staging.of[!side].k;
    if (fullKBlocks_ < kBlocks_ && (longer % shorter || longer == kBlocks_)) longer = shorter;
    while (longer % shorter || kBlocks_ % longer) --longer;
  }

  // Widens one input and then the other. The first is read once, and the second once for each of its loads.
  constexpr Option Widened(Staging staging, int first) const {
    Widen(staging, first);
    Widen(staging, !first);
    return {staging, Fractals(first) + Fractals(!first) * (inputs_[first].Count() / staging.of[first].outer)};
  }

  constexpr Option Streaming() const {
    Staging staging{{{1, 1, 2}, {1, 1, 2}}};
    if (!Fits(staging)) staging.of[1].buffers = 1;
    if (!Fits(staging)) staging.of[0].buffers = 1;
    if (inputs_[0].kIsRows && inputs_[1].kIsRows)
      LengthenTogether(staging);
    else
      LengthenInTurn(staging);
    Nest(staging);

    const Option wide[] = {Widened(staging, 0), Widened(staging, 1)};
    const bool spansA = staging.of[0].k == kBlocks_, spansB = staging.of[1].k == kBlocks_;
    if (spansA && spansB) return wide[wide[1].traffic <= wide[0].traffic];
    if (spansA || spansB) {
      staging.of[spansB] = wide[spansB].staging.of[spansB];
      return {staging, wide[spansB].traffic};
    }
    // CANN rates this as if the loads were wide, although only those that span K can be.
    const int64_t passesOverA = inputs_[1].Count() / wide[0].staging.of[1].outer;
    return {staging, wide[0].traffic + Fractals(0) * (passesOverA - 1)};
  }

  StagedInput inputs_[2];
  int32_t baseK_;
  int64_t blockDepth_;             // The fractals of a base block along K.
  int64_t kBlocks_, fullKBlocks_;  // With and without a short last one.
  int64_t room_;
};

// `Tiling` is `TCubeTiling` or `MatmulApiStaticTiling`.
template <typename Tiling>
constexpr void SetStaging(Tiling& tiling, const Staging& staging) {
  tiling.stepM = staging.of[0].outer;
  tiling.stepKa = staging.of[0].k;
  tiling.depthA1 = staging.of[0].Depth();
  tiling.stepN = staging.of[1].outer;
  tiling.stepKb = staging.of[1].k;
  tiling.depthB1 = staging.of[1].Depth();
  tiling.iterateOrder = staging.order;
}

}  // namespace ascendtile::matmul
