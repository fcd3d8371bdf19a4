// Vector clocks over the pipes of one block. `docs/ordering.md` gives the rules that they follow.
#pragma once

#include <algorithm>
#include <functional>

#include "machine/names.h"

namespace ascendtile {

// A pipe of one of a block's cores.
using Agent = uint8_t;
constexpr int kVectorAgents = 4, kCubeAgents = 6, kAgents = 2 * kVectorAgents + kCubeAgents;

inline int CoreIndex(Agent agent) { return std::min(agent / kVectorAgents, kCube); }
inline Agent AgentOf(int core, pipe_t pipe) {
  // S and ALL, then MTE2 and MTE3, and then V or else M, MTE1 and FIX.
  static constexpr Agent kPlaces[] = {0, 3, 3, 4, 1, 2, 5, 0};
  return kVectorAgents * core + kPlaces[pipe];
}

// A pipe's work is cut into epochs, numbered from 1, wherever something could wait for it. A clock holds
// the last epoch of each agent that is known to have finished.
struct Clock {
  // The scalar pipe has read all that it needs by the time it issues the next instruction, but its stores
  // may still be under way. This entry says how far they have landed, for the clock's own core.
  static constexpr int kScalarStores = kAgents;
  // What is known of other blocks: an index that only grows while it stays on one core.
  static constexpr int kHorizon = kAgents + 1;

  uint32_t at[kAgents + 2];

  void Join(const Clock& other) {
    const Clock copy = other;  // Lets the compiler do it in one step.
    for (int lane = 0; lane < kAgents + 2; ++lane)
      at[lane] = at[lane] > copy.at[lane] ? at[lane] : copy.at[lane];
  }
  bool Covers(const Clock& other) const {
    return std::equal(at, at + kAgents, other.at, std::greater_equal());
  }
  bool operator==(const Clock& other) const { return std::equal(at, at + kAgents + 2, other.at); }
  // Without the entries that mean nothing on another core.
  Clock Portable() const {
    Clock clock = *this;
    clock.at[kScalarStores] = clock.at[kHorizon] = 0;
    return clock;
  }
};

// The entry in which the other pipes of a core see whether an access has finished.
inline int LaneOf(Agent agent, pipe_t pipe, bool writes) {
  return pipe == PIPE_S && writes ? Clock::kScalarStores : agent;
}

// What an instruction takes along from its issue to its execution.
struct Ticket {
  Clock issuer;
  uint32_t serial;  // Its place in its core's program.
};

}  // namespace ascendtile
