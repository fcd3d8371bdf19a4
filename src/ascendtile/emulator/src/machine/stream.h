// What the host gives a launch, and gets back. `emulator/stream.py` mirrors these layouts.
#pragma once

#include "ascendtile/operand.h"

namespace ascendtile {

struct Chip {
  uint32_t cubeCores;
  uint32_t vectorCores;
  uint32_t megahertz;
  uint32_t bytes[kSpaceCount];  // Per core, by `Space`.
};

// A stretch of host memory that the kernel may use as GM.
struct Region {
  uint64_t begin;
  uint64_t bytes;
  const char* name;
  bool writable;
};

// What an `aclrtStream` points to.
struct Stream {
  Chip chip;
  const Region* regions;
  uint32_t regionCount;
  uint32_t threads;
  bool checkLocalTensors;  // Hold a local access to its tensor's size, not only to its memory's.
  bool stopOnInterrupt;
  char* outcome;  // Set to JSON from `malloc` if the launch has anything to say.
};

}  // namespace ascendtile
