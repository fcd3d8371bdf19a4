// What stands for the timing model on a chip that has no times: it only counts instructions and bytes.
#pragma once

#include "timing/dry_run.h"
#include "timing/line_counters.h"

namespace ascendtile {

class Counter final : public Scheduler, IssueObserver {
 public:
  explicit Counter(Launch& launch);

  void OnBlockStart(Block& block) override;
  // The launch keeps its own order.
  void Run(const std::function<bool()>&, const std::function<void(Block&)>&) override {}
  // Adds the counts to the outcome, if the launch has run to its end.
  void Conclude(Outcome& outcome) const;

 private:
  struct GmBytes {
    uint64_t read = 0, written = 0;
  };

  void OnIssue(Core& core, const Instruction& instruction) override;
  // The record that `profile/records.py` reads.
  std::string Record() const;
  // A few lines for a program that has no Python to write its report.
  std::string Summarise() const;

  Launch& launch_;
  LineCounters counters_{nullptr};
  DryRun dryRun_;
  std::vector<GmBytes> byEntry_, byRegion_;
};

}  // namespace ascendtile
