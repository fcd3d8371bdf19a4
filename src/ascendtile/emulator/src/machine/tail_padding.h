// The bytes behind each GM region that `--pad` lets a kernel use, as a device's allocator does.
#pragma once

#include <map>
#include <mutex>

#include "machine/bounce_buffer.h"
#include "machine/spans.h"
#include "machine/stream.h"

namespace ascendtile {

class TailPadding {
 public:
  explicit TailPadding(const Stream& stream) : stream_(stream) {}

  // Calls `run` with a copy of the instruction whose accesses see each region and its padding as one piece of
  // memory.
  template <typename Run>
  void RunPadded(Instruction instruction, Run run) {
    std::unique_ptr<uint8_t[]> memory[Instruction::kMaxAccesses];
    for (int index = 0; index < instruction.accessCount; ++index) {
      if (!Overruns(instruction, instruction.accesses[index])) continue;
      memory[index] = MakeBounceBuffer(instruction, instruction.accesses[index]);
      Move(instruction, instruction.accesses[index], false);
    }
    run(instruction);
    for (int index = 0; index < instruction.accessCount; ++index) {
      if (memory[index] && Writes(instruction.accesses[index].mode))
        Move(instruction, instruction.accesses[index], true);
    }
  }

  // An atomic store through a bounce buffer is atomic only if every other atomic store waits for it.
  std::unique_lock<std::mutex> LockIfAtomic(const Instruction& instruction);

 private:
  bool Overruns(const Instruction& instruction, const Access& access) const;
  void Move(const Instruction& instruction, const Access& access, bool back);

  const Stream& stream_;
  std::mutex atomics_, mutex_;
  std::map<uint32_t, std::vector<uint8_t>> bytes_;  // By region.
};

}  // namespace ascendtile
