#include "checker/taint_probe.h"

#include <string_view>

#include "checker/trial.h"

namespace ascendtile {
namespace {

// Read as any dtype, these bytes give NaN or -1, a huge positive value, and a huge negative value. Any two of
// them are enough for copies and products, but minima, maxima and comparisons need all three.
constexpr uint8_t kPoisons[] = {0xff, 0x7b, 0xf4};

bool IsBitwise(const Instruction& instruction) {
  const std::string_view name = instruction.name;
  return name == "And" || name == "Or" || name == "Not";
}

}  // namespace

void TaintProbe::Run(const ExecutionStep& step, WrittenBytes& written, LaneMask undefined) {
  Trial trial(step.instruction, step.spans, saved_,
              [&](int index) { return !written.All(step.instruction.accesses[index], step.spans[index]); });
  // The compare mask is the only register that the vector pipe reads.
  LaneMask& compareMask = step.core.ValueOf(PipeRegister::kCompareMask);
  const LaneMask compareBits = compareMask;
  const auto restore = [&] {
    compareMask = compareBits;
    trial.Restore();
  };
  const ExecutionStep probe{step.core, trial.instruction, step.spans, step.clock};
  passed_ = true;
  listed_ = 0;
  for (int round = 0; round < (step.instruction.pipe == PIPE_V ? 3 : 2) && passed_; ++round) {
    restore();
    probe.ForEachAccess([&](const Access& access, const Spans& spans) {
      if (!Reads(access.mode)) return;
      written.ForEachGap(access, spans, [&](Span span) {
        std::memset(access.host + span.begin, kPoisons[round], span.size());
      });
    });
    compareMask = round ? compareBits & ~undefined : compareBits | undefined;
    passed_ = step.core.TryExecute(trial.instruction);
    const LaneMask bits = step.core.ValueOf(step.instruction.sets);
    changedBits_ = round ? changedBits_ | (bits ^ firstBits_) : LaneMask{};
    if (round == 0) {
      firstBits_ = bits;
      NoteFirstResult(probe);
    } else {
      NoteChanges(probe);
    }
  }
  restore();
}

void TaintProbe::NoteFirstResult(const ExecutionStep& probe) {
  firstResult_.clear();
  probe.ForEachAccess([&](const Access& access, const Spans& spans) {
    if (!Writes(access.mode)) return;
    for (const Span span : spans)
      firstResult_.insert(firstResult_.end(), access.host + span.begin, access.host + span.end);
  });
  changes_.assign(firstResult_.size(), 0);
}

void TaintProbe::NoteChanges(const ExecutionStep& probe) {
  // Clang drops `aligned` from a `using`.
  typedef uint8_t Bytes __attribute__((vector_size(32), aligned(1), may_alias));
  size_t done = 0;
  probe.ForEachAccess([&](const Access& access, const Spans& spans) {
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

// An element is tainted if any of its bits changed. A byte of a mask serves eight lanes, some of which may be
// defined, so it is tainted only if all its bits changed. `And`, `Or` and `Not` take masks as 16-bit
// integers, so the two bytes of those are kept apart.
void TaintProbe::ListTainted(const ExecutionStep& step, const Access& access, const Spans& spans,
                             Spans& tainted) {
  if (!passed_) {
    tainted = spans;
    return;
  }
  const bool packed = step.instruction.traits & kPacksBits;
  const bool computes = step.instruction.pipe != PIPE_MTE2 && step.instruction.pipe != PIPE_MTE3;
  const DType dtype = access.operand.dtype;
  const bool mayBeMask = packed || IsBitwise(step.instruction);
  const int64_t size = mayBeMask || !(computes || access.mode == Mode::kAtomic) ? 1 : Bytes(dtype);
  tainted.clear();
  for (const Span span : spans) {
    const uint8_t* changes = &changes_[listed_];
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
      if (at > begin) tainted.push_back({begin, std::min(at, span.end)});
      at += word ? size : 8;
    }
    listed_ += span.size();
  }
}

}  // namespace ascendtile
