#include "timing/counter.h"

#include <cinttypes>

#include "machine/launch.h"
#include "text/json.h"

namespace ascendtile {
namespace {

constexpr int kFormat = 1;

uint64_t BytesOf(const Pattern& pattern) {
  uint64_t bytes = pattern.run;
  for (const Axis axis : pattern.axes) bytes *= axis.count;
  return bytes;
}

}  // namespace

Counter::Counter(Launch& launch)
    : launch_(launch), dryRun_(launch.stream()), byRegion_(launch.stream().regionCount) {}

void Counter::OnBlockStart(Block& block) {
  for (const auto& core : block.cores()) core->SetIssueObserver(*this);
}

void Counter::OnIssue(Core& core, const Instruction& instruction) {
  dryRun_.OnIssue(core, instruction);
  if (instruction.chore != Chore::kNone) return;
  LineEntry& entry = counters_.Find(instruction, core.kind());
  ++entry.count;
  entry.size += instruction.size;
  byEntry_.resize(counters_.entries().size());
  for (const Access& access : instruction.Accesses()) {
    if (access.operand.space != Space::kGm) continue;
    for (GmBytes* sum : {&byEntry_[entry.index], &byRegion_[access.region]})
      (Writes(access.mode) ? sum->written : sum->read) += BytesOf(access.pattern);
  }
}

void Counter::Conclude(Outcome& outcome) const {
  if (outcome.fault || outcome.interrupted || outcome.neededResults) return;
  outcome.timing = Record();
  outcome.timingSummary = Summarise();
}

std::string Counter::Record() const {
  const auto entry = [&](const LineEntry& it) {
    return Json::Object({{"file", it.site.file ? it.site.file : ""},
                         {"line", std::max(it.site.line, 0)},
                         {"name", it.name},
                         {"pipe", Name(it.pipe)},
                         {"core", it.core->name},
                         {"is_sync", it.kind != Kind::kWork},
                         {"from", Name(it.from)},
                         {"to", Name(it.to)},
                         {"count", it.count},
                         {"size", it.size},
                         {"read_bytes", byEntry_[it.index].read},
                         {"written_bytes", byEntry_[it.index].written}});
  };
  const Region* region = launch_.stream().regions;
  const auto tensor = [&](const GmBytes& moved) {
    const Region& it = *region++;
    return Json::Object({{"name", it.name},
                         {"bytes", it.bytes},
                         {"read_bytes", moved.read},
                         {"written_bytes", moved.written}});
  };
  return Json::Object({{"format", kFormat},
                       {"has_times", false},
                       {"file", launch_.site().file ? launch_.site().file : ""},
                       {"line", std::max(launch_.site().line, 0)},
                       {"blocks", launch_.blocks()},
                       {"entries", Json::List(counters_.entries(), entry)},
                       {"tensors", Json::List(byRegion_, tensor)}})
      .text();
}

std::string Counter::Summarise() const {
  uint64_t counts[kPipeCount] = {};
  for (const LineEntry& entry : counters_.entries())
    if (entry.kind == Kind::kWork) counts[entry.pipe] += entry.count;
  std::string pipes;
  for (int pipe = 0; pipe < kPipeCount; ++pipe) {
    if (counts[pipe])
      pipes += Format("%s %s %" PRIu64, pipes.empty() ? "" : ",", Name(pipe_t(pipe)), counts[pipe]);
  }
  GmBytes total;
  for (const GmBytes& moved : byRegion_) total.read += moved.read, total.written += moved.written;
  return Format("the model has no times for this chip\n    instructions:%s\n    GM: %" PRIu64
                " bytes read, %" PRIu64 " written\n",
                pipes.empty() ? " none" : pipes.c_str(), total.read, total.written);
}

}  // namespace ascendtile
