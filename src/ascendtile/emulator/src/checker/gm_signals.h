// Sync through GM: one core stores a word, and another polls until it sees it.
#pragma once

#include <unordered_map>

#include "checker/intervals.h"
#include "checker/ordering.h"
#include "checker/step.h"

namespace ascendtile {

// Keeps, for each 32 bytes of GM that a small store has gone to, the clocks of the storing pipe.
class GmSignals {
 public:
  static constexpr uint64_t kLargestSignal = 64;

  // Two stores to the same range take the same lock.
  std::mutex& LockFor(uint64_t address) { return stores_[StripeOf(address)]; }

  // Publishes the storing pipe's clocks. Call it before the store takes effect.
  void Publish(const ExecutionStep& step, Mode mode, const Clock& clock, const GridClock& gridClock,
               uint64_t begin, uint64_t end);
  // After a poll has read these bytes: orders its pipe after the other cores' stores to them. Returns true if
  // nothing had ordered the pipe after the last store yet.
  bool Acquire(const ExecutionStep& step, Ordering& ordering, uint64_t begin, uint64_t end);
  // A loop whose first read succeeds looks like any other read. So if nothing orders a store before a core's
  // first read of it, that read finds the old value, as it may on the chip. Only a poll then reads again.
  // `bytes` is a copy of the range, to put old values in; `stores` counts the stores that the core has made.
  enum class ReadKind { kPlain, kStale, kPoll };
  ReadKind ReadStale(const ExecutionStep& step, const Ordering& ordering, uint64_t stores, uint64_t begin,
                     uint64_t end, uint8_t* bytes);
  // Declares these bytes a means of sync.
  void Exempt(uint64_t begin, uint64_t end);

  // The bytes through which cores have synced. They are meant to be raced on.
  const Intervals<bool>& syncBytes() const { return syncBytes_; }

 private:
  static constexpr int kStripes = 64;
  static int StripeOf(uint64_t address) { return address / kBlockBytes * 0x9e3779b97f4a7c15 >> 58; }

  // A read that was given an old value.
  struct StaleRead {
    int32_t block;
    Agent agent;
    int line;
    uint64_t address, stores;
  };
  struct Slot {
    Clock clock;  // The clock within `block`.
    GridClock gridClock;
    int32_t block;
    int8_t core;                    // Negative if several cores have stored here.
    uint32_t bytes = 0, seen = 0;   // A bit for each byte that was stored, and for each that a poll has seen.
    uint32_t replaced = 0;          // The bytes of the last store, if it was a plain one,
    uint8_t old[kBlockBytes] = {};  // and what they held.
    std::vector<StaleRead> staleReads = {};
    Agent agent = 0;  // The agent and epoch of the last store.
    uint32_t epoch = 0;
  };
  struct Stripe {
    std::mutex mutex;
    std::unordered_map<uint64_t, Slot> slots;
  };
  template <typename Visit>
  void ForEachSlot(uint64_t begin, uint64_t end, Visit visit);

  std::mutex stores_[kStripes], mutex_;
  Stripe stripes_[kStripes];
  Intervals<bool> syncBytes_;
};

// Tells a core's polls from its other reads of GM.
class PollDetector {
 public:
  void NoteFlush() { flushed_ = true; }
  void NoteStore() { ++stores_; }
  uint64_t stores() const { return stores_; }
  // Whether a read might be a poll, but `IsPoll` has no evidence yet.
  bool IsFirstRead(const Instruction& instruction, const Access& access) const;
  bool IsPoll(const Instruction& instruction, const Access& access);

 private:
  struct Read {
    uint64_t address, value, stores;
  };
  static int SlotOf(const Access& access) { return access.operand.address * 0x9e3779b97f4a7c15 >> 61; }

  Read reads_[8] = {};
  Site spinning_{};
  uint64_t stores_ = 0;
  bool flushed_ = false;
};

}  // namespace ascendtile
