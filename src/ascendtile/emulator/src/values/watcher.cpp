#include "values/watcher.h"

namespace ascendtile {

BlockWatcher::BlockWatcher(LaunchWatcher& launch, ExecutionObserver& checker)
    : launch_(launch), checker_(checker) {
  if (!launch.origins_) return;
  for (CoreWatch& core : cores_) core.numerics.emplace(launch.stream_, *launch.origins_, shadows_);
}

void BlockWatcher::OnBlockStart(int32_t block) {
  checker_.OnBlockStart(block);
  for (CoreWatch& core : cores_) {
    if (core.numerics) core.numerics->Start(&core - cores_);
    core.prober.Start();
    core.rawStore.reset();
  }
  ScalarFlow::DropFlags();
}

void BlockWatcher::Reach(const Core& core, const Instruction* instruction) {
  CoreWatch& watch = WatchOf(core);
  if (watch.numerics) {
    ScalarFlow& scalars = watch.numerics->scalars();
    scalars.CollectFlags();
    if (instruction && instruction->kind == Kind::kWork)
      scalars.Reach({instruction->site, instruction->name, instruction->pipe, Mode::kWrite, core.identity()});
  }
  if (!watch.rawStore) return;
  After(StepOf(Core::Current(), *watch.rawStore));
  watch.rawStore.reset();
}

ValueStep BlockWatcher::StepOf(Core& core, const Instruction& instruction) {
  for (int index = 0; index < instruction.accessCount; ++index)
    ListSpans(instruction, instruction.accesses[index], spans_[index]);
  return {core, instruction, spans_};
}

void BlockWatcher::After(const ValueStep& step) {
  CoreWatch& watch = WatchOf(step.core);
  if (watch.numerics) watch.numerics->After(step);
  watch.prober.After(step);
  ScalarFlow::DropFlags();
}

void BlockWatcher::OnDefer(const Core& core, const Instruction& instruction, IssueNote& note) {
  Reach(core, &instruction);
  checker_.OnDefer(core, instruction, note);
}

void BlockWatcher::OnExecute(Core& core, const Instruction& instruction, IssueNote* note) {
  if (!note) Reach(core, &instruction);
  if (instruction.kind != Kind::kWork || instruction.isLoss || !instruction.accessCount)
    return checker_.OnExecute(core, instruction, note);
  CoreWatch& watch = WatchOf(core);
  const ValueStep step = StepOf(core, instruction);
  const Mode mode = instruction.accesses[0].mode;
  if (mode == Mode::kAtomic) atomicLock_ = std::unique_lock(launch_.atomics_);
  if (watch.numerics) watch.numerics->Before(step);
  checker_.OnExecute(core, instruction, note);
  if (instruction.isRaw && Writes(mode)) {
    watch.rawStore.emplace(instruction);
  } else {
    After(step);
  }
  atomicLock_ = {};
}

void BlockWatcher::OnPause() {
  atomicLock_ = {};
  checker_.OnPause();
}

void BlockWatcher::OnCoreEnd(Core& core) {
  Reach(core, nullptr);
  WatchOf(core).prober.Finish(core);
  checker_.OnCoreEnd(core);
}

LaunchWatcher::LaunchWatcher(const Stream& stream) : stream_(stream) {
  if (stream.checks.numerics && stream.checks.level != CheckLevel::kOff) origins_.emplace(stream);
}

BlockWatcher& LaunchWatcher::AddBlockWatcher(ExecutionObserver& checker) {
  const std::lock_guard lock(mutex_);
  return blocks_.emplace_back(*this, checker);
}

std::vector<Report> LaunchWatcher::Conclude(Site kernel) {
  return origins_ ? origins_->Conclude(kernel) : std::vector<Report>();
}

}  // namespace ascendtile
