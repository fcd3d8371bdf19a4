// Philox 4x32, by Salmon and others (2011). Each counter gives four numbers, and each lane has a counter.
#include "ascendtile/library/dav3510/random.h"

#include "ascendtile/vector/scalar_operands.h"
#include "isa/basic/vector/shuffle.h"
#include "library/routine.h"

namespace ascendtile::library {
namespace {

using Counter = unsigned __int128;

constexpr uint32_t kWords = AscendC::PHILOX_COUNTER_SIZE, kLanes = 192;
constexpr uint32_t kMultipliers[] = {0xd2511f53, 0xcd9e8d57}, kKeySteps[] = {0x9e3779b9, 0xbb67ae85};

class Generator {
 public:
  Generator(Routine& routine, const uint32_t* key, int rounds) : key_(key), rounds_(rounds) {
    for (Operand& words : words_) words = routine.Take(DType::kU32, kLanes);
    for (Operand* words : {&low_, &high_[0], &high_[1], &constant_})
      *words = routine.Take(DType::kU32, kLanes);
  }

  // Writes `count` numbers. Only the lowest word of the counter may change among them.
  void Generate(const Operand& dst, Counter first, uint32_t count) {
    lanes_ = DivCeil(count, kWords);
    Enumerate(As(DType::kI32, words_[0]), int32_t(first), lanes_);
    for (uint32_t word = 1; word < kWords; ++word) Fill(words_[word], uint32_t(first >> 32 * word), lanes_);
    for (int round = 0; round < rounds_; ++round) Mix(round);
    for (uint32_t word = 0; word < std::min(kWords, count); ++word) {
      if (dst.dtype == DType::kF32) ToUnitInterval(words_[word]);
      CopyAlongAxes(As(DType::kU32, At(dst, word)), words_[word],
                    {{DivCeil(count - word, kWords), kWords, 1}}, kPinned);
    }
  }

 private:
  void Combine(VectorOp op, const Operand& words, uint32_t constant) const {
    Fill(constant_, constant, lanes_);
    Apply(op, words, words, constant_, lanes_);
  }

  // Each even word is multiplied. The halves of its product go to the other pair of words.
  void Mix(uint32_t round) {
    for (int pair = 0; pair < 2; ++pair) {
      Fill(constant_, kMultipliers[pair], lanes_);
      ComputePair(PairOp::kMultiply, low_, high_[pair], words_[2 * pair], &constant_, lanes_, kPinned);
      std::swap(low_, words_[2 * pair]);
    }
    for (int pair = 0; pair < 2; ++pair) {
      Apply(VectorOp::Xor, words_[2 * pair + 1], words_[2 * pair + 1], high_[1 - pair], lanes_);
      Combine(VectorOp::Xor, words_[2 * pair + 1], key_[pair] + round * kKeySteps[pair]);
    }
    std::rotate(words_, words_ + 1, words_ + kWords);
  }

  // The low bits become the fraction of a float from 1 to 2.
  void ToUnitInterval(const Operand& words) const {
    Combine(VectorOp::And, words, 0x7fffff);
    Combine(VectorOp::Or, words, BitsOf(1.f));
    Apply(VectorOp::Adds, As(DType::kF32, words), As(DType::kF32, words), -1.0, lanes_);
  }

  const uint32_t* const key_;
  const int rounds_;
  uint32_t lanes_ = 0;
  Operand words_[kWords], low_, high_[2], constant_;
};

}  // namespace

void FillAtRandom(const Operand& dst, const uint32_t* key, const uint32_t* counter, int rounds,
                  AscendC::PhiloxRandomParams shape, bool isMatrix, Site site) {
  Routine routine({"PhiloxRandom", {DType::kU32, DType::kI32, DType::kF32}}, {}, site);
  if (!routine.Runs()) return;
  routine.RequireType(dst);
  if (rounds != 7 && rounds != 10) routine.Refuse(Format("takes 7 or 10 rounds, not %d", rounds));
  if (isMatrix && (shape.column % kWords || shape.stride % kWords || shape.stride < shape.column))
    routine.Refuse(
        "needs a column and a stride that are multiples of 4, and a stride of at least the column");
  routine.Uses("the destination", dst, uint64_t(shape.row) * shape.column);
  routine.PreferReservedUb();
  Generator generator(routine, key, rounds);
  Counter start;
  std::memcpy(&start, counter, sizeof(start));
  for (uint32_t row = 0; row < shape.row; ++row, start += shape.stride / kWords) {
    for (uint32_t done = 0, count; done < shape.column; done += count) {
      const Counter first = start + done / kWords;
      const uint64_t lanes = std::min<uint64_t>(kLanes, (uint64_t(1) << 32) - uint32_t(first));
      count = std::min<uint32_t>(lanes * kWords, shape.column - done);
      generator.Generate(At(dst, row * shape.column + done), first, count);
    }
  }
}

}  // namespace ascendtile::library
