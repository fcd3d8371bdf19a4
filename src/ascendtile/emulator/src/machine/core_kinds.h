// What follows from the table of architectures: how a block's cores are numbered, and how many it has.
#pragma once

#include "generated.h"

namespace ascendtile {

inline const Arch& ArchOf(const Chip& chip) { return kArchs[chip.arch]; }

// On every architecture, the vector cores of a block are numbered 0 and 1, as their sub-block indices are,
// and the core that has the cube unit is 2.
constexpr int kVectorsPerBlock = 2, kCoresPerBlock = kVectorsPerBlock + 1;
constexpr int CoreIndex(const CoreKind& kind, int subBlock) {
  return kind.index ? subBlock : kVectorsPerBlock;
}
constexpr const CoreKind& KindOfCore(const Arch& arch, int index) {
  return arch.kinds[index < kVectorsPerBlock];
}
constexpr int SubBlockOfCore(int index) { return index % kVectorsPerBlock; }

// The modes of a cross-core flag. Each says which cores must set the flag, and which then receive it.
enum CrossMode : uint8_t {
  kAcrossGrid,    // All cores of one kind, in every block, signal each other.
  kWithinKind,    // A block's cores of one kind signal each other.
  kBetweenKinds,  // A block's cores of one kind signal its cores of the partner kind.
  kOnLine,        // One core signals the one at the other end of a line.
  kCrossModes,
};
constexpr const CoreKind& PartnerOf(const CoreKind& kind) { return (&kind)[kind.index ? -1 : 1]; }

// How many cores of each kind a block of one launch has.
struct BlockShape {
  const Arch* arch;
  int cores[kCoreKindCount];

  const auto& Kinds() const { return arch->kinds; }
  const CoreKind& KindOf(int core) const { return KindOfCore(*arch, core); }
  int Of(const CoreKind& kind) const { return cores[kind.index]; }
  const CoreKind& FirstKind() const {
    int kind = 0;
    while (!cores[kind]) ++kind;
    return arch->kinds[kind];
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
