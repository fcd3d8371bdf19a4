#include "checker/function_order.h"

#include "checker/race.h"

namespace ascendtile {
namespace {

constexpr const char* kMemTypes[] = {"VEC_LOAD", "VEC_STORE", "SCALAR_LOAD", "SCALAR_STORE"};

bool IsScalar(int kind) { return kind >= Dataflow::kScalarLoad; }

}  // namespace

void FunctionOrder::Start(const Core& core, const Dataflow& flow) {
  core_ = &core, flow_ = &flow;
  for (auto& past : past_) past.clear();
  for (Bitmap& bits : touched_) {
    if (!bits) bits = Bitmap(core.Capacity(Space::kUb));
    bits.Clear();
  }
  std::memset(barriers_, 0, sizeof(barriers_));
  storesBefore_.assign(flow.steps.size(), 0);
  spans_.clear();
}

void FunctionOrder::AddBarrier(uint32_t step, const Dataflow::Move& barrier) {
  for (int earlier = 0; earlier < Dataflow::kAccessKinds; ++earlier) {
    for (int later = 0; later < Dataflow::kAccessKinds; ++later) {
      if (barrier.earlier >> earlier & barrier.later >> later & 1) barriers_[earlier][later] = step;
    }
  }
}

void FunctionOrder::AddAccess(uint32_t step, const Spans& spans, uint32_t origin) {
  const Dataflow::Step& access = flow_->steps[step];
  const bool stores = Dataflow::Stores(access.kind);
  if (!stores) storesBefore_[step] = barriers_[Dataflow::kStore][access.kind];
  if (spans.empty()) return;
  Past now{step, origin, spans.front(), spans_.size(), spans_.size() + spans.size()};
  for (const Span span : spans) {
    now.extent = {std::min(now.extent.begin, span.begin), std::max(now.extent.end, span.end)};
    spans_.push_back(span);
  }
  const bool isHarmless = stores && flow_->moves[access.move].changesNothing;
  for (int kind = 0; kind < Dataflow::kAccessKinds && !isHarmless; ++kind) {
    if (!(stores || Dataflow::Stores(kind)) || (IsScalar(kind) && IsScalar(access.kind))) continue;
    uint32_t ordered = barriers_[kind][access.kind];
    if (stores && !Dataflow::Stores(kind)) ordered = std::max(ordered, access.lastLoad);
    if (stores && kind == Dataflow::kStore) ordered = std::max(ordered, storesBefore_[access.lastLoad]);
    const auto isTouched = [&](Span span) { return touched_[kind].Any(span.begin, span.end); };
    if (!past_[kind].empty() && past_[kind].back().step > ordered &&
        std::any_of(spans.begin(), spans.end(), isTouched))
      Compare(now, kind, ordered);
  }
  for (const Span span : spans) touched_[access.kind].Assign(span.begin, span.end, true);
  past_[access.kind].push_back(now);
}

// Only the latest rival is reported.
void FunctionOrder::Compare(const Past& later, int kind, uint32_t ordered) {
  const auto holderOf = [&](const Past& access) {
    return flow_->moves[flow_->steps[access.step].move].holder;
  };
  for (auto earlier = past_[kind].rbegin(); earlier != past_[kind].rend() && earlier->step > ordered;
       ++earlier) {
    const std::optional<Span> bytes = Overlap(*earlier, later);
    if (!bytes) continue;
    if (!holderOf(later) || holderOf(later) != holderOf(*earlier)) AddFinding(*earlier, later, *bytes);
    // If this is a load, a store of its value is not to be reported as well.
    if (kind == Dataflow::kStore) storesBefore_[later.step] = earlier->step;
    return;
  }
}

std::optional<Span> FunctionOrder::Overlap(const Past& first, const Past& second) const {
  if (first.extent.end <= second.extent.begin || second.extent.end <= first.extent.begin) return std::nullopt;
  for (size_t a = first.firstSpan; a < first.endSpan; ++a) {
    for (size_t b = second.firstSpan; b < second.endSpan; ++b) {
      const Span both{std::max(spans_[a].begin, spans_[b].begin), std::min(spans_[a].end, spans_[b].end)};
      if (both.begin < both.end) return both;
    }
  }
  return std::nullopt;
}

void FunctionOrder::AddFinding(const Past& earlier, const Past& later, Span bytes) {
  const auto partyOf = [&](const Past& access) {
    const Dataflow::Line& line = flow_->lines[flow_->steps[access.step].line];
    return Party{line.site, line.name, PIPE_V, line.mode(), core_->identity()};
  };
  const Party first = partyOf(earlier), second = partyOf(later);
  const auto describe = [&] {
    const ByteRange range{LocalTensorAt(second.site, Space::kUb, later.origin), bytes.begin - later.origin,
                          bytes.end - later.origin};
    const std::string harm =
        Format(", which the same vector function may still be %s", Verb(first.mode, true));
    const std::string rival =
        Format("%s %s them here, and no LocalMemBar orders the two", first.name, Verb(first.mode));
    return Report{
        ErrorKind::kRace,
        range.Word(second.name, Verb(second.mode), harm),
        {{first.site, rival}, On(second.core)},
        Format("put LocalMemBar<MemType::%s, MemType::%s>() before this line",
               kMemTypes[flow_->steps[earlier.step].kind], kMemTypes[flow_->steps[later.step].kind]),
        Severity::kUndefined,
        {second, first},
        range};
  };
  if (second.mode == Mode::kRead)
    return findings_.Add("barrier", second.site, first.site, second.core.block, describe);
  findings_.AddLatent("barrier", second.site, first.site, second.core.block, describe);
}

}  // namespace ascendtile
