#include "machine/block.h"

#include <pthread.h>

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

  std::unique_ptr<Core> Take(const CoreKind& kind, const Chip& chip) {
    const std::lock_guard lock(mutex_);
    if (!Matches(chip)) {
      for (auto& cores : idle_) cores.clear();
      chip_ = chip;
    }
    auto& idle = idle_[kind.index];
    if (idle.empty()) return std::make_unique<Core>(kind, chip);
    std::unique_ptr<Core> core = std::move(idle.back());
    idle.pop_back();
    return core;
  }

  void Return(std::unique_ptr<Core> core, const Chip& chip) {
    const std::lock_guard lock(mutex_);
    if (Matches(chip)) idle_[core->kind().index].push_back(std::move(core));
  }

 private:
  bool Matches(const Chip& chip) const {
    return chip.arch == chip_.arch && !std::memcmp(chip.bytes, chip_.bytes, sizeof(chip.bytes));
  }

  std::mutex mutex_;
  Chip chip_{};
  std::vector<std::unique_ptr<Core>> idle_[kCoreKindCount];
};

}  // namespace

Block::Block(Launch& launch, Findings& findings, ExecutionObserver* observer)
    : launch_(launch), findings_(findings), observer_(observer) {
  TakeCores(launch.shape());
}

Block::~Block() { ReturnCores(); }

void Block::TakeCores(BlockShape shape) {
  for (const CoreKind& kind : shape.Kinds()) {
    for (int count = 0; count < shape.Of(kind); ++count)
      cores_.push_back(CorePool::Get().Take(kind, launch_.stream().chip));
  }
}

void Block::ReturnCores() {
  for (; !cores_.empty(); cores_.pop_back())
    CorePool::Get().Return(std::move(cores_.back()), launch_.stream().chip);
}

void Block::Start(int32_t index) {
  index_ = index;
  const BlockShape shape = launch_.ShapeOf(index);
  if (cores_.front()->kind().index != shape.FirstKind().index) ReturnCores(), TakeCores(shape);
  const int32_t late = launch_.kernel().vectorCoreBlocks, early = launch_.blocks() - late;
  const int32_t inTask = index < early ? index : index - early, task = index < early ? early : late;
  if (observer_) observer_->OnBlockStart(index);
  crossFlags_.Reset(launch_.gridFlags(), shape);
  libraryState_.reset();
  auto core = cores_.begin();
  for (const CoreKind& kind : shape.Kinds()) {
    for (int subBlock = 0; subBlock < shape.Of(kind); ++subBlock) {
      (*core++)->Start(launch_, *this,
                       {&kind, CoreIndex(kind, subBlock), index, launch_.blocks(), subBlock, shape.Of(kind),
                        inTask, task});
    }
  }
}

bool Block::Step() {
  bool progressed = false;
  for (auto& core : cores_) {
    if (core->state() != Core::State::kDone) progressed |= core->Resume();
  }
  return progressed;
}

const Core* Block::Find(int index) const {
  for (const auto& core : cores_) {
    if (core->identity().index == index) return core.get();
  }
  return nullptr;
}

bool Block::Any(Core::State state) const {
  return std::any_of(cores_.begin(), cores_.end(), [&](auto& core) { return core->state() == state; });
}

bool Block::IsDone() const {
  return std::all_of(cores_.begin(), cores_.end(),
                     [](auto& core) { return core->state() == Core::State::kDone; });
}

}  // namespace ascendtile
