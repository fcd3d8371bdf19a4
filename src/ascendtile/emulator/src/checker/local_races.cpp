#include "checker/local_races.h"

#include <string_view>

#include "machine/block.h"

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
  for (auto& ofCore : memories_) {
    for (Memory& memory : ofCore) {
      for (; memory.used; memory.used &= memory.used - 1)
        memory.histories[__builtin_ctz(memory.used)].marks.Clear();
    }
  }
}

// The histories with which the step cannot race, whatever its clock says.
uint32_t LocalRaces::OrderedHistories(const ExecutionStep& step) const {
  const int core = CoreIndex(step.agent), scalar = AgentOf(core, PIPE_S);
  const uint32_t own = KeepsOrder(step.instruction) ? 3 << 2 * step.agent : 0;
  if (!autoSync_) return own;
  return own | LowBits(step.agent == scalar ? 2 * AgentsOfCore(core) : 2) << 2 * scalar;
}

void LocalRaces::Compare(const ExecutionStep& step) {
  constexpr uint32_t kWrites = 0xaaaaaaaa;
  const Instruction& instruction = step.instruction;
  const uint32_t own = OrderedHistories(step);
  conflicts_.clear();
  for (int index = 0; index < instruction.accessCount; ++index) {
    const Access& access = instruction.accesses[index];
    uint32_t histories = MemoryOf(access).used & ~own;
    if (!Writes(access.mode)) histories &= kWrites;
    for (; histories; histories &= histories - 1) Compare(step, index, __builtin_ctz(histories));
  }
  // A vector function has run already, so what it overwrote is unknown.
  if (instruction.part == FunctionPart::kLine || instruction.part == FunctionPart::kEnd) return;
  for (Conflict& conflict : conflicts_) {
    const Access& access = instruction.accesses[conflict.access];
    const bool repeatsWrite = access.mode == Mode::kWrite && conflict.earlier.mode == Mode::kWrite &&
                              conflict.earlier.shape == ShapeOf(access, step.spans[conflict.access]) &&
                              IsIntact(step, conflict);
    // A reader cannot tell whether a fill that repeats the last one has happened. Two calls of `InitOutput`
    // rely on that.
    const bool isOwnRead =
        conflict.earlier.mode == Mode::kRead && CoreIndex(conflict.agent) == CoreIndex(step.agent);
    conflict.mayBeIdentical = repeatsWrite || (isOwnRead && RepeatsFill(step));
    if (conflict.mayBeIdentical) conflict.contents = ContentsOf(step, conflict.access);
  }
}

void LocalRaces::Compare(const ExecutionStep& step, int index, int which) {
  const Access& access = step.instruction.accesses[index];
  const History& history = MemoryOf(access).histories[which];
  const Agent agent = which / 2;
  const bool isOwnCore = CoreIndex(agent) == CoreIndex(step.agent);
  const uint32_t finished = step.clock.at[LaneOf(agent, PipeOf(agent), isOwnCore && which % 2)];
  if (history.lastEpoch <= finished) return;
  const size_t known = conflicts_.size();
  const auto note = [&](uint64_t begin, uint64_t end, const Mark& mark) {
    if (mark.epoch <= finished) return;
    const auto same =
        std::find_if(conflicts_.begin() + known, conflicts_.end(),
                     [&](const Conflict& conflict) { return conflict.earlier.site == mark.site; });
    if (same == conflicts_.end()) return conflicts_.push_back({mark, agent, index, begin, end});
    same->begin = std::min(same->begin, begin);
    same->end = std::max(same->end, end);
    if (same->earlier.serial != mark.serial) same->earlier.shape = 0;
  };
  history.marks.ForEach(access.operand.address, step.spans[index], note);
}

// Calls `visit(mark)` for the last writes to an access's bytes by each pipe of the step's own core.
template <typename Visit>
void LocalRaces::ForEachOwnWrite(const ExecutionStep& step, int index, Visit visit) {
  const Access& access = step.instruction.accesses[index];
  const std::vector<History>& histories = MemoryOf(access).histories;
  const int core = CoreIndex(step.agent);
  for (int agent = FirstAgent(core); !histories.empty() && agent < FirstAgent(core + 1); ++agent) {
    histories[2 * agent + 1].marks.ForEach(access.operand.address, step.spans[index],
                                           [&](uint64_t, uint64_t, const Mark& mark) { visit(mark); });
  }
}

// Whether the memory still holds what the earlier store wrote. Serial numbers order only one core's stores.
bool LocalRaces::IsIntact(const ExecutionStep& step, const Conflict& conflict) {
  bool intact = true;
  const Access& access = step.instruction.accesses[conflict.access];
  for (int agent = 0; agent < kAgents; ++agent) {
    const bool isSameCore = CoreIndex(agent) == CoreIndex(conflict.agent);
    const auto check = [&](uint64_t, uint64_t, const Mark& mark) {
      intact &=
          (isSameCore && mark.serial <= conflict.earlier.serial) || mark.shape == conflict.earlier.shape;
    };
    const History& writes = MemoryOf(access).histories[2 * agent + 1];
    writes.marks.ForEach(access.operand.address, step.spans[conflict.access], check);
  }
  return intact;
}

// Whether the instruction fills bytes that were last written by fills.
bool LocalRaces::RepeatsFill(const ExecutionStep& step) {
  const Instruction& fill = step.instruction;
  if (std::string_view(fill.name) != "Duplicate") return false;
  uint32_t firstFill = UINT32_MAX, lastOther = 0;
  ForEachOwnWrite(step, 0, [&](const Mark& mark) {
    if (std::string_view(mark.name) == fill.name) {
      firstFill = std::min(firstFill, mark.serial);
    } else {
      lastOther = std::max(lastOther, mark.serial);
    }
  });
  return firstFill != UINT32_MAX && lastOther < firstFill;
}

void LocalRaces::Record(const ExecutionStep& step) {
  const Instruction& instruction = step.instruction;
  if (!conflicts_.empty()) ReportConflicts(step);
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    const bool writes = Writes(access.mode);
    if (access.operand.space == Space::kGm) return;
    Memory& memory = MemoryOf(access);
    if (memory.histories.empty()) memory.histories.resize(2 * kAgents);
    const int which = 2 * step.agent + writes;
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
  if (step.agent != conflict.agent) return false;
  if (later.pipe == PIPE_V) {
    return conflict.earlier.mode == Mode::kRead ||
           (AreBothWrites(step, conflict) && conflict.earlier.site == later.site &&
            std::string_view(later.name) == "Brcb");
  }
  if (access.operand.space == Space::kFb) return access.mode == Mode::kRead;
  return later.pipe == PIPE_M && access.mode == Mode::kUpdate && ResultFractals(later) >= 6;
}

void LocalRaces::Contest(const ExecutionStep& step, const Conflict& conflict) {
  const Memory* const memory = &MemoryOf(step.instruction.accesses[conflict.access]);
  const Site site = step.instruction.site, other = conflict.earlier.site;
  const Span bytes{int64_t(conflict.begin), int64_t(conflict.end)};
  for (Contested& known : contested_) {
    if (known.memory != memory || !(known.site == site && known.other == other)) continue;
    known.bytes = {std::min(known.bytes.begin, bytes.begin), std::max(known.bytes.end, bytes.end)};
    return;
  }
  contested_.push_back({site, other, memory, bytes, RaceOf(step, conflict)});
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
    if (known->memory != &MemoryOf(read) || std::none_of(spans.begin(), spans.end(), overlaps)) {
      ++known;
      continue;
    }
    findings_.Confirm("race", known->site, known->other, step.core.identity().block,
                      [&] { return Describe(known->race); });
    known = contested_.erase(known);
  }
}

// Whether the step's pipe has written the conflict's bytes before.
bool LocalRaces::WasWritten(const ExecutionStep& step, const Conflict& conflict) {
  bool found = false;
  const Access& access = step.instruction.accesses[conflict.access];
  MemoryOf(access).histories[2 * step.agent + 1].marks.ForEach(
      access.operand.address, step.spans[conflict.access],
      [&](uint64_t, uint64_t, const Mark&) { found = true; });
  return found;
}

Race LocalRaces::RaceOf(const ExecutionStep& step, const Conflict& conflict) {
  const Access& access = step.instruction.accesses[conflict.access];
  const Mark& mark = conflict.earlier;
  const Block& block = step.core.block();
  const Core &rival = *block.Find(CoreIndex(conflict.agent)), &holder = *block.Find(access.holder);
  Party first{mark.site, mark.name, PipeOf(conflict.agent), mark.mode, rival.identity(), mark.serial},
      second = step.PartyOf(access.mode);
  int64_t firstOrigin = mark.origin, secondOrigin = access.operand.origin;
  // Between cores, a read that came before a write from afar was most likely meant to wait for it.
  const bool isReversed = &rival == &step.core ? mark.serial > step.serial
                                               : mark.mode == Mode::kRead && !WasWritten(step, conflict);
  if (isReversed) std::swap(first, second), std::swap(firstOrigin, secondOrigin);
  const Space space = access.operand.space;
  return {first,
          second,
          {LocalTensorAt(second.site, space, secondOrigin), int64_t(conflict.begin) - secondOrigin,
           int64_t(conflict.end) - secondOrigin},
          LocalTensorAt(first.site, space, firstOrigin),
          false,
          &rival == &step.core && &holder == &rival
              ? ""
              : Format(" in the %s of %s", Name(space), holder.Label().c_str()),
          step.core.arch().hasPairFlags};
}

}  // namespace ascendtile
