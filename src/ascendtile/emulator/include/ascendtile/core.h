// A core's pipes, and which core is running.
#pragma once

#include "ascendtile/operand.h"

enum pipe_t : uint8_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_FIX, PIPE_ALL };

namespace ascendtile {

// A kind of core, such as the cube core or the vector core.
struct CoreKind {
  const char* name;
  int index;                 // Its place in its architecture.
  int perBlock;              // The most cores of this kind that a block can have.
  uint8_t pipes;             // A bit for each `pipe_t`.
  uint16_t memories;         // A bit for each on-chip `Space`.
  uint8_t events[PIPE_ALL];  // By source pipe: a bit for each pipe to which it can send a flag.
  uint8_t saturatedBytes;    // Float results of up to this size are always finite.

  constexpr bool Has(pipe_t pipe) const { return pipe == PIPE_ALL || pipes >> pipe & 1; }
  constexpr bool Owns(Space space) const { return memories >> int(space) & 1; }
  constexpr bool HasEvent(pipe_t source, pipe_t target) const { return events[source] >> target & 1; }
  // The pipe through which results go to GM.
  constexpr pipe_t StorePipe() const { return Has(PIPE_FIX) ? PIPE_FIX : PIPE_MTE3; }
};

constexpr int kCoreKindCount = 2;

// The runtime's table of architectures, `kArchs`, is generated from their Python records.
struct Arch {
  const char* name;
  int number;              // The value of `__NPU_ARCH__`.
  uint32_t reservedBytes;  // What CANN takes off the sizes of L1 and UB that it reports.
  // The kind that has the cube unit, and then the vector core. A kind that the chip lacks has no `perBlock`.
  CoreKind kinds[kCoreKindCount];
  bool hasVectorFunctions;
  bool ordersVectorWork, copiesOnlyBlocks, sortsProposals;
  uint32_t scratchBytes;  // What CANN's calls overwrite at the end of UB.
  uint8_t paths[kSpaceCount][kSpaceCount];
  bool hasPairFlags, hasMutexes, hasNzL0A, hasCopyLoops, scalesShift;
  uint32_t biasUnitBytes;

  constexpr bool IsUnified() const { return kinds[0].Has(PIPE_V); }
  // Without Fixpipe, the vector pipe takes results out of L0C and puts biases into it.
  constexpr bool HasFixpipe() const { return kinds[0].Has(PIPE_FIX); }
  // The pipe that copies between two memories, or `PIPE_ALL` if none does.
  constexpr pipe_t PipeOf(Space from, Space to) const { return pipe_t(paths[int(from)][int(to)]); }
  constexpr bool HasPath(Space from, Space to) const { return PipeOf(from, to) != PIPE_ALL; }
};

struct CoreIdentity {
  const CoreKind* kind;
  int32_t index;  // Its number among all the cores that a block can have.
  int32_t block;
  int32_t blocks;
  int32_t subBlock;   // Which of its block's cores of this kind it is.
  int32_t subBlocks;  // How many cores of this kind a block has.
  // A launch that also uses the 310P's Vector Cores is two tasks, each of which counts its own blocks.
  int32_t blockInTask = block, blocksInTask = blocks;
};

ASCENDTILE_API const CoreIdentity& ThisCore();

// The parameters of a `DataCacheCleanAndInvalid` or `DataCachePreload` record. The checker and the timing
// model read them.
struct CacheFlush {
  uint64_t address;
  bool entireCache;
};

// The parameters of a record that pads each row with some elements. The checker reads them.
struct Padding {
  bool given;
  uint8_t left, right;
  uint64_t value;
};

}  // namespace ascendtile
