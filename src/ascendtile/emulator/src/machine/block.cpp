#include "machine/block.h"

#include <pthread.h>

#include "checker/checker.h"
#include "machine/launch.h"

namespace ascendtile {
namespace {

// Idle cores of the chip that was used last.
class CorePool {
 public:
  static CorePool& Get() {
    static CorePool* pool = [] {
      // A child must not inherit the lock while another thread holds it.
      pthread_atfork([] { Get().mutex_.lock(); }, [] { Get().mutex_.unlock(); },
                     [] { Get().mutex_.unlock(); });
      return new CorePool;
    }();
    return *pool;
  }

  std::unique_ptr<Core> Take(bool isCube, const Chip& chip) {
    const std::lock_guard lock(mutex_);
    if (!Matches(chip)) {
      for (auto& cores : idle_) cores.clear();
      chip_ = chip;
    }
    if (idle_[isCube].empty()) return std::make_unique<Core>(isCube, chip);
    std::unique_ptr<Core> core = std::move(idle_[isCube].back());
    idle_[isCube].pop_back();
    return core;
  }

  void Return(std::unique_ptr<Core> core, const Chip& chip) {
    const std::lock_guard lock(mutex_);
    if (Matches(chip)) idle_[core->Has(PIPE_M)].push_back(std::move(core));
  }

 private:
  bool Matches(const Chip& chip) const { return !std::memcmp(chip.bytes, chip_.bytes, sizeof(chip.bytes)); }

  std::mutex mutex_;
  Chip chip_{};
  std::vector<std::unique_ptr<Core>> idle_[2];
};

}  // namespace

Block::Block(Launch& launch)
    : launch_(launch),
      findings_(launch.AddFindings()),
      checker_(launch.checker() ? &launch.checker()->AddBlockChecker(findings_) : nullptr) {
  const Launch::Shape shape = launch.shape();
  for (int index = 0; index < shape.cubeCores + shape.vectorCores; ++index) {
    cores_.push_back(CorePool::Get().Take(index < shape.cubeCores, launch.stream().chip));
  }
}

Block::~Block() {
  for (; !cores_.empty(); cores_.pop_back())
    CorePool::Get().Return(std::move(cores_.back()), launch_.stream().chip);
}

void Block::Start(int32_t index) {
  index_ = index;
  const Launch::Shape shape = launch_.shape();
  if (checker_) checker_->Start(index);
  crossFlags_.Reset(launch_.gridFlags(), shape.vectorCores);
  for (int at = 0; at < int(cores_.size()); ++at) {
    const bool isCube = at < shape.cubeCores;
    cores_[at]->Start(
        launch_, *this,
        {isCube, index, launch_.blocks(), isCube ? 0 : at - shape.cubeCores, isCube ? 1 : shape.vectorCores});
  }
}

bool Block::Step() {
  bool progressed = false;
  for (auto& core : cores_) {
    if (core->state() != Core::State::kDone) progressed |= core->Resume();
  }
  return progressed;
}

bool Block::Any(Core::State state) const {
  return std::any_of(cores_.begin(), cores_.end(), [&](auto& core) { return core->state() == state; });
}

bool Block::IsDone() const {
  return std::all_of(cores_.begin(), cores_.end(),
                     [](auto& core) { return core->state() == Core::State::kDone; });
}

}  // namespace ascendtile
