// How long each line of GM stays in each core's data cache.
#pragma once

#include "checker/gm_races.h"

namespace ascendtile {

// A device aligns every allocation, so lines are counted from the start of a region, or of the lowest region
// among regions that overlap.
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

// The time from when a line enters one core's cache until it is flushed. The chip may evict a line sooner,
// but a kernel cannot count on it.
struct CacheLifetime {
  GmAccess load;  // The access that brought the line in.
  // The call that ends the lifetime, or the kernel's end. Null if the core never got that far.
  const GmAccess* flush;
  const GmAccess* lastStore = nullptr;
  uint64_t read = 0, stored = 0;  // A bit for each byte.
};

// The calls by which the cores of a launch have flushed and preloaded lines.
class CacheCalls {
 public:
  CacheCalls(const std::vector<const GmLog*>& logs, const LineMap& lines);
  // The first flush that takes the line out of the cache after this access.
  const GmAccess* FlushAfter(const GmAccess& access, uint64_t line) const;
  // What brought the line in, if this is the first access since the last flush: a preload, or else the access
  // itself.
  const GmAccess& LoadFor(const GmAccess& access, uint64_t line) const;

 private:
  // By core, line and serial number. Line 0 stands for the entire cache.
  using Calls = std::map<std::tuple<uint32_t, uint64_t, uint32_t>, GmAccess>;
  Calls flushes_;
  std::map<std::tuple<uint32_t, uint64_t, const GmAccess*>, GmAccess> preloads_;  // By core, line and flush.
};

}  // namespace ascendtile
