#include "checker/unwritten.h"

#include <cinttypes>

namespace ascendtile {

void Unwritten::Start() {
  written_.Clear();
  for (auto& origins : origins_) origins.Clear();
  relayed_.reset();
}

void Unwritten::Follow(const Step& step) {
  if (step.instruction.traits & kRelays) return Relay(step);
  bool defined = true;
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    defined = defined && (!Reads(access.mode) || written_.All(access, spans));
  });
  if (!defined) return Spread(step);
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    if (access.mode == Mode::kWrite) written_.Assign(access, spans, true);
  });
}

// Such a result passes through the scalar pipe, but the kernel has not read it, and may yet discard it.
void Unwritten::Relay(const Step& step) {
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    if (Reads(access.mode)) {
      if (relayIsStored_) relayed_.reset();
      if (!relayed_ && !written_.All(access, spans)) relayed_ = OriginOf(step);
    } else if (relayed_) {
      tainted_ = spans;
      Settle(step, access, spans, *relayed_);
    } else {
      written_.Assign(access, spans, true);
    }
    relayIsStored_ = Writes(access.mode);
  });
}

void Unwritten::Spread(const Step& step) {
  const Instruction& instruction = step.instruction;
  if (instruction.traits & kLibrarySync) {
    return step.ForEachAccess([&](const Access& access, const Spans& spans) {
      if (Writes(access.mode)) written_.Assign(access, spans, true);
    });
  }
  const Origin origin = OriginOf(step);
  if (instruction.pipe == PIPE_S) {
    return AddFinding(step, instruction.accesses[0], step.spans[0].front(), origin);
  }
  rehearsal_.Run(step, written_);
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    if (!Writes(access.mode)) return;
    rehearsal_.ListTainted(step, access, spans, tainted_);
    Settle(step, access, spans, origin);
  });
}

// `bytes` counts from the access's address.
Unwritten::Origin Unwritten::Locate(const Step& step, const Access& access, Span bytes) const {
  const Operand& operand = access.operand;
  const bool inGm = operand.space == Space::kGm;
  const int64_t offset = operand.address - (inGm ? stream_.regions[access.region].begin : operand.origin);
  return {step.PartyOf(access),
          operand.space,
          inGm ? access.region : operand.origin,
          {offset + bytes.begin, offset + bytes.end}};
}

Unwritten::Origin Unwritten::OriginOf(const Step& step) {
  std::optional<Origin> origin;
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    if (!Reads(access.mode)) return;
    written_.ForEachGap(access, spans, [&](Span span) {
      if (origin) return;
      origin = Locate(step, access, span);
      const uint64_t begin = access.operand.address + span.begin;
      origins_[int(access.operand.space)].ForEach(
          begin, begin + 1, [&](uint64_t, uint64_t, const Origin& earlier) { origin = earlier; });
    });
  });
  return origin.value_or(Origin{step.PartyOf(step.instruction.accesses[0]), Space::kUb, 0, {0, 0}});
}

void Unwritten::Settle(const Step& step, const Access& access, const Spans& spans, const Origin& origin) {
  written_.Assign(access, spans, true);
  if (tainted_.empty()) return;
  const Span hull{tainted_.front().begin, std::max(tainted_.front().end, tainted_.back().end)};
  const Operand& operand = access.operand;
  if (operand.space == Space::kGm && stream_.regions[access.region].contents != Contents::kFreshWorkspace)
    return AddFinding(step, access, hull, origin);
  written_.Assign(access, tainted_, false);
  origins_[int(operand.space)].Assign(operand.address + hull.begin, operand.address + hull.end, origin);
}

Stretch Unwritten::StretchOf(const Origin& origin) const {
  const Site site = origin.reader.site;
  return {origin.space == Space::kGm ? TensorOf(site, stream_.regions[origin.tensor])
                                     : LocalTensorAt(site, origin.space, origin.tensor),
          origin.bytes.begin, origin.bytes.end};
}

void Unwritten::AddFinding(const Step& step, const Access& access, Span bytes, const Origin& origin) {
  const Instruction& instruction = step.instruction;
  findings_.Add("unwritten", instruction.site, origin.reader.site, step.core.identity().block, [&] {
    const Stretch sink = StretchOf(Locate(step, access, bytes)), source = StretchOf(origin);
    const auto word = [](const Stretch& stretch, const char* name, const char* verb, const char* rest) {
      return Remark{stretch.tensor.site,
                    Format("%s %s bytes %" PRId64 " to %" PRId64 " of %s%s", name, verb, stretch.begin,
                           stretch.end, stretch.tensor.text.c_str(), rest),
                    stretch.tensor.tensor};
    };
    Report report{"uninitialised",
                  Writes(access.mode) ? word(sink, instruction.name, "stores undefined values within", "")
                                      : word(sink, instruction.name, "reads", ", whose value is undefined"),
                  {word(source, origin.reader.name, "reads", ", which nothing has written"),
                   {{}, "on " + step.core.Label()}},
                  access.mode == Mode::kAtomic && origin.space == Space::kGm
                      ? "fill the tensor before the first atomic update"
                      : "write those bytes first, or leave them out of what is read",
                  Severity::kUndefined};
    report.parties = {step.PartyOf(access), origin.reader};
    report.bytes = sink;
    return report;
  });
}

}  // namespace ascendtile
