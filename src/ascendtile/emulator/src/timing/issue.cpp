// The scalar pipe's time: its own work, and the issue of all other instructions.
#include "timing/timer.h"

namespace ascendtile {
namespace {

constexpr uint64_t kNoLine = UINT64_MAX;
constexpr size_t kFlipsKept = 16;

}  // namespace

CoreTimer::CoreTimer(Timer& timer, const CoreKind& kind, uint32_t position)
    : timer_(timer),
      ledger_(timer.ledger()),
      costs_(timer.stream().chip.costs),
      kind_(kind),
      position_(position),
      depth_(std::max(costs_.queueDepth, 1.0)),
      tracks_(kPipeCount, Track(depth_)),
      dataCache_(std::max(1.0, (kind.Has(PIPE_M) ? costs_.dataCacheBytesCube : costs_.dataCacheBytesVector) /
                                   kCacheLineBytes)) {
  const Stream& stream = timer.stream();
  if (kind.Has(PIPE_V) && stream.checks.autoSync) autoSync_.emplace(stream.chip.bytes[int(Space::kUb)]);
}

void CoreTimer::Start(Core& core, const Moment& start) {
  core_ = &core;
  block_ = core.identity().block;
  now_ = start;
  began_ = start.time();
  finished_ = false;
  for (Track& track : tracks_) track.free = track.drained = start;
  NoteScalarWait();
  if (std::exchange(unconsumedFlags_, 0)) {
    for (auto& bySource : flags_)
      for (auto& byTarget : bySource)
        for (Moments& sets : byTarget) sets.clear();
  }
  for (Moments& sets : crossFlags_) sets.clear();
  for (auto& flips : flips_) flips.clear();
  std::memset(crossSets, 0, sizeof(crossSets));
  std::fill(dataCache_.begin(), dataCache_.end(), kNoLine);
  if (autoSync_) autoSync_->Clear();
}

// Returns false if the wait was called off.
template <typename Ready>
bool CoreTimer::PauseUntil(Pause pause, Ready ready) {
  for (excused_ = false; !ready(); pause_ = Pause::kNone) {
    if (excused_ || timer_.isStopped()) return false;
    pause_ = pause;
    core_->Yield();
  }
  return true;
}

bool CoreTimer::Excuse() {
  if (pause_ != Pause::kQueue && pause_ != Pause::kImplicitFlag) return false;
  excused_ = true;
  pause_ = Pause::kNone;
  timer_.Wake(*this);
  return true;
}

void CoreTimer::OnIssue(Core& core, const Instruction& instruction) {
  timer_.dryRun().OnIssue(core, instruction);
  if (timer_.isStopped()) return;
  Entry& entry = ledger_.Find(instruction, kind_);
  ++entry.count;
  entry.size += instruction.size;
  if (ledger_.IsTracing()) ledger_.NoteUses(instruction, entry);
  if (instruction.kind == Kind::kWork) {
    if (autoSync_) AddImplicitSync(instruction, entry);
    return instruction.pipe == PIPE_S ? RunScalar(instruction, entry) : EnqueueWork(instruction, entry);
  }
  SpendScalar(costs_.issueCycles, entry.Issue());
  if (instruction.pipe == PIPE_ALL) {
    DrainAll();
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

// The kernel's own barriers are hidden from `autoSync_`. Otherwise a barrier could take the place of a
// dearer wait that BiSheng would have added, and so make a kernel faster.
void CoreTimer::AddImplicitSync(const Instruction& instruction, Entry& entry) {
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

void CoreTimer::RunScalar(const Instruction& instruction, Entry& entry) {
  const double before = tracks_[PIPE_S].busy;
  if (instruction.traits & kFlushesCache) FlushDataCache(instruction);
  if (const Access* access = instruction.FindIn(Space::kGm)) {
    const uint64_t address = timer_.memory().AddressOf(*access);
    const uint64_t last = (address + std::max<uint64_t>(access->pattern.run, 1) - 1) / kCacheLineBytes;
    bool misses = instruction.traits & kUncached;
    for (uint64_t line = address / kCacheLineBytes; line <= last && !(instruction.traits & kUncached); ++line)
      misses |= std::exchange(dataCache_[line % dataCache_.size()], line) != line;
    if (misses) AccessGm(*access, entry);
    if (const auto store = access->mode == Mode::kRead ? nullptr : timer_.NoteStore(*access, *this))
      store->start = store->end = now_;
  }
  SpendScalar(instruction.accessCount ? costs_.scalarAccessCycles : costs_.issueCycles, entry.Work(), &entry);
  entry.busy += tracks_[PIPE_S].busy - before;
}

// A miss in the data cache. Other cores catch up first, since this may be a poll; and if it will see
// another core's store, it waits for that to land.
void CoreTimer::AccessGm(const Access& access, Entry& entry) {
  const Transfer transfer = timer_.memory().Plan(access, entry.traffic);
  tracks_[PIPE_S].isBooked = true;
  timer_.Book(now_.time(), *this, PIPE_S);
  PauseUntil(Pause::kTurn, [&] { return !tracks_[PIPE_S].isBooked; });
  const double served = timer_.memory().Serve(transfer, now_.time(), this, entry.traffic);
  SpendScalar(served - now_.time(), entry.Work(), &entry);
  while (const auto store = access.mode == Mode::kRead ? timer_.FindStore(access, *this) : nullptr) {
    if (store->end) {
      now_.WaitFor(*store->end);
      break;
    }
    store->waiters.push_back({this, PIPE_S});
    if (!PauseUntil(Pause::kMilestone, [&] { return store->end.has_value(); })) break;
  }
  SpendScalar(transfer.latency, entry.Work(), &entry);
}

void CoreTimer::FlushDataCache(const Instruction& instruction) {
  const CacheFlush flush = instruction.Params<CacheFlush>();
  if (flush.entireCache) return std::fill(dataCache_.begin(), dataCache_.end(), kNoLine);
  if (const auto address = timer_.memory().AddressOf(flush.address))
    dataCache_[*address / kCacheLineBytes % dataCache_.size()] = kNoLine;
}

void CoreTimer::SpendScalar(double cycles, Account account, const Entry* shown) {
  const double start = now_.time();
  now_.Spend(cycles, account);
  tracks_[PIPE_S].busy += cycles;
  if (!shown || !ledger_.IsTracing()) return;
  if (scalarEvent_ && scalarEvent_->entry == shown->index &&
      start - scalarEvent_->start - scalarEvent_->cycles < 1) {
    scalarEvent_->cycles = now_.time() - scalarEvent_->start;
    return void(++scalarEvent_->count);
  }
  FlushScalarEvent();
  scalarEvent_ = {start, float(cycles), shown->index, uint16_t(block_), uint8_t(position_), PIPE_S, 1};
}

void CoreTimer::FlushScalarEvent() {
  if (scalarEvent_) ledger_.Trace(*std::exchange(scalarEvent_, std::nullopt));
}

Task& CoreTimer::Enqueue(pipe_t pipe, Kind kind, Flag flag, Entry& entry) {
  Track& track = tracks_[pipe];
  if (track.Queued() >= depth_) Advance(pipe);
  fullPipe_ = pipe;
  if (PauseUntil(Pause::kQueue, [&] { return track.Queued() < depth_; })) {
    const Task* task = track.Predecessor();
    if (task && task->at.time() > now_.time()) {
      now_ = task->at;
      for (Track& other : tracks_) other.heldBy = &other == &track ? PIPE_S : pipe;
    }
  }
  Task& task = track.Push();
  task.at = now_;
  task.entry = &entry;
  task.kind = kind;
  task.flag = flag;
  return task;
}

void CoreTimer::EnqueueWork(const Instruction& instruction, Entry& entry) {
  SpendScalar(costs_.issueCycles, entry.Issue());
  Task& task = Enqueue(instruction.pipe, Kind::kWork, {}, entry);
  task.duration = DurationOf(instruction, costs_);
  task.heldBy = std::exchange(tracks_[instruction.pipe].heldBy, PIPE_S);
  task.transfer.reset();
  task.awaits = task.reaches = nullptr;
  entry.ideal += task.duration.ideal;
  entry.conflict += task.duration.conflict;
  for (const Access& access : instruction.Accesses()) {
    if (access.operand.space != Space::kGm) continue;
    const Transfer transfer = timer_.memory().Plan(access, entry.traffic);
    if (task.transfer) {
      *task.transfer += transfer;
    } else {
      task.transfer = transfer;
    }
    if (!kind_.Owns(Space::kUb)) continue;  // Signals are copied from and to UB.
    if (access.mode == Mode::kRead) {
      task.awaits = timer_.FindStore(access, *this);
    } else {
      task.reaches = timer_.NoteStore(access, *this);
    }
  }
  if (instruction.unitFlag >= UnitFlag::kKeep) LinkUnitFlags(instruction, task);
  Advance(instruction.pipe);
}

// Each of Mmad and Fixpipe follows the other's last flip of the same fractals.
void CoreTimer::LinkUnitFlags(const Instruction& instruction, Task& task) {
  const Access* access = instruction.FindIn(Space::kL0C);
  if (!access) return;
  const uint64_t begin = access->operand.address, end = begin + ExtentOf(instruction, *access).high;
  const bool isFixpipe = instruction.pipe == PIPE_FIX;
  for (const Flip& flip : flips_[!isFixpipe]) {
    if (flip.begin < end && begin < flip.end) task.awaits = flip.milestone;
  }
  if (instruction.unitFlag != UnitFlag::kFlip) return;
  std::vector<Flip>& own = flips_[isFixpipe];
  if (own.size() == kFlipsKept) own.erase(own.begin());
  own.push_back({begin, end, task.reaches = std::make_shared<Milestone>()});
}

void CoreTimer::SetFromScalar(Flag flag) {
  FlagOf(flag).push_back(now_);
  ++unconsumedFlags_;
  Advance(flag.target);
}

void CoreTimer::Take(Moments& moments, Pause pause) {
  awaited_ = &moments;
  if (!PauseUntil(pause, [&] { return !moments.empty(); })) return;
  now_.WaitFor(moments.front());
  NoteScalarWait();
  moments.pop_front();
  unconsumedFlags_ -= pause != Pause::kCrossFlag;
}

void CoreTimer::DrainAll() {
  PauseUntil(Pause::kDrain, [&] { return !Queued(); });
  for (const Track& track : tracks_) {
    now_.WaitFor(track.free);
    now_.WaitFor(track.drained);
  }
  NoteScalarWait();
}

// After a wait that the kernel asked for, no full queue is to blame for late work.
void CoreTimer::NoteScalarWait() {
  for (Track& track : tracks_) track.heldBy = PIPE_S;
}

std::optional<int64_t> CoreTimer::Now() const { return now_.time() * 1000 / timer_.stream().chip.megahertz; }

void CoreTimer::OnReturn() {
  DrainAll();
  FlushScalarEvent();
  active_ += now_.time() - began_;
  finished_ = true;
}

}  // namespace ascendtile
