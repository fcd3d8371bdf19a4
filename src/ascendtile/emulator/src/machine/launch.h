// One run of a kernel over a grid of blocks.
//
// Each thread runs a block to its end before it takes another, and holds several only while they wait.
// No more blocks are resident than fit on the chip, so grid-wide sync hangs exactly when it would there.
#pragma once

#include <condition_variable>
#include <list>
#include <map>

#include "machine/block.h"
#include "machine/samples.h"
#include "machine/tail_padding.h"

namespace ascendtile {

class SignalHandlers;

// The code and static data of the program or library that holds `address`. Empty if none does.
AddressRange ImageOf(uintptr_t address);

class Launch {
 public:
  struct Kernel {
    void (*body)(void*);  // What each core runs, given `context`.
    void* context;
    Site site;
    AddressRange code;  // Its own code and static data, with none of the runtime's code.
    BlockShape shape;
    int32_t blocks;
    const InstructionSet& instructionSet;
    // Called in the signal handler when the kernel's code crashes at an address. It may call `Core::Fail`.
    void (*explainCrash)(Core&, const void* address);
    ListOf<CoreLocal> locals = {};
    int32_t vectorCoreBlocks = 0;  // So many of the last blocks are a task of their own, on Vector Cores.
  };

  Launch(const Stream& stream, const Kernel& kernel)
      : stream_(stream), kernel_(kernel), tailPadding_(stream), lastLiveBlock_(kernel.blocks) {}

  // The outcome has no findings yet, so that an observer can add to them first.
  Outcome Run(Observers observers);
  // The findings of all threads, once the launch has run.
  Findings TakeFindings();

  // Stops a launch whose scalar code needs a result that was skipped.
  void GiveUpSkipping() { outcome_.neededResults = true, Interrupt(); }

  // Stops this block and all later blocks. Earlier blocks go on, so the fault that is reported does not
  // depend on which thread was quicker.
  void RecordFault(int32_t block, Report report);
  // Stops every block. Safe in a signal handler.
  void Interrupt() { lastLiveBlock_.store(-1); }
  // Calls `Interrupt` if the user has pressed Ctrl-C.
  void PollInterrupt();

  void RunBody() const { kernel_.body(kernel_.context); }
  const Stream& stream() const { return stream_; }
  BlockShape shape() const { return kernel_.shape; }
  BlockShape ShapeOf(int32_t block) const;
  int32_t blocks() const { return kernel_.blocks; }
  const Kernel& kernel() const { return kernel_; }
  Site site() const { return kernel_.site; }
  TailPadding& tailPadding() { return tailPadding_; }
  Samples& samples() { return samples_; }
  GridFlags& gridFlags() { return gridFlags_; }
  const std::atomic<int64_t>& lastLiveBlock() const { return lastLiveBlock_; }

 private:
  using Blocks = std::vector<std::unique_ptr<Block>>;

  void Work();
  void Schedule(Blocks& resident);
  void FollowScheduler(Blocks& resident);
  std::unique_ptr<Block> MakeBlock();
  // `hasRoom` says that the scheduler has found cores for the block.
  bool Admit(Blocks& resident, Blocks& spare, bool hasRoom = false);
  void Retire(Block& block);
  void Recycle(Block& block, Blocks& resident, Blocks& spare);
  void AnnounceProgress();
  bool AwaitProgress(uint64_t seen);
  void Leave(const Blocks& stuck);
  void ReportDeadlock();

  const Stream& stream_;
  const Kernel kernel_;
  const SignalHandlers* handlers_ = nullptr;
  int32_t slots_ = 0, slotsPerThread_ = 0;
  GridFlags gridFlags_;
  TailPadding tailPadding_;
  Samples samples_{stream_};
  Observers observers_;
  alignas(64) std::atomic<int64_t> lastLiveBlock_;

  alignas(64) std::mutex mutex_;  // Guards all that follows.
  std::condition_variable progress_;
  std::atomic<uint64_t> epoch_ = 0;
  int32_t nextBlock_ = 0, resident_ = 0;
  int workers_ = 0, idleWorkers_ = 0;
  bool deadlocked_ = false;
  int32_t faultBlock_ = 0;
  std::map<int32_t, Report> stalls_;  // By block.
  std::map<int32_t, std::string> outputs_;
  std::list<Findings> findings_;
  Outcome outcome_;
};

}  // namespace ascendtile
