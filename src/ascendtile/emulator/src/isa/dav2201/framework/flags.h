// Flags within a core, for the calls that CANN builds from them.
#pragma once

#include "ascendtile/framework/sync.h"
#include "machine/instruction.h"

namespace ascendtile {

// A `HardEvent`, taken apart.
struct Event {
  constexpr Event(pipe_t source, pipe_t target) : source(source), target(target) {}
  constexpr Event(AscendC::HardEvent event)
      : source(pipe_t(int(event) >> 4)), target(pipe_t(int(event) & 15)) {}
  constexpr operator AscendC::HardEvent() const { return AscendC::HardEvent(source << 4 | target); }
  constexpr Event Reversed() const { return {target, source}; }

  pipe_t source, target;
};

// Sets or waits. Does nothing on a core that lacks either pipe.
void IssueFlag(const char* name, Kind kind, Event event, int32_t id, Site site, uint8_t traits = 0);

// Makes `target` wait for all that `source` has been given, on the lowest id that is not taken.
void Handshake(pipe_t source, pipe_t target, Site site);

}  // namespace ascendtile
