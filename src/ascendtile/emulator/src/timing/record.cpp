// What a timed launch hands to its host.
#include "machine/launch.h"
#include "timing/timer.h"

namespace ascendtile {
namespace {

constexpr int kFormat = 1;

// The text of a JSON object, built a field at a time.
class Object {
 public:
  Object& Raw(const char* key, const std::string& json) {
    text_ += Format("%s\"%s\":", text_.empty() ? "" : ",", key) + json;
    return *this;
  }
  Object& Text(const char* key, const char* text) { return Raw(key, Quote(text ? text : "")); }
  Object& Flag(const char* key, bool value) { return Raw(key, value ? "true" : "false"); }
  Object& Count(const char* key, uint64_t count) { return Raw(key, std::to_string(count)); }
  // In millionths, so that no locale's decimal comma gets in.
  Object& Real(const char* key, double value) { return Raw(key, Format("%.0fe-6", value * 1e6)); }
  std::string Close() const { return "{" + text_ + "}"; }

 private:
  std::string text_;
};

template <typename Items, typename ToJson>
std::string List(const Items& items, ToJson toJson) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ",") + toJson(item);
  return "[" + text + "]";
}

std::string Json(const Traffic& traffic) {
  return Object()
      .Count("bytes", traffic.bytes)
      .Count("runs", traffic.runs)
      .Count("misaligned_bytes", traffic.misalignedBytes)
      .Count("bypassed_bytes", traffic.bypassedBytes)
      .Count("missed_bytes", traffic.missedBytes)
      .Count("new_bytes", traffic.newBytes)
      .Count("written_back_bytes", traffic.writtenBackBytes)
      .Count("shared_line_copies", traffic.sharedLineCopies)
      .Close();
}

double At(const std::vector<double>& totals, Account account) {
  return account < totals.size() ? totals[account] : 0;
}

std::string Json(const Entry& entry, const std::vector<double>& path, const Ledger& ledger) {
  return Object()
      .Text("file", entry.site.file)
      .Count("line", std::max(entry.site.line, 0))
      .Text("name", entry.name)
      .Text("pipe", Name(entry.pipe))
      .Flag("on_cube", entry.onCube)
      .Flag("is_sync", entry.kind != Kind::kWork)
      .Text("from", Name(entry.from))
      .Text("to", Name(entry.to))
      .Count("count", entry.count)
      .Count("size", entry.size)
      .Real("busy", entry.busy)
      .Real("ideal", entry.ideal)
      .Real("conflict", entry.conflict)
      .Real("held", entry.held)
      .Text("held_by", Name(entry.heldBy))
      .Raw("traffic", Json(entry.traffic))
      .Real("critical", At(path, entry.Work()))
      .Real("critical_issue", At(path, entry.Issue()))
      .Real("idles_cube", At(ledger.idleTime(true), entry.Work()))
      .Real("idles_vector", At(ledger.idleTime(false), entry.Work()))
      .Close();
}

std::string Json(const Ledger::Use& use) {
  const auto [space, address, bytes, entry] = use;
  return Object()
      .Text("memory", Name(space))
      .Count("address", address)
      .Count("bytes", bytes)
      .Count("entry", entry)
      .Close();
}

}  // namespace

double Timer::LaunchCycles() const {
  const Costs& costs = stream_.chip.costs;
  return (costs.launchNs + costs.launchNsPerBlock * (slots_.size() - 1)) * stream_.chip.megahertz / 1000;
}

Timer::CoreTimes Timer::TimesOf(bool isCube) const {
  CoreTimes times;
  times.cores = slots_.size() * (isCube ? launch_.shape().cubeCores : launch_.shape().vectorCores);
  for (const Slot& slot : slots_) {
    for (const auto& core : slot.cores) {
      if (core->isCube() != isCube) continue;
      times.active += core->active() / times.cores;
      for (int pipe = 0; pipe < kPipeCount; ++pipe)
        times.busy[pipe] += core->Busy(pipe_t(pipe)) / times.cores;
    }
  }
  return times;
}

std::string Timer::Conclude() {
  if (endedBlocks_ != launch_.blocks()) return {};
  const std::vector<double> path = end_.Totals();
  const auto cores = [&](bool isCube) {
    const CoreTimes times = TimesOf(isCube);
    Object busy;
    for (int pipe = 0; pipe < kPipeCount; ++pipe) busy.Real(Name(pipe_t(pipe)), times.busy[pipe]);
    return Object()
        .Count("count", times.cores)
        .Real("active", times.active)
        .Raw("busy", busy.Close())
        .Close();
  };
  const Region* region = stream_.regions;
  const auto tensor = [&](const MemorySystem::TensorTraffic& traffic) {
    const Region& it = *region++;
    return Object()
        .Text("name", it.name)
        .Count("bytes", it.bytes)
        .Raw("read", Json(traffic.read))
        .Raw("written", Json(traffic.written))
        .Close();
  };
  return Object()
      .Count("format", kFormat)
      .Text("file", launch_.site().file)
      .Count("line", std::max(launch_.site().line, 0))
      .Count("blocks", launch_.blocks())
      .Count("slots", slots_.size())
      .Real("cycles", end_.time() + LaunchCycles())
      .Real("launch_cycles", LaunchCycles())
      .Real("block_start_cycles", At(path, kLaunchAccount))
      .Real("l2_busy", memory_.l2Busy())
      .Real("hbm_busy", memory_.hbmBusy())
      .Raw("cube", cores(true))
      .Raw("vector", cores(false))
      .Raw("entries", List(ledger_.entries(), [&](const Entry& entry) { return Json(entry, path, ledger_); }))
      .Raw("tensors", List(memory_.tensors(), tensor))
      .Raw("uses", List(ledger_.uses(), [](const Ledger::Use& use) { return Json(use); }))
      .Flag("trace_is_whole", ledger_.CloseTrace())
      .Flag("skipped_arithmetic", stream_.timing.mode == TimingMode::kSkip)
      .Close();
}

std::string Timer::Summarise() const {
  static constexpr const char* kColumns[] = {"scalar", "vec", "mac", "mte1", "mte2", "mte3", "fixpipe"};
  const double megahertz = stream_.chip.megahertz;
  std::string text = Format("Task Duration(us) %.2f\n", (end_.time() + LaunchCycles()) / megahertz);
  for (const bool isCube : {true, false}) {
    const CoreTimes times = TimesOf(isCube);
    if (!times.active) continue;
    text += Format("    %s_time(us) %.2f", isCube ? "aicore" : "aiv", times.active / megahertz);
    for (int pipe = 0; pipe < kPipeCount; ++pipe) {
      if (times.busy[pipe])
        text += Format(", %s_%s_ratio %.3f", isCube ? "aic" : "aiv", kColumns[pipe],
                       times.busy[pipe] / times.active);
    }
    text += "\n";
  }
  return text;
}

}  // namespace ascendtile
