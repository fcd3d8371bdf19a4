#include "checker/checker.h"

#include "checker/gm_races.h"
#include "machine/block.h"

namespace ascendtile {

BlockChecker::BlockChecker(SharedChecks& shared, Findings& findings)
    : shared_(shared),
      ordering_(shared.grid, shared.shape),
      log_(ordering_),
      functions_(findings),
      races_(findings, shared.stream.checks.autoSync),
      memories_(shared.stream, shared.written),
      scalarsMayRace_(!shared.stream.checks.autoSync ||
                      (shared.shape.arch->hasPairFlags && shared.shape.IsMixed())) {
  cores_.reserve(kCoresPerBlock);
  for (int core = 0; core < kCoresPerBlock; ++core) {
    cores_.push_back(
        {{shared.stream, memories_, findings}, FlagAudit(usedIds_), {shared.stream, findings}, {}});
  }
}

void BlockChecker::OnBlockStart(int32_t block) {
  ordering_.Start(block);
  finished_ = 0;
  races_.Start();
  memories_.Clear();
  for (CoreChecks& core : cores_) {
    core.unwritten.Start();
    core.flags.Start();
    core.overruns.Start();
    core.polls = {};
    core.usesCache = false;
    core.lost.Start();
  }
}

inline void BlockChecker::Issue(const Core& core, const Instruction& instruction, IssueClock& issued) {
  ordering_.Issue(core.identity().index, instruction.pipe, issued);
  if (instruction.kind == Kind::kWork) {
    ChecksOf(core).overruns.Issue(core, instruction);
  } else {
    ChecksOf(core).flags.Issue(core, instruction);
  }
}

void BlockChecker::OnDefer(const Core& core, const Instruction& instruction, IssueNote& note) {
  Issue(core, instruction, note.As<IssueClock>());
}

void BlockChecker::OnExecute(Core& core, const Instruction& instruction, IssueNote* note) {
  IssueClock issuedNow;
  if (!note) Issue(core, instruction, issuedNow);
  const IssueClock& issued = note ? note->As<IssueClock>() : issuedNow;
  const bool mayOvertake = instruction.kind == Kind::kWork && instruction.pipe != PIPE_S;
  if (mayOvertake && shared_.stream.checks.randomSchedule) return WorkOutOfOrder(core, instruction, issued);
  const Agent agent = ordering_.Begin(core.identity().index, instruction, issued);
  switch (instruction.kind) {
    case Kind::kWork:
      return Work(core, instruction, agent, issued.serial);
    case Kind::kSetCrossFlag:
      if (!ordering_.SetCrossFlag(agent, instruction.flag))
        ChecksOf(core).flags.ReportOverflow(core, instruction);
      break;
    case Kind::kWaitCrossFlag:
      ordering_.WaitCrossFlag(agent, instruction.flag.id);
      break;
    default:
      ordering_.Synchronise(agent, instruction);
  }
  core.Apply(instruction);
}

// Under the random scheduler, earlier work of the pipe may run after this instruction. That work must not be
// ordered by the clock that this instruction got at its issue.
void BlockChecker::WorkOutOfOrder(Core& core, const Instruction& instruction, const IssueClock& issued) {
  const int index = core.identity().index;
  const Clock before = ordering_.ClockOf(AgentOf(index, instruction.pipe));
  const Agent agent = ordering_.Begin(index, instruction, issued);
  const Clock begun = ordering_.ClockOf(agent);
  Work(core, instruction, agent, issued.serial);
  if (ordering_.ClockOf(agent) == begun) ordering_.Restore(agent, before);
}

void BlockChecker::LogCacheCall(Core& core, const Instruction& call, uint32_t serial) {
  if (!(ChecksOf(core).usesCache |= call.traits & kPreloadsCache)) return;
  const Agent agent = AgentOf(core.identity().index, PIPE_S);
  log_.AddCacheCall({core, call, nullptr, ordering_.ClockOf(agent), agent, ordering_.Open(agent), serial});
}

// Logs a flush that is not one of the kernel's own instructions. It starts a new epoch, so that a poll that
// sees an earlier store is not ordered after the flush.
void BlockChecker::FlushEntireCache(Core& core, const char* name) {
  if (!ChecksOf(core).usesCache) return;
  const int index = core.identity().index;
  Instruction flush(name, PIPE_S, {});
  flush.SetParams(CacheFlush{0, true});
  ordering_.Release(AgentOf(index, PIPE_S));
  LogCacheCall(core, flush, ordering_.LastSerial(index));
  ordering_.AwaitScalarStores(index);
}

// A crash may have come in the middle of a store, with the lock held.
void BlockChecker::OnPause() {
  storeLock_ = {};
  log_.Settle();
}

void BlockChecker::OnCoreEnd(Core& core) {
  FlushEntireCache(core, GmLog::kKernelEnd);
  ChecksOf(core).flags.Finish(core);
  if (++finished_ < core.block().cores().size()) return;
  for (const auto& each : core.block().cores()) ChecksOf(*each).flags.FinishBlock(*each);
}

void BlockChecker::Work(Core& core, const Instruction& instruction, Agent agent, uint32_t serial) {
  if (instruction.part == FunctionPart::kLine) return;
  CoreChecks& checks = ChecksOf(core);
  if (instruction.traits & (kFlushesCache | kPreloadsCache)) LogCacheCall(core, instruction, serial);
  if (instruction.traits & kFlushesCache) checks.polls.NoteFlush();
  if (instruction.traits & (kFlushesCache | kAwaitsScalar)) ordering_.AwaitScalarStores(CoreIndex(agent));
  if (instruction.unitFlag >= UnitFlag::kKeep) ordering_.AwaitUnits(agent, instruction);

  bool touchesGm = false;
  for (int index = 0; index < instruction.accessCount; ++index) {
    const Access& access = instruction.accesses[index];
    ListSpans(instruction, access, spans_[index]);
    if (access.operand.space != Space::kGm) continue;
    touchesGm = true;
    if (instruction.traits & kLeavesMemory)
      Clip(spans_[index], BytesLeft(shared_.stream.regions[access.region], access.operand.address));
  }
  const ExecutionStep step{core,  instruction,           spans_, ordering_.ClockOf(agent),
                           agent, ordering_.Open(agent), serial};
  if (instruction.isLoss) return checks.lost.Add(step, checks.unwritten, droppedTails_);
  if (instruction.part == FunctionPart::kEnd)
    return functions_.Check(step, {races_, checks.unwritten, checks.overruns});
  checks.lost.Watch(instruction);
  const bool mayRace = instruction.pipe != PIPE_S || scalarsMayRace_;
  if (mayRace) races_.Compare(step);
  checks.unwritten.Follow(step);
  if (touchesGm) {
    ApplyToGm(step);
  } else {
    core.Apply(instruction);
  }
  if (mayRace) races_.Record(step);
  races_.NoteReads(step);
  // A poll that sees an uncached store is not ordered after what the core does next.
  if ((instruction.traits & kUncached) && Writes(instruction.accesses[0].mode)) ordering_.Release(agent);
  if (instruction.unitFlag == UnitFlag::kFlip) ordering_.FlipUnits(agent, instruction);
}

void BlockChecker::ApplyToGm(const ExecutionStep& step) {
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    if (access.operand.space != Space::kGm || !Writes(access.mode)) return;
    const uint64_t begin = access.operand.address + spans[0].begin;
    ChecksOf(step.core).polls.NoteStore();
    Publish(step, access, spans);
    // Keeps another core's store to the same range from coming between this one and its hash.
    if (access.mode == Mode::kWrite && !storeLock_)
      storeLock_ = std::unique_lock(shared_.signals.LockFor(begin));
  });
  const GmSignals::ReadKind readKind = ApplyMaybeStale(step);
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    if (access.operand.space == Space::kGm && shared_.mayChange[access.region])
      Log(step, access, spans, readKind);
  });
  storeLock_ = {};
}

// By convention the source comes last. The kernel's own code makes a raw pointer's load, so that load cannot
// be given a stale value.
GmSignals::ReadKind BlockChecker::ApplyMaybeStale(const ExecutionStep& step) {
  const Instruction& instruction = step.instruction;
  const int last = instruction.accessCount - 1;
  const Access& source = instruction.accesses[last];
  const PollDetector& polls = ChecksOf(step.core).polls;
  GmSignals::ReadKind readKind = GmSignals::ReadKind::kPlain;
  if (source.operand.space == Space::kGm &&
      shared_.hasSignals[source.region].load(std::memory_order_relaxed) && !instruction.isRaw &&
      instruction.part != FunctionPart::kThreads && !(instruction.traits & kLeavesMemory) &&
      IsOneRun(source.pattern) && polls.IsFirstRead(instruction, source)) {
    const uint64_t begin = source.operand.address;
    oldBytes_.assign(source.host, source.host + source.pattern.run);
    readKind = shared_.signals.ReadStale(step, ordering_, polls.stores(), begin, begin + oldBytes_.size(),
                                         oldBytes_.data());
  }
  if (readKind == GmSignals::ReadKind::kStale) {
    Instruction early = instruction;
    early.accesses[last].host = oldBytes_.data();
    step.core.Apply(early);
  } else {
    step.core.Apply(instruction);
  }
  return readKind;
}

// The library's signals are documented to follow their pipe's earlier work. A user's store may overlap that
// work.
void BlockChecker::Publish(const ExecutionStep& step, const Access& access, const Spans& spans) {
  const bool byLibrary = step.instruction.traits & kLibrarySync;
  if (!byLibrary && (spans.size() > 1 || spans[0].size() > GmSignals::kLargestSignal)) return;
  const DType dtype = access.operand.dtype;
  if (!byLibrary && DType::kI8 <= dtype && dtype <= DType::kU64)
    shared_.hasSignals[access.region].store(true, std::memory_order_relaxed);
  const Clock known = byLibrary ? ordering_.Release(step.agent) : step.clock;
  for (const Span span : spans) {
    const uint64_t begin = access.operand.address + span.begin, end = begin + span.size();
    shared_.signals.Publish(step, access.mode, known, ordering_.GridClockOf(known), begin, end);
    if (byLibrary) shared_.signals.Exempt(begin, end);
  }
}

void BlockChecker::Log(const ExecutionStep& step, const Access& access, const Spans& spans,
                       GmSignals::ReadKind readKind) {
  const uint64_t begin = access.operand.address + spans.front().begin, end = begin + spans.front().size();
  if (step.instruction.traits & kLibrarySync) shared_.signals.Exempt(begin, end);
  CoreChecks& checks = ChecksOf(step.core);
  checks.usesCache |= IsCached(step.instruction);
  const bool polls =
      access.mode == Mode::kRead && readKind != GmSignals::ReadKind::kStale &&
      (checks.polls.IsPoll(step.instruction, access) || readKind == GmSignals::ReadKind::kPoll);
  // The kernel may act on what a scalar atomic returns, as it does on a poll.
  const bool returnsOld = access.mode == Mode::kAtomic && step.instruction.pipe == PIPE_S;
  const bool learns = (polls || returnsOld) && shared_.signals.Acquire(step, ordering_, begin, end);
  const bool plainStore = access.mode == Mode::kWrite;
  log_.Add(step, access, plainStore ? HashSpans(access.host, spans) : 0, learns);
}

LaunchChecker::LaunchChecker(const Stream& stream, BlockShape shape) : shared_{stream, shape} {
  shared_.hasSignals = std::vector<std::atomic<bool>>(stream.regionCount);
  const Region *const begin = stream.regions, *const end = begin + stream.regionCount;
  for (const Region* region = begin; region != end; ++region) {
    shared_.written.push_back(region->contents == Contents::kGiven ? Bitmap()
                              : region->written                    ? Bitmap::Borrow(region->written)
                                                                   : Bitmap(region->bytes, true));
    shared_.mayChange.push_back(region->writable || std::any_of(begin, end, [&](const Region& other) {
                                  return other.writable && BytesLeft(other, region->begin) > 0 &&
                                         BytesLeft(*region, other.begin) > 0;
                                }));
  }
}

BlockChecker& LaunchChecker::AddBlockChecker(Findings& findings) {
  const std::lock_guard lock(mutex_);
  return blocks_.emplace_back(shared_, findings);
}

std::vector<Report> LaunchChecker::Conclude(Findings findings) {
  std::vector<const GmLog*> logs;
  std::vector<DroppedTail> tails;
  UsedIds used;
  for (const BlockChecker& block : blocks_) {
    logs.push_back(&block.log());
    tails.insert(tails.end(), block.droppedTails().begin(), block.droppedTails().end());
    used.Add(block.usedIds());
  }
  FindGmRaces(logs, shared_.stream, shared_.signals.syncBytes(), findings);
  FindCacheFaults(logs, shared_.stream, findings);
  FindLostTails(std::move(tails), logs, shared_.stream, findings);
  std::vector<Report> reports = findings.Take();
  PutCausesFirst(reports);
  for (Report& report : reports) {
    if (!report.fix.empty()) WriteRemedy(report, used);
  }
  return reports;
}

Footprint LaunchChecker::MakeFootprint() const {
  Footprint runs, joined;
  for (const BlockChecker& block : blocks_) {
    const GmLog& log = block.log();
    for (const GmLog::Entry& entry : log.entries()) {
      const Simplified simple = log.PatternOf(entry);
      const uintptr_t begin = entry.address + simple.offset;
      runs.push_back({{begin, begin + simple.pattern.run}, log.FormOf(entry).mode});
    }
  }
  std::sort(runs.begin(), runs.end(), [](const Touched& a, const Touched& b) {
    return std::tie(a.mode, a.range.begin) < std::tie(b.mode, b.range.begin);
  });
  for (const Touched& run : runs) {
    if (joined.empty() || joined.back().mode != run.mode || joined.back().range.end < run.range.begin)
      joined.push_back(run);
    joined.back().range.end = std::max(joined.back().range.end, run.range.end);
  }
  return joined;
}

}  // namespace ascendtile
