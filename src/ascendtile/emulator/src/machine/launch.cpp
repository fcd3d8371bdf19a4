#include "machine/launch.h"

#include <link.h>

#include <cstdlib>
#include <system_error>
#include <thread>

#include "machine/signals.h"

namespace ascendtile {

namespace {

// With this seed, the ordered schedule starts the blocks in falling order.
constexpr uint64_t kLastBlockFirst = UINT64_MAX;

// The second vector core is usually stuck at the same line as the first, and is then left out of the report.
void AddStall(Report& known, const Report& stall) {
  const auto same = [&](const Remark& remark) { return remark.site == stall.cause.site; };
  if (same(known.cause) || std::any_of(known.notes.begin(), known.notes.end(), same)) return;
  known.notes.push_back(stall.cause);
  known.notes.insert(known.notes.end(), stall.notes.begin(), stall.notes.end());
}

}  // namespace

AddressRange ImageOf(uintptr_t address) {
  struct Search {
    uintptr_t address;
    AddressRange found;
  } search{address, {}};
  const auto visit = [](dl_phdr_info* info, size_t, void* state) -> int {
    AddressRange image{UINTPTR_MAX, 0};
    for (const auto* segment = info->dlpi_phdr; segment != info->dlpi_phdr + info->dlpi_phnum; ++segment) {
      if (segment->p_type != PT_LOAD) continue;
      image.begin = std::min<uintptr_t>(image.begin, info->dlpi_addr + segment->p_vaddr);
      image.end = std::max<uintptr_t>(image.end, info->dlpi_addr + segment->p_vaddr + segment->p_memsz);
    }
    Search& search = *static_cast<Search*>(state);
    if (!image.end || !image.Holds(search.address)) return false;
    search.found = image;
    return true;
  };
  dl_iterate_phdr(visit, &search);
  return search.found;
}

Outcome Launch::Run(Observers observers) {
  observers_ = std::move(observers);
  slots_ = std::min<int32_t>(blocks(), CoresOnChip(stream_.chip, shape().FirstKind()));
  workers_ = stream_.checks.randomSchedule ? 1 : std::clamp<int32_t>(stream_.threads, 1, slots_);
  slotsPerThread_ = CeilDiv(slots_, workers_);

  const SignalHandlers handlers(stream_.stopOnInterrupt);
  handlers_ = &handlers;
  std::vector<std::thread> threads;
  for (int wanted = workers_ - 1; wanted > 0; --wanted) {
    try {
      threads.emplace_back([this] { Work(); });
    } catch (const std::system_error&) {
      const std::lock_guard lock(mutex_);
      slotsPerThread_ = slots_;
      --workers_;
    }
  }
  Work();
  for (std::thread& thread : threads) thread.join();

  outcome_.interrupted = lastLiveBlock_ < 0 && !outcome_.fault;
  if (!stalls_.empty() && !outcome_.fault && !outcome_.interrupted) ReportDeadlock();
  for (const auto& [block, text] : outputs_) outcome_.output += text;
  outcome_.samples = samples_.Take();
  return std::move(outcome_);
}

// A scheduler has cores only of the launch's own shape.
BlockShape Launch::ShapeOf(int32_t block) const {
  if (block < blocks() - kernel_.vectorCoreBlocks || observers_.scheduler) return shape();
  return {shape().arch, {0, 1}};
}

void Launch::PollInterrupt() {
  if (handlers_->Interrupted()) Interrupt();
}

Findings Launch::TakeFindings() {
  Findings all;
  for (Findings& part : findings_) all.Merge(std::move(part));
  return all;
}

std::unique_ptr<Block> Launch::MakeBlock() {
  std::unique_lock lock(mutex_);
  Findings& findings = findings_.emplace_back();
  lock.unlock();
  const auto& makeObserver = observers_.makeExecutionObserver;
  return std::make_unique<Block>(*this, findings, makeObserver ? &makeObserver(findings) : nullptr);
}

void Launch::Work() {
  Blocks resident;
  try {
    const SignalStack stack;
    const Watchdog watchdog;
    if (observers_.scheduler) FollowScheduler(resident);
    Schedule(resident);
  } catch (const std::bad_alloc&) {
    RecordFault(0, {ErrorKind::kOverflow, {site(), "the host has no memory left for the emulator"}});
  }
  Leave(resident);
}

// Leaves to `Schedule` the blocks that the scheduler could not finish.
void Launch::FollowScheduler(Blocks& resident) {
  Blocks spare;
  observers_.scheduler->Run([&] { return Admit(resident, spare, true); },
                            [&](Block& ended) { Recycle(ended, resident, spare); });
}

// Returns when this thread has no more to do, with the blocks that can never finish still resident.
void Launch::Schedule(Blocks& resident) {
  Blocks spare;
  for (;;) {
    const uint64_t seen = epoch_;
    while (stream_.checks.randomSchedule && Admit(resident, spare)) continue;
    bool progressed = false, polling = false;
    for (size_t at = 0; at < resident.size();) {
      Block& block = *resident[at];
      progressed |= block.Step();
      polling |= block.Any(Core::State::kPolling);
      if (block.IsDone()) {
        Recycle(block, resident, spare);
      } else {
        ++at;
      }
    }
    if (progressed) AnnounceProgress();
    const bool wantsBlock = resident.empty() || !progressed || polling;
    if ((wantsBlock && Admit(resident, spare)) || progressed) continue;
    // A thread with no resident block is below its share of the chip, so the other threads can hold all the
    // remaining blocks.
    if (resident.empty() || !AwaitProgress(seen)) return;
  }
}

bool Launch::Admit(Blocks& resident, Blocks& spare, bool hasRoom) {
  int32_t index;
  {
    const std::lock_guard lock(mutex_);
    const bool full = !hasRoom && (resident_ >= slots_ || int32_t(resident.size()) >= slotsPerThread_);
    if (nextBlock_ == blocks() || nextBlock_ > lastLiveBlock_ || full) return false;
    index = nextBlock_++;
    if (!stream_.checks.randomSchedule && stream_.checks.seed == kLastBlockFirst)
      index = blocks() - 1 - index;
    ++resident_;
  }
  if (spare.empty()) spare.push_back(MakeBlock());
  resident.push_back(std::move(spare.back()));
  spare.pop_back();
  resident.back()->Start(index);
  if (observers_.scheduler) observers_.scheduler->OnBlockStart(*resident.back());
  return true;
}

// Output is kept by block, so that it reads the same on any number of threads.
void Launch::Retire(Block& block) {
  const std::lock_guard lock(mutex_);
  --resident_;
  for (auto& core : block.cores()) {
    const std::string output = core->TakeOutput();
    if (!output.empty()) outputs_[block.index()] += output;
  }
}

// Retires a block that has ended, and keeps its cores for the next.
void Launch::Recycle(Block& block, Blocks& resident, Blocks& spare) {
  Retire(block);
  const auto at =
      std::find_if(resident.begin(), resident.end(), [&](auto& it) { return it.get() == &block; });
  spare.push_back(std::move(*at));
  resident.erase(at);
}

void Launch::AnnounceProgress() {
  const std::lock_guard lock(mutex_);
  ++epoch_;
  if (idleWorkers_) progress_.notify_all();
  idleWorkers_ = 0;
}

// Sleeps until some thread has made progress since the epoch `seen`. Returns false if no thread ever can.
bool Launch::AwaitProgress(uint64_t seen) {
  std::unique_lock lock(mutex_);
  if (epoch_ == seen && ++idleWorkers_ == workers_) {
    deadlocked_ = true;
    progress_.notify_all();
  }
  progress_.wait(lock, [&] { return epoch_ != seen || deadlocked_; });
  return !deadlocked_;
}

void Launch::Leave(const Blocks& stuck) {
  for (auto& block : stuck) Retire(*block);
  {
    const std::lock_guard lock(mutex_);
    --workers_;
    slotsPerThread_ = slots_;
    for (auto& block : stuck) {
      std::vector<const Core*> cores;
      for (auto& core : block->cores()) cores.push_back(core.get());
      std::stable_partition(cores.begin(), cores.end(),
                            [](const Core* core) { return !core->IsIdleServer(); });
      for (const Core* core : cores) {
        const bool stalled = core->state() == Core::State::kWaiting || core->state() == Core::State::kPolling;
        if (!stalled) continue;
        const Report stall = core->DescribeStall();
        AddStall(stalls_.try_emplace(block->index(), stall).first->second, stall);
      }
    }
  }
  AnnounceProgress();
}

void Launch::RecordFault(int32_t block, Report report) {
  const std::lock_guard lock(mutex_);
  if (outcome_.fault && faultBlock_ <= block) return;
  outcome_.fault = std::move(report);
  faultBlock_ = block;
  if (lastLiveBlock_ >= block) lastLiveBlock_ = block - 1;
}

// Only the first stuck block is described, since the rest usually hang in the same way.
void Launch::ReportDeadlock() {
  Report report = stalls_.begin()->second;
  if (stalls_.size() > 1) report.notes.push_back({{}, Format("%zu blocks are stuck in all", stalls_.size())});
  if (nextBlock_ < blocks()) {
    report.notes.push_back({{},
                            Format("%d of the %d blocks could not start: the chip holds %d at once",
                                   blocks() - nextBlock_, blocks(), slots_)});
  }

  outcome_.fault = std::move(report);
}

}  // namespace ascendtile

extern "C" ASCENDTILE_API void ascendtile_free(void* outcome) { std::free(outcome); }
