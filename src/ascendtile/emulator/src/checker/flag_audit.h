// Misuse of flags that does not hang the emulator, but may hang the chip.
#pragma once

#include "checker/ordering.h"
#include "checker/race.h"
#include "machine/core.h"

namespace ascendtile {

// Follows one core's flags in the order in which it issues them.
class FlagAudit {
 public:
  explicit FlagAudit(UsedIds& used) : used_(used) {}
  void Start();
  void Issue(const Core& core, const Instruction& instruction);
  void Finish(const Core& core);
  // Call this once every core of the block has finished.
  void FinishBlock(const Core& core);
  void ReportOverflow(const Core& core, const Instruction& set);

 private:
  struct Tally {
    Flag flag;
    int64_t sets = 0, waits = 0;
    Site lastSet{};
    bool byLibrary = false;
  };

  void IssueWithin(const Core& core, const Instruction& instruction);
  void IssueAcross(const Core& core, const Instruction& instruction);

  UsedIds& used_;
  FlagTable<Tally> tallies_;
  Site crossUses_[2][kFlagIds] = {};  // The last use of each id by the user, and by CANN.
};

}  // namespace ascendtile
