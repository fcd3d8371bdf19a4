// The state that a core's scalar code sets and its later instructions obey.
#pragma once

#include "machine/instruction.h"

namespace ascendtile {

// An instruction reads these when it is issued, never when it runs: writing them needs no sync.
struct Registers {
  LaneMask mask = {{~uint64_t(0), ~uint64_t(0)}};
  bool counterMode = false;
  float dequantScale = 1;
};

}  // namespace ascendtile
