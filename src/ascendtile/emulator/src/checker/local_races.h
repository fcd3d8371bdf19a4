// Races in the memories of one core, found as its instructions run.
#pragma once

#include "checker/race.h"
#include "checker/span_map.h"
#include "checker/step.h"

namespace ascendtile {

// For each byte, keeps the last read and the last write by each pipe. Whatever is ordered after those two is
// ordered after the pipe's earlier accesses too, so the history never outgrows the memory.
class LocalRaces {
 public:
  explicit LocalRaces(Findings& findings) : findings_(findings) {}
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
    History histories[2 * kPipeCount];  // By pipe; reads first.
    uint32_t used = 0;                  // A bit for each history that is not empty.
  };
  struct Conflict {
    Mark earlier;
    pipe_t pipe;
    int access;
    uint64_t begin, end;
    bool mayBeIdentical = false;
    uint64_t contents = 0;  // If so, a hash of what the bytes held before.
  };
  // The bytes that two lines wrote in no order, and that nothing has read since.
  struct Contested {
    Site site, other;
    Space space;
    Span bytes;
    Race race;
  };

  void Compare(const ExecutionStep& step, int access, int history);
  bool IsIntact(const ExecutionStep& step, const Conflict& conflict) const;
  bool RepeatsFill(const ExecutionStep& step) const;
  void ReportConflicts(const ExecutionStep& step);
  void ReportConflict(const ExecutionStep& step, const Conflict& conflict);
  void Contest(const ExecutionStep& step, const Conflict& conflict);
  void ConfirmContested(const ExecutionStep& step, const Access& read, const Spans& spans);
  static bool AreBothWrites(const ExecutionStep& step, const Conflict& conflict);
  static bool IsTolerated(const ExecutionStep& step, const Conflict& conflict);
  static Race RaceOf(const ExecutionStep& step, const Conflict& conflict);

  Findings& findings_;
  Memory memories_[kSpaceCount];
  std::vector<Conflict> conflicts_;
  std::vector<Contested> contested_;
};

}  // namespace ascendtile
