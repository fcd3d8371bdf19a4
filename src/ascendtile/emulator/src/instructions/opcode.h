// What an architecture says about one instruction. Each architecture lists its own in `opcodes.h`.
#pragma once

#include <initializer_list>

#include "machine/instruction.h"

namespace ascendtile {

class DTypes {
 public:
  constexpr DTypes(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) bits_ |= 1u << int(dtype);
  }
  constexpr DTypes operator|(DTypes other) const {
    other.bits_ |= bits_;
    return other;
  }
  constexpr bool Has(DType dtype) const { return bits_ >> int(dtype) & 1; }

 private:
  uint32_t bits_ = 0;
};

constexpr DTypes kFloatTypes = {DType::kF16, DType::kF32}, kByteTypes = {DType::kI8, DType::kU8};
constexpr DTypes kWordTypes = {DType::kI16, DType::kU16, DType::kI32, DType::kU32};
constexpr DTypes kNumberTypes = kFloatTypes | DTypes{DType::kI16, DType::kI32};
constexpr DTypes k16Or32BitTypes = kFloatTypes | kWordTypes | DTypes{DType::kBF16};
constexpr DTypes kUpTo32BitTypes =
    k16Or32BitTypes | kByteTypes | DTypes{DType::kOther, DType::kBool, DType::kI4};

struct Opcode {
  const char* name;
  pipe_t pipe;
  DTypes dtypes;                         // Of its main operands.
  DTypes auxiliaryDTypes = {};           // Of an operand with types of its own, such as a mask or scales.
  VectorRate rate = VectorRate::kPlain;  // On the vector pipe.

  // Ascend C has several calls for some instructions. Reports show the call that the kernel made.
  constexpr Opcode Named(const char* call) const { return {call, pipe, dtypes, auxiliaryDTypes, rate}; }
};

constexpr Opcode VectorOpcode(const char* name, VectorRate rate, DTypes dtypes, DTypes auxiliaryDTypes = {}) {
  return {name, PIPE_V, dtypes, auxiliaryDTypes, rate};
}

}  // namespace ascendtile
