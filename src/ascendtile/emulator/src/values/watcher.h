// Watches the values of a launch, for its numerics and its probes. It stands in front of the checker, so a
// launch that asks for neither pays nothing.
#pragma once

#include "values/numerics.h"
#include "values/prober.h"

namespace ascendtile {

class LaunchWatcher;

class BlockWatcher final : public ExecutionObserver {
 public:
  BlockWatcher(LaunchWatcher& launch, ExecutionObserver& checker);

  void OnBlockStart(int32_t block) override;
  void OnDefer(const Core& core, const Instruction& instruction, IssueNote& note) override;
  void OnExecute(Core& core, const Instruction& instruction, IssueNote* note) override;
  uint8_t OnBufferMade(const Core& core, Space space, uint64_t address, uint64_t bytes, Site site) override {
    return checker_.OnBufferMade(core, space, address, bytes, site);
  }
  void OnBufferFreed(const Core& core, uint8_t number) override { checker_.OnBufferFreed(core, number); }
  void OnPrint(Core& core) override { checker_.OnPrint(core); }
  void OnPause() override;
  void OnCoreEnd(Core& core) override;

 private:
  struct CoreWatch {
    std::optional<Numerics> numerics;
    Prober prober;
    std::optional<Instruction> rawStore;  // The kernel's own code makes it, before its next call.
  };
  CoreWatch& WatchOf(const Core& core) { return cores_[core.identity().index]; }

  // The kernel's code has run up to this instruction, or with none to its end.
  void Reach(const Core& core, const Instruction* instruction);
  ValueStep StepOf(Core& core, const Instruction& instruction);
  void After(const ValueStep& step);

  LaunchWatcher& launch_;
  ExecutionObserver& checker_;
  Numerics::Shadows shadows_;
  CoreWatch cores_[kCoresPerBlock];
  Spans spans_[Instruction::kMaxAccesses];
  std::unique_lock<std::mutex> atomicLock_;
};

class LaunchWatcher {
 public:
  explicit LaunchWatcher(const Stream& stream);
  // The new watcher lasts as long as this object.
  BlockWatcher& AddBlockWatcher(ExecutionObserver& checker);
  std::vector<Report> Conclude(Site kernel);

 private:
  friend class BlockWatcher;

  const Stream& stream_;
  std::optional<Origins> origins_;
  std::mutex atomics_;  // Makes an atomic store one step with the looks before and after it.
  std::mutex mutex_;
  std::list<BlockWatcher> blocks_;
};

}  // namespace ascendtile
