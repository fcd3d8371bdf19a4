// The bytes behind each GM region that a kernel may use: those that its allocator leaves, or that `--pad`
// adds.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "machine/spans.h"

namespace ascendtile {

inline uint32_t PaddingOf(const Stream& stream, const Region& region) {
  return std::max(stream.checks.pad, region.slack);
}

// Points the access at a bounce buffer: private memory that replaces its part of GM while an instruction
// runs. The returned pointer owns that memory.
[[nodiscard]] inline std::unique_ptr<uint8_t[]> MakeBounceBuffer(const Instruction& instruction,
                                                                 Access& access) {
  const Span extent = ExtentOf(instruction, access);
  std::unique_ptr<uint8_t[]> memory(new uint8_t[extent.end - extent.begin]);
  access.host = memory.get() - extent.begin;
  return memory;
}

class TailPadding {
 public:
  explicit TailPadding(const Stream& stream);

  // Whether any region has padding.
  bool exists() const { return exists_; }

  // Calls `run` with the instruction, whose accesses then see each region and its padding as one piece.
  template <typename Run>
  void RunPadded(const Instruction& original, Run run) {
    if (!(original.traits & kLeavesMemory)) return run(original);
    Instruction instruction = original;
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
  const bool exists_;
  std::mutex atomics_, mutex_;
  std::map<uint32_t, std::vector<uint8_t>> bytes_;  // By region.
};

}  // namespace ascendtile
