// The timing model of one launch. It runs the cores on one thread, in the order of modelled time.
#pragma once

#include <queue>

#include "timing/core_timer.h"
#include "timing/dry_run.h"

namespace ascendtile {

class Timer final : public Scheduler {
 public:
  explicit Timer(Launch& launch);

  // Gives a block the cores that have been free the longest.
  void OnBlockStart(Block& block) override;
  Block* RunUntilBlockEnds() override;
  // Adds the timing to the outcome, if every block has ended.
  void Conclude(Outcome& outcome);

  void Wake(CoreTimer& core) { awake_.push_back(&core); }
  // Gives the pipe its turn once all work that starts earlier has had its turn.
  void RequestTurn(double time, CoreTimer& core, pipe_t pipe) {
    turns_.push({time, turnCount_++, &core, pipe, false});
  }
  void SetCrossFlag(CoreTimer& sender, Flag flag, const TimePoint& arrival);

  // A load that sees another core's signal cannot come before the store. These return null for
  // accesses that are not signals.
  std::shared_ptr<Completion> NoteStore(const Access& access, const CoreTimer& core);
  std::shared_ptr<Completion> FindStore(const Access& access, const CoreTimer& core) const;

  bool isStopped() const { return stopped_; }
  const Stream& stream() const { return stream_; }
  LineCounters& counters() { return counters_; }
  DryRun& dryRun() { return dryRun_; }
  MemorySystem& memory() { return memory_; }

 private:
  // The sets of one flag that not all of their cores have made yet, oldest first.
  struct Rendezvous {
    // If this arrival completes the round, returns the time at which it is complete.
    std::optional<TimePoint> Arrive(uint32_t round, const TimePoint& arrival, uint64_t cores);
    std::deque<std::pair<uint64_t, TimePoint>> open;
    uint32_t completed = 0;
  };
  // The cores that run one block after another.
  struct Slot {
    std::vector<std::unique_ptr<CoreTimer>> cores;  // In the order of the block's.
    Block* block = nullptr;
    TimePoint freeAt;
    std::map<std::tuple<int, int, int>, Rendezvous> flags;  // By the senders' kind, mode and id.
    size_t running = 0;
    int32_t blocks = 0;
  };
  struct Turn {
    double time;
    uint64_t serial;
    CoreTimer* core;
    pipe_t pipe;
    bool wakes;  // The turn of a core, rather than of one of its pipes.
    bool operator<(const Turn& other) const {
      return std::tie(other.time, other.serial) < std::tie(time, serial);
    }
  };
  struct Store {
    uint64_t begin, end;
    const CoreTimer* core;
    std::shared_ptr<Completion> completion;
  };
  // Means over the cores of one kind that had a block, in cycles.
  struct CoreTimes {
    int cores = 0;
    double active = 0, busy[kPipeCount] = {};
  };

  Slot& SlotOf(const CoreTimer& core) { return slots_[core.position() / coresPerSlot_]; }
  void Resume(CoreTimer& core);
  Block* EndBlock(Slot& slot);
  bool OnlyPollsRemain() const;
  bool CancelWait();
  double LaunchCycles() const;
  CoreTimes TimesOf(const CoreKind& kind) const;
  // The record that `profile/records.py` reads.
  std::string Record();
  // A few lines for a program that has no Python to write its report.
  std::string Summarise() const;

  Launch& launch_;
  const Stream& stream_;
  const uint32_t coresPerSlot_;
  LineCounters counters_;
  MemorySystem memory_;
  DryRun dryRun_;
  std::deque<Slot> slots_;
  std::deque<CoreTimer*> awake_;
  std::priority_queue<Turn> turns_;
  uint64_t turnCount_ = 0;
  Rendezvous gridFlags_[kCoreKindCount][kFlagIds];
  std::vector<Store> stores_;               // The latest signals, by a hash of their block of GM.
  std::set<const CoreTimer*> idlePollers_;  // Have polled without progress since GM last changed.
  Slot* vacant_ = nullptr;
  TimePoint end_;
  int32_t endedBlocks_ = 0;
  bool stopped_ = false;
};

}  // namespace ascendtile
