// Finds which results of an instruction depend on unwritten bytes, with no knowledge of what it does: it
// is run with different poisons in those bytes, and the results that change are tainted.
#pragma once

#include "checker/step.h"
#include "checker/written_bytes.h"

namespace ascendtile {

class Rehearsal {
 public:
  // Leaves all memory as it was. `undefined` has the bits to poison in the register that the step uses.
  void Run(const Step& step, WrittenBytes& written, LaneMask undefined);
  // The tainted bits of the register that it sets.
  LaneMask TaintedBits() const { return passed_ ? changedBits_ : LaneMask::Prefix(128); }
  // Lists the tainted bytes of the next access that writes. Call it for each of those in turn.
  void ListTainted(const Step& step, const Access& access, const Spans& spans, Spans& tainted);

 private:
  void NoteFirstResult(const Step& rehearsal);
  void NoteChanges(const Step& rehearsal);

  // For all the accesses of an instruction, one after another.
  std::vector<uint8_t> saved_, firstResult_, changes_;
  LaneMask firstBits_{}, changedBits_{};
  size_t listed_ = 0;    // Of `changes_`.
  bool passed_ = false;  // If the poison made the instruction fault, all its results are tainted.
};

}  // namespace ascendtile
