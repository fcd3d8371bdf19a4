#include "checker/flag_audit.h"

#include "machine/block.h"

namespace ascendtile {
namespace {

constexpr int kIdsOnChip = 8, kAutoSyncId = 7;

void Add(const Core& core, const char* topic, Remark cause, const char* remedy, Remark note = {}) {
  Report report{ErrorKind::kFlag, std::move(cause), {}, remedy, Severity::kLatent};
  if (note.site.file) report.notes = {note};
  core.AddFinding(topic, std::move(report), note.site);
}

std::string StillSet(const std::string& flag, uint64_t sets, uint64_t waits) {
  return flag + " is still set when the kernel ends: it was set " + Times(sets) + " and awaited " +
         Times(waits);
}

}  // namespace

void FlagAudit::Start() {
  for (Tally& tally : tallies_.values()) tally = {};
  if (used_.across) std::memset(crossUses_, 0, sizeof(crossUses_));
}

void FlagAudit::Issue(const Core& core, const Instruction& instruction) {
  if (instruction.traits & kImplicit) return;
  if (instruction.kind == Kind::kSetFlag || instruction.kind == Kind::kWaitFlag)
    IssueWithin(core, instruction);
  if (instruction.kind == Kind::kSetCrossFlag || instruction.kind == Kind::kWaitCrossFlag)
    IssueAcross(core, instruction);
}

void FlagAudit::IssueWithin(const Core& core, const Instruction& instruction) {
  const Flag flag = instruction.flag;
  Tally& tally = tallies_[flag];
  if (instruction.kind == Kind::kWaitFlag) return void(++tally.waits);
  used_.within[flag.source][flag.target] |= 1 << flag.id;
  const bool byLibrary = instruction.traits & kLibrarySync;
  if (flag.id >= kIdsOnChip) {
    Add(core, "id", {instruction.site, "flag " + Name(flag) + " does not exist: the chip has ids 0 to 7"},
        "use ids 0 to 5; each pair of pipes has its own");
  } else if (flag.id == kAutoSyncId && (flag.source == PIPE_S || flag.target == PIPE_S) && !byLibrary &&
             core.Has(PIPE_V) && core.stream().checks.autoSync) {
    Add(core, "id", {instruction.site, "flag " + Name(flag) + " is reserved for the sync that BiSheng adds"},
        "use ids 0 to 5");
  }
  if (tally.sets > tally.waits && !(byLibrary && tally.byLibrary)) {
    Add(core, "twice",
        {instruction.site,
         "flag " + Name(flag) + " is set again with no wait in between, which can hang the chip"},
        "wait for the flag before setting it again, or use another id", {tally.lastSet, "it was set here"});
  }
  tally = {flag, tally.sets + 1, tally.waits, instruction.site, byLibrary};
}

void FlagAudit::IssueAcross(const Core& core, const Instruction& instruction) {
  const int id = instruction.flag.id;
  if (IsPairFlag(id)) used_.pairs |= 1 << NumberOfFlag(id, core.kind()) % kFlagIds;
  if (IsLine(id)) return;
  used_.across |= 1 << id;
  crossUses_[bool(instruction.traits & kLibrarySync)][id] = instruction.site;
  if (!crossUses_[0][id].file || !crossUses_[1][id].file || instruction.kind != Kind::kSetCrossFlag) return;
  Add(core, "id",
      {crossUses_[0][id], Format("cross-core flag %d is reserved: CANN's own sync counts on it", id)},
      "use ids 0 to 10", {crossUses_[1][id], "CANN uses it here"});
}

void FlagAudit::Finish(const Core& core) {
  for (const Tally& tally : tallies_.values()) {
    if (tally.sets <= tally.waits || tally.byLibrary) continue;
    Add(core, "left", {tally.lastSet, StillSet("flag " + Name(tally.flag), tally.sets, tally.waits)},
        "wait for it before the kernel ends, or the next kernel's first wait passes too early");
  }
}

void FlagAudit::FinishBlock(const Core& core) {
  const auto check = [&](int id) {
    const CrossFlags::Balance balance = core.block().crossFlags().BalanceOf(core.identity(), id);
    if (balance.sets <= balance.waits) return;
    Add(core, "left",
        {balance.lastSet, StillSet(NameOfCrossFlag(id, core.kind()), balance.sets, balance.waits)},
        "wait for it before the kernel ends, or the next block's first wait may pass too early");
  };
  for (uint32_t ids = used_.across; ids; ids &= ids - 1) {
    if (!crossUses_[1][__builtin_ctz(ids)].file) check(__builtin_ctz(ids));
  }
  for (uint32_t ids = used_.pairs; ids; ids &= ids - 1) {
    for (int subBlock = 0; subBlock < kVectorsPerBlock; ++subBlock)
      check(PairFlagId(__builtin_ctz(ids), subBlock));
  }
}

void FlagAudit::ReportOverflow(const Core& core, const Instruction& set) {
  Add(core, "counter",
      {set.site, "nothing keeps " + NameOfCrossFlag(set.flag.id, core.kind()) +
                     " from being set more than 15 times ahead of its waits, which overflows its counter"},
      "have the waiting core answer on another flag, and wait for that at least every 15 sets");
}

}  // namespace ascendtile
