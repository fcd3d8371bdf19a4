// The scalar pipe's time: its own work, and the issue of all other instructions.
#include "timing/scalar_work.h"
#include "timing/timer.h"

namespace ascendtile {
namespace {

constexpr uint64_t kNoLine = UINT64_MAX;
constexpr size_t kFlipsKept = 16;

}  // namespace

CoreTimer::CoreTimer(Timer& timer, const CoreKind& kind, uint32_t position)
    : timer_(timer),
      counters_(timer.counters()),
      costs_(timer.costs()),
      kind_(kind),
      position_(position),
      depth_(std::max(ValueOf(costs_.queueDepth), 1.0)),
      timelines_(kPipeCount, PipeTimeline(depth_)),
      dataCache_(
          std::max(1.0, ValueOf(kind.Has(PIPE_M) ? costs_.dataCacheBytesCube : costs_.dataCacheBytesVector) /
                            kCacheLineBytes)) {
  const Stream& stream = timer.stream();
  if (kind.Has(PIPE_V) && stream.checks.autoSync) autoSync_.emplace(StoredBytes(stream.chip, Space::kUb));
}

void CoreTimer::Start(Core& core, const TimePoint& start) {
  core_ = &core;
  block_ = core.identity().block;
  now_ = start;
  began_ = start.time();
  finished_ = false;
  for (PipeTimeline& timeline : timelines_) timeline.free = timeline.done = start;
  NoteScalarWait();
  if (std::exchange(unconsumedFlags_, 0)) {
    for (auto& bySource : flags_)
      for (auto& byTarget : bySource)
        for (TimePoints& sets : byTarget) sets.clear();
  }
  for (TimePoints& sets : crossFlags_) sets.clear();
  for (auto& flips : flips_) flips.clear();
  std::memset(crossSets, 0, sizeof(crossSets));
  std::fill(dataCache_.begin(), dataCache_.end(), kNoLine);
  if (autoSync_) autoSync_->Clear();
}

// Pauses the core until `ready()`. Returns false if the wait was cancelled.
template <typename Ready>
bool CoreTimer::PauseUntil(Pause pause, Ready ready) {
  for (waitCancelled_ = false; !ready(); pause_ = Pause::kNone) {
    if (waitCancelled_ || timer_.isStopped()) return false;
    pause_ = pause;
    core_->Yield();
  }
  return true;
}

bool CoreTimer::CancelWait() {
  if (pause_ != Pause::kQueue && pause_ != Pause::kImplicitFlag) return false;
  waitCancelled_ = true;
  pause_ = Pause::kNone;
  timer_.Wake(*this);
  return true;
}

void CoreTimer::OnIssue(Core& core, const Instruction& instruction) {
  timer_.dryRun().OnIssue(core, instruction);
  if (timer_.isStopped()) return;
  if (Recorder* recorder = timer_.recorder()) recorder->Add(position_, instruction);
  LineEntry& entry = counters_.Find(instruction, kind_);
  Fetch(instruction.chore, entry);
  if (instruction.chore != Chore::kNone) return SpendScalar(ScalarCycles(instruction, costs_), entry.Issue());
  ++entry.count;
  entry.size += instruction.size;
  if (counters_.IsTracing()) counters_.NoteUses(instruction, entry);
  if (instruction.kind == Kind::kWork) {
    if (block_ == 0) counters_.NoteOperands(instruction, entry, position_);
    if (autoSync_) AddImplicitSync(instruction, entry);
    return instruction.pipe == PIPE_S ? RunScalar(instruction, entry) : EnqueueWork(instruction, entry);
  }
  SpendScalar(ScalarCycles(instruction, costs_), entry.Issue());
  if (instruction.pipe == PIPE_ALL) {
    AwaitAllPipes();
    now_.Spend(costs_.barrierCycles, entry.Work());
  } else if (instruction.pipe != PIPE_S) {
    Enqueue(instruction.pipe, instruction.kind, instruction.flag, entry);
    Advance(instruction.pipe);
  } else if (instruction.kind == Kind::kSetFlag) {
    SetFromScalar(instruction.flag);
  } else if (instruction.kind == Kind::kWaitFlag) {
    Take(FlagOf(instruction.flag), Pause::kFlag);
  } else if (instruction.kind == Kind::kWaitCrossFlag) {
    Take(crossFlags_[instruction.flag.id], Pause::kCrossFlag);
  }
}

// Lets all work that starts earlier, on any core, use what the cores share.
void CoreTimer::AwaitTurn() {
  timelines_[PIPE_S].awaitsTurn = true;
  timer_.RequestTurn(now_.time(), *this, PIPE_S);
  PauseUntil(Pause::kTurn, [&] { return !timelines_[PIPE_S].awaitsTurn; });
}

// The code of a call is fetched when the core first gets to it.
void CoreTimer::Fetch(Chore chore, const LineEntry& entry) {
  if (entry.index >= fetched_.size()) fetched_.resize(entry.index + 1);
  const uint16_t bit = 1 << int(chore);
  if (fetched_[entry.index] & bit || timer_.stream().timing.isWarm) return;
  fetched_[entry.index] |= bit;
  AwaitTurn();
  const Real served = timer_.memory().ServeFetch(now_.time(), position_);
  now_.Spend(Max(served - now_.time(), costs_.fetchCycles), kLaunchAccount);
}

// The kernel's own barriers are hidden from `autoSync_`. Otherwise a barrier could take the place of a
// slower wait that BiSheng would have added, and so make a kernel faster.
void CoreTimer::AddImplicitSync(const Instruction& instruction, LineEntry& entry) {
  const pipe_t target = instruction.pipe;
  for (uint32_t awaited = autoSync_->Admit(instruction); awaited; awaited &= awaited - 1) {
    const pipe_t source = pipe_t(__builtin_ctz(awaited));
    const Flag flag{source, target, 0, kImplicitFlagId};
    if (source == target) {
      Enqueue(source, Kind::kBarrier, flag, entry);
    } else if (source == PIPE_S) {
      SetFromScalar(flag);
      Enqueue(target, Kind::kWaitFlag, flag, entry);
    } else {
      Enqueue(source, Kind::kSetFlag, flag, entry);
      Advance(source);
      Take(FlagOf(flag), Pause::kImplicitFlag);
    }
  }
}

void CoreTimer::RunScalar(const Instruction& instruction, LineEntry& entry) {
  const double before = ValueOf(timelines_[PIPE_S].busy);
  if (instruction.traits & kFlushesCache) FlushDataCache(instruction);
  if (const Access* access = instruction.FindIn(Space::kGm)) {
    const uint64_t address = timer_.memory().AddressOf(*access);
    const uint64_t last = (address + std::max<uint64_t>(access->pattern.run, 1) - 1) / kCacheLineBytes;
    int misses = !IsCached(instruction);
    for (uint64_t line = address / kCacheLineBytes; line <= last && IsCached(instruction); ++line)
      misses += std::exchange(dataCache_[line % dataCache_.size()], line) != line;
    if (misses) AccessGm(instruction, entry);
    if (misses > 1) SpendScalar((misses - 1) * costs_.nextLineCycles, entry.Work(), &entry);
    if (const auto store = access->mode == Mode::kRead ? nullptr : timer_.NoteStore(*access, *this))
      store->start = store->end = now_;
  }
  SpendScalar(ScalarCycles(instruction, costs_), entry.Work(), &entry);
  entry.busy += ValueOf(timelines_[PIPE_S].busy) - before;
}

// A miss in the data cache. Other cores catch up first, since this may be a poll; and a read that will see
// another core's store waits for that store to land.
void CoreTimer::AccessGm(const Instruction& instruction, LineEntry& entry) {
  MemorySystem& memory = timer_.memory();
  const Access& access = *instruction.FindIn(Space::kGm);
  std::optional<Transfer> transfer = memory.Plan(instruction, 0, position_, entry.traffic);
  if (!transfer) return;
  AwaitTurn();
  const Real served = memory.ServeFirstPiece(*transfer, now_.time(), position_, entry.traffic);
  SpendScalar(served - now_.time(), entry.Work(), &entry);
  while (const auto store = access.mode == Mode::kRead ? timer_.FindStore(access, *this) : nullptr) {
    if (store->end) {
      now_.WaitFor(*store->end);
      break;
    }
    store->waiters.push_back({this, PIPE_S});
    if (!PauseUntil(Pause::kCompletion, [&] { return store->end.has_value(); })) break;
  }
  SpendScalar(transfer->latency, entry.Work(), &entry);
}

void CoreTimer::FlushDataCache(const Instruction& instruction) {
  const CacheFlush flush = instruction.Params<CacheFlush>();
  if (flush.entireCache) return std::fill(dataCache_.begin(), dataCache_.end(), kNoLine);
  if (const auto address = timer_.memory().AddressOf(flush.address))
    dataCache_[*address / kCacheLineBytes % dataCache_.size()] = kNoLine;
}

void CoreTimer::SpendScalar(Real cycles, Account account, const LineEntry* shown) {
  const double start = ValueOf(now_.time());
  now_.Spend(cycles, account);
  timelines_[PIPE_S].busy += cycles;
  if (!shown || !counters_.IsTracing()) return;
  if (scalarEvent_ && scalarEvent_->entry == shown->index &&
      start - scalarEvent_->start - scalarEvent_->cycles < 1) {
    scalarEvent_->cycles = ValueOf(now_.time()) - scalarEvent_->start;
    return void(++scalarEvent_->count);
  }
  FlushScalarEvent();
  scalarEvent_ = {start, float(ValueOf(cycles)), shown->index, uint16_t(block_), uint8_t(position_), PIPE_S,
                  1};
}

void CoreTimer::FlushScalarEvent() {
  if (scalarEvent_) counters_.Trace(*std::exchange(scalarEvent_, std::nullopt));
}

Task& CoreTimer::Enqueue(pipe_t pipe, Kind kind, Flag flag, LineEntry& entry) {
  PipeTimeline& timeline = timelines_[pipe];
  if (timeline.Queued() >= depth_) Advance(pipe);
  fullPipe_ = pipe;
  if (PauseUntil(Pause::kQueue, [&] { return timeline.Queued() < depth_; })) {
    const Task* task = timeline.Predecessor();
    if (task && task->at.time() > now_.time()) {
      now_ = task->at;
      for (PipeTimeline& other : timelines_) other.heldBy = &other == &timeline ? PIPE_S : pipe;
    }
  }
  Task& task = timeline.Push();
  task.at = now_;
  task.entry = &entry;
  task.kind = kind;
  task.flag = flag;
  return task;
}

void CoreTimer::EnqueueWork(const Instruction& instruction, LineEntry& entry) {
  SpendScalar(ScalarCycles(instruction, costs_), entry.Issue());
  Task& task = Enqueue(instruction.pipe, Kind::kWork, {}, entry);
  task.duration = DurationOf(instruction, costs_);
  task.heldBy = std::exchange(timelines_[instruction.pipe].heldBy, PIPE_S);
  task.transfer = timer_.memory().Plan(instruction, task.duration.busy, position_, entry.traffic);
  task.awaits = task.completes = nullptr;
  entry.ideal += task.duration.ideal;
  entry.useful += task.duration.ideal * UsefulShare(instruction);
  entry.conflict += task.duration.conflict;
  for (const Access& access : instruction.Accesses()) {
    // Signals are copied from and to UB.
    if (access.operand.space != Space::kGm || !kind_.Owns(Space::kUb)) continue;
    if (access.mode == Mode::kRead) {
      task.awaits = timer_.FindStore(access, *this);
    } else {
      task.completes = timer_.NoteStore(access, *this);
    }
  }
  if (instruction.unitFlag >= UnitFlag::kKeep) LinkUnitFlags(instruction, task);
  Advance(instruction.pipe);
}

// Each of Mmad and Fixpipe follows the other's last flip of the same fractals.
void CoreTimer::LinkUnitFlags(const Instruction& instruction, Task& task) {
  const Access* access = instruction.FindIn(Space::kL0C);
  if (!access) return;
  const uint64_t begin = access->operand.address, end = begin + ExtentOf(instruction, *access).end;
  const bool isFixpipe = instruction.pipe == PIPE_FIX;
  for (const Flip& flip : flips_[!isFixpipe]) {
    if (flip.begin < end && begin < flip.end) task.awaits = flip.completion;
  }
  if (instruction.unitFlag != UnitFlag::kFlip) return;
  std::vector<Flip>& own = flips_[isFixpipe];
  if (own.size() == kFlipsKept) own.erase(own.begin());
  own.push_back({begin, end, task.completes = std::make_shared<Completion>()});
}

void CoreTimer::SetFromScalar(Flag flag) {
  FlagOf(flag).push_back(now_);
  ++unconsumedFlags_;
  Advance(flag.target);
}

void CoreTimer::Take(TimePoints& arrivals, Pause pause) {
  awaited_ = &arrivals;
  if (!PauseUntil(pause, [&] { return !arrivals.empty(); })) return;
  now_.WaitFor(arrivals.front());
  NoteScalarWait();
  arrivals.pop_front();
  unconsumedFlags_ -= pause != Pause::kCrossFlag;
}

std::optional<int> CoreTimer::AwaitEither(int preferred, int other) {
  TimePoints &first = crossFlags_[preferred], &second = crossFlags_[other];
  awaited_ = &first, alsoAwaited_ = &second;
  const bool arrived = PauseUntil(Pause::kCrossFlag, [&] { return !first.empty() || !second.empty(); });
  alsoAwaited_ = nullptr;
  if (!arrived) return std::nullopt;
  if (first.empty() || second.empty()) return first.empty() ? other : preferred;
  return first.front().time() > Max(now_.time(), second.front().time()) ? other : preferred;
}

void CoreTimer::AwaitAllPipes() {
  PauseUntil(Pause::kBarrier, [&] { return !Queued(); });
  for (const PipeTimeline& timeline : timelines_) {
    now_.WaitFor(timeline.free);
    now_.WaitFor(timeline.done);
  }
  NoteScalarWait();
}

// After a wait that the kernel asked for, no full queue is to blame for late work.
void CoreTimer::NoteScalarWait() {
  for (PipeTimeline& timeline : timelines_) timeline.heldBy = PIPE_S;
}

std::optional<int64_t> CoreTimer::Now() const {
  return ValueOf(now_.time()) * 1000 / timer_.stream().chip.megahertz;
}

void CoreTimer::OnReturn() {
  if (Recorder* recorder = timer_.recorder()) recorder->EndStream(position_, core_->identity());
  AwaitAllPipes();
  FlushScalarEvent();
  active_ += now_.time() - began_;
  finished_ = true;
}

}  // namespace ascendtile
