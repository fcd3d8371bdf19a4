// Which thread last touched each element of memory, in one run of a SIMT function. From this come the races
// between its threads, and the records that give the function its place among other pipes and cores.
#pragma once

#include <deque>
#include <set>
#include <vector>

#include "ascendtile/simt/threads.h"
#include "machine/core.h"

namespace ascendtile::simt {

// UB, or a region of GM.
struct Area {
  uintptr_t begin;
  uint64_t bytes;
  const Region* region;         // Null for UB.
  Zeroed<uint32_t> pages = {};  // The numbers of its pages in the footprint, or 0.
  std::vector<uint32_t> touched = {};
};

class Footprint {
 public:
  explicit Footprint(Core& core) : core_(core) {}

  void Start();
  // Call this just before the access.
  void Add(Area& area, uint32_t thread, Mode mode, uintptr_t address, uint64_t bytes, const char* name,
           Site site);
  // Call this once the last access has been made, and before another thread runs.
  void Settle() {
    if (suspect_.bytes) JudgeSuspect();
  }

  void NoteBarrier() { barrier_ = clock_++; }
  void NoteWarpSync(uint32_t thread) { WarpOf(thread).synced = clock_++; }
  // A fence, or an atomic exchange, by which a thread may hand its work to others.
  void NoteRelease(uint32_t thread, bool isFence);
  void NoteSpin() { signals_ = true; }

  // Issues the records, and reports the races that were held back.
  void Finish(std::deque<Area>& areas);

 private:
  static constexpr uint32_t kPageBytes = 512, kLargestGrain = 16;

  // The accesses of one mode at one line.
  struct Line {
    Site site;
    const char* name;
    Mode mode;
    // While the records are made: the bytes being joined, and the evenly spaced runs before them.
    Span open = {};
    int64_t first = 0;
    Pattern runs = {};
  };
  struct Mark {
    uint16_t thread : 15;
    uint16_t isSignal : 1;  // An atomic update, or a store after a fence.
    uint16_t line;
    uint32_t time;  // 0 for no access.
  };
  struct Cell {
    Mark write, read;
    uint16_t inheritedBy,
        storedBy;  // The lines that used what the function found here, and that replaced it.
  };
  struct Page {
    uint32_t shift;  // Each cell stands for 2^shift bytes.
    std::vector<Cell> cells;
  };
  struct Warp {
    uint32_t synced, released, acquired;
  };
  struct Conflict {
    const Area* area;
    uintptr_t address;
    uint64_t bytes;
    Mark earlier, later;
  };

  Warp& WarpOf(uint32_t thread) { return warps_[thread / warpSize]; }
  uint16_t LineOf(const char* name, Mode mode, Site site);
  Page& PageOf(Area& area, uint64_t offset, uint32_t shift);
  bool IsOrdered(Mark earlier, uint32_t thread);
  void Touch(Cell& cell, Mode mode, const Conflict& access);
  void Suspect(Conflict conflict, Mark earlier, Mode mode);
  void JudgeSuspect();
  void ReportRace(const Conflict& conflict);
  void IssueRecords(Area& area, uint16_t Cell::* which);
  void CloseRun(const Area& area, Line& line);
  void IssueRuns(const Area& area, Line& line);

  Core& core_;
  bool findsRaces_ = false;
  bool signals_ = false,
       fences_ = false;  // Whether its threads pass signals through memory, and with fences.
  uint32_t clock_ = 0, barrier_ = 0;
  Warp warps_[kMaxThreads / warpSize];
  bool hasFenced_[kMaxThreads];
  std::vector<Line> lines_;  // The first stands for none, as does the first page.
  uint16_t recentLines_[512];
  std::deque<Page> pages_;
  uint32_t pageCount_ = 0;
  // A store that races only if it changes memory, and what was there before it.
  Conflict suspect_{};
  uint8_t before_[kLargestGrain];
  std::vector<Conflict> peeks_;  // Plain reads of what atomics update, which race unless they are polls.
  std::set<std::pair<uint16_t, uint16_t>> reported_;
};

}  // namespace ascendtile::simt
