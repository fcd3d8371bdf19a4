#include "checker/unwritten.h"

#include <cinttypes>

#include "machine/detour.h"

namespace ascendtile {
namespace {

// In every type: NaN or -1, then a huge positive value and a huge negative one. Copies and products show
// any two apart; minima, maxima and comparisons need all three.
constexpr uint8_t kPoisons[] = {0xff, 0x7b, 0xf4};

size_t TotalBytes(const Spans& spans) {
  size_t total = 0;
  for (const Span span : spans) total += span.size();
  return total;
}

}  // namespace

void Unwritten::Start() {
  for (Bitmap& bits : local_) bits.Clear();
  for (auto& origins : origins_) origins.Clear();
  relayed_.reset();
}

Unwritten::Shadow Unwritten::ShadowOf(const Access& access) {
  if (access.operand.space == Space::kGm) {
    Bitmap& bits = gm_[access.region];
    return {bits ? &bits : nullptr, access.operand.address - stream_.regions[access.region].begin};
  }
  Bitmap& bits = local_[int(access.operand.space)];
  if (!bits) bits = Bitmap(stream_.chip.bytes[int(access.operand.space)]);
  return {&bits, access.operand.address};
}

bool Unwritten::IsWritten(const Access& access, const Spans& spans) {
  const Shadow shadow = ShadowOf(access);
  return !shadow.bits || std::all_of(spans.begin(), spans.end(), [&](Span span) {
    return shadow.bits->All(shadow.base + span.begin, shadow.base + span.end);
  });
}

void Unwritten::MarkWritten(const Access& access, const Spans& spans) {
  const Shadow shadow = ShadowOf(access);
  if (!shadow.bits) return;
  for (const Span span : spans) shadow.bits->Assign(shadow.base + span.begin, shadow.base + span.end, true);
}

template <typename Visit>
void Unwritten::ForEachUnwritten(const Access& access, const Spans& spans, Visit visit) {
  const Shadow shadow = ShadowOf(access);
  if (!shadow.bits) return;
  for (const Span span : spans) {
    const uint64_t end = shadow.base + span.end;
    for (uint64_t at = shadow.base + span.begin; (at = shadow.bits->Find(at, end, false)) < end;) {
      const uint64_t stop = shadow.bits->Find(at, end, true);
      visit(Span{int64_t(at - shadow.base), int64_t(stop - shadow.base)});
      at = stop;
    }
  }
}

void Unwritten::Follow(const Step& step) {
  if (step.instruction.traits & kRelays) return Relay(step);
  bool defined = true;
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    defined = defined && (!Reads(access.mode) || IsWritten(access, spans));
  });
  if (!defined) return Spread(step);
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    if (access.mode == Mode::kWrite) MarkWritten(access, spans);
  });
}

// Such a result passes through the scalar pipe, but the kernel has not read it, and may yet discard it.
void Unwritten::Relay(const Step& step) {
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    if (Reads(access.mode)) {
      if (relayIsStored_) relayed_.reset();
      if (!relayed_ && !IsWritten(access, spans)) relayed_ = OriginOf(step);
    } else if (relayed_) {
      tainted_ = spans;
      Settle(step, access, spans, *relayed_);
    } else {
      MarkWritten(access, spans);
    }
    relayIsStored_ = Writes(access.mode);
  });
}

void Unwritten::Spread(const Step& step) {
  const Instruction& instruction = step.instruction;
  if (instruction.traits & kLibrarySync) {
    return step.ForEachAccess([&](const Access& access, const Spans& spans) {
      if (Writes(access.mode)) MarkWritten(access, spans);
    });
  }
  const Origin origin = OriginOf(step);
  if (instruction.pipe == PIPE_S) {
    return Report(step, instruction.accesses[0], step.spans[0].front(), origin);
  }
  const bool exact = Rehearse(step);
  const uint8_t* changes = changes_.data();
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    if (!Writes(access.mode)) return;
    exact ? ListTainted(step, access, spans, changes) : void(tainted_ = spans);
    Settle(step, access, spans, origin);
    changes += TotalBytes(spans);
  });
}

Unwritten::Origin Unwritten::OriginOf(const Step& step) {
  std::optional<Origin> origin;
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    if (!Reads(access.mode)) return;
    const Operand& operand = access.operand;
    ForEachUnwritten(access, spans, [&](Span span) {
      if (origin) return;
      const uint64_t begin = operand.address + span.begin;
      const bool inGm = operand.space == Space::kGm;
      const int64_t offset = begin - (inGm ? stream_.regions[access.region].begin : operand.origin);
      origin = {step.PartyOf(access),
                operand.space,
                inGm ? access.region : operand.origin,
                {offset, offset + int64_t(span.size())}};
      origins_[int(operand.space)].ForEach(
          begin, begin + 1, [&](uint64_t, uint64_t, const Origin& earlier) { origin = earlier; });
    });
  });
  return origin.value_or(Origin{step.PartyOf(step.instruction.accesses[0]), Space::kUb, 0, {0, 0}});
}

// Runs the instruction with different poisons in the unwritten bytes, notes which bits of its results
// change, and puts everything back. That needs no knowledge of what the instruction does.
bool Unwritten::Rehearse(const Step& step) {
  Instruction trial = step.instruction;
  std::unique_ptr<uint8_t[]> detours[Instruction::kMaxAccesses];
  bool spoiled[Instruction::kMaxAccesses];
  saved_.clear();
  for (int index = 0; index < trial.accessCount; ++index) {
    Access& access = trial.accesses[index];
    spoiled[index] = Writes(access.mode) || !IsWritten(access, step.spans[index]);
    if (!spoiled[index]) continue;
    for (const Span span : step.spans[index])
      saved_.insert(saved_.end(), access.host + span.begin, access.host + span.end);
    if (access.operand.space == Space::kGm) detours[index] = Detour(trial, access);
  }
  const auto restore = [&] {
    const uint8_t* from = saved_.data();
    for (int index = 0; index < trial.accessCount; ++index) {
      if (!spoiled[index]) continue;
      for (const Span span : step.spans[index]) {
        std::memcpy(trial.accesses[index].host + span.begin, from, span.size());
        from += span.size();
      }
    }
  };
  const Step rehearsal{step.core, trial, step.spans, step.clock};
  bool passed = true;
  for (int round = 0; round < (trial.pipe == PIPE_V ? 3 : 2) && passed; ++round) {
    restore();
    rehearsal.ForEachAccess([&](const Access& access, const Spans& spans) {
      if (!Reads(access.mode)) return;
      ForEachUnwritten(access, spans, [&](Span span) {
        std::memset(access.host + span.begin, kPoisons[round], span.size());
      });
    });
    passed = step.core.Rehearse(trial);
    round ? NoteChanges(rehearsal) : NoteFirstResult(rehearsal);
  }
  restore();
  return passed;
}

void Unwritten::NoteFirstResult(const Step& rehearsal) {
  firstResult_.clear();
  rehearsal.ForEachAccess([&](const Access& access, const Spans& spans) {
    if (!Writes(access.mode)) return;
    for (const Span span : spans)
      firstResult_.insert(firstResult_.end(), access.host + span.begin, access.host + span.end);
  });
  changes_.assign(firstResult_.size(), 0);
}

void Unwritten::NoteChanges(const Step& rehearsal) {
  // Clang drops `aligned` from a `using`.
  typedef uint8_t Bytes __attribute__((vector_size(32), aligned(1), may_alias));
  size_t done = 0;
  rehearsal.ForEachAccess([&](const Access& access, const Spans& spans) {
    if (!Writes(access.mode)) return;
    for (const Span span : spans) {
      const uint8_t *now = access.host + span.begin, *first = &firstResult_[done];
      uint8_t* changes = &changes_[done];
      size_t at = 0;
      for (; at + sizeof(Bytes) <= span.size(); at += sizeof(Bytes)) {
        *reinterpret_cast<Bytes*>(changes + at) |=
            *reinterpret_cast<const Bytes*>(now + at) ^ *reinterpret_cast<const Bytes*>(first + at);
      }
      for (; at < span.size(); ++at) changes[at] |= now[at] ^ first[at];
      done += span.size();
    }
  });
}

// An element is tainted if any of its bits changed. A byte of a mask serves eight lanes, some of which may
// be sound, so it is tainted only if all did.
void Unwritten::ListTainted(const Step& step, const Access& access, const Spans& spans,
                            const uint8_t* changes) {
  const bool packed = step.instruction.traits & kPacksBits;
  const bool computes = step.instruction.pipe != PIPE_MTE2 && step.instruction.pipe != PIPE_MTE3;
  const int64_t size =
      packed || !(computes || access.mode == Mode::kAtomic) ? 1 : Bytes(access.operand.dtype);
  tainted_.clear();
  for (const Span span : spans) {
    const auto isTainted = [&](int64_t at) {
      uint8_t bits = 0;
      for (int64_t byte = at; byte < std::min(at + size, span.end); ++byte)
        bits |= changes[byte - span.begin];
      return packed ? bits == 0xff : bits != 0;
    };
    for (int64_t at = span.begin; at < span.end;) {
      uint64_t word = 1;
      if (at + 8 <= span.end) std::memcpy(&word, changes + (at - span.begin), 8);
      const int64_t begin = at;
      while (word && at < span.end && isTainted(at)) at += size;
      if (at > begin) tainted_.push_back({begin, std::min(at, span.end)});
      at += word ? size : 8;
    }
    changes += span.size();
  }
}

void Unwritten::Settle(const Step& step, const Access& access, const Spans& spans, const Origin& origin) {
  MarkWritten(access, spans);
  if (tainted_.empty()) return;
  const Span hull{tainted_.front().begin, std::max(tainted_.front().end, tainted_.back().end)};
  const Operand& operand = access.operand;
  if (operand.space == Space::kGm && stream_.regions[access.region].contents != Contents::kFreshWorkspace)
    return Report(step, access, hull, origin);
  const Shadow shadow = ShadowOf(access);
  for (const Span span : tainted_)
    shadow.bits->Assign(shadow.base + span.begin, shadow.base + span.end, false);
  origins_[int(operand.space)].Assign(operand.address + hull.begin, operand.address + hull.end, origin);
}

Stretch Unwritten::StretchOf(const Origin& origin) const {
  const Site site = origin.reader.site;
  return {origin.space == Space::kGm ? TensorOf(site, stream_.regions[origin.tensor])
                                     : LocalTensorAt(site, origin.space, origin.tensor),
          origin.bytes.begin, origin.bytes.end};
}

void Unwritten::Report(const Step& step, const Access& access, Span bytes, const Origin& origin) {
  const Instruction& instruction = step.instruction;
  findings_.Add("unwritten", instruction.site, origin.reader.site, step.core.identity().block, [&] {
    const Operand& operand = access.operand;
    const bool inGm = operand.space == Space::kGm;
    const int64_t offset = operand.address - (inGm ? stream_.regions[access.region].begin : operand.origin);
    const Stretch sink = StretchOf({step.PartyOf(access),
                                    operand.space,
                                    inGm ? access.region : operand.origin,
                                    {offset + bytes.begin, offset + bytes.end}}),
                  source = StretchOf(origin);
    const auto word = [](const Stretch& stretch, const char* name, const char* verb, const char* rest) {
      return Remark{stretch.tensor.site,
                    Format("%s %s bytes %" PRId64 " to %" PRId64 " of %s%s", name, verb, stretch.begin,
                           stretch.end, stretch.tensor.text.c_str(), rest),
                    stretch.tensor.tensor};
    };
    ascendtile::Report report{"uninitialised",
                              Writes(access.mode)
                                  ? word(sink, instruction.name, "stores undefined values within", "")
                                  : word(sink, instruction.name, "reads", ", whose value is undefined"),
                              {word(source, origin.reader.name, "reads", ", which nothing has written"),
                               {{}, "on " + step.core.Label()}},
                              access.mode == Mode::kAtomic && origin.space == Space::kGm
                                  ? "fill the tensor before the first atomic update"
                                  : "write those bytes first, or leave them out of what is read",
                              true};
    report.parties = {step.PartyOf(access), origin.reader};
    report.bytes = sink;
    return report;
  });
}

}  // namespace ascendtile
