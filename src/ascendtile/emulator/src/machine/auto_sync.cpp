#include "machine/auto_sync.h"

namespace ascendtile {
namespace {

constexpr uint32_t kTensors = 256;
constexpr pipe_t kPipes[] = {PIPE_V, PIPE_MTE2, PIPE_MTE3};

}  // namespace

AutoSync::AutoSync(uint32_t ubBytes) {
  const uint64_t bits = kTensors + CeilDiv(ubBytes, kBlockBytes);
  const auto make = [&] { return AccessSet{Bitmap(bits), Bitmap(bits)}; };
  for (const pipe_t pipe : kPipes) unseenByScalar_[pipe] = make(), scalarStores_[pipe] = make();
  sinceBarrier_ = make();
}

void AutoSync::Clear() {
  for (const pipe_t pipe : kPipes) unseenByScalar_[pipe].Clear(), scalarStores_[pipe].Clear();
  sinceBarrier_.Clear();
}

AutoSync::Ranges AutoSync::RangesOf(const Instruction& instruction) {
  Ranges ranges;
  for (const Access& access : instruction.Accesses()) {
    Range range{0, 0, access.mode != Mode::kRead};
    if (access.operand.space == Space::kGm) {
      range.begin = access.region % kTensors;
      range.end = range.begin + 1;
    } else if (access.operand.space == Space::kUb) {
      const Span blocks = BlocksOf(instruction, access);
      range.begin = kTensors + blocks.begin, range.end = kTensors + blocks.end;
    }
    if (range.begin < range.end) ranges.items[ranges.count++] = range;
  }
  return ranges;
}

bool AutoSync::AccessSet::ConflictsWith(const Ranges& ranges) const {
  if (read.IsUntouched() && written.IsUntouched()) return false;
  return std::any_of(ranges.items, ranges.items + ranges.count, [&](const Range& range) {
    return written.Any(range.begin, range.end) || (range.writes && read.Any(range.begin, range.end));
  });
}

void AutoSync::AccessSet::Add(const Ranges& ranges) {
  for (const Range* range = ranges.items; range != ranges.items + ranges.count; ++range)
    (range->writes ? written : read).Assign(range->begin, range->end, true);
}

uint32_t AutoSync::Admit(const Instruction& instruction) {
  const pipe_t pipe = instruction.pipe;
  if (instruction.kind == Kind::kBarrier && pipe == PIPE_ALL) Clear();
  if (instruction.kind == Kind::kBarrier && pipe == PIPE_V) sinceBarrier_.Clear();
  if (instruction.kind != Kind::kWork || (instruction.traits & kUncached)) return 0;
  if (pipe != PIPE_S && std::find(std::begin(kPipes), std::end(kPipes), pipe) == std::end(kPipes)) return 0;
  const Ranges ranges = RangesOf(instruction);
  if (!ranges.count) return 0;

  uint32_t awaited = 0;
  const auto await = [&](pipe_t source, AccessSet& pending) {
    if (!pending.ConflictsWith(ranges)) return;
    awaited |= 1 << source;
    pending.Clear();
  };
  if (pipe == PIPE_S) {
    for (const pipe_t other : kPipes) {
      await(other, unseenByScalar_[other]);
      if (ranges.items[0].writes) scalarStores_[other].Add(ranges);
    }
    return awaited;
  }
  await(PIPE_S, scalarStores_[pipe]);
  unseenByScalar_[pipe].Add(ranges);
  if (pipe == PIPE_V && !instruction.isInOrder) {
    await(PIPE_V, sinceBarrier_);
    sinceBarrier_.Add(ranges);
  }
  return awaited;
}

}  // namespace ascendtile
