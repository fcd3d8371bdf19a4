// Finds which results of an instruction depend on unwritten bytes, by re-execution, which needs no knowledge
// of the instruction. The instruction is run with different poison values in those bytes, and the results
// that change are tainted.
#pragma once

#include "checker/step.h"
#include "checker/written_bytes.h"

namespace ascendtile {

class TaintProbe {
 public:
  // Leaves all memory as it was. `undefined` has the bits to poison in the register that the step uses.
  void Run(const ExecutionStep& step, WrittenBytes& written, LaneMask undefined);
  // The tainted bits of the register that the instruction sets.
  LaneMask TaintedBits() const { return passed_ ? changedBits_ : LaneMask::Prefix(128); }
  // Lists the tainted bytes of the next access that writes. Call it for each such access in turn.
  void ListTainted(const ExecutionStep& step, const Access& access, const Spans& spans, Spans& tainted);

 private:
  void NoteFirstResult(const ExecutionStep& probe);
  void NoteChanges(const ExecutionStep& probe);

  // Each holds the bytes of all the accesses of an instruction, one after another.
  std::vector<uint8_t> saved_, firstResult_, changes_;
  LaneMask firstBits_{}, changedBits_{};
  size_t listed_ = 0;    // How many bytes of `changes_` have been listed.
  bool passed_ = false;  // If the poison made the instruction fault, all its results are tainted.
};

}  // namespace ascendtile
