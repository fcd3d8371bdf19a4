// The text of a dump, for calls that dump something other than a tensor.
#pragma once

#include "ascendtile/operand.h"

namespace ascendtile {

void PrintRegister(Site site, uint32_t label, DType dtype, const uint8_t* elements, uint32_t count);

}  // namespace ascendtile
