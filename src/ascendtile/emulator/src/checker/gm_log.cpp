#include "checker/gm_log.h"

#include <utility>

namespace ascendtile {
namespace {

// How many entries a block makes before its repeats are counted, and how many repeats are then logged.
constexpr size_t kUnwatchedEntries = 1 << 14, kRepeatsLogged = 1 << 16;

bool operator==(const GmLog::Form& a, const GmLog::Form& b) {
  return a.site == b.site && a.name == b.name && a.region == b.region && a.mode == b.mode &&
         a.agent == b.agent && a.pattern == b.pattern && a.cached == b.cached && a.learns == b.learns;
}

}  // namespace

void GmLog::Add(const ExecutionStep& step, const Access& access, uint64_t contents, bool learns) {
  const Instruction& instruction = step.instruction;
  const int32_t block = step.core.identity().block;
  // A copy of a struct announces its store, and then its load, before it makes either.
  if (unsettled_ && (!instruction.isRaw || Writes(access.mode))) Settle();
  if (!sections_.empty() && sections_.back().block != block) repeats_ = {entries_.size()};
  if (entries_.size() - repeats_.firstEntry > kUnwatchedEntries && IsSurplus(step, access)) return;
  if (sections_.empty() || sections_.back().block != block || sections_.back().stamp != ordering_.stamp())
    sections_.push_back({ordering_.stamp(), block, entries_.size()});

  const Simplified simple =
      IsOneRun(access.pattern) ? Simplified{0, {access.pattern.run}} : Simplify(access.pattern);
  const Form form{instruction.site, instruction.name, simple.pattern,        access.region, instruction.pipe,
                  access.mode,      step.agent,       IsCached(instruction), learns};
  Recent& recent = Intern(form);
  Entry entry{
      access.operand.address + simple.offset, {contents}, recent.form, Intern(step), step.epoch, step.serial};
  if (afterStore_.size() <= access.region) afterStore_.resize(access.region + 1);
  if (IsSeries(form)) {
    entry.series = {1, 0};
    // A read of what the core has just stored must stay behind that store.
    if (recent.entry >= afterStore_[access.region] && Extend(recent.entry, entry)) return;
  } else if (form.pipe == PIPE_S) {
    afterStore_[access.region] = entries_.size() + 1;
  }
  recent.entry = entries_.size();
  if (instruction.isRaw && Writes(access.mode))
    unsettled_ = RawStore{entries_.size(), access.host, access.pattern.run};
  entries_.push_back(entry);
}

void GmLog::Settle() {
  if (const auto store = std::exchange(unsettled_, std::nullopt))
    entries_[store->entry].contents = HashBytes(store->bytes, store->size);
}

bool GmLog::IsSurplus(const ExecutionStep& step, const Access& access) {
  const Instruction& instruction = step.instruction;
  const Region& region = step.core.stream().regions[access.region];
  const uint64_t start = std::min(access.operand.address - region.begin, region.bytes);
  Bitmap& starts = repeats_.starts[{instruction.site.line, instruction.site.file, access.region, step.agent,
                                    access.mode, ExtentOf(instruction, access).end}];
  if (!starts) starts = Bitmap(region.bytes + 1);
  const bool isRepeat = starts.Any(start, start + 1);
  starts.Assign(start, start + 1, true);
  if (isRepeat && repeats_.count >= kRepeatsLogged) return true;
  // An entry that follows a sync with other blocks also keeps a grid clock alive, so it counts for more.
  if (isRepeat) repeats_.count += sections_.back().stamp == ordering_.stamp() ? 1 : 16;
  return false;
}

void GmLog::AddCacheCall(const ExecutionStep& step) {
  const Instruction& call = step.instruction;
  // A long run of calls with no access between them ends in one flush of everything, which stands for the
  // rest.
  CallRun& run = callRuns_[CoreIndex(step.agent)];
  if (run.entries != entries_.size()) run = {entries_.size(), 0};
  if (run.count == kRepeatsLogged) return;
  const auto [address, isEntire] =
      ++run.count == kRepeatsLogged ? CacheFlush{0, true} : call.Params<CacheFlush>();
  const Mode mode = !isEntire && (call.traits & kPreloadsCache) ? Mode::kRead : Mode::kWrite;
  const uint32_t form = Intern({call.site, call.name, {0}, 0, PIPE_S, mode, step.agent, false, false}).form;
  cacheCalls_.push_back(
      {{address, {0}, form, Intern(step), step.epoch, step.serial}, step.core.identity().block, isEntire});
}

GmLog::Recent& GmLog::Intern(const Form& form) {
  const uint32_t hash = ((form.site.line * 31 + form.region) * 31 + form.agent) * 2 + Writes(form.mode);
  Recent& recent = recent_[hash * 0x9e3779b1 >> 24];
  if (recent.form == UINT32_MAX || !(forms_[recent.form] == form)) {
    recent = {uint32_t(forms_.size()), entries_.size()};
    forms_.push_back(form);
  }
  return recent;
}

uint32_t GmLog::Intern(const ExecutionStep& step) {
  uint32_t& last = lastClock_[step.agent];
  if (clocks_.empty() || !(clocks_[last] == step.clock)) {
    last = clocks_.size();
    clocks_.push_back(step.clock);
    ordering_.KeepGridClocks();
  }
  return last;
}

bool GmLog::Extend(size_t index, const Entry& next) {
  if (index < sections_.back().begin || index >= entries_.size()) return false;
  Entry& entry = entries_[index];
  if (entry.form != next.form || entry.clock != next.clock) return false;
  auto& [count, stride] = entry.series;
  const int64_t distance = next.address - entry.address;
  if (distance == int64_t(count - 1) * stride) return true;
  if (count == 1 && distance == int32_t(distance)) stride = distance;
  if (distance != int64_t(count) * stride || count == UINT32_MAX) return false;
  ++count;
  return true;
}

Simplified GmLog::PatternOf(const Entry& entry) const {
  const Form& form = FormOf(entry);
  if (!IsSeries(form) || entry.series.count == 1) return {0, form.pattern};
  return Simplify({form.pattern.run, {{entry.series.count, entry.series.stride}}});
}

}  // namespace ascendtile
