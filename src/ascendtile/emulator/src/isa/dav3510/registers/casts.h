// Conversions between dtypes, for the calls that contain one.
#pragma once

#include "isa/dav3510/registers/operation.h"

namespace ascendtile::registers {

// A lane is as wide as the wider dtype, and the narrower element lies at place `layout` in it. The mask
// counts the source's elements, and all other bytes of the result are 0.
Register Converted(const Operation& op, DType to, DType from, const Register& src, const Mask& mask,
                   uint32_t layout, Conversion conversion);

}  // namespace ascendtile::registers
