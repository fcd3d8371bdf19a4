// Races in the on-chip memories of a block, found as its instructions run.
#pragma once

#include "checker/race.h"
#include "checker/span_map.h"
#include "checker/step.h"

namespace ascendtile {

// For each byte, keeps the last read and the last write by each agent. Whatever is ordered after those two is
// ordered after the pipe's earlier accesses too, so the history never outgrows the memory.
class LocalRaces {
 public:
  // With `autoSync`, BiSheng's flags order each core's scalar accesses with the work of its own pipes.
  LocalRaces(Findings& findings, bool autoSync) : findings_(findings), autoSync_(autoSync) {}
  void Start();

  // Call `Compare` before the instruction takes effect, and `Record` after it.
  void Compare(const ExecutionStep& step);
  void Record(const ExecutionStep& step);
  // Which of two writes came last matters once something reads their bytes. Call this for all work.
  void NoteReads(const ExecutionStep& step);

 private:
  struct Mark {
    Site site;
    const char* name;
    uint64_t shape;  // Equal for two stores to the same bytes.
    uint32_t epoch, serial, origin;
    Mode mode;
  };
  struct History {
    SpanMap<Mark> marks;
    uint32_t lastEpoch = 0;
  };
  struct Memory {
    std::vector<History> histories;  // By agent; reads first. Empty until the memory is used.
    uint32_t used = 0;               // A bit for each history that is not empty.
    static_assert(2 * kAgents <= 32);
  };
  struct Conflict {
    Mark earlier;
    Agent agent;
    int access;
    uint64_t begin, end;
    bool mayBeIdentical = false;
    uint64_t contents = 0;  // If so, a hash of what the bytes held before.
  };
  // The bytes that two lines wrote in no order, and that nothing has read since.
  struct Contested {
    Site site, other;
    const Memory* memory;
    Span bytes;
    Race race;
  };

  Memory& MemoryOf(const Access& access) { return memories_[access.holder][int(access.operand.space)]; }
  uint32_t OrderedHistories(const ExecutionStep& step) const;
  template <typename Visit>
  void ForEachOwnWrite(const ExecutionStep& step, int access, Visit visit);
  void Compare(const ExecutionStep& step, int access, int history);
  bool IsIntact(const ExecutionStep& step, const Conflict& conflict);
  bool RepeatsFill(const ExecutionStep& step);
  void ReportConflicts(const ExecutionStep& step);
  void ReportConflict(const ExecutionStep& step, const Conflict& conflict);
  void Contest(const ExecutionStep& step, const Conflict& conflict);
  void ConfirmContested(const ExecutionStep& step, const Access& read, const Spans& spans);
  static bool AreBothWrites(const ExecutionStep& step, const Conflict& conflict);
  static bool IsTolerated(const ExecutionStep& step, const Conflict& conflict);
  bool WasWritten(const ExecutionStep& step, const Conflict& conflict);
  Race RaceOf(const ExecutionStep& step, const Conflict& conflict);

  Findings& findings_;
  const bool autoSync_;
  Memory memories_[kCoresPerBlock][kSpaceCount];
  std::vector<Conflict> conflicts_;
  std::vector<Contested> contested_;
};

}  // namespace ascendtile
