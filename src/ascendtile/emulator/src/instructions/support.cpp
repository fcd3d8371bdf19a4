#include "instructions/support.h"

#include <string_view>
#include <unordered_map>
#include <vector>

namespace ascendtile {

int CallFinder::Search(const char* name, Level level) {
  using Rows = std::unordered_map<std::string_view, int>;
  static const Rows* const kByLevel = [] {
    Rows* levels = new Rows[2];
    for (int row = 1; row < kCallCount; ++row) levels[kCalls[row].isHighLevel][kCalls[row].name] = row;
    return levels;
  }();
  const Rows& rows = kByLevel[int(level)];
  const auto found = rows.find(name);
  return found == rows.end() ? 0 : found->second;
}

void CallFinder::Forget() {
  for (std::atomic<uint64_t>& slot : slots_) slot.store(0, std::memory_order_relaxed);
}

std::string OnThisChip(const CallSupport& call, int product, const Signature* signature) {
  // The last product is the 310P's Vector Core, which has nothing that its AI Core lacks.
  std::vector<const char*> others;
  for (int other = 0; other < kProductCount - 1; ++other) {
    const Signatures& takes = call.on[other];
    if (other != product && (signature ? takes.Has(*signature) : takes.Any()))
      others.push_back(kProductTitles[other]);
  }
  std::string text = std::string(" on this chip (") + kProductTitles[product] + ")";
  for (size_t at = 0; at < others.size(); ++at)
    text += (!at ? "; the " : at + 1 < others.size() ? ", the " : " and the ") + std::string(others[at]);
  return others.empty() ? text : text + (others.size() == 1 ? " has it" : " have it");
}

}  // namespace ascendtile
