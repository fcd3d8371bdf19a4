// Every access to GM by the blocks that one thread has run, for `FindGmRaces` to read after the launch.
//
// So that an endless loop takes bounded memory, a block that has repeated its own accesses very many times
// has only its new accesses logged.
#pragma once

#include <deque>
#include <map>
#include <tuple>

#include "checker/ordering.h"
#include "checker/step.h"
#include "machine/bitmap.h"

namespace ascendtile {

class GmLog {
 public:
  // What the accesses of one source line usually have in common. Entries share it, to stay small.
  struct Form {
    Site site;
    const char* name;
    Pattern pattern;  // Simplified.
    uint32_t region;
    pipe_t pipe;
    Mode mode;
    Agent agent;
    bool cached;  // Goes through the scalar pipe's data cache.
    bool learns;  // A poll that sees a store which nothing else has ordered before it.
  };

  struct Entry {
    uint64_t address;
    union {
      uint64_t contents;  // A hash of what a plain store wrote.
      struct {
        uint32_t count;
        int32_t stride;
      } series;  // Evenly spaced scalar reads, with no sync between them, share an entry.
    };
    uint32_t form, clock, epoch, serial;
  };

  // Entries of one block, from `begin` up to the next section's.
  struct Section {
    uint64_t stamp;
    int32_t block;
    size_t begin;
  };

  // A flush of the data cache, which counts as a write of no bytes; or a preload, which counts as a read of
  // no bytes.
  struct CacheCall {
    Entry entry;
    int32_t block;
    bool isEntire;
  };
  // The name of the flush that BiSheng adds.
  static constexpr char kKernelEnd[] = "the kernel's end";

  explicit GmLog(Ordering& ordering) : ordering_(ordering) {}
  void Add(const ExecutionStep& step, const Access& access, uint64_t contents, bool learns);
  void AddCacheCall(const ExecutionStep& step);
  // Hashes what the last store through a raw pointer wrote, which was not there yet when it was added.
  void Settle();

  const Form& FormOf(const Entry& entry) const { return forms_[entry.form]; }
  const Clock& ClockOf(const Entry& entry) const { return clocks_[entry.clock]; }
  const GridClock& GridClockOf(const Entry& entry) const { return ordering_.GridClockOf(ClockOf(entry)); }
  const std::deque<Entry>& entries() const { return entries_; }
  const std::vector<Section>& sections() const { return sections_; }
  const std::deque<Form>& forms() const { return forms_; }
  const std::deque<CacheCall>& cacheCalls() const { return cacheCalls_; }

  static bool IsCacheCall(const Form& form) { return !form.pattern.run; }
  static bool IsSeries(const Form& form) { return form.pipe == PIPE_S && form.mode == Mode::kRead; }
  // The bytes of an entry, relative to its address.
  Simplified PatternOf(const Entry& entry) const;

 private:
  // The last use of some form.
  struct Recent {
    uint32_t form = UINT32_MAX;
    size_t entry = 0;
  };
  // Once the current block has made many accesses: the addresses at which they start, keyed by their other
  // properties.
  struct Repeats {
    using Key = std::tuple<int, const char*, uint32_t, Agent, Mode, uint64_t>;
    size_t firstEntry = 0;
    uint32_t count = 0;
    std::map<Key, Bitmap> starts = {};
  };
  // The cache calls that a core has made since the log had this many entries.
  struct CallRun {
    size_t entries = 0, count = 0;
  };
  struct RawStore {
    size_t entry;
    const uint8_t* bytes;
    uint64_t size;
  };

  bool IsSurplus(const ExecutionStep& step, const Access& access);
  Recent& Intern(const Form& form);
  uint32_t Intern(const ExecutionStep& step);
  bool Extend(size_t index, const Entry& next);

  Ordering& ordering_;
  std::deque<Form> forms_;
  std::deque<Clock> clocks_;
  std::deque<Entry> entries_;
  std::vector<Section> sections_;
  Repeats repeats_;
  std::optional<RawStore> unsettled_;
  std::deque<CacheCall> cacheCalls_;
  CallRun callRuns_[kCoresPerBlock];
  std::vector<size_t> afterStore_;  // By region: the entry that follows the last scalar store.
  Recent recent_[256];
  uint32_t lastClock_[kAgents] = {};
};

}  // namespace ascendtile
