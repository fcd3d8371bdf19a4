// Vector clocks over the pipes of one block. `docs/checking/ordering.md` gives the rules that they follow.
#pragma once

#include <algorithm>
#include <functional>

#include "machine/names.h"

namespace ascendtile {

// A pipe of one of a block's cores.
using Agent = uint8_t;

// The pipes that a block's core of this number has on any architecture.
constexpr uint8_t PipesOfCore(int core) {
  uint8_t pipes = 0;
  for (const Arch& arch : kArchs) pipes |= KindOfCore(arch, core).pipes;
  return pipes;
}

// The agents of a core are numbered in a row, from its scalar pipe on.
constexpr int AgentsOfCore(int core) { return __builtin_popcount(PipesOfCore(core)); }
constexpr int FirstAgent(int core) {
  int first = 0;
  while (core--) first += AgentsOfCore(core);
  return first;
}
constexpr int kAgents = FirstAgent(kCoresPerBlock);

// More cores than a chip has, and so more than any sync can join. It bounds the lists of cores.
constexpr size_t kMaxCores = 128;

struct AgentTable {
  constexpr AgentTable() {
    for (int core = 0, next = 0; core < kCoresPerBlock; ++core) {
      for (int pipe = 0; pipe <= PIPE_ALL; ++pipe) {
        const bool isOwnAgent = PipesOfCore(core) >> pipe & 1;
        agents[core][pipe] = isOwnAgent ? next++ : FirstAgent(core);
        cores[agents[core][pipe]] = core;
        if (isOwnAgent) pipes[agents[core][pipe]] = pipe_t(pipe);
      }
      scalars |= 1 << FirstAgent(core);
    }
  }

  Agent agents[kCoresPerBlock][PIPE_ALL + 1] = {};  // The scalar pipe does the work of PIPE_ALL.
  uint8_t cores[kAgents] = {};
  pipe_t pipes[kAgents] = {};
  uint32_t scalars = 0;  // A bit for each agent that is a scalar pipe.
};
inline constexpr AgentTable kAgentTable;

inline int CoreIndex(Agent agent) { return kAgentTable.cores[agent]; }
inline pipe_t PipeOf(Agent agent) { return kAgentTable.pipes[agent]; }
inline Agent AgentOf(int core, pipe_t pipe) { return kAgentTable.agents[core][pipe]; }

// A pipe's work is cut into epochs, numbered from 1, wherever something could wait for it. A clock holds
// the last epoch of each agent that is known to have finished.
struct Clock {
  // The scalar pipe has read all that it needs by the time it issues the next instruction, but its stores
  // may still be under way. This entry says how far they have landed, for the clock's own core.
  static constexpr int kScalarStores = kAgents;
  // The index of the `GridClock` that covers other blocks. Within one core, a greater index covers more.
  static constexpr int kGridClock = kAgents + 1;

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
  // A copy without the entries that mean nothing on another core.
  Clock Portable() const {
    Clock clock = *this;
    clock.at[kScalarStores] = clock.at[kGridClock] = 0;
    return clock;
  }
};

// The entry in which the other pipes of a core see whether an access has finished.
inline int LaneOf(Agent agent, pipe_t pipe, bool writes) {
  return pipe == PIPE_S && writes ? Clock::kScalarStores : agent;
}

// The scalar pipe's clock when it issued an instruction, which the instruction keeps until it runs.
struct IssueClock {
  Clock issuer;
  uint32_t serial;  // The instruction's position in its core's program order.
};

}  // namespace ascendtile
