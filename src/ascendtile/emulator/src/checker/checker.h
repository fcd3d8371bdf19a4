// Finds the hazards of a launch from its instruction records, and from where its buffers lie.
#pragma once

#include <list>

#include "checker/flag_audit.h"
#include "checker/gm_log.h"
#include "checker/local_races.h"
#include "checker/lost_bytes.h"
#include "checker/mailboxes.h"
#include "checker/overruns.h"
#include "checker/unwritten.h"

namespace ascendtile {

// What the checkers of all blocks share.
struct SharedChecks {
  const Stream& stream;
  int vectorCores;
  GridOrdering grid = {};
  Mailboxes mailboxes = {};
  WrittenGm written = {};
  std::vector<bool> mayChange = {};  // By region.
  std::vector<std::atomic<bool>> hasSignals =
      {};  // By region: whether it has taken a small store of integers.
};

// Checks one block at a time, on the thread that runs it.
class BlockChecker {
 public:
  BlockChecker(SharedChecks& shared, Findings& findings);
  void Start(int32_t block);

  // In program order.
  void Issue(const Core& core, const Instruction& instruction, Ticket& ticket);
  // In the order of execution. Has the core apply the instruction.
  void Run(Core& core, const Instruction& instruction, const Ticket& ticket);
  void Finish(Core& core);
  // CANN flushes the data cache after each thing that it prints.
  void NotePrint(Core& core);
  // After a crash, which may have come in the middle of a store.
  void Unlock() { storeLock_ = {}; }
  // When a core gives up its thread.
  void Pause() { Unlock(), log_.Settle(); }

  Overruns& OverrunsOf(const Core& core) { return ChecksOf(core).overruns; }
  const GmLog& log() const { return log_; }
  const std::vector<DroppedTail>& droppedTails() const { return droppedTails_; }
  const UsedIds& usedIds() const { return usedIds_; }

 private:
  struct CoreChecks {
    LocalRaces races;
    Unwritten unwritten;
    FlagAudit flags;
    Overruns overruns;
    PollWatch polls;
    bool usesCache = false;
    LostBytes lost = {};
  };
  CoreChecks& ChecksOf(const Core& core) { return cores_[CoreIndex(core.identity())]; }

  void Work(Core& core, const Instruction& instruction, Agent agent, uint32_t serial);
  void WorkOutOfTurn(Core& core, const Instruction& instruction, const Ticket& ticket);
  void LogCacheCall(Core& core, const Instruction& call, uint32_t serial);
  void FlushEntireCache(Core& core, const char* name);
  void ApplyToGm(const Step& step);
  void Post(const Step& step, const Access& access, const Spans& spans);
  Mailboxes::Look ApplyOrWithhold(const Step& step);
  void Log(const Step& step, const Access& access, const Spans& spans, Mailboxes::Look look);

  SharedChecks& shared_;
  UsedIds usedIds_;
  Ordering ordering_;
  GmLog log_;
  std::vector<DroppedTail> droppedTails_;
  std::vector<CoreChecks> cores_;
  size_t finished_ = 0;
  Spans spans_[Instruction::kMaxAccesses];
  std::vector<uint8_t> oldBytes_;
  std::unique_lock<std::mutex> storeLock_;
};

class LaunchChecker {
 public:
  LaunchChecker(const Stream& stream, int vectorCores);
  // The checker lasts as long as this one.
  BlockChecker& AddBlockChecker(Findings& findings);
  // Adds what can be found only when all blocks have run.
  std::vector<Report> Conclude(Findings findings);
  const std::list<BlockChecker>& blocks() const { return blocks_; }

 private:
  SharedChecks shared_;
  std::mutex mutex_;
  std::list<BlockChecker> blocks_;
};

}  // namespace ascendtile
