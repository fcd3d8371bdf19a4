// Lets a timed launch leave out the arithmetic and the copies, for as long as no scalar code needs them.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "machine/bitmap.h"
#include "machine/instruction.h"
#include "machine/stream.h"

namespace ascendtile {

class Core;

class Skipper {
 public:
  explicit Skipper(const Stream& stream) : stream_(stream), staleRegions_(stream.regionCount) {}

  // Takes note of the next instruction. Returns false if it needs a result that was skipped, or would
  // change GM.
  bool Admit(const Core& core, const Instruction& instruction);

 private:
  const Stream& stream_;
  std::vector<bool> staleRegions_;
  std::map<const Core*, Bitmap> staleUb_;  // By block of 32 bytes.
};

// Puts back all that a launch has stored to GM.
class Undo {
 public:
  explicit Undo(const Stream& stream) : stream_(stream) {}
  ~Undo();
  Undo(const Undo&) = delete;

  // Call it before the instruction runs.
  void Admit(const Instruction& instruction);

 private:
  static constexpr uint64_t kPieceBytes = 256 << 10;

  const Stream& stream_;
  std::set<std::pair<uint32_t, uint64_t>> known_;  // The region and offset of each saved piece.
  std::vector<std::pair<uint8_t*, std::vector<uint8_t>>> saved_;  // Oldest first.
};

}  // namespace ascendtile
