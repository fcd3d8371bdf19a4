// Runs an instruction on made-up values, and then leaves memory as it was.
#pragma once

#include "machine/spans.h"
#include "machine/tail_padding.h"

namespace ascendtile {

class Trial {
 public:
  // `spans` has those of each access. `alters(index)` says whether the caller will change the bytes of an
  // access that is only read. `saved` is room that may be used again afterwards.
  template <typename Alters>
  Trial(const Instruction& original, const Spans* spans, std::vector<uint8_t>& saved, Alters alters)
      : instruction(original), spans_(spans), saved_(saved) {
    saved_.clear();
    for (int index = 0; index < instruction.accessCount; ++index) {
      Access& access = instruction.accesses[index];
      overwritten_[index] = Writes(access.mode) || alters(index);
      if (!overwritten_[index]) continue;
      for (const Span span : spans[index])
        saved_.insert(saved_.end(), access.host + span.begin, access.host + span.end);
      // Other threads must not see the made-up values.
      if (access.operand.space == Space::kGm) bounceBuffers_[index] = MakeBounceBuffer(instruction, access);
    }
  }

  // Call this before each run, and after the last.
  void Restore() {
    const uint8_t* from = saved_.data();
    for (int index = 0; index < instruction.accessCount; ++index) {
      if (!overwritten_[index]) continue;
      for (const Span span : spans_[index]) {
        std::memcpy(instruction.accesses[index].host + span.begin, from, span.size());
        from += span.size();
      }
    }
  }

  Instruction instruction;  // The copy to run.

 private:
  const Spans* spans_;
  std::vector<uint8_t>& saved_;
  std::unique_ptr<uint8_t[]> bounceBuffers_[Instruction::kMaxAccesses];
  bool overwritten_[Instruction::kMaxAccesses];
};

}  // namespace ascendtile
