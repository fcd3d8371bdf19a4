// Keeps the base blocks of A or B in L1.
//
//   Norm    A copy brings one base block. Of the `depth` blocks of room, two take turns, and the rest keep
//   the
//           first blocks of a strip for as long as the strip is used.
//   MDL     A copy brings `step` by `stepK` base blocks, into one buffer or two. If it spans K it is kept.
//   Batch   A copy brings several whole matrices.
#pragma once

#include <bitset>

#include "library/matmul/moves.h"

namespace ascendtile::matmul {

// A base block of C, and a step along K.
struct Position {
  int32_t outer[2];  // Along M and N.
  int32_t k;
  int64_t pass;       // Differs for each base block of C.
  int64_t strips[2];  // For each input, changes whenever Norm drops what it kept.
};

// The matrices of one input of a batch.
struct Matrices {
  int32_t count = 0, perCopy = 0, buffers = 0;
  int64_t pitch = 0, stride = 0;
  int32_t perPlane = INT32_MAX;  // In BSNGD, this many matrices interleave their rows.
  int64_t planeStride = 0;

  int64_t OffsetOf(int32_t index) const { return index / perPlane * planeStride + index % perPlane * stride; }
};

class Input {
 public:
  // How its part of L1 is divided: first the blocks that are kept, and then the buffers that take turns.
  struct Layout {
    uint32_t address = 0, blockBytes = 0;
    int32_t kept = 0, buffers = 0, blocksPerBuffer = 1;

    uint32_t End() const { return address + (kept + buffers * blocksPerBuffer) * blockBytes; }
    bool operator!=(const Layout& other) const { return std::memcmp(this, &other, sizeof(*this)); }
  };

  Input(Side side, const Description& description) : side_(side), description_(&description) {}

  // Takes up a new product. Returns whether the layout has changed, so that L1 must be idle first.
  bool Begin(const Job& job, uint32_t address, const Matrices& batch, Site site);
  void SelectMatrix(int32_t index) { matrix_ = index; }

  // Releases what the block at `at` displaces. All releases go before all copies, lest one wait for a copy.
  void MakeRoom(const Position& at, Site site);
  // Returns whether MTE1 must wait for MTE2 before it reads the block.
  bool Fetch(const Position& at, Site site);
  // Starts the copy of the buffer after this one along M or N, if there is a spare buffer.
  void Preload(const Position& at, Site site);
  // Loads the block that was fetched last.
  void LoadToL0(uint32_t address, const Position& at, Site site) const;
  void AfterLoad(const Position& at) const;
  void CopyBlock(const Operand& l1, int32_t outer, int32_t k, Site site) const;

  // Gives up all buffers. A shared input remembers what it kept, for the other vector core.
  void ReleaseAll(Site site);
  // Forgets all, since another object has used L1.
  void Forget();

  const Layout& layout() const { return layout_; }
  int64_t BytesInL0() const {
    return StagedBytes(std::min(base_, length_), Multiplied(std::min(baseK_, k_)), Bits(dtype()), kIsRows_);
  }

  void* modules = nullptr;
  int32_t requester = 0;  // The vector core whose product this is.

 private:
  static constexpr int kMaxBuffers = kGuardsPerInput - 1, kMaxKept = 1024;

  // What a buffer holds.
  struct Key {
    int32_t outer, k;
    int64_t pass;

    bool operator==(const Key& other) const {
      return outer == other.outer && k == other.k && pass == other.pass;
    }
  };
  struct Buffer {
    Key key{};
    bool isHeld = false, isAwaited = false;
  };

  DType dtype() const { return StagedType(*description_, side_); }
  CubeFormat format() const { return description_->inputs[side_].format; }
  bool IsSparse() const { return side_ == kB && description_->sparse; }
  bool IsStaged() const;
  bool HasScales() const { return description_->inputs[side_].hasScales; }
  // An MX product takes K in multiples of 64.
  int32_t Multiplied(int32_t k) const { return HasScales() ? Padded(k, kScaleBlockDepth) : k; }
  int GuardOf(int buffer) const { return side_ * kGuardsPerInput + buffer; }
  int32_t OuterBlocks() const { return Blocks(length_, base_); }
  int32_t KBlocks() const { return Blocks(k_, baseK_); }

  void Describe(const Job& job, Site site);
  Layout PlanLayout(const Job& job, uint32_t address);
  Layout PlanNorm(Layout layout, int32_t depth, int32_t kBlocks);
  int32_t KeptIndex(const Position& at) const;
  int64_t StripOf(const Position& at) const { return keepsAll_ ? 0 : at.strips[side_]; }
  Key KeyOf(const Position& at) const;
  int Find(const Key& key) const;
  int Fill(const Key& key, Site site);
  void ReleaseBuffer(int buffer, Site site);
  void ReleaseKept(Site site);

  Rectangle Stored(int32_t outer, int32_t outers, int32_t k, int32_t ks) const;
  Tile TileAt(uint32_t address, const Rectangle& piece) const;
  Tile Within(const Tile& tile, int32_t outer, int32_t k) const;
  uint32_t AddressOf(int buffer) const {
    return layout_.address + (layout_.kept + buffer * layout_.blocksPerBuffer) * layout_.blockBytes;
  }
  void Copy(const Tile& tile, int32_t outer, int32_t outers, int32_t k, int32_t ks, Site site) const;
  void CopyMatrices(uint32_t address, int32_t first, Site site) const;
  void Locate(int buffer, const Position& at);

  Side side_;
  const Description* description_;
  const Job* job_ = nullptr;
  Source source_{};
  bool kIsRows_ = false, keepsAll_ = false;
  int32_t length_ = 0, k_ = 0, base_ = 0, baseK_ = 0;  // `length_` and `base_` are along M or N.
  int32_t step_ = 1, stepK_ = 1;                       // The base blocks of one copy.
  int32_t stripBlocks_ = 1;  // The blocks along M or N over which Norm keeps a strip.
  int32_t blockPitch_ = 0;   // From one block to the next along M or N, in a buffer.
  int32_t maxHeld_ = 1;
  Rectangle whole_{};  // An input that the kernel keeps in L1 itself.
  Matrices batch_;
  int32_t matrix_ = 0;

  Layout layout_;
  Buffer buffers_[kMaxBuffers];
  int next_ = 0;
  std::bitset<kMaxKept> kept_;
  bool holdsKept_ = false;
  int64_t keptStrip_ = 0;
  int32_t keptFor_ = 0;

  Tile block_{};
  Operand indices_{};
};

}  // namespace ascendtile::matmul
