// Scalar accesses by which a library call moves its own result. They have the trait `kRelays`.
#pragma once

#include "ascendtile/operand.h"

namespace ascendtile {

// The bits of an element of at most four bytes.
uint32_t ReadToRelay(const Operand& from, int64_t index, Site site);
void WriteRelayed(const Operand& to, int64_t index, uint32_t bits, Site site);

}  // namespace ascendtile
