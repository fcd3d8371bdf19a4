// How long each line of GM stays in each core's data cache.
#pragma once

#include "checker/gm_races.h"

namespace ascendtile {

// A device aligns every allocation, so lines are counted from the start of a region, or of the lowest of
// those that overlap.
class LineMap {
 public:
  explicit LineMap(const Stream& stream);
  // The address at which a line starts.
  uint64_t LineOf(uint32_t region, uint64_t address) const {
    return address - (address - groups_[region].begin) % kCacheLineBytes;
  }
  // Zero if the address is in no region.
  uint64_t LineOf(uint64_t address) const;

  struct Group {
    uint64_t begin, end;
  };
  const Group& GroupOf(uint32_t region) const { return groups_[region]; }

 private:
  std::vector<Group> groups_;
};

// One stay of a line in one core's cache. The chip may evict a line sooner, but a kernel cannot count on it.
struct Residency {
  GmAccess load;  // The access that brought the line in.
  const GmAccess*
      flush;  // The call that ends the stay, or the kernel's end. Null if the core never got there.
  const GmAccess* lastStore = nullptr;
  uint64_t read = 0, stored = 0;  // A bit for each byte.
};

// The calls by which the cores of a launch have flushed and preloaded lines.
class CacheCalls {
 public:
  CacheCalls(const std::vector<const GmLog*>& logs, const LineMap& lines);
  // The first that takes the line out of the cache after this access.
  const GmAccess* FlushAfter(const GmAccess& access, uint64_t line) const;
  // What brought the line in, if this is the first access since the last flush: a preload, or else itself.
  const GmAccess& LoadFor(const GmAccess& access, uint64_t line) const;

 private:
  // By core, line and serial number. Line 0 stands for all.
  using Calls = std::map<std::tuple<uint32_t, uint64_t, uint32_t>, GmAccess>;
  Calls flushes_;
  std::map<std::tuple<uint32_t, uint64_t, const GmAccess*>, GmAccess> preloads_;  // By core, line and flush.
};

}  // namespace ascendtile
