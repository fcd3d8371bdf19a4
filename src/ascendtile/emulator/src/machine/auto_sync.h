// The sync that BiSheng adds on a vector core: a barrier between dependent vector instructions, and flags
// between GetValue or SetValue and the other pipes.
//
// The compiler cannot see through strides or run-time offsets, so neither does this: an access to UB
// covers all from its first byte to its last, and one to GM its whole tensor.
#pragma once

#include "machine/bitmap.h"
#include "machine/instruction.h"

namespace ascendtile {

class AutoSync {
 public:
  explicit AutoSync(uint32_t ubBytes);
  void Clear();

  // Takes note of the next instruction. Returns a bit for each pipe that it must first wait for.
  uint32_t Admit(const Instruction& instruction);

 private:
  // Positions in a footprint: first one for each GM tensor, and then one for each block of UB.
  struct Range {
    uint64_t begin, end;
    bool writes;
  };
  struct Ranges {
    Range items[Instruction::kMaxAccesses];
    int count = 0;
  };
  struct Footprint {
    Bitmap read, written;
    bool Clashes(const Ranges& ranges) const;
    void Add(const Ranges& ranges);
    void Clear() { read.Clear(), written.Clear(); }
  };
  static Ranges RangesOf(const Instruction& instruction);

  Footprint unseenByScalar_[kPipeCount];  // What each pipe has done since the scalar pipe waited for it.
  Footprint scalarStores_[kPipeCount];    // What each pipe has not waited for.
  Footprint sinceBarrier_;                // Of the vector pipe.
};

}  // namespace ascendtile
