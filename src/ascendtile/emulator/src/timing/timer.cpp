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
      coresPerSlot_(launch.shape().Total()),
      counters_(stream_.timing.tracePath),
      memory_(stream_),
      dryRun_(stream_) {}

// The first blocks start together. A later block costs what the launch of a single block does.
void Timer::OnBlockStart(Block& block) {
  if (stopped_) {
    for (const auto& core : block.cores()) core->SetIssueObserver(dryRun_);
    return;
  }
  Slot& slot = vacant_ ? *std::exchange(vacant_, nullptr) : slots_.emplace_back();
  if (slot.blocks++)
    slot.freeAt.Spend(stream_.chip.costs.launchNs * stream_.chip.megahertz / 1000, kLaunchAccount);
  slot.block = &block;
  slot.running = coresPerSlot_;
  slot.flags.clear();
  for (uint32_t index = 0; index < coresPerSlot_; ++index) {
    Core& core = *block.cores()[index];
    if (index == slot.cores.size()) {
      slot.cores.push_back(
          std::make_unique<CoreTimer>(*this, core.kind(), (slots_.size() - 1) * coresPerSlot_ + index));
    }
    slot.cores[index]->Start(core, slot.freeAt);
    core.SetIssueObserver(*slot.cores[index]);
    Wake(*slot.cores[index]);
  }
}

Block* Timer::RunUntilBlockEnds() {
  vacant_ = nullptr;
  while (!stopped_) {
    if (!awake_.empty()) {
      CoreTimer& core = *awake_.front();
      awake_.pop_front();
      Resume(core);
    } else if (!turns_.empty()) {
      const Turn turn = turns_.top();
      turns_.pop();
      if (turn.wakes && turn.core->isFinished()) return EndBlock(SlotOf(*turn.core));
      if (turn.wakes) {
        Wake(*turn.core);
      } else {
        turn.core->Advance(turn.pipe, true);
      }
    } else {
      stopped_ = !CancelWait();
    }
  }
  return nullptr;
}

// A block that has ended keeps its cores until its turn comes, so that the next block gets the cores that
// become free first.
void Timer::Resume(CoreTimer& timed) {
  Core& core = timed.core();
  const bool progressed = core.Resume();
  if (core.state() == Core::State::kPolling) {
    if (progressed) {
      idlePollers_.erase(&timed);
    } else {
      idlePollers_.insert(&timed);
    }
    stopped_ = !progressed && OnlyPollsRemain();
    turns_.push({timed.now().time(), turnCount_++, &timed, PIPE_S, true});
  } else if (core.state() == Core::State::kDone && timed.isFinished()) {
    Slot& slot = SlotOf(timed);
    slot.freeAt.WaitFor(timed.now());
    idlePollers_.clear();
    if (!--slot.running) turns_.push({slot.freeAt.time(), turnCount_++, &timed, PIPE_S, true});
  } else {
    stopped_ = core.state() != Core::State::kReady;
  }
}

Block* Timer::EndBlock(Slot& slot) {
  end_.WaitFor(slot.freeAt);
  ++endedBlocks_;
  idlePollers_.clear();
  vacant_ = &slot;
  return std::exchange(slot.block, nullptr);
}

bool Timer::OnlyPollsRemain() const {
  for (const Slot& slot : slots_) {
    if (slot.block && !slot.running) return false;
    for (const auto& core : slot.cores) {
      if (!core->isFinished() && !idlePollers_.count(core.get()) && !core->IsAwaitingOtherCores())
        return false;
    }
  }
  return true;
}

// The emulator runs some programs that would overflow the chip's queues, and the model must follow.
bool Timer::CancelWait() {
  for (Slot& slot : slots_) {
    for (auto& core : slot.cores) {
      if (core->CancelWait()) return true;
    }
  }
  return false;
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

void Timer::SetCrossFlag(CoreTimer& sender, Flag flag, const TimePoint& arrival) {
  Slot& own = SlotOf(sender);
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
  const auto deliver = [&](Slot& slot) {
    for (auto& core : slot.cores) {
      const bool hears =
          flag.mode != kOnLine || core->core().identity().subBlock == EndOfLine(flag.id, receivers);
      if (&core->kind() == &receivers && hears) core->DeliverCrossFlag(flag.id, *complete);
    }
  };
  if (flag.mode != kAcrossGrid) return deliver(own);
  for (Slot& slot : slots_) deliver(slot);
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
