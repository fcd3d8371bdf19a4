#include "cann/host/streams.h"

#include <deque>
#include <map>
#include <mutex>

#include "cann/host/reporting.h"
#include "cann/host/settings.h"

namespace ascendtile::streams {
namespace {

// In a loop that never waits, new work is compared with only this many earlier pieces of work.
constexpr size_t kWorkKept = 256;

// The last work of each stream that is known to be done.
using Clock = std::map<void*, uint64_t>;

struct Work {
  aclrtStream stream;
  uint64_t serial;
  const char* name;
  Site site;
  Footprint footprint;
};

struct State {
  std::mutex mutex;
  std::map<void*, Clock> clocks;
  std::deque<Work> unfinished;
  uint64_t lastSerial = 0;
};

void Join(Clock& ours, const Clock& theirs) {
  for (const auto& [stream, serial] : theirs) ours[stream] = std::max(ours[stream], serial);
}

bool Covers(const Clock& clock, const Work& work) {
  const auto known = clock.find(work.stream);
  return known != clock.end() && known->second >= work.serial;
}

// The ranges of one mode are in order and apart, so each pair of modes takes one pass.
bool Overlap(const Footprint& ours, Mode ourMode, const Footprint& theirs, Mode theirMode) {
  for (auto a = ours.begin(), b = theirs.begin(); a != ours.end() && b != theirs.end();) {
    if (a->mode != ourMode) {
      ++a;
    } else if (b->mode != theirMode || b->range.end <= a->range.begin) {
      ++b;
    } else if (a->range.end <= b->range.begin) {
      ++a;
    } else {
      return true;
    }
  }
  return false;
}

std::optional<Report> FindRace(const Work& earlier, const Work& later) {
  constexpr Mode kModes[] = {Mode::kRead, Mode::kWrite, Mode::kUpdate, Mode::kAtomic};
  const auto verb = [](Mode mode) { return Writes(mode) ? "writes" : "reads"; };
  for (const Mode first : kModes) {
    for (const Mode second : kModes) {
      const bool commute = first == second && (first == Mode::kRead || first == Mode::kAtomic);
      if (commute || !Overlap(earlier.footprint, first, later.footprint, second)) continue;
      Report report{
          ErrorKind::kRace,
          {later.site, Format("%s %s memory that earlier work %s, which on the chip may not have ended",
                              later.name, verb(second), verb(first))},
          {{earlier.site, Format("%s is queued on its stream here", earlier.name)}},
          later.stream == kWaitedFor
              ? "call aclrtSynchronizeStream first"
              : "use one stream for both, or aclrtRecordEvent and aclrtStreamWaitEvent",
          Severity::kUndefined};
      report.topic = "streams";
      return report;
    }
  }
  return {};
}

}  // namespace

// A library's streams are made, and waited for, by its caller, so they cannot be checked.
void Submit(aclrtStream stream, const char* name, Site site, Footprint footprint) {
  if (!IsProgram()) return;
  State& state = Immortal<State>();
  std::vector<Report> races;
  {
    const std::lock_guard lock(state.mutex);
    Clock& clock = state.clocks[stream];
    Join(clock, state.clocks[kWaitedFor]);
    Work work{stream, ++state.lastSerial, name, site, std::move(footprint)};
    for (const Work& earlier : state.unfinished) {
      if (auto race = Covers(clock, earlier) ? std::nullopt : FindRace(earlier, work)) races.push_back(*race);
    }
    clock[stream] = work.serial;
    if (stream != kWaitedFor) state.unfinished.push_back(std::move(work));
    if (state.unfinished.size() > kWorkKept) state.unfinished.pop_front();
  }
  const CheckLevel level = races.empty() ? CheckLevel::kOff : StreamFromEnvironment().checks.level;
  if (level != CheckLevel::kOff) ShowFindings(races, level);
}

void Follow(void* waiter, void* awaited) {
  State& state = Immortal<State>();
  const std::lock_guard lock(state.mutex);
  Join(state.clocks[waiter], state.clocks[awaited]);
  while (!state.unfinished.empty() && Covers(state.clocks[kWaitedFor], state.unfinished.front()))
    state.unfinished.pop_front();
}

void AwaitAll() {
  State& state = Immortal<State>();
  const std::lock_guard lock(state.mutex);
  state.unfinished.clear();
}

}  // namespace ascendtile::streams
