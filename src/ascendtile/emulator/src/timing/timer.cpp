#include "timing/timer.h"

#include "machine/launch.h"

namespace ascendtile {
namespace {

constexpr size_t kStoresKept = 4093;
// A signal is a word or a block, or one of these for each core.
constexpr uint64_t kMaxSignalBytes = 2 * kBlockBytes, kMaxSignals = 64;

}  // namespace

Timer::Timer(Launch& launch)
    : launch_(launch),
      stream_(launch.stream()),
      costs_(ForModel(stream_.chip.costs)),
      counters_(stream_.timing.tracePath),
      memory_(stream_, costs_),
      dryRun_(stream_),
      recorder_(stream_.timing.recordingPath ? std::make_unique<Recorder>(launch) : nullptr),
      wave_(std::min<uint32_t>(launch.blocks(), CoresOnChip(stream_.chip, launch.shape().FirstKind()))),
      residentOf_(wave_ * launch.shape().Total()) {
  for (uint32_t block = 0; block < wave_; ++block) {
    for (const CoreKind& kind : launch.shape().Kinds()) {
      for (int count = 0; count < launch.shape().Of(kind); ++count)
        free_[kind.index].push_back(&cores_.emplace_back(*this, kind, cores_.size()));
    }
  }
}

// A core is free as soon as its own part of a block has ended. So mixed blocks in which one vector core has
// nothing to do run nearly twice as many at a time.
bool Timer::HasRoom() const {
  const auto& kinds = launch_.shape().Kinds();
  return std::all_of(std::begin(kinds), std::end(kinds), [&](const CoreKind& kind) {
    return int(free_[kind.index].size()) >= launch_.shape().Of(kind);
  });
}

// The chip has one scheduler, which starts each core and takes note of its end, one core at a time.
const TimePoint& Timer::Schedule(Real nanoseconds, Account account) {
  schedulerFree_.Spend(Cycles(nanoseconds), account);
  return schedulerFree_;
}

// What the task takes besides its blocks. Cores that work together need a context that is set up first.
Real Timer::LaunchCycles() const {
  Real time = costs_.launchNs;
  if (launch_.shape().IsMixed() || hasCrossFlags_) time += costs_.mixedLaunchNs;
  return Cycles(time);
}

void Timer::OnBlockStart(Block& block) {
  if (stopped_) {
    for (const auto& core : block.cores()) core->SetIssueObserver(dryRun_);
    return;
  }
  const bool isFirst = uint32_t(block.index()) < wave_;
  const auto resident = residents_.insert(residents_.end(), {&block, {}, {}});
  for (const auto& core : block.cores()) {
    std::deque<CoreTimer*>& free = free_[core->kind().index];
    CoreTimer& timed = *resident->cores.emplace_back(free.front());
    free.pop_front();
    residentOf_[timed.position()] = resident;
    timed.Start(*core, isFirst ? Schedule(costs_.dispatchNs, kLaunchAccount)
                               : Schedule(costs_.handOverNs, kLaterBlocksAccount)
                                     .After(Cycles(costs_.blockStartNs), kLaterBlocksAccount));
    core->SetIssueObserver(timed);
    Wake(timed);
  }
}

void Timer::Run(const std::function<bool()>& admit, const std::function<void(Block&)>& retire) {
  while (!stopped_) {
    if (HasRoom() && admit()) continue;
    if (!awake_.empty()) {
      CoreTimer& core = *awake_.front();
      awake_.pop_front();
      Resume(core);
    } else if (!turns_.empty()) {
      const Turn turn = turns_.top();
      turns_.pop();
      if (!turn.wakes) {
        turn.core->Advance(turn.pipe, true);
      } else if (turn.core->isFinished()) {
        Release(*turn.core, retire);
      } else {
        Wake(*turn.core);
      }
    } else {
      stopped_ = !CancelWait();
    }
  }
}

// A core that has ended is released only in its turn, so that the next block gets the cores that end first.
void Timer::Resume(CoreTimer& timed) {
  Core& core = timed.core();
  const bool progressed = core.Resume();
  const bool isPolling = core.state() == Core::State::kPolling;
  if (!isPolling && !(core.state() == Core::State::kDone && timed.isFinished())) {
    stopped_ = core.state() != Core::State::kReady;
    return;
  }
  if (!isPolling) {
    idlePollers_.clear();
  } else if (progressed) {
    idlePollers_.erase(&timed);
  } else {
    idlePollers_.insert(&timed);
    stopped_ = OnlyPollsRemain();
  }
  turns_.push({ValueOf(timed.now().time()), turnCount_++, &timed, PIPE_S, true});
}

void Timer::Release(CoreTimer& core, const std::function<void(Block&)>& retire) {
  const auto resident = residentOf_[core.position()];
  const bool isInLastWave = resident->block->index() + wave_ >= uint32_t(launch_.blocks());
  schedulerFree_.WaitFor(core.now());
  if (isInLastWave)
    Schedule(costs_.retireNs + (stream_.timing.isWarm ? 0 : costs_.coldRetireNs), kLaunchAccount);
  free_[core.kind().index].push_back(&core);
  idlePollers_.clear();
  resident->cores.erase(std::find(resident->cores.begin(), resident->cores.end(), &core));
  if (!resident->cores.empty()) return;
  ++endedBlocks_;
  retire(*resident->block);
  residents_.erase(resident);
}

// A core that has ended but is not released yet may still make room for another block.
bool Timer::OnlyPollsRemain() const {
  for (const Resident& resident : residents_) {
    for (const CoreTimer* core : resident.cores) {
      if (core->isFinished() || !(idlePollers_.count(core) || core->IsAwaitingOtherCores())) return false;
    }
  }
  return true;
}

// The emulator runs some programs that would overflow the chip's queues, and the model must follow.
bool Timer::CancelWait() {
  return std::any_of(cores_.begin(), cores_.end(), [](CoreTimer& core) { return core.CancelWait(); });
}

std::optional<TimePoint> Timer::Rendezvous::Arrive(uint32_t round, const TimePoint& arrival, uint64_t cores) {
  if (round - completed >= open.size()) open.resize(round - completed + 1);
  auto& [arrived, last] = open[round - completed];
  last.WaitFor(arrival);
  if (++arrived < cores) return std::nullopt;
  const TimePoint complete = last;
  open.pop_front();
  ++completed;
  return complete;
}

Real Timer::CrossFlagCycles(Flag flag) const {
  if (flag.mode == kAcrossGrid) return Cycles(costs_.crossFlagNs + costs_.gridFlagNs * wave_);
  return Cycles(flag.mode == kOnLine ? costs_.messageNs : costs_.crossFlagNs);
}

void Timer::SetCrossFlag(CoreTimer& sender, Flag flag, const TimePoint& arrival) {
  hasCrossFlags_ = true;
  Resident& own = *residentOf_[sender.position()];
  const uint32_t round = sender.crossSets[flag.mode][flag.id]++;
  const CoreKind& kind = sender.kind();
  const uint64_t peers = launch_.shape().Of(kind);
  const std::optional<TimePoint> complete =
      flag.mode == kAcrossGrid
          ? gridFlags_[kind.index][flag.id].Arrive(round, arrival, peers * launch_.blocks())
      : peers == 1 || flag.mode == kOnLine
          ? arrival
          : own.flags[{kind.index, flag.mode, flag.id}].Arrive(round, arrival, peers);
  if (!complete) return;
  idlePollers_.clear();
  const CoreKind& receivers = flag.mode >= kBetweenKinds ? PartnerOf(kind) : kind;
  const auto deliver = [&](Resident& resident) {
    for (CoreTimer* core : resident.cores) {
      const bool hears =
          flag.mode != kOnLine || core->core().identity().subBlock == EndOfLine(flag.id, receivers);
      if (&core->kind() == &receivers && hears) core->DeliverCrossFlag(flag.id, *complete);
    }
  };
  if (flag.mode != kAcrossGrid) return deliver(own);
  for (Resident& resident : residents_) deliver(resident);
}

std::shared_ptr<Completion> Timer::NoteStore(const Access& access, const CoreTimer& core) {
  if (!idlePollers_.count(&core)) idlePollers_.clear();
  const auto& [run, axes] = access.pattern;
  if (run > kMaxSignalBytes || axes[0].count > kMaxSignals || axes[1].count > 1) return nullptr;
  stores_.resize(kStoresKept);
  const auto completion = std::make_shared<Completion>();
  for (uint32_t index = 0; index < axes[0].count; ++index) {
    const uint64_t begin = memory_.AddressOf(access) + index * axes[0].stride;
    stores_[begin / kBlockBytes % kStoresKept] = {begin, begin + run, &core, completion};
  }
  return completion;
}

// Of several stores that a load sees, a store that has not been timed yet is taken to be the last.
std::shared_ptr<Completion> Timer::FindStore(const Access& access, const CoreTimer& core) const {
  if (stores_.empty() || !CouldPoll(access)) return nullptr;
  const uint64_t begin = memory_.AddressOf(access), end = begin + access.pattern.run;
  std::shared_ptr<Completion> last;
  for (uint64_t block = begin / kBlockBytes; block * kBlockBytes < end; ++block) {
    const Store& store = stores_[block % kStoresKept];
    if (!store.completion || store.core == &core || store.end <= begin || end <= store.begin) continue;
    if (!store.completion->end) return store.completion;
    if (!last || store.completion->end->time() > last->end->time()) last = store.completion;
  }
  return last;
}

}  // namespace ascendtile
