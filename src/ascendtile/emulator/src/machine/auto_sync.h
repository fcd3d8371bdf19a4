// The sync that BiSheng adds on a vector core: a barrier between dependent vector instructions, and flags
// between GetValue or SetValue and the other pipes.
//
// BiSheng cannot see through strides or run-time offsets, so this model ignores them too: an access to UB
// covers everything from its first byte to its last, and an access to GM covers its whole tensor.
#pragma once

#include "machine/bitmap.h"
#include "machine/spans.h"

namespace ascendtile {

class AutoSync {
 public:
  explicit AutoSync(uint32_t ubBytes);
  void Clear();

  // Records the next instruction. Returns a bit for each pipe that the instruction must first wait for.
  uint32_t Admit(const Instruction& instruction);

 private:
  // Positions in an `AccessSet`, which has one for each GM tensor and then one for each block of UB.
  struct Range {
    uint64_t begin, end;
    bool writes;
  };
  struct Ranges {
    Range items[Instruction::kMaxAccesses];
    int count = 0;
  };
  struct AccessSet {
    Bitmap read, written;
    bool ConflictsWith(const Ranges& ranges) const;
    void Add(const Ranges& ranges);
    void Clear() { read.Clear(), written.Clear(); }
  };
  static Ranges RangesOf(const Instruction& instruction);

  AccessSet unseenByScalar_[kPipeCount];  // What each pipe has done since the scalar pipe waited for it.
  AccessSet scalarStores_[kPipeCount];    // The scalar stores that each pipe has not waited for.
  AccessSet sinceBarrier_;                // What the vector pipe has done since its last barrier.
};

}  // namespace ascendtile
