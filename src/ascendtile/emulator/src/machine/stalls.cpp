// Recognises polling, and explains why a core cannot go on.
#include <utility>

#include "machine/launch.h"

namespace ascendtile {
namespace {

constexpr uint32_t kPollsPerTurn = 64;

bool AwaitsLine(const Instruction& wait) {
  return wait.kind == Kind::kWaitCrossFlag && IsMessageLine(wait.flag.id);
}

bool IsSyncAll(const Instruction& wait) {
  return wait.kind == Kind::kWaitCrossFlag && (wait.traits & kLibrarySync);
}

}  // namespace

// One address is watched at a time. A loop that polls several addresses still returns to the watched one.
void Core::NoteGmRead(uint64_t address, uint64_t value, Site site) {
  if (address != poll_.address) {
    if (++poll_.misses > 256 || !poll_.address) poll_ = {address, value};
    return;
  }
  poll_.misses = 0;
  poll_.repeats = value == poll_.value ? poll_.repeats + 1 : 0;
  poll_.value = value;
  if (poll_.repeats < kPollsPerTurn) return;
  poll_.repeats = 0;
  lastSite_ = site;
  if (queued_) RunQueues();
  Pause(State::kPolling);
}

// The library's own polls are left out, since they call `NoteGmRead` themselves, however long the load is.
void Core::WatchLoad(const Instruction& instruction) {
  const Access& source = instruction.accesses[instruction.accessCount - 1];
  if (!Has(Space::kUb) || !CouldPoll(source) || (instruction.traits & (kLeavesMemory | kLibrarySync))) return;
  const uint64_t address = source.operand.address;
  NoteGmRead(address, address == poll_.address ? HashBytes(source.host, source.pattern.run) : 0,
             instruction.site);
}

// A core that polls in the very state in which it polled before will do so until memory changes.
bool Core::HasProgressed() {
  const uint64_t fingerprint = fibre_.Fingerprint() ^ poll_.value;
  if (std::exchange(poll_.fingerprint, fingerprint) != fingerprint) return true;
  const uint8_t* ub = memory_[int(Space::kUb)];
  const uint64_t contents = ub ? HashBytes(ub, Capacity(Space::kUb)) : 0;
  return std::exchange(poll_.ubContents, contents) != contents;
}

// Follows the chain of waits from pipe to pipe, and returns the blocked instruction at its end.
const Instruction& Core::RootOfStall() const {
  const auto behind = [&](const Instruction* waiter) {
    const bool isQueued = waiter->pipe != PIPE_S && waiter->pipe != PIPE_ALL;
    if (waiter->kind == Kind::kWaitCrossFlag && isQueued) return waiter;
    for (int pipe = 0; pipe < kPipeCount; ++pipe) {
      const bool awaited = waiter->kind == Kind::kWaitFlag ? waiter->flag.source == pipe
                           : waiter->kind == Kind::kWork   ? pipe == PIPE_M + PIPE_FIX - waiter->pipe
                           : waiter->kind == Kind::kLock   ? pipe != waiter->pipe
                                                           : true;
      if (awaited && !queues_[pipe].empty()) return &queues_[pipe].front().instruction;
    }
    return waiter;
  };
  const Instruction* stuck = awaited_;
  for (int hop = 0; hop < kPipeCount; ++hop) stuck = behind(stuck);
  return *stuck;
}

Remark Core::DescribeWait(const Instruction& stuck) const {
  const std::string core = Label();
  const Flag flag = stuck.flag;
  if (AwaitsLine(stuck)) {
    return {stuck.site, core + (Has(PIPE_M) ? " serves Matmul, and waits for a message that never comes"
                                            : " waits for a result that the Matmul server never announces")};
  }
  if (IsSyncAll(stuck)) {
    return {stuck.site, Format("%s waits in SyncAll for cores that never arrive: this is its call number %u",
                               core.c_str(), block_->crossFlags().Taken(identity_, flag.id) + 1)};
  }
  const std::string waiter =
      stuck.pipe == PIPE_S ? core : Format("pipe %s of %s", Name(stuck.pipe), core.c_str());
  if (stuck.kind == Kind::kWaitCrossFlag)
    return {stuck.site, waiter + block_->crossFlags().Describe(identity_, flag.id)};
  if (stuck.kind == Kind::kLock)
    return {stuck.site, Format("%s waits for mutex %d, which a blocked pipe holds", waiter.c_str(), flag.id)};
  if (stuck.kind == Kind::kWork) {
    return {stuck.site, Format("%s on %s waits for unit flags that no %s with unitFlag 3 will %s", stuck.name,
                               core.c_str(), stuck.pipe == PIPE_M ? "Fixpipe" : "Mmad",
                               stuck.pipe == PIPE_M ? "clear" : "set")};
  }
  const std::string name = flag.id == kImplicitFlagId ? Format("the %s_%s flag that BiSheng adds",
                                                               Name(flag.source), Name(flag.target))
                                                      : "flag " + Name(flag);
  return {stuck.site,
          Format("pipe %s of %s waits for %s, which nothing will set: this is its wait number %u, "
                 "and it was set %s",
                 Name(flag.target), core.c_str(), name.c_str(), CountOf(flag).waits + 1,
                 Times(CountOf(flag).sets).c_str())};
}

// A set with the wrong id, or with its pipes swapped, is the usual cause.
void Core::DescribeUntaken(Flag wanted, std::vector<Remark>& remarks) const {
  for (uint8_t id = 0; id < kFlagIds; ++id) {
    for (const Flag flag :
         {Flag{wanted.source, wanted.target, 0, id}, Flag{wanted.target, wanted.source, 0, id}}) {
      const FlagCount count = CountOf(flag);
      if (count.sets == count.waits) continue;
      remarks.push_back({{},
                         Format("flag %s was set %s and awaited %s", Name(flag).c_str(),
                                Times(count.sets).c_str(), Times(count.waits).c_str())});
    }
  }
}

Report Core::DescribeStall() const {
  const ErrorKind kind = ErrorKind::kDeadlock;
  if (state_ == State::kPolling) {
    return {kind,
            {lastSite_, Label() + " polls a value in GM that nothing changes"},
            {},
            "have the core that it waits for store that value, or make the same sync call, on every path"};
  }
  const Instruction& root = RootOfStall();
  Report report{kind,
                DescribeWait(root),
                {},
                "give every wait a set with the same pipes and id, on every path and in every iteration"};
  for (const auto& queue : queues_) {
    if (!queue.empty() && &queue.front().instruction != &root)
      report.notes.push_back(DescribeWait(queue.front().instruction));
  }
  if (AwaitsLine(root)) {
    report.remedy =
        Has(PIPE_M) ? "have every vector core reach REGIST_MATMUL_OBJ, or define ASCENDC_CUBE_ONLY"
                    : "wait once for each asynchronous call, and pass it waitIterateAll or waitIterateBatch";
  } else if (IsSyncAll(root)) {
    report.remedy =
        "call SyncAll equally often on every core that it joins, and launch no more blocks than the chip "
        "holds";
  } else if (root.kind == Kind::kWaitCrossFlag) {
    block_->crossFlags().DescribeUntaken(identity_, report.notes);
  } else if (root.kind == Kind::kWaitFlag) {
    DescribeUntaken(root.flag, report.notes);
  }
  return report;
}

}  // namespace ascendtile
