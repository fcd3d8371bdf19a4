// Masks from bits that lie side by side in a register, and back.
#pragma once

#include "isa/dav3510/registers/operation.h"

namespace ascendtile::registers {

// Each `stride`-th bit from byte `first` on becomes `copies` bits of the mask.
Mask MaskFromBits(const Operation& op, const Register& src, uint32_t first, uint32_t stride, uint32_t copies);
// Each `stride`-th bit of the mask.
Register BitsFromMask(const Operation& op, const Mask& mask, uint32_t stride);

}  // namespace ascendtile::registers
