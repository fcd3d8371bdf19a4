#include "isa/dav3510/simt/footprint.h"

#include "checker/race.h"
#include "checker/step.h"
#include "instructions/call.h"

namespace ascendtile::simt {

void Footprint::Start() {
  findsRaces_ = core_.executionObserver() && core_.stream().checks.level != CheckLevel::kOff;
  signals_ = fences_ = false;
  clock_ = pageCount_ = 1, barrier_ = 0;
  std::fill(std::begin(warps_), std::end(warps_), Warp{});
  std::fill(std::begin(hasFenced_), std::end(hasFenced_), false);
  std::fill(std::begin(recentLines_), std::end(recentLines_), 0);
  lines_.assign(1, {});
  suspect_ = {};
  peeks_.clear(), reported_.clear();
}

inline uint16_t Footprint::LineOf(const char* name, Mode mode, Site site) {
  const auto matches = [&](const Line& line) { return line.site == site && line.mode == mode; };
  uint16_t& recent = recentLines_[(4 * site.line + int(mode)) % std::size(recentLines_)];
  if (recent && matches(lines_[recent])) return recent;
  recent = std::find_if(lines_.begin() + 1, lines_.end(), matches) - lines_.begin();
  if (recent == lines_.size()) lines_.push_back({site, name, mode});
  return recent;
}

// A page has cells as large as its accesses allow.
inline Footprint::Page& Footprint::PageOf(Area& area, uint64_t offset, uint32_t shift) {
  if (!area.pages) area.pages = MakeZeroed<uint32_t>(CeilDiv(area.bytes, kPageBytes));
  uint32_t& number = area.pages[offset / kPageBytes];
  if (!number) {
    number = pageCount_++;
    if (pages_.size() < pageCount_) pages_.resize(pageCount_);
    pages_[number].shift = shift;
    pages_[number].cells.assign(kPageBytes >> shift, {});
    area.touched.push_back(offset / kPageBytes);
  }
  Page& page = pages_[number];
  if (shift < page.shift) {
    page.cells.resize(kPageBytes >> shift);
    for (size_t at = page.cells.size(); at--;) page.cells[at] = page.cells[at >> (page.shift - shift)];
    page.shift = shift;
  }
  return page;
}

// Signals are followed coarsely: a warp that has seen any signal is after all that was released by then.
inline bool Footprint::IsOrdered(Mark earlier, uint32_t thread) {
  if (earlier.time <= barrier_ || earlier.thread == thread) return true;
  const Warp &theirs = WarpOf(earlier.thread), &ours = WarpOf(thread);
  return (&theirs == &ours && earlier.time <= ours.synced) ||
         earlier.time <= std::min(theirs.released, ours.acquired);
}

inline void Footprint::Touch(Cell& cell, Mode mode, const Conflict& access) {
  const Mark now = access.later;
  if (mode == Mode::kWrite) {
    cell.storedBy = now.line;
  } else if (!cell.storedBy && (!cell.inheritedBy || mode == Mode::kAtomic)) {
    cell.inheritedBy = now.line;
  }
  if (!findsRaces_) return;
  if (cell.write.isSignal && mode != Mode::kWrite) WarpOf(now.thread).acquired = clock_++;
  if (!(cell.write.isSignal && now.isSignal) && !IsOrdered(cell.write, now.thread))
    Suspect(access, cell.write, mode);
  // Of two reads that nothing orders, the earlier is kept: a later store is more likely the other thread's.
  const bool isAfterRead = IsOrdered(cell.read, now.thread);
  if (mode == Mode::kRead) {
    if (isAfterRead) cell.read = now;
    return;
  }
  if (!isAfterRead) Suspect(access, cell.read, mode);
  cell.write = now;
}

void Footprint::Add(Area& area, uint32_t thread, Mode mode, uintptr_t address, uint64_t bytes,
                    const char* name, Site site) {
  Settle();
  const bool isSignal = mode == Mode::kAtomic || (mode == Mode::kWrite && hasFenced_[thread]);
  const Mark now{uint16_t(thread), isSignal, LineOf(name, mode, site), clock_};
  uint64_t offset = address - area.begin;
  const uint32_t shift = __builtin_ctzll(offset | bytes | kLargestGrain);
  for (const uint64_t end = offset + bytes; offset < end;) {
    Page& page = PageOf(area, offset, shift);
    const uint64_t grain = uint64_t(1) << page.shift;
    Touch(page.cells[offset % kPageBytes >> page.shift], mode, {&area, area.begin + offset, grain, {}, now});
    offset += grain;
  }
}

void Footprint::NoteRelease(uint32_t thread, bool isFence) {
  WarpOf(thread).released = clock_++;
  signals_ = true;
  if (isFence) fences_ = hasFenced_[thread] = true;
}

void Footprint::Suspect(Conflict conflict, Mark earlier, Mode mode) {
  conflict.earlier = earlier;
  const std::pair lines(earlier.line, conflict.later.line);
  const bool isPeek = (earlier.isSignal && mode == Mode::kRead) ||
                      (conflict.later.isSignal && lines_[earlier.line].mode == Mode::kRead);
  if (isPeek) {
    if (!signals_ && reported_.insert(lines).second) peeks_.push_back(conflict);
  } else if (mode != Mode::kWrite) {
    if (reported_.insert(lines).second) ReportRace(conflict);
  } else if (!suspect_.bytes) {
    suspect_ = conflict;
    std::memcpy(before_, reinterpret_cast<const void*>(conflict.address), conflict.bytes);
  }
}

void Footprint::JudgeSuspect() {
  const Conflict conflict = std::exchange(suspect_, {});
  if (std::memcmp(before_, reinterpret_cast<const void*>(conflict.address), conflict.bytes) &&
      reported_.emplace(conflict.earlier.line, conflict.later.line).second)
    ReportRace(conflict);
}

void Footprint::ReportRace(const Conflict& conflict) {
  const auto partyOf = [&](Mark mark) {
    const Line& line = lines_[mark.line];
    return Party{line.site, line.name, PIPE_V, line.mode, core_.identity()};
  };
  const Party first = partyOf(conflict.earlier), second = partyOf(conflict.later);
  const Region* const region = conflict.area->region;
  const int64_t offset = conflict.address - conflict.area->begin;
  const ByteRange range{region ? TensorOf(second.site, *region)
                               : Remark{second.site, "UB", Operand{0, 0, 0, Space::kUb, DType::kOther}},
                        offset, offset + int64_t(conflict.bytes)};
  const std::string harm =
      Format(", which thread %d may still be %s", conflict.earlier.thread, Verb(first.mode, true));
  const std::string rival =
      Format("thread %d %s them here, and nothing orders the two", conflict.earlier.thread, Verb(first.mode));
  core_.AddFinding(
      "threads",
      {ErrorKind::kRace,
       range.Word(Format("thread %d", conflict.later.thread), Verb(second.mode), harm),
       {{first.site, rival}},
       "put asc_syncthreads() between the two, use an atomic update, or give each thread elements of its own",
       Severity::kUndefined,
       {second, first},
       range},
      first.site);
}

// Threads that use fences may also hand data to other cores, in ways that the records do not show.
void Footprint::IssueRuns(const Area& area, Line& line) {
  const Pattern runs = std::exchange(line.runs, {});
  if (!runs.run) return;
  Instruction record = core_.Begin(line.name, PIPE_V, line.site);
  record.part = FunctionPart::kThreads;
  record.execute = DoNothing;
  if (fences_ && area.region && Writes(line.mode)) record.traits = kLibrarySync;
  const uint64_t address = line.first + (area.region ? area.begin : 0);
  core_.Add(record, line.mode,
            {address, area.region ? area.begin : 0, area.region ? 0 : uint32_t(area.bytes),
             area.region ? Space::kGm : Space::kUb, DType::kOther},
            runs, 1);
  core_.Issue(record);
}

void Footprint::CloseRun(const Area& area, Line& line) {
  const Span run = std::exchange(line.open, {});
  if (!run.size()) return;
  Axis& axis = line.runs.axes[0];
  if (line.runs.run == run.size() && axis.count == 1) axis.stride = run.begin - line.first;
  if (line.runs.run == run.size() && run.begin == line.first + axis.count * axis.stride)
    return void(++axis.count);
  IssueRuns(area, line);
  line.first = run.begin, line.runs.run = run.size();
}

void Footprint::IssueRecords(Area& area, uint16_t Cell::* which) {
  for (const uint64_t index : area.touched) {
    const Page& page = pages_[area.pages[index]];
    int64_t offset = index * kPageBytes;
    for (const Cell& cell : page.cells) {
      const int64_t begin = std::exchange(offset, offset + (1 << page.shift));
      if (!(cell.*which)) continue;
      Line& line = lines_[cell.*which];
      if (line.open.end != begin) CloseRun(area, line), line.open.begin = begin;
      line.open.end = offset;
    }
  }
  for (Line& line : lines_) CloseRun(area, line), IssueRuns(area, line);
}

// All reads go first, since they are of what the function found in memory.
void Footprint::Finish(std::deque<Area>& areas) {
  for (const Conflict& peek : peeks_) {
    if (!signals_) ReportRace(peek);
  }
  for (Area& area : areas) std::sort(area.touched.begin(), area.touched.end());
  for (const auto which : {&Cell::inheritedBy, &Cell::storedBy}) {
    for (Area& area : areas) IssueRecords(area, which);
  }
  constexpr size_t kKeptPages = 256;
  if (pages_.size() > kKeptPages) pages_.resize(kKeptPages);
}

}  // namespace ascendtile::simt
