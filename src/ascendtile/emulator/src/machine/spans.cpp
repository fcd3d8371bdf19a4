#include "machine/spans.h"

#include <optional>

namespace ascendtile {
namespace {

// The repeats of a masked access as a pattern, if its active lanes are a prefix that a pattern can describe.
std::optional<Pattern> Unmasked(const Access& access, LaneMask mask, uint32_t repeats) {
  if (!mask.IsPrefix()) return std::nullopt;
  const uint64_t bytes = CeilDiv(mask.End() * Bits(access.operand.dtype), 8);
  const int64_t blockStride = access.pattern.axes[0].stride;
  const Axis across{repeats, access.pattern.axes[1].stride};
  if (bytes <= kBlockBytes || blockStride == kBlockBytes) return Pattern{bytes, {across}};
  if (bytes % kBlockBytes) return std::nullopt;
  return Pattern{kBlockBytes, {{uint32_t(bytes / kBlockBytes), blockStride}, across}};
}

// Ascending rows with gaps between them: the usual pattern, which cannot be simplified further.
bool IsRows(const Pattern& pattern) {
  const Axis* axes = pattern.axes;
  return pattern.run && axes[0].count > 1 && axes[0].stride > int64_t(pattern.run) && axes[1].count == 1 &&
         axes[2].count == 1;
}

void ListRows(Spans& spans, const Pattern& pattern, int64_t offset) {
  using Bounds = int64_t __attribute__((vector_size(sizeof(Span))));
  spans.resize(pattern.axes[0].count);
  const int64_t stride = pattern.axes[0].stride;
  Bounds row = {offset, offset + int64_t(pattern.run)};
  for (Span& span : spans) std::memcpy(&span, &row, sizeof(span)), row += stride;
}

void Append(Spans& spans, Span span) {
  if (!spans.empty() && spans.back().begin <= span.begin && span.begin <= spans.back().end) {
    spans.back().end = std::max(spans.back().end, span.end);
  } else if (span.size()) {
    spans.push_back(span);
  }
}

void Append(Spans& spans, const Pattern& pattern, int64_t offset) {
  if (spans.empty() && IsRows(pattern)) return ListRows(spans, pattern, offset);
  const Simplified simple = Simplify(pattern);
  if (spans.empty() && IsRows(simple.pattern)) return ListRows(spans, simple.pattern, offset + simple.offset);
  ForEachSpan(simple.pattern, offset + simple.offset, [&](Span span) { Append(spans, span); });
}

void ListMasked(const Instruction& instruction, const Access& access, Spans& spans) {
  const Axis repeats = access.pattern.axes[1];
  const auto usual = Unmasked(access, instruction.lanes.usual, repeats.count - 1),
             last = Unmasked(access, instruction.lanes.last, 1);
  if (usual && last && IsOneRun(*last) && last->run == usual->run && repeats.stride == int64_t(last->run))
    return Append(spans, {0, repeats.count * repeats.stride});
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
  if (IsRows(pattern)) return {0, {pattern.run, {pattern.axes[0]}}};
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
  constexpr int kLanes = 8, kStep = kLanes * sizeof(uint64_t);
  using Words = uint64_t __attribute__((vector_size(kStep)));
  Words sum = {}, sumOfSums = {};
  const auto absorb = [&](const uint8_t* bytes) {
    Words words;
    std::memcpy(&words, bytes, kStep);
    sum = (sum << 17 | sum >> 47) + words;
    sumOfSums += sum;
  };
  for (const Span* span = begin; span != end; ++span) {
    int64_t at = span->begin;
    for (; at + kStep <= span->end; at += kStep) absorb(base + at);
    if (at == span->end) continue;
    uint8_t tail[kStep] = {};
    std::memcpy(tail, base + at, span->end - at);
    absorb(tail);
  }
  const auto mix = [](uint64_t hash, uint64_t word) {
    return (hash ^ hash >> 32 ^ word) * 0x9e3779b97f4a7c15;
  };
  uint64_t first = 0, second = 0;
  for (int lane = 0; lane < kLanes; ++lane)
    first = mix(first, sum[lane]), second = mix(second, sumOfSums[lane]);
  return mix(mix(first, 0), second);
}

}  // namespace ascendtile
