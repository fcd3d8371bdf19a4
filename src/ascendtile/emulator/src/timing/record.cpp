// What a timed launch hands to its host.
#include "machine/launch.h"
#include "text/json.h"
#include "timing/timer.h"

namespace ascendtile {
namespace {

constexpr int kFormat = 1;

// In millionths, so that no locale's decimal comma gets in.
Json Decimal(Real value) { return Json::Raw(Format("%.0fe-6", ValueOf(value) * 1e6)); }

Json TrafficJson(const Traffic& traffic) {
  return Json::Object({{"bytes", traffic.bytes},
                       {"runs", traffic.runs},
                       {"misaligned_bytes", traffic.misalignedBytes},
                       {"bypassed_bytes", traffic.bypassedBytes},
                       {"missed_bytes", traffic.missedBytes},
                       {"filled_bytes", traffic.filledBytes},
                       {"new_bytes", traffic.newBytes},
                       {"written_back_bytes", traffic.writtenBackBytes},
                       {"shared_line_copies", traffic.sharedLineCopies}});
}

double At(const std::vector<double>& totals, Account account) {
  return account < totals.size() ? totals[account] : 0;
}

Json EntryJson(const LineEntry& entry, const std::vector<double>& path, const LineCounters& counters) {
  return Json::Object({{"file", entry.site.file ? entry.site.file : ""},
                       {"line", std::max(entry.site.line, 0)},
                       {"name", entry.name},
                       {"pipe", Name(entry.pipe)},
                       {"on_cube", entry.core->Has(PIPE_M)},
                       {"is_sync", entry.kind != Kind::kWork},
                       {"from", Name(entry.from)},
                       {"to", Name(entry.to)},
                       {"count", entry.count},
                       {"size", entry.size},
                       {"busy", Decimal(entry.busy)},
                       {"ideal", Decimal(entry.ideal)},
                       {"useful", Decimal(entry.useful)},
                       {"conflict", Decimal(entry.conflict)},
                       {"held", Decimal(entry.held)},
                       {"held_by", Name(entry.heldBy)},
                       {"local_places", entry.places ? entry.places->local.size() : 0},
                       {"global_places", entry.places ? entry.places->global.size() : 0},
                       {"has_unit_flags", entry.hasUnitFlags},
                       {"source_gap", entry.sourceGap},
                       {"traffic", TrafficJson(entry.traffic)},
                       {"critical", Decimal(At(path, entry.Work()))},
                       {"critical_issue", Decimal(At(path, entry.Issue()))},
                       {"idles_cube", Decimal(At(counters.idleTime(PIPE_M), entry.Work()))},
                       {"idles_vector", Decimal(At(counters.idleTime(PIPE_V), entry.Work()))}});
}

Json UseJson(const LineCounters::Use& use) {
  const auto [space, address, bytes, entry] = use;
  return Json::Object({{"memory", Name(space)}, {"address", address}, {"bytes", bytes}, {"entry", entry}});
}

}  // namespace

Timer::CoreTimes Timer::TimesOf(const CoreKind& kind) const {
  CoreTimes times;
  times.cores = wave_ * launch_.shape().Of(kind);
  for (const CoreTimer& core : cores_) {
    if (&core.kind() != &kind) continue;
    times.active += core.active() / times.cores;
    for (int pipe = 0; pipe < kPipeCount; ++pipe) times.busy[pipe] += core.Busy(pipe_t(pipe)) / times.cores;
  }
  return times;
}

void Timer::Conclude(Outcome& outcome) {
  if (!HasEnded()) return;
  const char* path = stream_.timing.recordingPath;
  if (const std::string cause = recorder_ ? recorder_->Save(path) : ""; !cause.empty()) {
    outcome.fault = {ErrorKind::kConfig, {launch_.site(), "cannot save this launch's recording: " + cause}};
    return;
  }
  memory_.SaveL2();
  outcome.timing = Record();
  outcome.timingSummary = Summarise();
}

std::string Timer::Record() {
  const std::vector<double> path = schedulerFree_.Totals();
  const auto cores = [&](const CoreKind& kind) {
    const CoreTimes times = TimesOf(kind);
    std::vector<Json::Field> busy;
    for (int pipe = 0; pipe < kPipeCount; ++pipe)
      busy.push_back({Name(pipe_t(pipe)), Decimal(times.busy[pipe])});
    return Json::Object(
        {{"count", times.cores}, {"active", Decimal(times.active)}, {"busy", Json::Object(busy)}});
  };
  const Region* region = stream_.regions;
  const auto tensor = [&](const MemorySystem::TensorTraffic& traffic) {
    const Region& it = *region++;
    return Json::Object({{"name", it.name},
                         {"bytes", it.bytes},
                         {"read", TrafficJson(traffic.read)},
                         {"written", TrafficJson(traffic.written)}});
  };
  std::vector<Json::Field> fields{{"format", kFormat},
                                  {"model", kTimingModel},
                                  {"file", launch_.site().file ? launch_.site().file : ""},
                                  {"line", std::max(launch_.site().line, 0)},
                                  {"blocks", launch_.blocks()},
                                  {"slots", wave_},
                                  {"cycles", Decimal(TaskCycles())},
                                  {"launch_cycles", Decimal(LaunchCycles() + At(path, kLaunchAccount))},
                                  {"lead_cycles", Decimal(LaunchCycles())},
                                  {"block_start_cycles", Decimal(At(path, kLaterBlocksAccount))},
                                  {"l2_busy", Decimal(memory_.l2Busy())},
                                  {"hbm_busy", Decimal(memory_.hbmBusy())}};
  for (const CoreKind& kind : launch_.shape().Kinds()) fields.push_back({kind.name, cores(kind)});
  fields.insert(
      fields.end(),
      {{"entries", Json::List(counters_.entries(),
                              [&](const LineEntry& entry) { return EntryJson(entry, path, counters_); })},
       {"tensors", Json::List(memory_.tensors(), tensor)},
       {"uses", Json::List(counters_.uses(), UseJson)},
       {"trace_is_whole", counters_.CloseTrace()},
       {"skipped_arithmetic", stream_.timing.mode == TimingMode::kSkip}});
  return Json::Object(fields).text();
}

std::string Timer::Summarise() const {
  static constexpr const char* kColumns[] = {"scalar", "vec", "mac", "mte1", "mte2", "mte3", "fixpipe"};
  const double megahertz = stream_.chip.megahertz;
  std::string text = Format("Task Duration(us) %.2f\n", ValueOf(TaskCycles()) / megahertz);
  for (const CoreKind& kind : launch_.shape().Kinds()) {
    const CoreTimes times = TimesOf(kind);
    if (!times.cores) continue;
    text += Format("    %s_time(us) %.2f", kind.Has(PIPE_M) ? "aicore" : "aiv",
                   ValueOf(times.active) / megahertz);
    for (int pipe = 0; pipe < kPipeCount; ++pipe) {
      if (times.busy[pipe] > 0)
        text += Format(", %s_%s_ratio %.3f", kind.Has(PIPE_M) ? "aic" : "aiv", kColumns[pipe],
                       ValueOf(times.busy[pipe] / times.active));
    }
    text += "\n";
  }
  return text;
}

}  // namespace ascendtile
