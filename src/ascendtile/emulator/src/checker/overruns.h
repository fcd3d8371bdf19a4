// Writes that run out of their buffer and into another. A buffer is what `InitBuffer` made, or a tensor that
// was placed by address.
//
// Real kernels read padding past a buffer's end, and write it to memory that nothing uses. Neither is
// reported. An overrun changes a result only once one of the two buffers reads what the other wrote.
#pragma once

#include "checker/intervals.h"
#include "machine/core.h"
#include "machine/findings.h"

namespace ascendtile {

// Follows one core's buffers, in program order.
class Overruns {
 public:
  struct Allocation {
    Space space;
    uint64_t address, bytes;
    Site site;  // Where the buffer is made, or where a placed tensor is written.
    bool isPlaced = false;
  };
  // What a write left outside its own buffer.
  struct Spill {
    Party writer;
    Span bytes;  // The extent of the whole write, from the start of `own`.
    Allocation own;
    std::optional<Allocation> victim = {};
    bool isOverwritten = false;  // Whether the victim has written these bytes since.
  };

  Overruns(const Stream& stream, Findings& findings) : stream_(stream), findings_(findings) {}

  void Start();
  // Returns the number that the buffer's tensors carry, or 0 if it is not followed.
  uint8_t Add(const Allocation& allocation);
  void Remove(uint8_t number) { allocations_[number - 1].reset(); }
  void Issue(const Core& core, const Instruction& instruction) {
    if (!stream_.checkLocalTensors) Follow(core, instruction);
  }
  // Follows the instruction's one access, which goes through a pointer to these bytes of UB. Returns the
  // address of the buffer in which they begin, if any.
  std::optional<uint64_t> FollowPointer(const Core& core, const Instruction& instruction, uint64_t begin,
                                        uint64_t end);

 private:
  using Allocations = std::vector<std::optional<Allocation>>;

  void Follow(const Core& core, const Instruction& instruction);
  std::optional<Allocation> BufferOf(const Instruction& instruction, const Operand& operand) const;
  void NotePlaced(const Allocation& tensor);
  void CheckRead(const Instruction& instruction, const Access& access, const Allocation& own);
  void Overwrite(const Instruction& instruction, const Access& access, const Allocation& own);
  void CheckWrite(const Core& core, const Instruction& instruction, const Access& access,
                  const Allocation& own);
  void NoteSpill(Spill spill, uint64_t begin, uint64_t end, std::optional<Spill>& first);

  const Stream& stream_;
  Findings& findings_;
  Allocations allocations_;  // By number, from 1.
  Allocations placed_;       // The placed tensors that have been written.
  Intervals<std::optional<Spill>> spills_[kSpaceCount];
};

}  // namespace ascendtile
