#include "checker/vector_functions.h"

namespace ascendtile {
namespace {

void Append(Spans& spans, Span span) {
  if (!spans.empty() && spans.back().begin <= span.begin && span.begin <= spans.back().end) {
    spans.back().end = std::max(spans.back().end, span.end);
  } else {
    spans.push_back(span);
  }
}

void Merge(Spans& spans, Spans& merged) {
  std::sort(spans.begin(), spans.end(), [](Span a, Span b) { return a.begin < b.begin; });
  merged.clear();
  for (const Span span : spans) Append(merged, span);
}

}  // namespace

void VectorFunctions::Check(const ExecutionStep& end, const Checks& checks) {
  end_ = &end, checks_ = &checks, flow_ = end.instruction.Params<const Dataflow*>();
  taints_.clear(), origins_.clear();
  for (size_t index = 0; index < flow_->lines.size(); ++index) {
    if (index == summaries_.size()) summaries_.push_back({end.instruction, {}});
    const Dataflow::Line& line = flow_->lines[index];
    Instruction& record = summaries_[index].record;
    record.name = line.name, record.site = line.site, record.accessCount = 1;
    Access& access = record.accesses[0] = {};
    access.operand = {0, 0, 0, Space::kUb, line.calls.dtype};
    access.mode = line.mode(), access.holder = end.core.identity().index,
    access.host = end.core.Memory(Space::kUb);
    summaries_[index].spans.clear();
  }
  FindNeededBytes();
  order_.Start(end.core, *flow_);
  for (uint32_t step = 1; step < flow_->steps.size(); ++step) {
    const Dataflow::Kind kind = flow_->steps[step].kind;
    if (!taints_.empty()) Propagate(step);
    if (kind == Dataflow::kCompute) continue;
    const Dataflow::Move& move = flow_->moves[flow_->steps[step].move];
    if (kind == Dataflow::kBarrier) {
      order_.AddBarrier(step, move);
    } else if (kind != Dataflow::kUndefined) {
      FollowAccess(step);
    } else if (const ByteSet bytes = move.bytes & needed_[step]; bytes.Any()) {
      const Dataflow::Line& line = flow_->lines[flow_->steps[step].line];
      const Party reader{line.site, line.name, PIPE_V, Mode::kRead, end.core.identity(), end.serial};
      SetTaint(step, bytes,
               {reader, Space::kUb, 0, {0, 0}, Unwritten::Origin::kRegister, nullptr, move.loss});
    }
  }
  FindRaces();
}

void VectorFunctions::FindNeededBytes() {
  needed_.assign(flow_->steps.size(), {});
  for (uint32_t step = flow_->steps.size(); --step;) {
    const Dataflow::Step& value = flow_->steps[step];
    if (Dataflow::Stores(value.kind) || value.kind == Dataflow::kScalarLoad)
      needed_[step] = flow_->moves[value.move].bytes;
    if (!needed_[step].Any()) continue;
    for (const Dataflow::Edge *edge = flow_->EdgesBegin(step), *end = flow_->EdgesEnd(step); edge != end;
         ++edge)
      needed_[edge->source] |= bytes_.Backward(*edge, needed_[step]);
  }
}

void VectorFunctions::Propagate(uint32_t step) {
  Taint& taint = taints_[step];
  for (const Dataflow::Edge *edge = flow_->EdgesBegin(step), *end = flow_->EdgesEnd(step); edge != end;
       ++edge) {
    const Taint& source = taints_[edge->source];
    if (!source.bytes.Any()) continue;
    if (!taint.bytes.Any()) taint.origin = source.origin;
    taint.bytes |= bytes_.Forward(*edge, source.bytes) & needed_[step];
  }
}

void VectorFunctions::SetTaint(uint32_t step, const ByteSet& bytes, const Unwritten::Origin& origin) {
  taints_.resize(flow_->steps.size());
  taints_[step] = {taints_[step].bytes | bytes, uint32_t(origins_.size())};
  origins_.push_back(origin);
}

ExecutionStep VectorFunctions::StepOf(const Instruction& record, const Spans& spans) const {
  return {end_->core, record, &spans, end_->clock, end_->agent, end_->epoch, end_->serial};
}

void VectorFunctions::FollowAccess(uint32_t step) {
  const Dataflow::Step& access = flow_->steps[step];
  const Dataflow::Move& move = flow_->moves[access.move];
  Summary& line = summaries_[access.line];
  spans_.clear();
  flow_->ForEachSpan(move, move.bytes & needed_[step], [&](uint32_t, Span span) { Append(spans_, span); });
  Operand& operand = line.record.accesses[0].operand;
  if (!spans_.empty()) {
    // A pointer does not say which tensor it came from, so each call is taken to start in its own.
    const uint64_t first = spans_.front().begin;
    const uint64_t end = move.laneWidth ? spans_.front().end : spans_.back().end;
    const std::optional<uint64_t> buffer =
        checks_->overruns.FollowPointer(end_->core, line.record, first, end);
    if (buffer) operand.origin = *buffer;
    if (!buffer && (line.spans.empty() || first < operand.origin)) operand.origin = first;
  }
  order_.AddAccess(step, spans_, operand.origin);
  if (spans_.empty()) return;
  for (const Span span : spans_) Append(line.spans, span);
  const ExecutionStep alone = StepOf(line.record, spans_);
  Dataflow::Stores(access.kind) ? FollowStore(step, alone) : FollowLoad(step, alone);
}

void VectorFunctions::FollowLoad(uint32_t step, const ExecutionStep& load) {
  Unwritten& unwritten = checks_->unwritten;
  const Access& access = load.instruction.accesses[0];
  if (unwritten.written().All(access, spans_)) return;
  if (flow_->steps[step].kind == Dataflow::kScalarLoad)
    return unwritten.AddFinding(load, access, spans_.front(), unwritten.OriginOf(load));
  const Dataflow::Move& move = flow_->moves[flow_->steps[step].move];
  ByteSet undefined{};
  flow_->ForEachSpan(move, move.bytes & needed_[step], [&](uint32_t byte, Span span) {
    tainted_.assign(1, span);
    unwritten.written().ForEachGap(access, tainted_, [&](Span gap) {
      undefined |=
          ByteSet::Prefix(byte + gap.end - span.begin) & ~ByteSet::Prefix(byte + gap.begin - span.begin);
    });
  });
  SetTaint(step, undefined, unwritten.OriginOf(load));
}

void VectorFunctions::FollowStore(uint32_t step, const ExecutionStep& store) {
  const Dataflow::Move& move = flow_->moves[flow_->steps[step].move];
  if (move.loss) return checks_->unwritten.Lose(store, spans_, *move.loss);
  checks_->unwritten.written().Assign(store.instruction.accesses[0], spans_, true);
  if (taints_.empty() || !taints_[step].bytes.Any()) return;
  tainted_.clear();
  flow_->ForEachSpan(move, taints_[step].bytes, [&](uint32_t, Span span) { Append(tainted_, span); });
  checks_->unwritten.Spoil(store.instruction.accesses[0], tainted_, origins_[taints_[step].origin]);
}

void VectorFunctions::FindRaces() {
  for (size_t index = 0; index < flow_->lines.size(); ++index) {
    Summary& line = summaries_[index];
    if (line.spans.empty()) continue;
    Merge(line.spans, spans_);
    uint64_t& origin = line.record.accesses[0].operand.origin;
    origin = std::min<uint64_t>(origin, spans_.front().begin);
    const ExecutionStep step = StepOf(line.record, spans_);
    checks_->races.Compare(step);
    checks_->races.Record(step);
    checks_->races.NoteReads(step);
  }
}

}  // namespace ascendtile
