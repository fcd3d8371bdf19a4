#include "checker/grid_clock.h"

namespace ascendtile {

GridClock::GridClock(int32_t block, const Clock& clock) : root_(std::make_shared<Clock>(clock.Portable())) {
  for (int depth = 0; depth < kDepth; ++depth) {
    auto branch = std::make_shared<Branch>();
    (*branch)[block >> 4 * depth & 15] = std::move(root_);
    root_ = std::move(branch);
  }
}

const Clock* GridClock::Find(int32_t block) const {
  const void* node = root_.get();
  for (int depth = kDepth - 1; node && depth >= 0; --depth)
    node = (*static_cast<const Branch*>(node))[block >> 4 * depth & 15].get();
  return static_cast<const Clock*>(node);
}

GridClock GridClock::Joined(const GridClock& other) const {
  GridClock joined;
  joined.root_ = Join(root_, other.root_, kDepth);
  return joined;
}

GridClock::Node GridClock::Join(const Node& ours, const Node& theirs, int depth) {
  if (!ours || !theirs || ours == theirs) return ours ? ours : theirs;
  const auto reuse = [&](const auto& joined, const auto& a, const auto& b) -> Node {
    if (joined == a || joined == b) return joined == a ? ours : theirs;
    return std::make_shared<std::decay_t<decltype(joined)>>(joined);
  };
  if (!depth) {
    const Clock &a = *static_cast<const Clock*>(ours.get()), &b = *static_cast<const Clock*>(theirs.get());
    Clock joined = a;
    joined.Join(b);
    return reuse(joined, a, b);
  }
  const Branch &a = *static_cast<const Branch*>(ours.get()), &b = *static_cast<const Branch*>(theirs.get());
  Branch joined;
  for (size_t at = 0; at < joined.size(); ++at) joined[at] = Join(a[at], b[at], depth - 1);
  return reuse(joined, a, b);
}

}  // namespace ascendtile
