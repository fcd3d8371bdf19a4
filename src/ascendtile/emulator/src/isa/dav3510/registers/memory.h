// Moves between UB and a register, which every load and store is made of.
#pragma once

#include "isa/dav3510/registers/operation.h"

namespace ascendtile::registers {

// The address in UB that a pointer stands for. Faults unless it is a multiple of `alignment`.
int64_t AddressOf(const Operation& op, const void* pointer, uint32_t alignment);
// Faults unless the bytes are in UB.
void RequireInUb(const Operation& op, Span bytes, bool writes);

// `holder` is the kernel's own register, which takes part in the order of the accesses.
Register Read(const Operation& op, int64_t address, uint32_t bytes, const void* holder);
// Stores the bytes in `active`, each at `address` plus its place in the register.
void Write(const Operation& op, int64_t address, const Register& src, const ByteSet& active,
           const void* holder);

// The value that a store under this mask stores: it depends on the mask too.
Source UnderMask(const Operation& op, const Register& src, const Mask& mask, uint32_t width);

}  // namespace ascendtile::registers
