#include "checker/footprints.h"

namespace ascendtile {

Footprint FootprintOf(const LaunchChecker& checker) {
  Footprint runs, joined;
  for (const BlockChecker& block : checker.blocks()) {
    const GmLog& log = block.log();
    for (const GmLog::Entry& entry : log.entries()) {
      const Simplified simple = log.PatternOf(entry);
      const uintptr_t begin = entry.address + simple.offset;
      runs.push_back({{begin, begin + simple.pattern.run}, log.FormOf(entry).mode});
    }
  }
  std::sort(runs.begin(), runs.end(), [](const Touched& a, const Touched& b) {
    return std::tie(a.mode, a.range.begin) < std::tie(b.mode, b.range.begin);
  });
  for (const Touched& run : runs) {
    if (joined.empty() || joined.back().mode != run.mode || joined.back().range.end < run.range.begin)
      joined.push_back(run);
    joined.back().range.end = std::max(joined.back().range.end, run.range.end);
  }
  return joined;
}

}  // namespace ascendtile
