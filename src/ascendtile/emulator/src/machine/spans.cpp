#include "machine/spans.h"

#include <optional>

namespace ascendtile {
namespace {

// The repeats of a masked access as a pattern, if a prefix of their lanes makes one.
std::optional<Pattern> Unmasked(const Access& access, LaneMask mask, uint32_t repeats) {
  if (!mask.IsPrefix()) return std::nullopt;
  const uint64_t bytes = CeilDiv(mask.End() * Bits(access.operand.dtype), 8);
  const int64_t blockStride = access.pattern.axes[0].stride;
  const Axis across{repeats, access.pattern.axes[1].stride};
  if (bytes <= kBlockBytes || blockStride == kBlockBytes) return Pattern{bytes, {across}};
  if (bytes % kBlockBytes) return std::nullopt;
  return Pattern{kBlockBytes, {{uint32_t(bytes / kBlockBytes), blockStride}, across}};
}

void Append(Spans& spans, Span span) {
  if (!spans.empty() && spans.back().begin <= span.begin && span.begin <= spans.back().end) {
    spans.back().end = std::max(spans.back().end, span.end);
  } else if (span.size()) {
    spans.push_back(span);
  }
}

void Append(Spans& spans, const Pattern& pattern, int64_t offset) {
  const Simplified simple = Simplify(pattern);
  ForEachSpan(simple.pattern, offset + simple.offset, [&](Span span) { Append(spans, span); });
}

void ListMasked(const Instruction& instruction, const Access& access, Spans& spans) {
  const Axis repeats = access.pattern.axes[1];
  const auto usual = Unmasked(access, instruction.lanes.usual, repeats.count - 1),
             last = Unmasked(access, instruction.lanes.last, 1);
  if (usual && last) {
    Append(spans, *usual, 0);
    Append(spans, *last, (repeats.count - 1) * repeats.stride);
    return;
  }
  ForEachRun(instruction, access,
             [&](int64_t offset, int64_t bytes) { Append(spans, {offset, offset + bytes}); });
}

}  // namespace

Simplified Simplify(const Pattern& pattern) {
  Simplified simple{0, {pattern.run}};
  Axis sorted[3];
  int count = 0;
  for (Axis axis : pattern.axes) {
    if (!axis.count) return {0, {0}};
    if (axis.count == 1 || !axis.stride) continue;
    if (axis.stride < 0) {
      simple.offset += (axis.count - 1) * axis.stride;
      axis.stride = -axis.stride;
    }
    int at = count++;
    for (; at && sorted[at - 1].stride > axis.stride; --at) sorted[at] = sorted[at - 1];
    sorted[at] = axis;
  }
  Axis* next = simple.pattern.axes;
  for (int at = 0; at < count; ++at) {
    const Axis axis = sorted[at];
    if (uint64_t(axis.stride) <= simple.pattern.run) {
      simple.pattern.run += (axis.count - 1) * axis.stride;
    } else if (next != simple.pattern.axes && next[-1].count * next[-1].stride == axis.stride) {
      next[-1].count *= axis.count;
    } else {
      *next++ = axis;
    }
  }
  return simple;
}

void ListSpans(const Instruction& instruction, const Access& access, Spans& spans) {
  spans.clear();
  if (access.masked) {
    ListMasked(instruction, access, spans);
  } else if (IsOneRun(access.pattern)) {
    Append(spans, {0, int64_t(access.pattern.run)});
  } else {
    Append(spans, access.pattern, 0);
  }
}

void Clip(Spans& spans, int64_t limit) {
  spans.erase(std::remove_if(spans.begin(), spans.end(), [&](Span span) { return span.begin >= limit; }),
              spans.end());
  for (Span& span : spans) span.end = std::min(span.end, limit);
}

// Two running sums over independent lanes, which the host computes as fast as it reads.
uint64_t HashSpans(const uint8_t* base, const Span* begin, const Span* end) {
  using Words = uint64_t __attribute__((vector_size(32)));
  constexpr int kStep = 2 * sizeof(Words);
  Words sum[2] = {}, sumOfSums[2] = {};
  const auto absorb = [&](const uint8_t* bytes) {
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
      Words words;
      std::memcpy(&words, bytes + half * sizeof(Words), sizeof(Words));
      sum[half] = (sum[half] << 17 | sum[half] >> 47) + words;
      sumOfSums[half] += sum[half];
    }
  };
  for (const Span* span = begin; span != end; ++span) {
    int64_t at = span->begin;
    for (; at + kStep <= span->end; at += kStep) absorb(base + at);
    if (at == span->end) continue;
    uint8_t tail[kStep] = {};
    std::memcpy(tail, base + at, span->end - at);
    absorb(tail);
  }
  uint64_t hash = 0;
  for (const Words& words : {sum[0], sum[1], sumOfSums[0], sumOfSums[1]}) {
    for (int lane = 0; lane < 4; ++lane) hash = (hash ^ hash >> 32 ^ words[lane]) * 0x9e3779b97f4a7c15;
  }
  return hash;
}

}  // namespace ascendtile
