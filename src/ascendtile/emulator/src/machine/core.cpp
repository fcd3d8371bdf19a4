// Starting, pausing and ending a core. Its pipes are in `pipes.cpp`.
#include "machine/core.h"

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "machine/escape.h"
#include "machine/launch.h"

namespace ascendtile {
namespace {

// Keeps memories that are used together from falling into the same sets of the host's cache.
constexpr size_t kStagger = 5 * 64;

// The indices of a sparse matrix lie behind L0B, at a quarter of its size.
size_t StorageBytes(int space, const Chip& chip) {
  return StoredBytes(chip, Space(space)) + (space == int(Space::kL0B) ? chip.bytes[space] / 4 : 0) + kStagger;
}

size_t StorageBytes(const CoreKind& kind, const Chip& chip) {
  size_t total = 0;
  for (int space = 0; space < kSpaceCount; ++space) {
    if (kind.Owns(Space(space))) total += StorageBytes(space, chip);
  }
  return total;
}

}  // namespace

Core::Core(const CoreKind& kind, const Chip& chip) : kind_(kind), storage_(StorageBytes(kind, chip)) {
  if (kind.Has(PIPE_V)) autoSync_.emplace(StoredBytes(chip, Space::kUb));
  uint8_t* next = storage_.data();
  for (int space = 0; space < kSpaceCount; ++space) {
    if (!kind.Owns(Space(space))) continue;
    memory_[space] = next;
    next += StorageBytes(space, chip);
  }
}

Core& Core::AbortOutsideKernel() {
  if (escapeFromDeviceCall) std::longjmp(*escapeFromDeviceCall, 1);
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
  launch.kernel().instructionSet.resetRegisters(*this);
  watchpoints = {};
  isInLibrary = false;
  function = nullptr;
  std::fill_n(pipeRegisters_, kPipeRegisters, LaneMask{});
  pinned_ = {};
  lastSite_ = launch.site();
  poll_ = {};
  signal_ = 0;
  queued_ = 0;
  awaited_ = nullptr;
  for (auto& queue : queues_) queue.clear();
  std::memset(flags_, 0, sizeof(flags_));
  unitFlags_ = {};
  mutexes_.Reset();
  executionObserver_ = block.observer();
  random_ = stream_->checks.randomSchedule;
  issueObserver_ = nullptr;
  skips_ = stream_->timing.mode == TimingMode::kSkip;
  plain_ = !executionObserver_ && !random_ && !launch_->tailPadding().exists();
  if (autoSync_) autoSync_->Clear();
  if (random_) randomScheduler_.Reset(stream_->checks.seed, identity);
  locals_.Reset(launch.kernel().locals);
  fibre_.Reset(Main);
}

void Core::SetIssueObserver(IssueObserver& observer) {
  issueObserver_ = &observer;
  plain_ = false;
}

void Core::Main() {
  Core& core = Current();
  core.progressed_ = true;
  core.launch_->RunBody();
  if (core.issueObserver_) core.issueObserver_->OnReturn();
  core.Finish();
  if (core.executionObserver_) {
    core.launch_->kernel().instructionSet.checkRegistersAtEnd(core);
    core.executionObserver_->OnCoreEnd(core);
  }
  core.Abandon();
}

// A kernel has ended only when its pipes are empty.
void Core::Finish() {
  if (queued_) Wait(Instruction("the kernel's end", PIPE_ALL, lastSite_, Kind::kBarrier));
}

bool Core::Resume() {
  progressed_ = false;
  running_ = this;
  locals_.Exchange();
  fibre_.Resume();
  locals_.Exchange();
  running_ = nullptr;
  if (executionObserver_) executionObserver_->OnPause();
  if (signal_) {
    const char* what = signal_ == SIGFPE ? "an integer was divided by zero"
                                         : "a raw pointer or the stack ran out of its memory";
    const char* where = pinned_.file ? "" : " at or after this line";
    launch_->RecordFault(identity_.block,
                         {signal_ == SIGFPE ? ErrorKind::kIllegal : ErrorKind::kOutOfBounds,
                          {Attribute(lastSite_), Format("%s%s, on %s", what, where, Label().c_str())}});
  }
  return state_ == State::kPolling ? HasProgressed() : progressed_ || state_ == State::kDone;
}

void Core::Pause(State state) {
  state_ = state;
  fibre_.Suspend();
  state_ = State::kReady;
  StopIfCancelled();
}

void Core::Yield() {
  progressed_ = true;
  Pause(State::kReady);
}

void Core::NeedResults() {
  if (!skips_) return;
  launch_->GiveUpSkipping();
  Abandon();
}

void Core::Abandon(int signal) {
  signal_ = signal;
  state_ = State::kDone;
  fibre_.Suspend();
  __builtin_unreachable();
}

void Core::Fail(ErrorKind fault, Remark cause, std::string remedy) {
  if (throwsFaults_) throw fault;
  // Nothing on this stack is ever destroyed, so the strings are moved out of it.
  launch_->RecordFault(identity_.block, {fault, std::move(cause), {On(identity_)}, std::move(remedy)});
  Abandon();
}

void Core::AddFinding(const char* topic, Report report, Site other) const {
  block_->findings().Add(topic, report.cause.site, other, identity_.block, [&] {
    report.notes.push_back(On(identity_));
    return std::move(report);
  });
}

Site Core::Pin(Site site) {
  StopIfCancelled();
  const Site before = pinned_;
  if (!before.file && stream_->probeCount) callerScope_ = callerScope_ % UINT8_MAX + 1;
  pinned_ = site;
  return before;
}

void Core::Print(const std::string& text) {
  StopIfCancelled();  // Lets Ctrl-C stop a loop that only prints.
  if (executionObserver_) executionObserver_->OnPrint(*this);
  if (output_.size() > kOutputLimit) return;
  output_ += text;
  if (output_.size() > kOutputLimit) output_ += "\n[the rest of this core's output is dropped]\n";
}

Site PinSite(Site site) { return Core::Running() ? Core::Running()->Pin(site) : Site{}; }

// The note is a jump, whose length depends on the host, and then a tag, the file's distance and the line.
Site SiteOfCall(const void* returnAddress) {
  constexpr std::string_view kTag = "callsite";
  for (const int jumpBytes : {2, 4, 5}) {
    const char* const tag = static_cast<const char*>(returnAddress) + jumpBytes;
    if (std::string_view(tag, kTag.size()) != kTag) continue;
    int32_t fields[2];
    std::memcpy(fields, tag + kTag.size(), sizeof(fields));
    return {tag + kTag.size() + fields[0], fields[1]};
  }
  return Core::Running() ? Core::Running()->lastSite() : Site{};
}

const CoreIdentity& ThisCore() { return Core::Current().identity(); }

}  // namespace ascendtile
