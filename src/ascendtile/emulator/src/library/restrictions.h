// What CANN's manual forbids of each high-level call, and what its own sequences then do on this chip.
//
// The emulator's sequences would give the right answer in most of these cases.
#pragma once

#include "library/routine.h"

namespace ascendtile::library {

// For a destination that is source number `which`, element for element.
void CheckInPlace(Routine& routine, DType dtype, int which = 0);
// Makes undefined the elements of `dst` whose arguments the call does not take.
void LoseOutsideDomain(const Routine& routine, const Operand& dst, const Operand& src, uint32_t count);
// Makes undefined a source that `isReuseSource` gave up, if the call takes up that offer.
void LoseReusedSource(const Routine& routine, const Operand& src, uint64_t count);
// For a matrix that `isBasicBlock` describes.
void CheckBasicBlock(Routine& routine, uint64_t rows, uint32_t columns, uint32_t leastColumns);

}  // namespace ascendtile::library
