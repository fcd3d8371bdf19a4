// Races in GM, within a block and between blocks, and faults of the data cache. All are found after the
// launch.
#pragma once

#include "checker/gm_log.h"
#include "checker/intervals.h"
#include "machine/findings.h"

namespace ascendtile {

// A logged access, and the block that made it.
struct GmAccess {
  const GmLog* log;
  const GmLog::Entry* entry;
  const GmLog::Form* form;
  int32_t block;

  int core() const { return CoreIndex(form->agent); }
  uint32_t CoreKey() const { return block * kCoresPerBlock + core(); }
  bool SharesCoreWith(const GmAccess& other) const { return block == other.block && core() == other.core(); }
  bool Precedes(const GmAccess& later) const;
  Party ToParty(const Stream& stream) const;
};

bool AreIdenticalStores(const GmAccess& a, const GmAccess& b);

// Calls `visit(access)` for all accesses, in an order in which they could have run.
template <typename Visit>
void ForEachAccess(const std::vector<const GmLog*>& logs, Visit visit) {
  struct Part {
    GmLog::Section section;
    size_t end;
    const GmLog* log;
  };
  std::vector<Part> parts;
  for (const GmLog* log : logs) {
    const auto& sections = log->sections();
    for (size_t at = 0; at < sections.size(); ++at)
      parts.push_back(
          {sections[at], at + 1 < sections.size() ? sections[at + 1].begin : log->entries().size(), log});
  }
  std::sort(parts.begin(), parts.end(), [](const Part& a, const Part& b) {
    return std::tie(a.section.stamp, a.section.block) < std::tie(b.section.stamp, b.section.block);
  });
  for (const auto& [section, end, log] : parts) {
    const auto first = log->entries().begin(), last = first + end;
    for (auto entry = first + section.begin; entry != last; ++entry)
      visit(GmAccess{log, &*entry, &log->FormOf(*entry), section.block});
  }
}

// Calls `visit(begin, end)` with addresses. What lies in a region's tail padding is left out.
template <typename Visit>
void ForEachRange(const GmAccess& access, const Stream& stream, Visit visit) {
  const Simplified simple = access.log->PatternOf(*access.entry);
  const uint64_t address = access.entry->address;
  const int64_t limit = BytesLeft(stream.regions[access.form->region], address);
  ForEachSpan(simple.pattern, simple.offset, [&](Span span) {
    if (span.begin < limit) visit(address + span.begin, address + std::min(span.end, limit));
  });
}

// Bytes in `signals` are left out.
void FindGmRaces(const std::vector<const GmLog*>& logs, const Stream& stream, const Intervals<bool>& signals,
                 Findings& findings);

// Reports false sharing: scalar stores by different cores to one line of their data caches. `stores` are in
// an order in which they could have run.
void FindFalseSharing(std::vector<GmAccess> stores, const Stream& stream, Findings& findings);

// Reports stores that stay in a cache, reads of stale lines, and stale lines that are written back.
void FindCacheFaults(const std::vector<const GmLog*>& logs, const Stream& stream, Findings& findings);

}  // namespace ascendtile
