// Lets a timed launch leave GM as it was.
//
// In `TimingMode::kSkip` the cores leave out the arithmetic and the copies, and this stops the launch as soon
// as scalar code needs a result of those. In `kUndo` they do all the work, and this restores GM afterwards.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "machine/bitmap.h"
#include "machine/core.h"

namespace ascendtile {

class DryRun final : public IssueObserver {
 public:
  explicit DryRun(const Stream& stream) : stream_(stream), staleRegions_(stream.regionCount) {}
  ~DryRun();
  DryRun(const DryRun&) = delete;

  void OnIssue(Core& core, const Instruction& instruction) override {
    if (stream_.timing.mode == TimingMode::kSkip && !CanSkip(core, instruction)) core.NeedResults();
    if (stream_.timing.mode == TimingMode::kUndo) SaveOverwritten(instruction);
  }

 private:
  static constexpr uint64_t kPieceBytes = 256 << 10;

  // Notes which bytes the instruction leaves stale. Returns false if it needs stale bytes, or would change
  // GM.
  bool CanSkip(const Core& core, const Instruction& instruction);
  void SaveOverwritten(const Instruction& instruction);

  const Stream& stream_;
  std::vector<bool> staleRegions_;
  std::map<const Core*, Bitmap> staleUb_;          // By block of 32 bytes.
  std::set<std::pair<uint32_t, uint64_t>> known_;  // The region and offset of each saved piece.
  std::vector<std::pair<uint8_t*, std::vector<uint8_t>>> saved_;  // Oldest first.
};

}  // namespace ascendtile
