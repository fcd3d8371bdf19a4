// A stable sort of any dtype, for the 950's Sort and TopK.
#pragma once

#include "library/routine.h"

namespace ascendtile::library {

class RadixSorter {
 public:
  // Takes the space to sort `count` elements.
  RadixSorter(Routine& routine, uint32_t count);

  // Leaves the elements in `sorted`. NaN is above every number, and the two zeros are equal.
  void Sort(const Operand& sorted, const Operand& src, bool descends);
  // Writes where the first `count` sorted elements were, or their elements of `labels`. It may be called once
  // after each `Sort`.
  void StoreIndices(const Operand& dst, const Operand* labels, uint32_t count) const;

 private:
  void Partition() const;

  const uint32_t count_;
  uint32_t elementBytes_ = 0;
  Operand offsets_, laterOffsets_;
  Operand isLater_, isNegative_;  // A bit for each element.
};

}  // namespace ascendtile::library
