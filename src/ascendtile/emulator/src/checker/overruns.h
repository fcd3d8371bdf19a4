// Writes that run out of the buffer that `InitBuffer` made, and into another.
//
// Real kernels read padding past a buffer's end, and write it to memory that nothing uses. Neither is
// reported.
#pragma once

#include "machine/core.h"
#include "machine/findings.h"

namespace ascendtile {

// Follows one core's buffers, in program order.
class Overruns {
 public:
  struct Allocation {
    Space space;
    uint64_t address, bytes;
    Site site;
  };

  Overruns(const Stream& stream, Findings& findings) : stream_(stream), findings_(findings) {}

  void Start() { allocations_.clear(); }
  // Returns the number that the buffer's tensors carry, or 0 if it is not followed.
  uint8_t Add(const Allocation& allocation);
  void Remove(uint8_t number) { allocations_[number - 1].reset(); }
  void Issue(const Core& core, const Instruction& instruction) {
    if (!allocations_.empty()) CheckWrites(core, instruction);
  }

 private:
  void CheckWrites(const Core& core, const Instruction& instruction);
  const Allocation* FindVictim(const Instruction& instruction, const Access& access,
                               const Allocation& own) const;

  const Stream& stream_;
  Findings& findings_;
  std::vector<std::optional<Allocation>> allocations_;  // By number, from 1.
};

}  // namespace ascendtile
