// The bytes of an access as few spans as possible, for code that does not care about their order.
#pragma once

#include <vector>

#include "machine/instruction.h"

namespace ascendtile {

// Two spans of one access may overlap.
using Spans = std::vector<Span>;

// A pattern in its simplest form: strides positive and ascending, and no axis that a longer run or
// another axis can stand for. Patterns that touch the same bytes nearly always simplify alike.
struct Simplified {
  int64_t offset;
  Pattern pattern;
};
Simplified Simplify(const Pattern& pattern);

inline bool IsOneRun(const Pattern& pattern) {
  return pattern.axes[0].count == 1 && pattern.axes[1].count == 1 && pattern.axes[2].count == 1;
}

inline bool operator==(const Pattern& a, const Pattern& b) {
  return a.run == b.run && std::equal(a.axes, a.axes + 3, b.axes, [](Axis x, Axis y) {
           return x.count == y.count && x.stride == y.stride;
         });
}

// The indices of the 32-byte blocks from the first byte of an on-chip access to its last.
inline Span BlocksOf(const Instruction& instruction, const Access& access) {
  const Span extent = ExtentOf(instruction, access);
  return {int64_t((access.operand.address + extent.begin) / kBlockBytes),
          int64_t(CeilDiv(access.operand.address + extent.end, kBlockBytes))};
}

// Replaces the contents of `spans`.
void ListSpans(const Instruction& instruction, const Access& access, Spans& spans);
// Drops all bytes from `limit` on.
void Clip(Spans& spans, int64_t limit);
// A quick hash of what the spans hold, counted from `base`.
uint64_t HashSpans(const uint8_t* base, const Span* begin, const Span* end);
inline uint64_t HashSpans(const uint8_t* base, const Spans& spans) {
  return HashSpans(base, spans.data(), spans.data() + spans.size());
}
inline uint64_t HashBytes(const uint8_t* bytes, int64_t size) {
  const Span all{0, size};
  return HashSpans(bytes, &all, &all + 1);
}

}  // namespace ascendtile
