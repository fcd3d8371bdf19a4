// Times a recording again, for `ascendtile fit`. This is built with the machine and the timing model alone,
// and with slopes (`timing/real.h`).
#include "reader.h"
#include "timing/timer.h"

namespace ascendtile {
namespace {

constexpr InstructionSet kNoRegisters{[](Core&) {}, [](Core&) {}};

// The kernel of a replay. Its instructions go to the timing model alone, and have no effect.
void PlayStream(void* context) {
  Core& core = Core::Current();
  static_cast<const Recording*>(context)->ForEachInstruction(
      core.identity(),
      [&](const Instruction& instruction) { core.issueObserver()->OnIssue(core, instruction); });
}

// The task's time, and then for each kind of core its own time and each pipe's.
std::vector<Real> TimesOf(const Timer& timer, const Arch& arch) {
  std::vector<Real> all{timer.TaskCycles()};
  for (const CoreKind& kind : arch.kinds) {
    const Timer::CoreTimes times = timer.TimesOf(kind);
    all.push_back(times.active);
    all.insert(all.end(), std::begin(times.busy), std::end(times.busy));
  }
  return all;
}

// Writes the number and then its slope for each cost, by following the tape backwards.
void Differentiate(Real number, double* row) {
  static thread_local std::vector<float> shares;
  shares.resize(std::max(shares.size(), tape->size()));
  std::fill_n(row, 1 + kCostCount, 0);
  // Millions of small parts reach each cost, so their sums need doubles.
  const auto add = [&](Change change) {
    change.step > kCostCount ? void(shares[change.step] += change.factor)
                             : void(row[change.step] += change.factor);
  };
  add(number.change);
  for (uint32_t step = number.change.step; step > kCostCount; --step) {
    if (!shares[step]) continue;
    const float share = std::exchange(shares[step], 0);
    for (const Change part : (*tape)[step]) add(part * share);
  }
  row[0] = number.value;
}

std::string Replay(std::string_view bytes, Stream& stream, uint32_t wanted, double* rows) {
  static thread_local std::vector<std::array<Change, 2>> steps;
  tape = &steps;
  Recording recording(bytes, ArchOf(stream.chip));
  if (recording.format != kRecordingFormat) return "it is of a format that this release does not read";
  if (!wanted && !recording.IsSound(stream.chip)) return "it is damaged, or is not a recording";
  stream.regions = recording.regions.data();
  stream.regionCount = recording.regions.size();
  stream.checks.autoSync = recording.hasAutoSync;
  Launch launch(stream, {PlayStream,
                         &recording,
                         {},
                         {},
                         recording.shape,
                         recording.blocks,
                         kNoRegisters,
                         [](Core&, const void*) {}});
  Timer timer(launch);
  Outcome outcome = launch.Run({{}, &timer});
  if (outcome.fault && outcome.fault->kind == ErrorKind::kOverflow)
    return "the host has no memory left for it";
  if (!timer.HasEnded()) return "its cores wait for each other on this chip";
  const std::vector<Real> times = TimesOf(timer, ArchOf(stream.chip));
  for (uint32_t left = wanted; left; left &= left - 1, rows += 1 + kCostCount)
    Differentiate(times[__builtin_ctz(left)], rows);
  if (wanted) return {};
  timer.Conclude(outcome);
  stream.outcome = strdup(outcome.timing.c_str());
  return {};
}

}  // namespace
}  // namespace ascendtile

// `wanted` has a bit for each of `TimesOf` that is to fill a row. If it is 0, the recording is checked first,
// and the stream gets the launch's record. Returns null, or why it failed, from `malloc`.
extern "C" ASCENDTILE_API char* ascendtile_replay(const char* bytes, size_t size, ascendtile::Stream* stream,
                                                  uint32_t wanted, double* rows) {
  const std::string failure = ascendtile::Replay({bytes, size}, *stream, wanted, rows);
  return failure.empty() ? nullptr : strdup(failure.c_str());
}
