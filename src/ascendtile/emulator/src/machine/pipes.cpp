// The path of an instruction through a core's pipes, from issue to execution.
#include "machine/launch.h"

namespace ascendtile {
namespace {

// A core that gets this far ahead of a blocked pipe waits for it. The chip's queues are far shorter.
constexpr size_t kQueueLimit = 4096;
constexpr size_t kStackGap = 4096;

bool Overlap(const Instruction& first, const Instruction& second) {
  for (const Access& a : first.Accesses()) {
    for (const Access& b : second.Accesses()) {
      if (a.operand.space != b.operand.space || !(Writes(a.mode) || Writes(b.mode))) continue;
      const Span ours = ExtentOf(first, a), theirs = ExtentOf(second, b);
      const int64_t distance = b.operand.address - a.operand.address;
      if (theirs.begin + distance < ours.end && ours.begin < theirs.end + distance) return true;
    }
  }
  return false;
}

}  // namespace

void Core::Issue(const Instruction& instruction) {
  StopIfCancelled();
  progressed_ = true;
  if (plain_ && !queued_ && !IsBlocked(instruction)) {
    Apply(instruction);
  } else {
    IssueBelowGap(instruction);
  }
  if (instruction.pipe == PIPE_MTE2 && instruction.accessCount) WatchLoad(instruction);
}

void Core::IssueChore(const char* name, Chore chore, Site site, uint16_t traits) {
  Instruction record = Begin(name, PIPE_S, site);
  record.chore = chore;
  record.traits = traits;
  IssueBelowGap(record);
}

// A polling core is recognised when its stack comes back to the same state. The observers and the random
// scheduler leave changing counters on the stack, so they must run far below the frames of the kernel's next
// call.
__attribute__((noinline)) void Core::IssueBelowGap(const Instruction& instruction) {
  void* gap = __builtin_alloca(kStackGap);
  asm volatile("" : : "r"(gap));
  IssueSlowly(instruction);
  asm volatile("" : : "r"(gap));
}

__attribute__((noinline)) void Core::IssueSlowly(const Instruction& instruction) {
  try {
    if (issueObserver_) issueObserver_->OnIssue(*this, instruction);
    if (instruction.chore != Chore::kNone) return;
    if (autoSync_ && stream_->checks.autoSync) AddImplicitSync(instruction);
    return Dispatch(instruction);
  } catch (const std::bad_alloc&) {
    // `Fail` never returns, so it must be called after the handler has ended.
  }
  Fail(ErrorKind::kOverflow, {instruction.site, "the host has no memory left for the checker"},
       "set ASCENDTILE_CHECK=off, or check a smaller case");
}

void Core::AddImplicitSync(const Instruction& instruction) {
  for (uint32_t awaited = autoSync_->Admit(instruction); awaited; awaited &= awaited - 1) {
    const pipe_t source = pipe_t(__builtin_ctz(awaited)), target = instruction.pipe;
    const auto add = [&](const char* name, pipe_t pipe, Kind kind) {
      Instruction record(name, pipe, instruction.site, kind);
      record.traits = kImplicit;
      record.flag = {source, target, 0, kImplicitFlagId};
      Dispatch(record);
    };
    if (source == target) {
      add("PipeBarrier", source, Kind::kBarrier);
    } else {
      add("SetFlag", source, Kind::kSetFlag);
      add("WaitFlag", target, Kind::kWaitFlag);
    }
  }
}

void Core::Dispatch(const Instruction& instruction) {
  const bool onScalar = instruction.pipe == PIPE_S || instruction.pipe == PIPE_ALL;
  const bool isNext = onScalar || (!random_ && (!queued_ || queues_[instruction.pipe].empty()));
  if (isNext && !IsBlocked(instruction)) {
    Execute(instruction, nullptr);
  } else if (onScalar) {
    IssueNote note;
    if (executionObserver_) executionObserver_->OnDefer(*this, instruction, note);
    Wait(instruction);
    Execute(instruction, &note);
  } else {
    Queued& queued = queues_[instruction.pipe].emplace_back(instruction);
    if (executionObserver_) executionObserver_->OnDefer(*this, instruction, queued.note);
    if (++queued_ > kQueueLimit) WaitForRoom(instruction.site);
  }
  if (random_) {
    if (randomScheduler_.OneIn(64)) randomScheduler_.ChangeSpeeds();
    while (queued_ >= randomScheduler_.maxLead() && RunAtRandom()) continue;
    if (!instruction.isRaw) MaybePause();
  } else if (queued_) {
    RunQueues();
  }
}

bool Core::IsBlocked(const Instruction& instruction) const {
  switch (instruction.kind) {
    case Kind::kWork:
      return instruction.unitFlag >= UnitFlag::kKeep && unitFlags_.Hold(instruction);
    case Kind::kWaitFlag:
      return CountOf(instruction.flag).sets == CountOf(instruction.flag).waits;
    case Kind::kWaitCrossFlag:
      return !block_->crossFlags().IsSet(identity_, instruction.flag.id) &&
             !(instruction.traits & kEitherLine &&
               block_->crossFlags().IsSet(identity_, instruction.flag.id ^ 1));
    case Kind::kBarrier:
      return instruction.pipe == PIPE_ALL && queued_;
    case Kind::kLock:
      return mutexes_.Hold(instruction);
    default:
      return false;
  }
}

void Core::Execute(const Instruction& instruction, IssueNote* note) {
  const auto run = [&](const Instruction& record) {
    if (!executionObserver_) return Apply(record);
    executionObserver_->OnExecute(*this, record, note);
  };
  if (!launch_->tailPadding().exists()) return run(instruction);
  const auto lock = launch_->tailPadding().LockIfAtomic(instruction);
  launch_->tailPadding().RunPadded(instruction, run);
}

void Core::Apply(const Instruction& instruction) {
  const Flag& flag = instruction.flag;
  switch (instruction.kind) {
    case Kind::kWork:
      if (!skips_ || instruction.pipe == PIPE_S) instruction.execute(instruction);
      if (instruction.unitFlag != UnitFlag::kOff) unitFlags_.Update(instruction);
      break;
    // A flag is one bit on the chip. It is counted here, so that a flag that is set twice is not reported as
    // a deadlock.
    case Kind::kSetFlag:
      ++flags_[flag.source][flag.target][flag.id].sets;
      break;
    case Kind::kWaitFlag:
      ++flags_[flag.source][flag.target][flag.id].waits;
      break;
    case Kind::kSetCrossFlag:
      block_->crossFlags().Set(identity_, flag.mode, flag.id, instruction.site);
      break;
    case Kind::kWaitCrossFlag:
      block_->crossFlags().Take(identity_, flag.id);
      break;
    case Kind::kUnlock:
      mutexes_.Fire(instruction);
      break;
    case Kind::kLock:
    case Kind::kBarrier:
      break;
  }
}

bool Core::TryExecute(const Instruction& instruction) {
  throwsFaults_ = true;
  bool passed = true;
  try {
    instruction.execute(instruction);
  } catch (ErrorKind) {
    passed = false;
  }
  throwsFaults_ = false;
  return passed;
}

void Core::RunQueued(int pipe, size_t position) {
  std::deque<Queued>& queue = queues_[pipe];
  Execute(queue[position].instruction, &queue[position].note);
  queue.erase(queue.begin() + position);
  --queued_;
  progressed_ = true;
}

void Core::RunQueues() {
  for (uint32_t before = 0; before != queued_;) {
    before = queued_;
    for (int pipe = 0; pipe < kPipeCount; ++pipe) {
      while (CanRun(pipe)) RunQueued(pipe, 0);
    }
  }
}

bool Core::IsIdle(pipe_t pipe) {
  NeedResults();
  while (random_ && !queues_[pipe].empty() && RunAtRandom()) continue;
  return queues_[pipe].empty();
}

// Other cores may release a pipe of this one while it is paused.
template <typename IsHeld>
void Core::WaitWhile(const Instruction& awaited, IsHeld isHeld) {
  while (isHeld()) {
    if (random_ && RunAtRandom()) {
      MaybePause();
      continue;
    }
    if (!random_ && queued_) RunQueues();
    if (!isHeld()) break;
    awaited_ = &awaited;
    Pause(State::kWaiting);
  }
  progressed_ = true;
}

void Core::Drain(pipe_t pipe, Site site) {
  if (queues_[pipe].empty()) return;
  WaitWhile(Instruction("a vector function", PIPE_ALL, site, Kind::kBarrier),
            [&] { return !queues_[pipe].empty(); });
}

void Core::Wait(const Instruction& instruction) {
  WaitWhile(instruction, [&] { return IsBlocked(instruction); });
}

void Core::WaitForRoom(Site site) {
  WaitWhile(Instruction("a full queue", PIPE_ALL, site, Kind::kBarrier),
            [&] { return queued_ > kQueueLimit; });
}

int Core::AwaitEitherLine(Instruction wait) {
  const int preferred = wait.flag.id, other = preferred ^ 1;
  const std::optional<int> timed =
      issueObserver_ ? issueObserver_->AwaitEither(preferred, other) : std::nullopt;
  if (timed)
    wait.flag.id = *timed;
  else
    wait.traits |= kEitherLine;
  Wait(wait);
  return block_->crossFlags().IsSet(identity_, wait.flag.id) ? wait.flag.id : other;
}

// Runs one instruction of some pipe that can go on. Returns false if none can.
bool Core::RunAtRandom() {
  int chosen = -1;
  for (uint32_t pipe = 0, total = 0; pipe < kPipeCount; ++pipe) {
    if (CanRun(pipe) &&
        randomScheduler_.Below(total += randomScheduler_.speed(pipe)) < randomScheduler_.speed(pipe))
      chosen = pipe;
  }
  if (chosen >= 0) RunQueued(chosen, Overtaker(queues_[chosen]));
  return chosen >= 0;
}

// Work on one pipe overlaps until a barrier, so later work may take effect first. Only work on the same
// bytes is moved: any other order would look the same.
size_t Core::Overtaker(const std::deque<Queued>& queue) {
  constexpr size_t kWindow = 8;
  const auto overlaps = [&](size_t at) {
    const Instruction& it = queue[at].instruction;
    return it.kind == Kind::kWork && it.unitFlag == UnitFlag::kOff && !KeepsOrder(it);
  };
  if (!overlaps(0) || randomScheduler_.OneIn(2)) return 0;
  for (size_t at = 1; at < std::min(queue.size(), kWindow) && overlaps(at); ++at) {
    if (Overlap(queue[0].instruction, queue[at].instruction)) return at;
  }
  return 0;
}

// A core that has begun to poll no longer pauses at random, since such a pause would count as progress.
void Core::MaybePause() {
  while (!poll_.fingerprint && randomScheduler_.Pauses() && !randomScheduler_.OneIn(4)) {
    progressed_ = true;
    Pause(State::kReady);
  }
}

}  // namespace ascendtile
