// The time of the pipes that the scalar pipe feeds. Each starts its queue in order.
#include "timing/timer.h"

namespace ascendtile {

uint64_t CoreTimer::Queued() const {
  uint64_t queued = 0;
  for (const Track& track : tracks_) queued += track.Queued();
  return queued;
}

void CoreTimer::Advance(pipe_t pipe, bool hasTurn) {
  if (hasTurn) tracks_[pipe].isBooked = false;
  if (pipe != PIPE_S) {
    if (hasTurn) StartFront(pipe, true);
    stirred_ |= 1 << pipe;
    RunPipes();
  }
  if (!CanGoOn(pipe)) return;
  pause_ = Pause::kNone;
  timer_.Wake(*this);
}

bool CoreTimer::CanGoOn(pipe_t stirred) const {
  switch (pause_) {
    case Pause::kNone:
      return false;
    case Pause::kQueue:
      return tracks_[fullPipe_].Queued() < depth_;
    case Pause::kDrain:
      return !Queued();
    case Pause::kMilestone:
    case Pause::kTurn:
      return stirred == PIPE_S;
    default:
      return !awaited_->empty();
  }
}

void CoreTimer::RunPipes() {
  while (stirred_) {
    const pipe_t pipe = pipe_t(__builtin_ctz(stirred_));
    stirred_ &= stirred_ - 1;
    while (tracks_[pipe].Queued() && !tracks_[pipe].isBooked && StartFront(pipe, false)) continue;
  }
}

// Returns false if the task must wait for something that has not been timed yet.
bool CoreTimer::StartFront(pipe_t pipe, bool hasTurn) {
  Track& track = tracks_[pipe];
  Task& task = track.Front();
  task.at.WaitFor(track.free);
  if (task.kind == Kind::kWork) return StartWork(pipe, task, hasTurn);
  if (task.kind == Kind::kWaitFlag) {
    Moments& sets = FlagOf(task.flag);
    if (sets.empty()) return false;
    task.at.WaitFor(sets.front());
    track.ready = std::max(track.ready, sets.front().time());
    sets.pop_front();
    --unconsumedFlags_;
  }
  if (task.kind == Kind::kBarrier) {
    task.at.WaitFor(track.drained);
    track.ready = std::max(track.ready, track.drained.time());
  }
  track.free = task.at;
  track.Pop();
  if (task.kind != Kind::kSetFlag && task.kind != Kind::kSetCrossFlag) return true;

  // A set fires when the pipe's earlier work is done, and does not hold up its later work.
  const Moment& fired = track.drained.time() > task.at.time() ? track.drained : task.at;
  if (task.kind == Kind::kSetCrossFlag) {
    timer_.SetCrossFlag(*this, task.flag, fired.After(timer_.memory().l2Latency(), task.entry->Work()));
  } else {
    FlagOf(task.flag).push_back(fired);
    ++unconsumedFlags_;
    stirred_ |= 1 << task.flag.target;
  }
  return true;
}

bool CoreTimer::StartWork(pipe_t pipe, Task& task, bool hasTurn) {
  Track& track = tracks_[pipe];
  Entry& entry = *task.entry;
  Milestone* const awaited = task.awaits.get();
  if (awaited && !awaited->end) {
    const std::pair<CoreTimer*, pipe_t> self{this, pipe};
    if (awaited->waiters.empty() || awaited->waiters.back() != self) awaited->waiters.push_back(self);
    return false;
  }
  // Unit flags hand L0C over fractal by fractal, so the two instructions run one close behind the other.
  const bool byUnitFlags = pipe == PIPE_M || pipe == PIPE_FIX;
  if (awaited) task.at.WaitFor(byUnitFlags ? *awaited->start : *awaited->end);
  const double start = task.at.time();
  double busy = task.duration.busy, latency = task.duration.latency;
  if (task.transfer) {
    if (!hasTurn) {
      track.isBooked = true;
      timer_.Book(start, *this, pipe);
      return false;
    }
    busy = std::max(busy, timer_.memory().Serve(*task.transfer, start, this, entry.traffic) - start);
    latency = task.transfer->latency;
  }
  track.free = task.at.After(busy, entry.Work());
  if (awaited && byUnitFlags) track.free.WaitFor(*awaited->end);
  const Moment end = track.free.After(latency, entry.Work());
  Record(pipe, task, end.time());
  track.drained.WaitFor(end);
  track.ready = track.free.time();
  track.Pop();
  if (task.reaches) Reach(*task.reaches, task.at, byUnitFlags ? track.free : end);
  return true;
}

// Work overlaps within a pipe, and each cycle counts for the oldest that is still running.
void CoreTimer::Record(pipe_t pipe, const Task& task, double end) {
  Track& track = tracks_[pipe];
  Entry& entry = *task.entry;
  const double start = task.at.time(), idle = start - track.drained.time();
  if (idle > 0 && (pipe == PIPE_M || pipe == PIPE_V)) ledger_.AddIdleTime(pipe, idle, task.at);
  if (task.heldBy != PIPE_S && !task.awaits && start > track.ready) {
    entry.held += start - track.ready;
    entry.heldBy = task.heldBy;
  }
  const double shown = std::max(start, track.drained.time()), cycles = std::max(0.0, end - shown);
  track.busy += cycles;
  entry.busy += cycles;
  if (ledger_.IsTracing())
    ledger_.Trace(
        {shown, float(cycles), entry.index, uint16_t(block_), uint8_t(position_), uint8_t(pipe), 1});
}

void CoreTimer::Reach(Milestone& milestone, const Moment& start, const Moment& end) {
  milestone.start = start;
  milestone.end = end;
  for (const auto& [waiter, pipe] : std::exchange(milestone.waiters, {})) {
    if (waiter == this) {
      stirred_ |= 1 << pipe;
    } else {
      waiter->Advance(pipe);
    }
  }
}

void CoreTimer::DeliverCrossFlag(int id, const Moment& moment) {
  crossFlags_[id].push_back(moment);
  if (pause_ == Pause::kCrossFlag) Advance(PIPE_S);
}

}  // namespace ascendtile
