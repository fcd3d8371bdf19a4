// The cores that run one block of a launch.
#pragma once

#include "machine/core.h"
#include "machine/cross_flags.h"
#include "machine/findings.h"

namespace ascendtile {

class Block {
 public:
  // Takes idle cores from a pool, so that their memories stay warm from block to block.
  Block(Launch& launch, Findings& findings, ExecutionObserver* observer);
  ~Block();

  void Start(int32_t index);
  // Gives each core a turn. Returns whether any core made progress.
  bool Step();
  bool Any(Core::State state) const;
  bool IsDone() const;

  // Null if the launch has none.
  ExecutionObserver* observer() const { return observer_; }
  Findings& findings() { return findings_; }
  int32_t index() const { return index_; }
  CrossFlags& crossFlags() { return crossFlags_; }
  // What the high-level calls of this block's cores share. It is made on first use.
  template <typename State>
  State& LibraryState() {
    if (!libraryState_) libraryState_ = std::make_shared<State>();
    return *static_cast<State*>(libraryState_.get());
  }
  const std::vector<std::unique_ptr<Core>>& cores() const { return cores_; }
  // The core with this `CoreIdentity::index`, or null if the launch does not use it.
  const Core* Find(int index) const;

 private:
  void TakeCores(BlockShape shape);
  void ReturnCores();

  Launch& launch_;
  int32_t index_ = 0;
  CrossFlags crossFlags_;
  std::shared_ptr<void> libraryState_;
  Findings& findings_;
  ExecutionObserver* observer_;
  std::vector<std::unique_ptr<Core>> cores_;
};

}  // namespace ascendtile
