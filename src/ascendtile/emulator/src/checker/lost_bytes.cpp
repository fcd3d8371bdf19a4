#include "checker/lost_bytes.h"

#include <cmath>

namespace ascendtile {
namespace {

// An infinity or a NaN gives the same here as on the chip.
void ListOutside(const Access& src, const LossParams& params, Spans& spans) {
  const int64_t size = Bytes(src.operand.dtype);
  for (int64_t at = 0; at < int64_t(src.pattern.run); at += size) {
    const float value = params.load(src.host + at);
    if (!std::isfinite(value) || (value >= params.domain.low && value <= params.domain.high)) continue;
    if (spans.empty() || spans.back().end != at) spans.push_back({at, at});
    spans.back().end += size;
  }
}

// What the rest of the launch did to a tail, with a bit for each byte.
struct Fate {
  uint64_t stored = 0, read = 0;
};

// Whether a write can be how the kernel moves the tail. What the same core wrote there before, in a large
// piece, is what the tail was to replace. Another core's sum is no part of this core's.
bool StandsIn(const DroppedTail& tail, const GmLog::Form& form, const GmLog::Entry& entry, int32_t block) {
  const bool sameCore = block == tail.copy.core.block && CoreIndex(form.agent) == tail.copy.core.index;
  if (!sameCore) return tail.copy.mode != Mode::kAtomic;
  return entry.serial > tail.copy.serial || (form.pattern.run <= kBlockBytes && form.mode == tail.copy.mode);
}

// `tails` are in the order of their addresses.
void Replay(const GmLog& log, const std::vector<DroppedTail>& tails, std::vector<Fate>& fates) {
  const auto& chapters = log.chapters();
  for (size_t at = 0, chapter = 0; at < log.entries().size(); ++at) {
    while (chapter + 1 < chapters.size() && chapters[chapter + 1].begin <= at) ++chapter;
    const GmLog::Entry& entry = log.entries()[at];
    const GmLog::Form& form = log.FormOf(entry);
    const Simplified bytes = log.PatternOf(entry);
    ForEachSpan(bytes.pattern, entry.address + bytes.offset, [&](Span span) {
      auto tail = std::partition_point(tails.begin(), tails.end(), [&](const DroppedTail& each) {
        return int64_t(each.address + kBlockBytes) <= span.begin;
      });
      for (; tail != tails.end() && int64_t(tail->address) < span.end; ++tail) {
        const auto before = [&](int64_t address) {
          return LaneMask::Prefix(std::clamp<int64_t>(address - tail->address, 0, tail->bytes)).words[0];
        };
        const uint64_t touched = before(span.end) & ~before(span.begin);
        Fate& fate = fates[tail - tails.begin()];
        if (!Writes(form.mode)) {
          fate.read |= touched;
        } else if (StandsIn(*tail, form, entry, chapters[chapter].block)) {
          fate.stored |= touched;
        }
      }
    });
  }
}

}  // namespace

bool LostBytes::WasMovedFirst(const Access& dst, const Access& src) const {
  const auto meets = [&](SmallWrite write) {
    return write.begin < dst.host + dst.pattern.run && dst.host < write.end;
  };
  return std::any_of(std::begin(smallWrites_), std::end(smallWrites_), meets) &&
         !std::memcmp(dst.host, src.host, dst.pattern.run);
}

void LostBytes::Add(const Step& step, Unwritten& unwritten, std::vector<DroppedTail>& tails) {
  const LossParams& params = step.instruction.Params<LossParams>();
  const Access &dst = step.instruction.accesses[0], &src = step.instruction.accesses[1];
  lost_.clear();
  switch (params.scope) {
    case LossParams::kAll:
      lost_ = step.spans[0];
      break;
    case LossParams::kOutsideDomain:
      ListOutside(src, params, lost_);
      return unwritten.LoseWritten(step, lost_, *params.loss);
    case LossParams::kUncopied:
      if (dst.operand.space != Space::kGm) {
        if (!WasMovedFirst(dst, src)) lost_ = step.spans[0];
      } else if (const uint32_t bytes = unwritten.DataBytes(src)) {
        tails.push_back({dst.operand.address, bytes, dst.region, step.PartyOf(dst), params.loss});
      }
  }
  unwritten.Lose(step, lost_, *params.loss);
}

void FindLostTails(std::vector<DroppedTail> tails, const std::vector<const GmLog*>& logs,
                   const Stream& stream, Findings& findings) {
  if (tails.empty()) return;
  std::stable_sort(tails.begin(), tails.end(), [](auto& a, auto& b) { return a.address < b.address; });
  std::vector<Fate> fates(tails.size());
  for (const GmLog* log : logs) Replay(*log, tails, fates);
  for (size_t at = 0; at < tails.size(); ++at) {
    const DroppedTail& tail = tails[at];
    const Region& region = stream.regions[tail.region];
    // The caller reads all of a tensor, but of a workspace only the kernel reads anything.
    const uint64_t needed =
        region.contents == Contents::kFreshWorkspace ? fates[at].read : LaneMask::Prefix(tail.bytes).words[0];
    const LaneMask lost{{needed & ~fates[at].stored, 0}};
    if (!lost.End()) continue;
    findings.Add("tail", tail.copy.site, {}, tail.copy.core.block, [&] {
      const int64_t offset = tail.address - region.begin;
      const Stretch bytes{TensorOf(tail.copy.site, region), offset + __builtin_ctzll(lost.words[0]),
                          offset + lost.End()};
      return DescribeLoss(*tail.loss, tail.copy, bytes, {{}, "nothing else stores them"});
    });
  }
}

}  // namespace ascendtile
