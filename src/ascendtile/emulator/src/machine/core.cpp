// A core's life. Its pipes are in `pipes.cpp`.
#include "machine/core.h"

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "checker/checker.h"
#include "machine/launch.h"
#include "timing/core_timer.h"

namespace ascendtile {
namespace {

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
  if (!isCube) autoSync_.emplace(chip.bytes[int(Space::kUb)]);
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
  unitFlags_ = {};
  checker_ = block.checker();
  random_ = stream_->checks.randomSchedule;
  timer_ = nullptr;
  skips_ = launch.skipper();
  plain_ = !skips_ && !launch.undo() && !checker_ && !random_ && !stream_->checks.pad;
  if (autoSync_) autoSync_->Clear();
  if (random_) chance_.Reset(stream_->checks.seed, identity);
  fibre_.Reset(Main);
}

void Core::Main() {
  Core& core = Current();
  core.progressed_ = true;
  core.launch_->RunBody();
  if (core.timer_) core.timer_->Finish();
  core.Finish();
  if (core.checker_) core.checker_->Finish(core);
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
  if (checker_) checker_->Pause();
  if (signal_) {
    const char* what = signal_ == SIGFPE ? "an integer was divided by zero"
                                         : "a raw pointer or the stack ran out of its memory";
    const char* where = pinned_.file ? "" : " at or after this line";
    launch_->RecordFault(identity_.block,
                         {signal_ == SIGFPE ? Fault::kIllegal : Fault::kOutOfBounds,
                          {Attribute(lastSite_), Format("%s%s, on %s", what, where, Label().c_str())}});
  }
  return state_ == State::kPolling ? HasMovedOn() : progressed_ || state_ == State::kDone;
}

void Core::Pause(State state) {
  state_ = state;
  fibre_.Suspend();
  state_ = State::kReady;
  StopIfCancelled();
}

void Core::Abandon(int signal) {
  signal_ = signal;
  state_ = State::kDone;
  fibre_.Suspend();
  __builtin_unreachable();
}

void Core::Fail(Fault fault, Remark cause, std::string remedy) {
  if (rehearsing_) throw fault;
  // Nothing on this stack is ever destroyed, so what it owns is moved away.
  launch_->RecordFault(identity_.block,
                       {fault, std::move(cause), {{{}, "on " + Label()}}, std::move(remedy)});
  Abandon();
}

Site Core::Pin(Site site) {
  StopIfCancelled();
  const Site before = pinned_;
  pinned_ = site;
  return before;
}

void Core::Print(const std::string& text) {
  StopIfCancelled();  // Lets Ctrl-C stop a loop that only prints.
  if (checker_) checker_->NotePrint(*this);
  if (output_.size() > kOutputLimit) return;
  output_ += text;
  if (output_.size() > kOutputLimit) output_ += "\n[the rest of this core's output is dropped]\n";
}

Site PinSite(Site site) { return Core::Running() ? Core::Running()->Pin(site) : Site{}; }
const CoreIdentity& ThisCore() { return Core::Current().identity(); }

}  // namespace ascendtile
