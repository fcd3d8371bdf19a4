#include "checker/cache_lifetimes.h"

#include <numeric>

namespace ascendtile {

LineMap::LineMap(const Stream& stream) : groups_(stream.regionCount) {
  std::vector<uint32_t> order(stream.regionCount);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](uint32_t a, uint32_t b) { return stream.regions[a].begin < stream.regions[b].begin; });
  for (auto first = order.begin(), last = first; first != order.end(); first = last) {
    Group group{stream.regions[*first].begin, 0};
    do {
      group.end = std::max(group.end, stream.regions[*last].begin + stream.regions[*last].bytes);
    } while (++last != order.end() && stream.regions[*last].begin < group.end);
    std::for_each(first, last, [&](uint32_t region) { groups_[region] = group; });
  }
}

uint64_t LineMap::LineOf(uint64_t address) const {
  for (uint32_t region = 0; region < groups_.size(); ++region) {
    if (groups_[region].begin <= address && address < groups_[region].end) return LineOf(region, address);
  }
  return 0;
}

CacheCalls::CacheCalls(const std::vector<const GmLog*>& logs, const LineMap& lines) {
  std::vector<std::pair<uint64_t, GmAccess>> preloads;
  for (const GmLog* log : logs) {
    for (const GmLog::CacheCall& call : log->cacheCalls()) {
      const GmAccess access{log, &call.entry, &log->FormOf(call.entry), call.block};
      const uint64_t line = call.isEntire ? 0 : lines.LineOf(call.entry.address);
      if (!line && !call.isEntire) continue;
      if (Writes(access.form->mode)) {
        flushes_.try_emplace({access.CoreKey(), line, call.entry.serial}, access);
      } else {
        preloads.emplace_back(line, access);
      }
    }
  }
  for (const auto& [line, access] : preloads)
    preloads_.try_emplace({access.CoreKey(), line, FlushAfter(access, line)}, access);
}

const GmAccess* CacheCalls::FlushAfter(const GmAccess& access, uint64_t line) const {
  const GmAccess* first = nullptr;
  for (const uint64_t extent : {line, uint64_t(0)}) {
    const auto next = flushes_.lower_bound({access.CoreKey(), extent, access.entry->serial});
    if (next == flushes_.end() || next->second.CoreKey() != access.CoreKey()) continue;
    if (std::get<1>(next->first) != extent) continue;
    if (!first || next->second.entry->serial < first->entry->serial) first = &next->second;
  }
  return first;
}

const GmAccess& CacheCalls::LoadFor(const GmAccess& access, uint64_t line) const {
  const auto found = preloads_.find({access.CoreKey(), line, FlushAfter(access, line)});
  const bool isEarlier = found != preloads_.end() && found->second.entry->serial < access.entry->serial;
  return isEarlier ? found->second : access;
}

}  // namespace ascendtile
