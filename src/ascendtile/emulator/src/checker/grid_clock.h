// The vector clock between blocks: a `Clock` for each other block whose work a pipe is ordered after.
#pragma once

#include <array>
#include <memory>

#include "checker/clock.h"

namespace ascendtile {

// An immutable tree whose copies share their nodes, so a signal that is handed down a chain of blocks
// costs the same at each step.
class GridClock {
 public:
  GridClock() = default;
  GridClock(int32_t block, const Clock& clock);

  // Null if nothing is known of the block.
  const Clock* Find(int32_t block) const;
  // Equal to this grid clock if `other` adds nothing.
  GridClock Joined(const GridClock& other) const;
  bool operator==(const GridClock& other) const { return root_ == other.root_; }

 private:
  using Node = std::shared_ptr<const void>;  // A `Branch`, or at depth 0 a `Clock`.
  using Branch = std::array<Node, 16>;
  static constexpr int kDepth = 4;
  static Node Join(const Node& ours, const Node& theirs, int depth);

  Node root_;
};

}  // namespace ascendtile
