// What follows from the table of the kinds of core: how a block's cores are numbered, and how many it has.
#pragma once

#include <iterator>

#include "generated.h"

namespace ascendtile {

constexpr int kCoreKindCount = std::size(kCoreKinds);

// The cores that a block can have are numbered from the table's last kind to its first. So on dav-2201 the
// vector cores are 0 and 1, as their sub-block indices are, and the cube core is 2.
constexpr int CoreIndex(const CoreKind& kind, int subBlock) {
  for (int later = kind.index + 1; later < kCoreKindCount; ++later) subBlock += kCoreKinds[later].perBlock;
  return subBlock;
}
constexpr int kCoresPerBlock = CoreIndex(kCoreKinds[0], kCoreKinds[0].perBlock);

constexpr const CoreKind& KindOfCore(int index) {
  int kind = 0;
  while (index < CoreIndex(kCoreKinds[kind], 0)) ++kind;
  return kCoreKinds[kind];
}
constexpr int SubBlockOfCore(int index) { return index - CoreIndex(KindOfCore(index), 0); }

// The modes of a cross-core flag. Each says which cores must set the flag, and which then receive it.
enum CrossMode : uint8_t {
  kAcrossGrid,    // All cores of one kind, in every block, signal each other.
  kWithinKind,    // A block's cores of one kind signal each other.
  kBetweenKinds,  // A block's cores of one kind signal its cores of the partner kind.
  kOnLine,        // One core signals the one at the other end of a line.
  kCrossModes,
};
constexpr const CoreKind& PartnerOf(const CoreKind& kind) {
  return kCoreKinds[(kind.index + 1) % kCoreKindCount];
}

// How many cores of each kind a block of one launch has.
struct BlockShape {
  int cores[kCoreKindCount];

  int Of(const CoreKind& kind) const { return cores[kind.index]; }
  const CoreKind& FirstKind() const {
    int kind = 0;
    while (!cores[kind]) ++kind;
    return kCoreKinds[kind];
  }
  int Total() const {
    int total = 0;
    for (const int count : cores) total += count;
    return total;
  }
  bool IsMixed() const { return Of(FirstKind()) < Total(); }
};

// CANN counts a core that has a matrix unit as a cube core, whatever else it has.
inline uint32_t CoresOnChip(const Chip& chip, const CoreKind& kind) {
  return kind.Has(PIPE_M) ? chip.cubeCores : chip.vectorCores;
}

}  // namespace ascendtile
