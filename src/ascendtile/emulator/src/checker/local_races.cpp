#include "checker/local_races.h"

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

uint64_t ContentsOf(const Step& step, int index) {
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

void LocalRaces::Compare(const Step& step) {
  constexpr uint32_t kWrites = 0xaaaa;
  const Instruction& instruction = step.instruction;
  const uint32_t own = KeepsOrder(instruction) ? 3 << 2 * instruction.pipe : 0;
  clashes_.clear();
  for (int index = 0; index < instruction.accessCount; ++index) {
    const Access& access = instruction.accesses[index];
    uint32_t histories = memories_[int(access.operand.space)].used & ~own;
    if (!Writes(access.mode)) histories &= kWrites;
    for (; histories; histories &= histories - 1) Compare(step, index, __builtin_ctz(histories));
  }
  for (Clash& clash : clashes_) {
    const Access& access = instruction.accesses[clash.access];
    clash.mayBeIdentical = access.mode == Mode::kWrite && clash.earlier.mode == Mode::kWrite &&
                           clash.earlier.shape == ShapeOf(access, step.spans[clash.access]) &&
                           IsIntact(step, clash);
    if (clash.mayBeIdentical) clash.contents = ContentsOf(step, clash.access);
  }
}

void LocalRaces::Compare(const Step& step, int index, int which) {
  const Access& access = step.instruction.accesses[index];
  const History& history = memories_[int(access.operand.space)].histories[which];
  const pipe_t pipe = pipe_t(which / 2);
  const uint32_t finished = step.clock.at[LaneOf(AgentOf(CoreIndex(step.agent), pipe), pipe, which % 2)];
  if (history.lastEpoch <= finished) return;
  const size_t known = clashes_.size();
  const auto note = [&](uint64_t begin, uint64_t end, const Mark& mark) {
    if (mark.epoch <= finished) return;
    const auto same = std::find_if(clashes_.begin() + known, clashes_.end(),
                                   [&](const Clash& clash) { return clash.earlier.site == mark.site; });
    if (same == clashes_.end()) return clashes_.push_back({mark, pipe, index, begin, end});
    same->begin = std::min(same->begin, begin);
    same->end = std::max(same->end, end);
    if (same->earlier.serial != mark.serial) same->earlier.shape = 0;
  };
  history.marks.ForEach(access.operand.address, step.spans[index], note);
}

// Whether the memory still holds what the earlier store wrote.
bool LocalRaces::IsIntact(const Step& step, const Clash& clash) const {
  const Access& access = step.instruction.accesses[clash.access];
  bool intact = true;
  for (int pipe = 0; pipe < kPipeCount; ++pipe) {
    memories_[int(access.operand.space)].histories[2 * pipe + 1].marks.ForEach(
        access.operand.address, step.spans[clash.access], [&](uint64_t, uint64_t, const Mark& mark) {
          intact &= mark.serial <= clash.earlier.serial || mark.shape == clash.earlier.shape;
        });
  }
  return intact;
}

void LocalRaces::Record(const Step& step) {
  const Instruction& instruction = step.instruction;
  if (!clashes_.empty()) ReportClashes(step);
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

// An instruction counts once against each line, however many of their bytes meet.
void LocalRaces::ReportClashes(const Step& step) {
  const auto identical = [&](const Clash& clash) {
    return clash.mayBeIdentical && clash.contents == ContentsOf(step, clash.access);
  };
  clashes_.erase(std::remove_if(clashes_.begin(), clashes_.end(), identical), clashes_.end());
  for (auto clash = clashes_.begin(); clash != clashes_.end(); ++clash) {
    const auto same = [&](const Clash& other) { return other.earlier.site == clash->earlier.site; };
    if (AreBothWrites(step, *clash)) Contest(step, *clash);
    if (std::none_of(clashes_.begin(), clash, same)) ReportClash(step, *clash);
  }
}

bool LocalRaces::AreBothWrites(const Step& step, const Clash& clash) {
  return clash.earlier.mode == Mode::kWrite && step.instruction.accesses[clash.access].mode == Mode::kWrite;
}

void LocalRaces::ReportClash(const Step& step, const Clash& clash) {
  const Site site = step.instruction.site, other = clash.earlier.site;
  const int32_t block = step.core.identity().block;
  const auto isHarmful = [&](const Clash& each) {
    return each.earlier.site == other && !AreBothWrites(step, each) && !IsTolerated(step, each);
  };
  const auto describe = [&] { return Describe(RaceOf(step, clash)); };
  if (std::any_of(clashes_.begin(), clashes_.end(), isHarmful))
    return findings_.Add("race", site, other, block, describe);
  findings_.AddLatent("race", site, other, block, [&] {
    Report report = describe();
    if (IsTolerated(step, clash))
      report.notes.push_back(
          {{}, "CANN's manual asks for the barrier, though its examples pass without one"});
    return report;
  });
}

// The manual asks for a barrier within these pipes, but Huawei's own examples pass on the chip without one:
// before a drain reads the scales just copied to FB, and before an `Mmad` of six fractals accumulates.
bool LocalRaces::IsTolerated(const Step& step, const Clash& clash) {
  const Instruction& later = step.instruction;
  const Access& access = later.accesses[clash.access];
  if (later.pipe != clash.pipe) return false;
  if (access.operand.space == Space::kFb) return access.mode == Mode::kRead;
  return later.pipe == PIPE_M && access.mode == Mode::kUpdate && ResultFractals(later) >= 6;
}

void LocalRaces::Contest(const Step& step, const Clash& clash) {
  const Space space = step.instruction.accesses[clash.access].operand.space;
  const Site site = step.instruction.site, other = clash.earlier.site;
  const Span bytes{int64_t(clash.begin), int64_t(clash.end)};
  for (Contested& known : contested_) {
    if (known.space != space || !(known.site == site && known.other == other)) continue;
    known.bytes = {std::min(known.bytes.begin, bytes.begin), std::max(known.bytes.end, bytes.end)};
    return;
  }
  contested_.push_back({site, other, space, bytes, RaceOf(step, clash)});
}

void LocalRaces::NoteReads(const Step& step) {
  if (contested_.empty()) return;
  step.ForEachAccess([&](const Access& access, const Spans& spans) {
    if (Reads(access.mode)) ConfirmContested(step, access, spans);
  });
}

void LocalRaces::ConfirmContested(const Step& step, const Access& read, const Spans& spans) {
  const int64_t address = read.operand.address;
  for (auto known = contested_.begin(); known != contested_.end();) {
    const auto meets = [&](Span span) {
      return address + span.begin < known->bytes.end && known->bytes.begin < address + span.end;
    };
    if (known->space != read.operand.space || std::none_of(spans.begin(), spans.end(), meets)) {
      ++known;
      continue;
    }
    findings_.Confirm("race", known->site, known->other, step.core.identity().block,
                      [&] { return Describe(known->race); });
    known = contested_.erase(known);
  }
}

Race LocalRaces::RaceOf(const Step& step, const Clash& clash) {
  const Access& access = step.instruction.accesses[clash.access];
  const Mark& mark = clash.earlier;
  Party first{mark.site, mark.name, clash.pipe, mark.mode, step.core.identity(), mark.serial},
      second = step.PartyOf(access);
  int64_t firstOrigin = mark.origin, secondOrigin = access.operand.origin;
  if (mark.serial > step.serial) std::swap(first, second), std::swap(firstOrigin, secondOrigin);
  const Space space = access.operand.space;
  return {first,
          second,
          {LocalTensorAt(second.site, space, secondOrigin), int64_t(clash.begin) - secondOrigin,
           int64_t(clash.end) - secondOrigin},
          LocalTensorAt(first.site, space, firstOrigin)};
}

}  // namespace ascendtile
