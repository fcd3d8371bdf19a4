#include "checker/unwritten.h"

namespace ascendtile {

Report DescribeLoss(const Loss& loss, const Party& call, const ByteRange& bytes, Remark sequel) {
  const Remark cause = bytes.Word(call.name, loss.verb, loss.reason);
  return {loss.kind, cause, {std::move(sequel), On(call.core)}, loss.remedy, Severity::kUndefined,
          {call},    bytes};
}

void Unwritten::Memories::Clear() {
  written.Clear();
  for (auto& ofCore : origins) {
    for (auto& each : ofCore) each.Clear();
  }
}

void Unwritten::Start() {
  relayed_.reset();
  std::fill_n(registers_, kPipeRegisters, Register{});
  RegisterOf(PipeRegister::kCompareMask).undefined = LaneMask::Prefix(128);
}

void Unwritten::Follow(const ExecutionStep& step) {
  if (step.instruction.traits & kProbes) return;
  if (step.instruction.traits & kRelays) return Relay(step);
  bool defined = !RegisterOf(step.instruction.uses).undefined.End();
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    defined = defined && (!Reads(access.mode) || written_.All(access, spans));
  });
  defined ? Define(step) : Propagate(step);
  if (step.instruction.traits & kPadsAtRandom) MarkPadding(step);
}

void Unwritten::Define(const ExecutionStep& step) {
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    if (access.mode == Mode::kWrite) written_.Assign(access, spans, true);
  });
  RegisterOf(step.instruction.sets).undefined = {};
}

void Unwritten::MarkPadding(const ExecutionStep& step) {
  const Access &dst = step.instruction.accesses[0], &src = step.instruction.accesses[1];
  const int64_t left = step.instruction.Params<Padding>().left * Bytes(dst.operand.dtype);
  const int64_t right = left + src.pattern.run;
  tainted_.clear();
  ForEachRun(step.instruction, dst, [&](int64_t row, int64_t bytes) {
    if (left) tainted_.push_back({row, row + left});
    if (right < bytes) tainted_.push_back({row + right, row + bytes});
  });
  Origin origin = Locate(step, dst, tainted_.front());
  origin.cause = Origin::kPadding;
  Settle(step, dst, {}, origin);
}

void Unwritten::Lose(const ExecutionStep& step, const Spans& spans, const Loss& loss) {
  const Access& access = step.instruction.accesses[0];
  written_.Assign(access, spans, false);
  for (const Span span : spans) {
    Origin origin = Locate(step, access, span);
    origin.loss = &loss;
    const uint64_t address = access.operand.address;
    OriginsOf(access).Assign(address + span.begin, address + span.end, origin);
  }
}

void Unwritten::Spoil(const Access& access, const Spans& spans, const Origin& origin) {
  written_.Assign(access, spans, false);
  const uint64_t address = access.operand.address;
  for (const Span span : spans) OriginsOf(access).Assign(address + span.begin, address + span.end, origin);
}

void Unwritten::LoseWritten(const ExecutionStep& step, const Spans& spans, const Loss& loss) {
  Spans defined;
  for (Span rest : spans) {
    written_.ForEachGap(step.instruction.accesses[0], {rest}, [&](Span gap) {
      if (rest.begin < gap.begin) defined.push_back({rest.begin, gap.begin});
      rest.begin = gap.end;
    });
    if (rest.size()) defined.push_back(rest);
  }
  Lose(step, defined, loss);
}

uint32_t Unwritten::DataBytes(const Access& access) {
  int64_t end = access.pattern.run;
  written_.ForEachGap(access, {{0, end}}, [&](Span gap) {
    bool wasLost = false;
    const uint64_t begin = access.operand.address + gap.begin;
    OriginsOf(access).ForEach(begin, begin + 1,
                              [&](uint64_t, uint64_t, const Origin& origin) { wasLost = origin.loss; });
    if (gap.end == end && !wasLost) end = gap.begin;
  });
  return end;
}

// A library call's result passes through the scalar pipe, but the kernel has not read it, and may yet discard
// it.
void Unwritten::Relay(const ExecutionStep& step) {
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
  if (step.instruction.sets != PipeRegister::kNone)
    RegisterOf(step.instruction.sets) = {LaneMask::Prefix(relayed_ ? 128 : 0), relayed_};
}

void Unwritten::Propagate(const ExecutionStep& step) {
  const Instruction& instruction = step.instruction;
  if (instruction.traits & kLibrarySync) {
    return step.ForEachAccess([&](const Access& access, const Spans& spans) {
      if (Writes(access.mode)) written_.Assign(access, spans, true);
    });
  }
  const Origin origin = OriginOf(step);
  // Neither scalar code nor a thread's is followed any further.
  if (instruction.pipe == PIPE_S || instruction.part == FunctionPart::kThreads) {
    if (instruction.accessCount)
      return AddFinding(step, instruction.accesses[0], step.spans[0].front(), origin);
    return findings_.Add("unwritten", instruction.site, origin.reader.site, step.core.identity().block, [&] {
      return Describe(
          step, {instruction.site, Format("%s reads a result that is undefined", instruction.name)}, origin);
    });
  }
  probe_.Run(step, written_, RegisterOf(instruction.uses).undefined);
  if (instruction.sets != PipeRegister::kNone) RegisterOf(instruction.sets) = {probe_.TaintedBits(), origin};
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    if (!Writes(access.mode)) return;
    probe_.ListTainted(step, access, spans, tainted_);
    Settle(step, access, spans, origin);
  });
}

// `bytes` counts from the access's address.
Unwritten::Origin Unwritten::Locate(const ExecutionStep& step, const Access& access, Span bytes) const {
  const Operand& operand = access.operand;
  const bool inGm = operand.space == Space::kGm;
  const int64_t offset = operand.address - (inGm ? stream_.regions[access.region].begin : operand.origin);
  return {step.PartyOf(access.mode),
          operand.space,
          inGm ? access.region : operand.origin,
          {offset + bytes.begin, offset + bytes.end}};
}

Unwritten::Origin Unwritten::OriginOf(const ExecutionStep& step) {
  std::optional<Origin> origin;
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    if (!Reads(access.mode)) return;
    written_.ForEachGap(access, spans, [&](Span span) {
      if (origin) return;
      origin = Locate(step, access, span);
      const uint64_t begin = access.operand.address + span.begin;
      OriginsOf(access).ForEach(begin, begin + 1,
                                [&](uint64_t, uint64_t, const Origin& earlier) { origin = earlier; });
    });
  });
  if (!origin) origin = RegisterOf(step.instruction.uses).origin;
  return origin ? *origin : Origin{step.PartyOf(Mode::kRead), Space::kUb, 0, {0, 0}, Origin::kUnsetMask};
}

void Unwritten::Settle(const ExecutionStep& step, const Access& access, const Spans& spans,
                       const Origin& origin) {
  written_.Assign(access, spans, true);
  if (tainted_.empty()) return;
  const Span hull{tainted_.front().begin, std::max(tainted_.front().end, tainted_.back().end)};
  const Operand& operand = access.operand;
  if (operand.space == Space::kGm && stream_.regions[access.region].contents != Contents::kFreshWorkspace) {
    AddFinding(step, access, hull, origin);
    if (!AwaitsFetch(access, origin)) return;
  }
  written_.Assign(access, tainted_, false);
  OriginsOf(access).Assign(operand.address + hull.begin, operand.address + hull.end, origin);
}

// A program does not say which of its allocations are workspaces, and those are often sent padding. Programs
// also run kernels on memory that they never filled, and look at none or a part of the result.
bool Unwritten::AwaitsFetch(const Access& access, const Origin& origin) const {
  return Writes(access.mode) && !origin.loss && access.operand.space == Space::kGm &&
         stream_.regions[access.region].contents == Contents::kAllocated;
}

ByteRange Unwritten::RangeOf(const Origin& origin) const {
  const Site site = origin.reader.site;
  return {origin.space == Space::kGm ? TensorOf(site, stream_.regions[origin.tensor])
                                     : LocalTensorAt(site, origin.space, origin.tensor),
          origin.bytes.begin, origin.bytes.end};
}

void Unwritten::AddFinding(const ExecutionStep& step, const Access& access, Span bytes,
                           const Origin& origin) {
  const Instruction& instruction = step.instruction;
  // One line may store to a workspace and to an output, and only the second is ever fetched.
  const char* const topic = AwaitsFetch(access, origin) ? stream_.regions[access.region].name : "unwritten";
  findings_.Add(topic, instruction.site, origin.reader.site, step.core.identity().block, [&] {
    const ByteRange sink = RangeOf(Locate(step, access, bytes));
    const Remark cause = Writes(access.mode)
                             ? sink.Word(instruction.name, "stores undefined values within")
                             : sink.Word(instruction.name, "reads", ", whose value is undefined");
    Report report = Describe(step, cause, origin);
    if (origin.loss) return report;
    if (access.mode == Mode::kAtomic && origin.space == Space::kGm)
      report.remedy = "fill the tensor before the first atomic update";
    report.parties[0] = step.PartyOf(access.mode);
    report.bytes = sink;
    report.awaitsFetch = AwaitsFetch(access, origin);
    return report;
  });
}

Report Unwritten::Describe(const ExecutionStep& step, Remark cause, const Origin& origin) const {
  const Party& reader = origin.reader;
  if (origin.loss) return DescribeLoss(*origin.loss, reader, RangeOf(origin), std::move(cause));
  Report report{ErrorKind::kUninitialised, std::move(cause)};
  if (origin.cause == Origin::kUnsetMask) {
    report.notes = {{reader.site, Format("%s reads the compare mask, which nothing has set", reader.name)}};
    report.remedy = "call Compare or SetCmpMask first";
  } else if (origin.cause == Origin::kRegister) {
    report.kind = origin.flaw->kind;
    report.notes = {{reader.site, Format("%s %s%s", reader.name, origin.flaw->verb, origin.flaw->reason)}};
    report.remedy = origin.flaw->remedy;
  } else if (origin.cause == Origin::kPadding) {
    report.notes = {RangeOf(origin).Word(reader.name, "pads", " with arbitrary values")};
    report.remedy = "set isPad and a paddingValue, or leave the padding out of what is read";
  } else {
    report.notes = {RangeOf(origin).Word(reader.name, "reads", ", which nothing has written")};
    report.remedy = "write those bytes first, or leave them out of what is read";
  }
  if (reader.core.index != step.core.identity().index) report.notes[0].text += ", on " + Name(reader.core);
  report.notes.push_back(On(step.core.identity()));
  report.severity = Severity::kUndefined;
  report.parties = {step.PartyOf(Mode::kRead), reader};
  return report;
}

}  // namespace ascendtile
