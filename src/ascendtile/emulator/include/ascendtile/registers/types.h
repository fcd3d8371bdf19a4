// The types of the registers, as kernels name them.
#pragma once

#include "ascendtile/registers/runtime.h"

// Two signed 4-bit integers, the first in the low half.
struct int4x2_t {
  uint8_t data;
};

namespace ascendtile {

template <>
inline constexpr DType kDTypeOf<int4x2_t> = DType::kI4;

namespace registers {

template <typename T>
struct RegisterOf : Register {
  RegisterOf() : Register{} {}
};

}  // namespace registers
}  // namespace ascendtile

namespace AscendC {

constexpr uint32_t VECTOR_REG_WIDTH = ascendtile::registers::kRegisterBytes;
constexpr uint32_t VECTOR_REG_WIDTH_2XVL = 2 * VECTOR_REG_WIDTH;
constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }

namespace Reg {

struct DefaultType {};

struct RegTrait {
  int REG_NUM = 1;
};
inline constexpr RegTrait RegTraitNumOne{1}, RegTraitNumTwo{2};

template <typename Element>
struct TypeGet {
  using T = ascendtile::registers::RegisterOf<Element>;
};

template <typename T, const RegTrait& regTrait = RegTraitNumOne>
struct RegTensor {
  using ActualT = T;
  using RegType = typename TypeGet<T>::T;
  static constexpr RegTrait trait = regTrait;
  static constexpr int REG_NUM = trait.REG_NUM;

  RegTensor() {}
  operator RegType&() { return reg[0]; }

  RegType reg[REG_NUM];
};

struct MaskReg : ascendtile::registers::Mask {
  MaskReg() : Mask{} {}
};

struct AddrReg {
  uint32_t bytes = 0;
};

using UnalignReg = ascendtile::registers::Carry;
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;

}  // namespace Reg
}  // namespace AscendC

namespace ascendtile::registers {

using AscendC::Reg::DefaultType;
using AscendC::Reg::MaskMergeMode;

// `Named` is the element type that the call's template argument gives, if it gives one.
template <typename Named = DefaultType, typename Tensor>
inline Vector VectorOf(const Tensor& tensor) {
  using T = typename Tensor::ActualT;
  static_assert(__is_same(Named, DefaultType) || __is_same(Named, T),
                "the call's type, or its pointer's, must be that of the RegTensor's elements");
  return {const_cast<RegisterOf<T>*>(tensor.reg), kDTypeOf<T>, Tensor::REG_NUM};
}

// A scalar as an element of the tensor. A float of 8 bits or fewer is given by its bits.
template <typename Tensor, typename Scalar>
inline uint64_t ElementOf(Scalar value) {
  using T = typename Tensor::ActualT;
  if constexpr (__is_same(T, Scalar) || (sizeof(T) == 1 && __is_class(T))) {
    return BitsOf(value);
  } else {
    return BitsOf(T(value));
  }
}

// Only 64-bit and complex elements are spread over two registers.
template <typename T, const AscendC::Reg::RegTrait& trait>
constexpr uint32_t LaneBytes() {
  return sizeof(T) == 8 || kDTypeOf<T> == DType::kC32 ? sizeof(T) / trait.REG_NUM : sizeof(T);
}

constexpr bool Merges(MaskMergeMode mode) { return mode == MaskMergeMode::MERGING; }

}  // namespace ascendtile::registers

// Calls the runtime, on behalf of the call `name` at the line `site`.
#define ASCENDTILE_REG(function, name, ...) \
  ::ascendtile::registers::function({"Reg::" #name, site}, __VA_ARGS__)
