// Runs the threads of a SIMT function one after another. Each has a fibre only until it ends, so a function
// without barriers or warp calls needs just one.
#pragma once

#include <chrono>

#include "ascendtile/simt/warps.h"
#include "isa/dav3510/simt/footprint.h"

namespace ascendtile::simt {

// The threads' data cache takes at least this much of the UB that a kernel could otherwise use.
constexpr uint32_t kLeastCacheBytes = 32 * 1024;

struct Thread {
  enum State : uint8_t { kReady, kSpinning, kAtWarpCall, kAtBarrier, kDone };

  State state = kReady;
  int16_t depth = 0;  // In the functions that lead to warp calls.
  Fibre* fibre = nullptr;
  WarpCall call = {};  // Once it has been made, its `value` is the result.
  // The reads since its last store, and a bit for a hash of each address.
  uint32_t reads = 0;
  uint64_t addresses = 0;
};

// Gives each of `lanes` the result of their common call. `warp` is the warp's first thread.
void Exchange(Thread* warp, uint32_t lanes);

class ThreadBlock : public RunningFunction {
 public:
  explicit ThreadBlock(Core& core) : footprint(core), core_(core) {}

  static ThreadBlock& Of(Core& core);
  // Faults unless a thread is running.
  static ThreadBlock& Running(const char* name, Site site = {}) {
    Core& core = Core::Current();
    if (!core.function || core.function != core.threadUnit.get()) RefuseOutside(name, site);
    return static_cast<ThreadBlock&>(*core.function);
  }

  void Run(const ThreadCount& count, void (*body)(void*), void* context);

  bool TakeAccess(Mode mode, uintptr_t address, uint64_t bytes, Site site) override;
  // Returns false if the bytes are in neither UB nor a tensor that allows the access.
  bool Check(const char* name, Mode mode, uintptr_t address, uint64_t bytes, Site site);
  // After an access that left memory as it was, or that changed it. A thread that only watches a few
  // addresses lets the others run.
  void NoteRead(uintptr_t address, Site site, uint32_t weight = 1);
  void NoteChange() { ++progress_, current().reads = 0, current().addresses = 0; }
  // Returns when the thread is ready again.
  void Wait(Thread::State state);

  Thread& current() { return threads_[number_]; }
  uint32_t number() const { return number_; }
  dim3 index() const { return index_; }
  dim3 extents() const { return extents_; }

  Footprint footprint;
  // The kernel's `__ubuf__` arrays: the key and the address of each.
  std::vector<std::pair<const void*, uint32_t>> arrays;

 private:
  [[noreturn]] static void RefuseOutside(const char* name, Site site);
  static void ThreadMain();

  void Begin(const ThreadCount& count);
  void Resume(uint32_t number);
  void RunWarp(uint32_t first);
  bool MakeWarpCall(uint32_t first);
  bool PassBarrier();
  void AwaitOtherCores();
  Area* FindArea(uintptr_t address, uint64_t bytes, bool writes);
  [[noreturn]] void FailInCache(const char* name, Mode mode, uint64_t offset, Site site);

  Core& core_;
  void (*body_)(void*) = nullptr;
  void* context_ = nullptr;
  dim3 extents_, index_;
  std::vector<Thread> threads_;
  uint32_t number_ = 0, live_ = 0;
  std::vector<std::unique_ptr<Fibre>> fibres_;
  std::vector<Fibre*> idleFibres_;

  std::deque<Area> areas_;  // UB, and the regions that the function has touched.
  std::vector<Area*> areaList_;
  Span cache_ = {};  // The part of UB that the kernel has not asked for.
  bool isObserved_ = false;
  uint64_t accesses_ = 0, progress_ = 0;

  // Since the last progress.
  struct {
    uint64_t spins, rounds, turns;
    bool watchesGm;
    std::chrono::steady_clock::time_point since;
    Site site;
  } stall_ = {};
};

}  // namespace ascendtile::simt
