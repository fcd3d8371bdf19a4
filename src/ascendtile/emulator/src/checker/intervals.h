// Values on disjoint, half-open ranges of addresses.
#pragma once

#include <cstdint>
#include <map>

namespace ascendtile {

template <typename Value>
class Intervals {
 public:
  bool IsEmpty() const { return pieces_.empty(); }
  void Clear() { pieces_.clear(); }

  // Calls `visit(begin, end, value)` for each part of the range that has a value.
  template <typename Visit>
  void ForEach(uint64_t begin, uint64_t end, Visit visit) const {
    for (auto it = pieces_.upper_bound(begin); it != pieces_.end() && it->second.begin < end; ++it) {
      visit(std::max(begin, it->second.begin), std::min(end, it->first), it->second.value);
      if (it->first >= end) break;
    }
  }

  void Assign(uint64_t begin, uint64_t end, const Value& value) {
    auto it = SplitAt(begin);
    while (it != pieces_.end() && it->first < end) it = pieces_.erase(it);
    if (it != pieces_.end() && it->first == end) {
      it->second = {begin, value};
      return;
    }
    if (it != pieces_.end()) it->second.begin = std::max(it->second.begin, end);
    pieces_.emplace_hint(it, end, Piece{begin, value});
  }

  // Calls `change(begin, end, value)` for pieces that exactly cover the range; gaps get a default value.
  template <typename Change>
  void Update(uint64_t begin, uint64_t end, Change change) {
    for (auto it = SplitAt(begin); begin < end; begin = it++->first) {
      if (it == pieces_.end() || it->second.begin > begin) {
        const uint64_t stop = it == pieces_.end() ? end : std::min(end, it->second.begin);
        it = pieces_.emplace_hint(it, stop, Piece{begin, {}});
      } else if (it->first > end) {
        it = Split(it, end);
      }
      change(begin, it->first, it->second.value);
    }
  }

 private:
  struct Piece {
    uint64_t begin;
    Value value;
  };
  using Iterator = typename std::map<uint64_t, Piece>::iterator;

  // Returns the lower part; `it` becomes the upper.
  Iterator Split(Iterator it, uint64_t address) {
    const Iterator lower = pieces_.emplace_hint(it, address, it->second);
    it->second.begin = address;
    return lower;
  }

  // Returns the first piece from `address` on.
  Iterator SplitAt(uint64_t address) {
    const Iterator it = pieces_.upper_bound(address);
    if (it != pieces_.end() && it->second.begin < address) Split(it, address);
    return it;
  }

  std::map<uint64_t, Piece> pieces_;  // By their end.
};

}  // namespace ascendtile
