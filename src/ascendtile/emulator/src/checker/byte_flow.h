// Follows sets of bytes along the edges of a vector function's dataflow, in either direction.
#pragma once

#include "machine/dataflow.h"

namespace ascendtile {

class ByteFlow {
 public:
  // The bytes of the result that come from these bytes of the source.
  ByteSet Forward(const Dataflow::Edge& edge, const ByteSet& sources) {
    if (!edge.map) return (sources & edge.from).Spread(edge.width) & edge.to;
    return Mapped(*edge.map, sources, true);
  }

  // The bytes of the source that these bytes of the result come from.
  ByteSet Backward(const Dataflow::Edge& edge, const ByteSet& results) {
    if (!edge.map) return (results & edge.to).Spread(edge.width) & edge.from;
    return Mapped(*edge.map, results, false);
  }

 private:
  struct Known {
    const ByteMap* map = nullptr;
    ByteSet given, found;
  };

  // A loop asks the same of the same maps in nearly every iteration.
  ByteSet Mapped(const ByteMap& map, const ByteSet& given, bool forward) {
    const uint64_t key =
        uintptr_t(&map) + given.words[0] + 3 * given.words[1] + 5 * given.words[2] + 7 * given.words[3];
    Known& known = known_[forward][key * 0x9e3779b97f4a7c15 >> 58];
    if (known.map == &map && known.given == given) return known.found;
    ByteSet found{};
    for (uint32_t result = 0; result < ByteSet::kSize; ++result) {
      const int source = map.sources[result];
      if (source >= 0 && given[forward ? source : result]) found.Add(forward ? result : source);
    }
    if (map.isFixed) known = {&map, given, found};
    return found;
  }

  Known known_[2][64];
};

}  // namespace ascendtile
