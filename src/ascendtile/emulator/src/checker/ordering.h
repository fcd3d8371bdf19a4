// Happens-before within a block, and between blocks through grid-wide flags.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "checker/grid_clock.h"
#include "machine/bounded_queue.h"
#include "machine/unit_flags.h"

namespace ascendtile {

// A value for each flag of a core that is in use. A kernel uses few of the possible flags, and looks them up
// very often.
template <typename Value>
class FlagTable {
 public:
  Value& operator[](Flag flag) {
    uint16_t& slot = slots_[flag.source][flag.target][flag.id];
    if (!slot) values_.emplace_back(), slot = values_.size();
    return values_[slot - 1];
  }
  std::vector<Value>& values() { return values_; }

 private:
  uint16_t slots_[kPipeCount][kPipeCount][kImplicitFlagId + 1] = {};  // An index from 1, or 0 if unused.
  std::vector<Value> values_;
};

// What the blocks of a launch share.
class GridOrdering {
 public:
  void Arrive(const CoreKind& kind, int id, uint32_t round, const GridClock& known);
  GridClock Round(const CoreKind& kind, int id, uint32_t round);
  // A Lamport timestamp: greater than the stamp of any work that the caller is ordered after.
  uint64_t NextStamp() { return ++stamp_; }

 private:
  // The latest rounds of one flag. No core is so far behind that it needs an older round.
  struct Rounds {
    uint32_t first = 0;
    std::deque<GridClock> known;

    uint32_t PositionOf(uint32_t round) const { return std::max(round, first) - first; }
  };

  std::mutex mutex_;
  std::map<std::pair<int, int>, Rounds> rounds_;  // By kind of core and id.
  std::atomic<uint64_t> stamp_ = 0;
};

// Instructions must come in an order in which they could have run.
class Ordering {
 public:
  Ordering(GridOrdering& grid, BlockShape shape) : grid_(grid), shape_(shape) {}
  void Start(int32_t block);

  void Issue(int core, pipe_t pipe, IssueClock& issued);
  // Joins the clock of the instruction's issue into the clock of its pipe.
  Agent Begin(int core, const Instruction& instruction, const IssueClock& issued);
  // Undoes that join.
  void Restore(Agent agent, const Clock& before) { clocks_[agent] = before; }
  uint32_t LastSerial(int core) const { return serials_[core]; }
  // The epoch of the work that the agent does next.
  uint32_t Open(Agent agent);
  const Clock& ClockOf(Agent agent) const { return clocks_[agent]; }

  // Ends the agent's epoch. Returns the clock that holds once its work so far has finished.
  Clock Release(Agent agent);

  void Synchronise(Agent agent, const Instruction& instruction);
  void AwaitUnits(Agent agent, const Instruction& instruction);
  void FlipUnits(Agent agent, const Instruction& instruction);
  void AwaitScalarStores(int core);

  // Returns false if nothing keeps the flag's counter from passing 15.
  bool SetCrossFlag(Agent agent, Flag flag);
  void WaitCrossFlag(Agent agent, int id);

  const GridClock& GridClockOf(const Clock& clock) const { return gridClocks_[clock.at[Clock::kGridClock]]; }
  // The log of GM refers to the grid clocks as they are now, so they must not be changed in place.
  void KeepGridClocks() { keptGridClocks_ = gridClocks_.size(); }
  // Orders the agent after all that `known` covers, in any block.
  void Acquire(Agent agent, const GridClock& known);
  // Orders the agent after a clock of this block.
  void Acquire(Agent agent, const Clock& clock) { clocks_[agent].Join(clock.Portable()); }
  // Sorting by this puts the work of different blocks in an order in which it could have run.
  uint64_t stamp() const { return stamp_; }

 private:
  using Sets = BoundedQueue<Clock>;
  struct Signal {
    Clock clock;
    GridClock gridClock;
  };
  struct Wait {
    Agent agent;
    uint32_t epoch;
  };
  // The last unlock of a mutex by each pipe.
  struct Unlocks {
    Clock clocks[kPipeCount];
    uint8_t pipes = 0;  // A bit for each pipe that has made one.
  };
  // One cross-core flag, as the core that waits for it sees it.
  struct Counter {
    BoundedQueue<Signal> delivered;
    BoundedQueue<Signal> partial[kCoresPerBlock];  // By sender: sets that its peers have not matched yet.
    BoundedQueue<Wait> waits;                      // Each wait whose place no later set has taken.
    uint32_t sets = 0, gridSets = 0, gridWaits = 0;
  };

  void AwaitPipes(Agent agent, int pipes);
  void UseMutex(Agent agent, const Instruction& instruction);
  Counter& CounterOf(int core, int id) { return counters_[core * kCrossIds + id]; }
  bool Deliver(int core, int id, const Signal& signal);
  bool DeliverPart(int core, int id, int sender, const Signal& signal);
  bool HasRoom(Counter& counter, const Clock& clock);

  GridOrdering& grid_;
  const BlockShape shape_;
  int32_t block_ = 0;
  uint64_t stamp_ = 0;

  Clock clocks_[kAgents];
  uint32_t epochs_[kAgents];
  bool open_[kAgents];
  uint32_t serials_[kCoresPerBlock];

  FlagTable<Sets> flags_[kCoresPerBlock];
  std::map<int, Counter> counters_;
  std::map<int, Unlocks> mutexes_;  // By core and id.
  std::vector<Clock> units_;        // The last flip of each unit flag.

  std::vector<GridClock> gridClocks_{1};  // Kept for all blocks so far: the log of GM refers to them.
  size_t keptGridClocks_ = 1;
  uint32_t latestGridClock_[kCoresPerBlock];
};

}  // namespace ascendtile
