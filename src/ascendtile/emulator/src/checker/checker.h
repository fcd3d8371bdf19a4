// Finds the hazards of a launch from its instruction records, and from where its buffers lie.
#pragma once

#include <list>

#include "checker/flag_audit.h"
#include "checker/gm_log.h"
#include "checker/gm_signals.h"
#include "checker/local_races.h"
#include "checker/lost_bytes.h"
#include "checker/overruns.h"
#include "checker/unwritten.h"
#include "checker/vector_functions.h"

namespace ascendtile {

// What the checkers of all blocks share.
struct SharedChecks {
  const Stream& stream;
  BlockShape shape;
  GridOrdering grid = {};
  GmSignals signals = {};
  WrittenGm written = {};
  std::vector<bool> mayChange = {};  // By region.
  // By region: whether a small store of integers has gone to it.
  std::vector<std::atomic<bool>> hasSignals = {};
};

// Checks one block at a time, on the thread that runs it.
class BlockChecker final : public ExecutionObserver {
 public:
  BlockChecker(SharedChecks& shared, Findings& findings);

  void OnBlockStart(int32_t block) override;
  void OnDefer(const Core& core, const Instruction& instruction, IssueNote& note) override;
  void OnExecute(Core& core, const Instruction& instruction, IssueNote* note) override;
  uint8_t OnBufferMade(const Core& core, Space space, uint64_t address, uint64_t bytes, Site site) override {
    return ChecksOf(core).overruns.Add({space, address, bytes, site});
  }
  void OnBufferFreed(const Core& core, uint8_t number) override { ChecksOf(core).overruns.Remove(number); }
  // CANN flushes the data cache after each thing that it prints.
  void OnPrint(Core& core) override { FlushEntireCache(core, "printf"); }
  void OnPause() override;
  void OnCoreEnd(Core& core) override;

  const GmLog& log() const { return log_; }
  const std::vector<DroppedTail>& droppedTails() const { return droppedTails_; }
  const UsedIds& usedIds() const { return usedIds_; }

 private:
  struct CoreChecks {
    Unwritten unwritten;
    FlagAudit flags;
    Overruns overruns;
    PollDetector polls;
    bool usesCache = false;
    LostBytes lost = {};
  };
  CoreChecks& ChecksOf(const Core& core) { return cores_[core.identity().index]; }

  void Issue(const Core& core, const Instruction& instruction, IssueClock& issued);
  void Work(Core& core, const Instruction& instruction, Agent agent, uint32_t serial);
  void WorkOutOfOrder(Core& core, const Instruction& instruction, const IssueClock& issued);
  void LogCacheCall(Core& core, const Instruction& call, uint32_t serial);
  void FlushEntireCache(Core& core, const char* name);
  void ApplyToGm(const ExecutionStep& step);
  void Publish(const ExecutionStep& step, const Access& access, const Spans& spans);
  GmSignals::ReadKind ApplyMaybeStale(const ExecutionStep& step);
  void Log(const ExecutionStep& step, const Access& access, const Spans& spans, GmSignals::ReadKind readKind);

  SharedChecks& shared_;
  UsedIds usedIds_;
  Ordering ordering_;
  GmLog log_;
  VectorFunctions functions_;
  LocalRaces races_;
  Unwritten::Memories memories_;
  // Whether a scalar access can race: BiSheng's flags order it only with the pipes of its own core.
  const bool scalarsMayRace_;
  std::vector<DroppedTail> droppedTails_;
  std::vector<CoreChecks> cores_;
  size_t finished_ = 0;
  Spans spans_[Instruction::kMaxAccesses];
  std::vector<uint8_t> oldBytes_;
  std::unique_lock<std::mutex> storeLock_;
};

class LaunchChecker {
 public:
  LaunchChecker(const Stream& stream, BlockShape shape);
  // The new checker lasts as long as this object.
  BlockChecker& AddBlockChecker(Findings& findings);
  // Adds the findings that need the accesses of all blocks, and returns every report.
  std::vector<Report> Conclude(Findings findings);
  // Sums up the log of GM, for the host to compare with the work of other streams. Only the first run of each
  // access is taken, which is enough to show that two kernels share a tensor.
  Footprint MakeFootprint() const;

 private:
  SharedChecks shared_;
  std::mutex mutex_;
  std::list<BlockChecker> blocks_;
};

}  // namespace ascendtile
