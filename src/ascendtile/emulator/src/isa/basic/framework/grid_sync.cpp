// CANN's software sync. Each core owns a block of GM, whose first word it stores to and others poll.
#include "ascendtile/framework/grid_sync.h"

#include "ascendtile/framework/cache.h"
#include "ascendtile/vector.h"
#include "instructions/call.h"
#include "isa/basic/framework/steps.h"
#include "machine/launch.h"

namespace ascendtile {
namespace {

constexpr int kSlotWords = kBlockBytes / sizeof(int32_t);

// One call's view of a sync area.
class Signals {
 public:
  Signals(const char* name, SyncArea area, Site site) : name_(name), area_(area), site_(site) {}

  int32_t Get(int64_t ubSlot) const { return area_.ub.GetValue(ubSlot * kSlotWords, site_); }
  void Set(int64_t ubSlot, int32_t value) const { area_.ub.SetValue(ubSlot * kSlotWords, value, site_); }

  // Loads slots of GM for the scalar pipe to read.
  void Load(int64_t ubSlot, int64_t gmSlot, int64_t slots) const {
    Move(PIPE_MTE2, Slot(area_.ub, ubSlot), Slot(area_.gm, gmSlot), slots);
    Handshake(PIPE_MTE2, PIPE_S, site_);
  }

  // Stores slots of UB that `writer` has filled.
  void Store(pipe_t writer, int64_t gmSlot, int64_t ubSlot, int64_t slots) const {
    Handshake(writer, PIPE_MTE3, site_);
    Move(PIPE_MTE3, Slot(area_.gm, gmSlot), Slot(area_.ub, ubSlot), slots);
  }

  // Fills slots on the vector pipe, and stores them to the same slots of GM.
  void Broadcast(int64_t first, int64_t slots, int32_t value) const {
    AscendC::Duplicate(area_.ub[first * kSlotWords], value, int32_t(slots * kSlotWords), site_);
    Store(PIPE_V, first, first, slots);
  }

  // Loads slots to the start of UB until `satisfied()`.
  template <typename Satisfied>
  void Poll(int64_t gmSlot, int64_t slots, Satisfied satisfied) const {
    for (;;) {
      Load(0, gmSlot, slots);
      const bool done = satisfied();
      Handshake(PIPE_S, PIPE_MTE2, site_);
      if (done) return;
      uint64_t seen = 0;
      for (int64_t slot = 0; slot < slots; ++slot) seen = seen * 31 + Get(slot);
      Core::Current().NoteGmRead(Slot(area_.gm, gmSlot).address, seen, site_);
    }
  }

 private:
  template <typename Tensor>
  static Operand Slot(const Tensor& tensor, int64_t slot) {
    return Advance(tensor.operand, slot * kBlockBytes);
  }

  void Move(pipe_t pipe, const Operand& dst, const Operand& src, uint64_t slots) const {
    Call call(name_, pipe, site_);
    call.RequireIn(area_.ub.operand, {Space::kUb});
    call.record.traits = kLibrarySync;
    call.Writes(dst, {slots * kBlockBytes});
    call.Reads(src, {slots * kBlockBytes});
    std::atomic_thread_fence(std::memory_order_seq_cst);
    call.Issue(slots * kBlockBytes, CopyRuns);
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }

  const char* name_;
  SyncArea area_;
  Site site_;
};

// Cube cores skip all these calls. Vector cores have a barrier on all pipes before and after them.
template <typename Body>
void WithSyncArea(const char* name, SyncArea area, Site site, Body body) {
  if (!Core::Current().Has(PIPE_V)) return;
  if (Core::Current().launch().kernel().vectorCoreBlocks) {
    Call(name, PIPE_S, site)
        .Refuse("cannot join AI Cores and Vector Cores, which run as separate tasks",
                "declare the kernel as KERNEL_TYPE_AICORE");
  }
  Barrier(PIPE_ALL, site);
  body(Signals(name, area, site));
  Barrier(PIPE_ALL, site);
}

// A GroupBarrier keeps a copy of its two counters for each core, each copy in an L2 line of its own.
constexpr int kCopyWords = 512 / sizeof(int32_t), kArrivals = 0, kDepartures = 64 / sizeof(int32_t);
constexpr int kMaxGroup = 50;

// The constants of value 1 that a GroupBarrier adds to its counters lie at the end of UB.
AscendC::LocalTensor<int32_t> Ones() {
  return {AscendC::TPosition::VECCALC, AscendC::TOTAL_UB_SIZE - kMaxGroup * kBlockBytes,
          kMaxGroup * kSlotWords};
}

void CountUp(const Operand& counter, uint32_t copies, Site site) {
  Handshake(PIPE_S, PIPE_MTE3, site);
  Call call("GroupBarrier", PIPE_MTE3, site);
  call.record.traits = kLibrarySync;
  call.Add(Mode::kAtomic, counter, {sizeof(int32_t), {{copies, kCopyWords * sizeof(int32_t)}}});
  call.Reads(Ones().operand, {sizeof(int32_t), {{copies, kBlockBytes}}});
  call.Issue(copies * kBlockBytes, CombineRuns, Atomic{DType::kI32, AtomicOperation::kAdd});
  DisableAtomics();
}

void AwaitCount(const AscendC::GlobalTensor<int32_t>& counter, uint32_t count, Site site) {
  do {
    AscendC::DataCacheCleanAndInvalid<int32_t, AscendC::CacheLine::SINGLE_CACHE_LINE>(counter, site);
  } while (uint32_t(counter.GetValue(0, site)) < count);
}

}  // namespace

// Each core counts the rounds that it has reached.
void SyncAllInSoftware(SyncArea area, bool vectorCoresOnly, int32_t usedCores, Site site) {
  const CoreIdentity& core = ThisCore();
  const int64_t all = int64_t(core.blocks) * (vectorCoresOnly ? 1 : core.subBlocks);
  const int64_t cores = usedCores ? usedCores : all,
                self = vectorCoresOnly ? core.block : AscendC::GetBlockIdx();
  WithSyncArea("SyncAll", area, site, [&](const Signals& signals) {
    Call("SyncAll", PIPE_S, site)
        .RequireRange("usedCores", usedCores, 0, int64_t(core.blocks) * core.subBlocks);
    signals.Load(self, self, 1);
    const int32_t round = signals.Get(self) + 1;
    signals.Set(self, round);
    signals.Store(PIPE_S, self, self, 1);
    Handshake(PIPE_MTE3, PIPE_MTE2, site);
    signals.Poll(0, cores, [&] {
      // Kernels for the 310P clear the area with no sync, so there a core repeats a first signal that was
      // lost.
      if (round == 1 && self < cores && !signals.Get(self) && Core::Current().arch().IsUnified()) {
        signals.Set(self, round);
        signals.Store(PIPE_S, self, self, 1);
        Handshake(PIPE_MTE3, PIPE_MTE2, site);
      }
      int64_t sum = 0;
      for (int64_t slot = 0; slot < cores; ++slot) sum += signals.Get(slot);
      return sum >= cores * round;
    });
  });
}

void FlipBlockEvent(SyncArea area, bool vectorCoresOnly, int32_t block, int32_t event, int32_t value,
                    Site site) {
  const int perBlock = vectorCoresOnly || Core::Current().arch().IsUnified() ? 1 : 2;
  const int64_t slot = int64_t(ThisCore().blocks) * perBlock * event + block;
  WithSyncArea(value ? "IBSet" : "IBWait", area, site, [&](const Signals& signals) {
    signals.Poll(slot, 1, [&] { return signals.Get(0) == 1 - value; });
    signals.Set(0, value);
    signals.Store(PIPE_S, slot, 0, 1);
  });
}

GroupBarrier::GroupBarrier(GM_ADDR workspace, uint32_t arriving, uint32_t waiting, Site site)
    : counters_(TensorAt(reinterpret_cast<int32_t*>(workspace))), arriving_(arriving), waiting_(waiting) {
  if (!Core::Current().Has(PIPE_V)) return;
  Call call("GroupBarrier", PIPE_S, site);
  const int64_t cores = std::min<int64_t>(int64_t(ThisCore().blocks) * ThisCore().subBlocks, kMaxGroup);
  call.RequireRange("arriveSize", arriving, 1, cores);
  call.RequireRange("waitSize", waiting, 1, cores);
  for (int slot = 0; slot < kMaxGroup; ++slot) Ones().SetValue(slot * kSlotWords, 1, site);
}

void GroupBarrier::Arrive(uint32_t index, Site site) {
  if (!Core::Current().Has(PIPE_V)) return;
  Call("Arrive", PIPE_S, site).RequireRange("arriveIndex", index, 0, arriving_ - 1);
  if (round_ > 1) AwaitCount(counters_[index * kCopyWords + kDepartures], (round_ - 1) * waiting_, site);
  CountUp(counters_[kArrivals].operand, std::max(arriving_, waiting_), site);
  ++round_;
  arrived_ = true;
}

void GroupBarrier::Wait(uint32_t index, Site site) {
  if (!Core::Current().Has(PIPE_V)) return;
  Call("Wait", PIPE_S, site).RequireRange("waitIndex", index, 0, waiting_ - 1);
  if (!arrived_) ++round_;
  AwaitCount(counters_[index * kCopyWords + kArrivals], (round_ - 1) * arriving_, site);
  CountUp(counters_[kDepartures].operand, std::max(arriving_, waiting_), site);
  arrived_ = false;
}

uint64_t GroupBarrier::GetWorkspaceLen() const {
  return std::max(arriving_, waiting_) * kCopyWords * sizeof(int32_t);
}

}  // namespace ascendtile

// A block that has had its turn stores the round's number, and the last one clears the area. Each core
// keeps the round in UB, in the slot after its copy of the sync area.
namespace AscendC {

using namespace ascendtile;

void InitDetermineComputeWorkspace(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub,
                                   Site site) {
  WithSyncArea("InitDetermineComputeWorkspace", {gm, ub}, site, [&](const Signals& signals) {
    if (GetBlockIdx() == 0) signals.Broadcast(0, GetBlockNum(), 0);
    signals.Set(GetBlockNum(), 1);
  });
}

void WaitPreBlock(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub, Site site) {
  WithSyncArea("WaitPreBlock", {gm, ub}, site, [&](const Signals& signals) {
    const int32_t round = signals.Get(GetBlockNum());
    signals.Poll(0, GetBlockNum(), [&] {
      int64_t block = 0;
      while (block < GetBlockNum() && signals.Get(block) == (block < GetBlockIdx() ? round : 0)) ++block;
      return block == GetBlockNum();
    });
  });
}

void NotifyNextBlock(const GlobalTensor<int32_t>& gm, const LocalTensor<int32_t>& ub, Site site) {
  WithSyncArea("NotifyNextBlock", {gm, ub}, site, [&](const Signals& signals) {
    const int32_t round = signals.Get(GetBlockNum());
    if (GetBlockIdx() + 1 == GetBlockNum()) {
      signals.Broadcast(0, GetBlockNum(), 0);
    } else {
      Handshake(PIPE_S, PIPE_V, site);
      signals.Broadcast(GetBlockIdx(), 1, round);
    }
    signals.Set(GetBlockNum(), round + 1);
  });
}

}  // namespace AscendC
