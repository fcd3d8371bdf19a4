// Keeps the scales of an MX matrix in L1, and loads them beside its blocks in L0.
//
// Two scales that follow each other along K move together, as one element of 16 bits. In L1 and L0 a block
// holds such a pair for each of 16 rows of A, or columns of B, and the blocks follow each other along K.
#pragma once

#include "library/matmul/common.h"

namespace ascendtile::matmul {

class ScaleInput {
 public:
  ScaleInput(Side side, const Description& description) : side_(side), description_(&description) {}

  // Takes up a new product, with its buffers from `address` on. Returns whether they have moved.
  bool Begin(const Job& job, uint32_t address, Site site);
  uint32_t End() const { return address_ + buffers_ * bufferBytes_; }
  // `outer` and `k` count base blocks. Returns whether MTE1 must wait for MTE2 before it reads the scales.
  bool Fetch(int32_t outer, int32_t k, Site site);
  // `matrix` is where the block itself is in L0.
  void LoadToL0(const Operand& matrix, int32_t outer, int32_t k, Site site) const;
  // Forgets what L1 holds.
  void Forget() { held_[0] = held_[1] = {}; }

 private:
  struct Held {
    int32_t outer = -1, span = -1;
  };

  bool IsStaged() const { return source_.space != Space::kL1; }
  int GuardOf(int buffer) const { return kScaleGuard + 2 * side_ + buffer; }
  // The pairs along K in `count` base blocks from `first` on.
  int32_t Pairs(int32_t first, int32_t count) const {
    return Blocks(LengthOf(k_, baseK_, first, count), kScaleBlockDepth);
  }
  void Copy(const Operand& l1, int32_t outer, int32_t k, Site site) const;

  Side side_;
  const Description* description_;
  Operand source_{};
  bool runsAlongK_ = false;  // In ND: whether a row's pairs follow each other, and not a column's.
  int32_t length_ = 0, base_ = 0, k_ = 0, baseK_ = 0, allOuter_ = 0, allPairs_ = 0;
  int32_t span_ = 1;  // The base blocks along K that one copy serves.
  uint32_t address_ = 0, bufferBytes_ = 0;
  int buffers_ = 0, current_ = 0;
  Held held_[2];
};

}  // namespace ascendtile::matmul
