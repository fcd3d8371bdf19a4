// A core's life, and the pipes through which its instructions flow.
#include "machine/core.h"

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "machine/launch.h"

namespace ascendtile {
namespace {

// The chip's queues are far shorter, so a core that gets this far ahead of a blocked pipe has hung.
constexpr size_t kQueueLimit = 4096;
constexpr uint32_t kPollsPerTurn = 64;
// Keeps memories that are used together from falling into the same sets of the host's cache.
constexpr size_t kStagger = 5 * 64;

bool Owns(bool isCube, int space) { return space != int(Space::kGm) && isCube != (space == int(Space::kUb)); }

// The indices of a sparse matrix lie behind L0B, at a quarter of its size.
size_t StorageBytes(int space, const Chip& chip) {
  return chip.bytes[space] + (space == int(Space::kL0B) ? chip.bytes[space] / 4 : 0) + kStagger;
}

size_t StorageBytes(bool isCube, const Chip& chip) {
  size_t total = 0;
  for (int space = 0; space < kSpaceCount; ++space)
    total += Owns(isCube, space) ? StorageBytes(space, chip) : 0;
  return total;
}

}  // namespace

Core::Core(bool isCube, const Chip& chip) : storage_(StorageBytes(isCube, chip)) {
  const int shared = 1 << PIPE_S | 1 << PIPE_MTE2 | 1 << PIPE_MTE3 | 1 << PIPE_ALL;
  pipes_ = shared | (isCube ? 1 << PIPE_M | 1 << PIPE_MTE1 | 1 << PIPE_FIX : 1 << PIPE_V);
  uint8_t* next = storage_.data();
  for (int space = 0; space < kSpaceCount; ++space) {
    if (!Owns(isCube, space)) continue;
    memory_[space] = next;
    next += StorageBytes(space, chip);
  }
}

Core& Core::AbortOutsideKernel() {
  std::fputs("error[illegal]: an Ascend C device call was made outside a kernel\n", stderr);
  std::exit(1);
}

// Memories keep what the last block left in them, as they do on the chip.
void Core::Start(Launch& launch, Block& block, CoreIdentity identity) {
  launch_ = &launch;
  block_ = &block;
  stream_ = &launch.stream();
  lastLiveBlock_ = &launch.lastLiveBlock();
  identity_ = identity;
  state_ = State::kReady;
  registers = {};
  pinned_ = {};
  lastSite_ = launch.site();
  poll_ = {};
  signal_ = 0;
  queued_ = 0;
  awaited_ = nullptr;
  for (auto& queue : queues_) queue.clear();
  std::memset(flags_, 0, sizeof(flags_));
  fibre_.Reset(Main);
}

void Core::Main() {
  Core& core = Current();
  core.progressed_ = true;
  core.launch_->RunBody();
  core.Finish();
  core.Abandon();
}

// A kernel has ended only when its pipes are empty.
void Core::Finish() {
  if (queued_) Wait(Instruction("the kernel's end", PIPE_ALL, lastSite_, Kind::kBarrier));
}

bool Core::Resume() {
  progressed_ = false;
  running_ = this;
  fibre_.Resume();
  running_ = nullptr;
  if (signal_) {
    const char* what = signal_ == SIGFPE ? "an integer was divided by zero"
                                         : "a raw pointer or the stack ran out of its memory";
    const char* where = pinned_.file ? "" : " at or after this line";
    launch_->RecordFault(identity_.block,
                         {Name(signal_ == SIGFPE ? Fault::kIllegal : Fault::kOutOfBounds),
                          {Attribute(lastSite_), Format("%s%s, on %s", what, where, Label().c_str())}});
  }
  if (state_ != State::kPolling) return progressed_ || state_ == State::kDone;
  // A core that polls in the very state in which it polled before will do so until memory changes.
  const uint64_t before = poll_.fingerprint;
  poll_.fingerprint = fibre_.Fingerprint() ^ poll_.value;
  return poll_.fingerprint != before;
}

void Core::Abandon(int signal) {
  signal_ = signal;
  state_ = State::kDone;
  fibre_.Suspend();
  __builtin_unreachable();
}

void Core::Fail(Fault fault, Remark cause, std::string remedy) {
  // Nothing on this stack is ever destroyed, so what it owns is moved away.
  launch_->RecordFault(identity_.block,
                       {Name(fault), std::move(cause), {{{}, "on " + Label()}}, std::move(remedy)});
  Abandon();
}

Site Core::Pin(Site site) {
  StopIfCancelled();
  const Site before = pinned_;
  pinned_ = site;
  return before;
}

std::string Core::Label() const {
  if (identity_.isCube) return Format("the cube core of block %d", identity_.block);
  return Format("vector core %d of block %d", identity_.subBlock, identity_.block);
}

void Core::Issue(const Instruction& instruction) {
  StopIfCancelled();
  progressed_ = true;
  if (instruction.pipe == PIPE_S || instruction.pipe == PIPE_ALL) {
    if (IsBlocked(instruction)) Wait(instruction);
    Execute(instruction);
  } else if ((!queued_ || queues_[instruction.pipe].empty()) && !IsBlocked(instruction)) {
    Execute(instruction);
  } else {
    queues_[instruction.pipe].push_back(instruction);
    if (++queued_ > kQueueLimit) Finish();
    return;
  }
  if (queued_) Drain();
}

bool Core::IsBlocked(const Instruction& instruction) const {
  const Flag flag = instruction.flag;
  switch (instruction.kind) {
    case Kind::kWaitFlag:
      return !flags_[flag.source][flag.target][flag.id];
    case Kind::kWaitCrossFlag:
      return !block_->crossFlags().IsSet(identity_, flag.id);
    case Kind::kBarrier:
      return instruction.pipe == PIPE_ALL && queued_;
    default:
      return false;
  }
}

void Core::Execute(const Instruction& instruction) {
  const Flag flag = instruction.flag;
  switch (instruction.kind) {
    case Kind::kWork:
      instruction.execute(instruction);
      break;
    // A flag is one bit on the chip. Counting keeps a double set from passing for a deadlock.
    case Kind::kSetFlag:
      ++flags_[flag.source][flag.target][flag.id];
      break;
    case Kind::kWaitFlag:
      --flags_[flag.source][flag.target][flag.id];
      break;
    case Kind::kSetCrossFlag:
      block_->crossFlags().Set(identity_, flag.mode, flag.id);
      break;
    case Kind::kWaitCrossFlag:
      block_->crossFlags().Take(identity_, flag.id);
      break;
    case Kind::kBarrier:
      break;
  }
}

void Core::Drain() {
  for (bool moved = true; moved;) {
    moved = false;
    for (auto& queue : queues_) {
      for (; !queue.empty() && !IsBlocked(queue.front()); moved = true) {
        Execute(queue.front());
        queue.pop_front();
        --queued_;
      }
    }
  }
}

void Core::Wait(const Instruction& instruction) {
  awaited_ = &instruction;
  state_ = State::kWaiting;
  while (IsBlocked(instruction)) {
    fibre_.Suspend();
    StopIfCancelled();
  }
  state_ = State::kReady;
  progressed_ = true;
}

// One address is watched at a time; a loop that polls several still comes round to it.
void Core::NoteGmRead(uint64_t address, uint64_t value, Site site) {
  if (address != poll_.address) {
    if (++poll_.misses > 256 || !poll_.address) poll_ = {address, value, 0, 0, 0};
    return;
  }
  poll_.misses = 0;
  poll_.repeats = value == poll_.value ? poll_.repeats + 1 : 0;
  poll_.value = value;
  if (poll_.repeats < kPollsPerTurn) return;
  poll_.repeats = 0;
  lastSite_ = site;
  state_ = State::kPolling;
  fibre_.Suspend();
  state_ = State::kReady;
}

Remark Core::DescribeStall() const {
  const std::string core = Label();
  if (state_ == State::kPolling) return {lastSite_, core + " polls a value in GM that nothing changes"};
  const Instruction* stuck = awaited_;
  // A blocked pipe is the root of whatever waits for that pipe in turn.
  const auto behind = [&](const Instruction* waiter) -> const Instruction* {
    for (int pipe = 0; pipe < kPipeCount; ++pipe) {
      const bool awaited = waiter->kind == Kind::kWaitFlag ? waiter->flag.source == pipe : true;
      if (awaited && !queues_[pipe].empty()) return &queues_[pipe].front();
    }
    return waiter;
  };
  for (int hop = 0; hop < kPipeCount; ++hop) stuck = behind(stuck);
  const Flag flag = stuck->flag;
  if (stuck->kind == Kind::kWaitCrossFlag)
    return {stuck->site, block_->crossFlags().Describe(identity_, flag.id, core)};
  return {stuck->site,
          Format("pipe %s of %s waits for flag %s_%s %d, which nothing will set", Name(flag.target),
                 core.c_str(), Name(flag.source), Name(flag.target), flag.id)};
}

Site PinSite(Site site) { return Core::Running() ? Core::Running()->Pin(site) : Site{}; }
const CoreIdentity& ThisCore() { return Core::Current().identity(); }

}  // namespace ascendtile
