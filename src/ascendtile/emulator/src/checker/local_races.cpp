#include "checker/local_races.h"

#include <string_view>

namespace ascendtile {
namespace {

uint64_t ShapeOf(const Access& access, const Spans& spans) {
  uint64_t shape = 0;
  for (const Span span : spans) {
    shape = (shape ^ shape >> 29) * 0x9e3779b97f4a7c15 +
            ((access.operand.address + span.begin) << 32 | span.size());
  }
  return shape;
}

uint64_t ContentsOf(const ExecutionStep& step, int index) {
  return HashSpans(step.instruction.accesses[index].host, step.spans[index]);
}

}  // namespace

void LocalRaces::Start() {
  contested_.clear();
  for (Memory& memory : memories_) {
    for (; memory.used; memory.used &= memory.used - 1)
      memory.histories[__builtin_ctz(memory.used)].marks.Clear();
  }
}

void LocalRaces::Compare(const ExecutionStep& step) {
  constexpr uint32_t kWrites = 0xaaaa;
  const Instruction& instruction = step.instruction;
  const uint32_t own = KeepsOrder(instruction) ? 3 << 2 * instruction.pipe : 0;
  conflicts_.clear();
  for (int index = 0; index < instruction.accessCount; ++index) {
    const Access& access = instruction.accesses[index];
    uint32_t histories = memories_[int(access.operand.space)].used & ~own;
    if (!Writes(access.mode)) histories &= kWrites;
    for (; histories; histories &= histories - 1) Compare(step, index, __builtin_ctz(histories));
  }
  for (Conflict& conflict : conflicts_) {
    const Access& access = instruction.accesses[conflict.access];
    const bool repeatsWrite = access.mode == Mode::kWrite && conflict.earlier.mode == Mode::kWrite &&
                              conflict.earlier.shape == ShapeOf(access, step.spans[conflict.access]) &&
                              IsIntact(step, conflict);
    // A reader cannot tell whether a fill that repeats the last one has happened. Two calls of `InitOutput`
    // rely on that.
    conflict.mayBeIdentical = repeatsWrite || (conflict.earlier.mode == Mode::kRead && RepeatsFill(step));
    if (conflict.mayBeIdentical) conflict.contents = ContentsOf(step, conflict.access);
  }
}

void LocalRaces::Compare(const ExecutionStep& step, int index, int which) {
  const Access& access = step.instruction.accesses[index];
  const History& history = memories_[int(access.operand.space)].histories[which];
  const pipe_t pipe = pipe_t(which / 2);
  const uint32_t finished = step.clock.at[LaneOf(AgentOf(CoreIndex(step.agent), pipe), pipe, which % 2)];
  if (history.lastEpoch <= finished) return;
  const size_t known = conflicts_.size();
  const auto note = [&](uint64_t begin, uint64_t end, const Mark& mark) {
    if (mark.epoch <= finished) return;
    const auto same =
        std::find_if(conflicts_.begin() + known, conflicts_.end(),
                     [&](const Conflict& conflict) { return conflict.earlier.site == mark.site; });
    if (same == conflicts_.end()) return conflicts_.push_back({mark, pipe, index, begin, end});
    same->begin = std::min(same->begin, begin);
    same->end = std::max(same->end, end);
    if (same->earlier.serial != mark.serial) same->earlier.shape = 0;
  };
  history.marks.ForEach(access.operand.address, step.spans[index], note);
}

// Whether the memory still holds what the earlier store wrote.
bool LocalRaces::IsIntact(const ExecutionStep& step, const Conflict& conflict) const {
  const Access& access = step.instruction.accesses[conflict.access];
  bool intact = true;
  for (int pipe = 0; pipe < kPipeCount; ++pipe) {
    memories_[int(access.operand.space)].histories[2 * pipe + 1].marks.ForEach(
        access.operand.address, step.spans[conflict.access], [&](uint64_t, uint64_t, const Mark& mark) {
          intact &= mark.serial <= conflict.earlier.serial || mark.shape == conflict.earlier.shape;
        });
  }
  return intact;
}

// Whether the instruction fills bytes that were last written by fills.
bool LocalRaces::RepeatsFill(const ExecutionStep& step) const {
  const Instruction& fill = step.instruction;
  if (std::string_view(fill.name) != "Duplicate") return false;
  uint32_t firstFill = UINT32_MAX, lastOther = 0;
  for (int pipe = 0; pipe < kPipeCount; ++pipe) {
    memories_[int(Space::kUb)].histories[2 * pipe + 1].marks.ForEach(
        fill.accesses[0].operand.address, step.spans[0], [&](uint64_t, uint64_t, const Mark& mark) {
          if (std::string_view(mark.name) == fill.name) {
            firstFill = std::min(firstFill, mark.serial);
          } else {
            lastOther = std::max(lastOther, mark.serial);
          }
        });
  }
  return firstFill != UINT32_MAX && lastOther < firstFill;
}

void LocalRaces::Record(const ExecutionStep& step) {
  const Instruction& instruction = step.instruction;
  if (!conflicts_.empty()) ReportConflicts(step);
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    const bool writes = Writes(access.mode);
    if (access.operand.space == Space::kGm) return;
    Memory& memory = memories_[int(access.operand.space)];
    const int which = 2 * instruction.pipe + writes;
    memory.used |= 1 << which;
    History& history = memory.histories[which];
    history.lastEpoch = step.epoch;
    const Mark mark{instruction.site, instruction.name, writes ? ShapeOf(access, spans) : 0,
                    step.epoch,       step.serial,      uint32_t(access.operand.origin),
                    access.mode};
    history.marks.Assign(access.operand.address, spans, mark);
  });
}

// An instruction counts once against each line, however many of their bytes overlap.
void LocalRaces::ReportConflicts(const ExecutionStep& step) {
  const auto identical = [&](const Conflict& conflict) {
    return conflict.mayBeIdentical && conflict.contents == ContentsOf(step, conflict.access);
  };
  conflicts_.erase(std::remove_if(conflicts_.begin(), conflicts_.end(), identical), conflicts_.end());
  for (auto conflict = conflicts_.begin(); conflict != conflicts_.end(); ++conflict) {
    const auto same = [&](const Conflict& other) { return other.earlier.site == conflict->earlier.site; };
    if (AreBothWrites(step, *conflict) && !IsTolerated(step, *conflict)) Contest(step, *conflict);
    if (std::none_of(conflicts_.begin(), conflict, same)) ReportConflict(step, *conflict);
  }
}

bool LocalRaces::AreBothWrites(const ExecutionStep& step, const Conflict& conflict) {
  return conflict.earlier.mode == Mode::kWrite &&
         step.instruction.accesses[conflict.access].mode == Mode::kWrite;
}

void LocalRaces::ReportConflict(const ExecutionStep& step, const Conflict& conflict) {
  const Site site = step.instruction.site, other = conflict.earlier.site;
  const int32_t block = step.core.identity().block;
  const auto isHarmful = [&](const Conflict& each) {
    return each.earlier.site == other && !AreBothWrites(step, each) && !IsTolerated(step, each);
  };
  const auto describe = [&] { return Describe(RaceOf(step, conflict)); };
  if (std::any_of(conflicts_.begin(), conflicts_.end(), isHarmful))
    return findings_.Add("race", site, other, block, describe);
  findings_.AddLatent("race", site, other, block, [&] {
    Report report = describe();
    if (IsTolerated(step, conflict))
      report.notes.push_back(
          {{}, "CANN's manual asks for the barrier, though Huawei's own kernels pass without one"});
    return report;
  });
}

// The manual asks for a barrier within these pipes, but Huawei's own kernels pass on the chip without one:
// before a Fixpipe reads the scales just copied to FB, and before an `Mmad` of six fractals accumulates. Of
// the operators built for the A2 with no automatic sync, AddLayerNormGrad and AddLayerNormQuant write what an
// earlier vector instruction reads, and DeepNormGrad has a loop of `Brcb`s that overlap.
bool LocalRaces::IsTolerated(const ExecutionStep& step, const Conflict& conflict) {
  const Instruction& later = step.instruction;
  const Access& access = later.accesses[conflict.access];
  if (later.pipe != conflict.pipe) return false;
  if (later.pipe == PIPE_V) {
    return conflict.earlier.mode == Mode::kRead ||
           (AreBothWrites(step, conflict) && conflict.earlier.site == later.site &&
            std::string_view(later.name) == "Brcb");
  }
  if (access.operand.space == Space::kFb) return access.mode == Mode::kRead;
  return later.pipe == PIPE_M && access.mode == Mode::kUpdate && ResultFractals(later) >= 6;
}

void LocalRaces::Contest(const ExecutionStep& step, const Conflict& conflict) {
  const Space space = step.instruction.accesses[conflict.access].operand.space;
  const Site site = step.instruction.site, other = conflict.earlier.site;
  const Span bytes{int64_t(conflict.begin), int64_t(conflict.end)};
  for (Contested& known : contested_) {
    if (known.space != space || !(known.site == site && known.other == other)) continue;
    known.bytes = {std::min(known.bytes.begin, bytes.begin), std::max(known.bytes.end, bytes.end)};
    return;
  }
  contested_.push_back({site, other, space, bytes, RaceOf(step, conflict)});
}

void LocalRaces::NoteReads(const ExecutionStep& step) {
  if (contested_.empty()) return;
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    if (Reads(access.mode)) ConfirmContested(step, access, spans);
  });
}

void LocalRaces::ConfirmContested(const ExecutionStep& step, const Access& read, const Spans& spans) {
  const int64_t address = read.operand.address;
  for (auto known = contested_.begin(); known != contested_.end();) {
    const auto overlaps = [&](Span span) {
      return address + span.begin < known->bytes.end && known->bytes.begin < address + span.end;
    };
    if (known->space != read.operand.space || std::none_of(spans.begin(), spans.end(), overlaps)) {
      ++known;
      continue;
    }
    findings_.Confirm("race", known->site, known->other, step.core.identity().block,
                      [&] { return Describe(known->race); });
    known = contested_.erase(known);
  }
}

Race LocalRaces::RaceOf(const ExecutionStep& step, const Conflict& conflict) {
  const Access& access = step.instruction.accesses[conflict.access];
  const Mark& mark = conflict.earlier;
  Party first{mark.site, mark.name, conflict.pipe, mark.mode, step.core.identity(), mark.serial},
      second = step.PartyOf(access.mode);
  int64_t firstOrigin = mark.origin, secondOrigin = access.operand.origin;
  if (mark.serial > step.serial) std::swap(first, second), std::swap(firstOrigin, secondOrigin);
  const Space space = access.operand.space;
  return {first,
          second,
          {LocalTensorAt(second.site, space, secondOrigin), int64_t(conflict.begin) - secondOrigin,
           int64_t(conflict.end) - secondOrigin},
          LocalTensorAt(first.site, space, firstOrigin)};
}

}  // namespace ascendtile
