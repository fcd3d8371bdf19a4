#include "checker/lost_bytes.h"

#include <cmath>

#include "checker/gm_races.h"

namespace ascendtile {
namespace {

// An infinity or a NaN is never listed, since it gives the same result here as on the chip.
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
struct TailUse {
  uint64_t stored = 0, read = 0;
};

// Whether a write may be the kernel's own way to move the tail. An earlier large write by the same core is
// not, since the tail was meant to replace its data. Nor can another core's write replace an atomic update.
bool MovesTail(const GmAccess& write, const DroppedTail& tail) {
  if (write.block != tail.copy.core.block || write.core() != tail.copy.core.index)
    return tail.copy.mode != Mode::kAtomic;
  const GmLog::Form& form = *write.form;
  return write.entry->serial > tail.copy.serial ||
         (form.pattern.run <= kBlockBytes && form.mode == tail.copy.mode);
}

// `tails` are in the order of their addresses.
void Replay(const GmAccess& access, const std::vector<DroppedTail>& tails, std::vector<TailUse>& uses) {
  const Simplified bytes = access.log->PatternOf(*access.entry);
  ForEachSpan(bytes.pattern, access.entry->address + bytes.offset, [&](Span span) {
    auto tail = std::partition_point(tails.begin(), tails.end(), [&](const DroppedTail& each) {
      return int64_t(each.address + kBlockBytes) <= span.begin;
    });
    for (; tail != tails.end() && int64_t(tail->address) < span.end; ++tail) {
      const auto before = [&](int64_t address) {
        return LowBits(std::clamp<int64_t>(address - tail->address, 0, tail->bytes));
      };
      const uint64_t touched = before(span.end) & ~before(span.begin);
      TailUse& use = uses[tail - tails.begin()];
      if (!Writes(access.form->mode)) {
        use.read |= touched;
      } else if (MovesTail(access, *tail)) {
        use.stored |= touched;
      }
    }
  });
}

}  // namespace

bool LostBytes::WasMovedFirst(const Access& dst, const Access& src) const {
  const auto overlaps = [&](SmallWrite write) {
    return write.begin < dst.host + dst.pattern.run && dst.host < write.end;
  };
  return std::any_of(std::begin(smallWrites_), std::end(smallWrites_), overlaps) &&
         !std::memcmp(dst.host, src.host, dst.pattern.run);
}

void LostBytes::Add(const ExecutionStep& step, Unwritten& unwritten, std::vector<DroppedTail>& tails) {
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
        tails.push_back({dst.operand.address, bytes, dst.region, step.PartyOf(dst.mode), params.loss});
      }
  }
  unwritten.Lose(step, lost_, *params.loss);
}

void FindLostTails(std::vector<DroppedTail> tails, const std::vector<const GmLog*>& logs,
                   const Stream& stream, Findings& findings) {
  if (tails.empty()) return;
  std::stable_sort(tails.begin(), tails.end(), [](auto& a, auto& b) { return a.address < b.address; });
  std::vector<TailUse> uses(tails.size());
  ForEachAccess(logs, [&](const GmAccess& access) { Replay(access, tails, uses); });
  for (size_t at = 0; at < tails.size(); ++at) {
    const DroppedTail& tail = tails[at];
    const Region& region = stream.regions[tail.region];
    // The caller reads all of a tensor, but of a workspace only the kernel reads anything.
    const uint64_t needed =
        region.contents == Contents::kFreshWorkspace ? uses[at].read : LowBits(tail.bytes);
    const LaneMask lost{{needed & ~uses[at].stored, 0}};
    if (!lost.End()) continue;
    findings.Add("tail", tail.copy.site, {}, tail.copy.core.block, [&] {
      const int64_t offset = tail.address - region.begin;
      const ByteRange bytes{TensorOf(tail.copy.site, region), offset + __builtin_ctzll(lost.words[0]),
                            offset + lost.End()};
      return DescribeLoss(*tail.loss, tail.copy, bytes, {{}, "nothing else stores them"});
    });
  }
}

}  // namespace ascendtile
