// BiSheng's intrinsics for the vector core. Each is one instruction on pointers, under the mask register.
#pragma once

#include "ascendtile/framework/scalars.h"

enum Order_t : uint8_t { VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX };

namespace ascendtile {

// These two carry an argument's type along with it. The intrinsics are then plain declarations, which cost a
// kernel next to nothing to compile.
struct AnyPointer {
  template <typename T>
  AnyPointer(T* address) : address(address), dtype(kDTypeOf<T>) {}
  const void* address;
  DType dtype;
};

struct AnyScalar {
  template <typename T>
  AnyScalar(T value) : value(double(value)) {}
  double value;
};

}  // namespace ascendtile

// The intrinsics of each shape, with the op, mode or types of each.
// clang-format off
#define ASCENDTILE_UNARY_INTRINSICS(X) \
  X(vabs, Abs) X(vexp, Exp) X(vln, Ln) X(vnot, Not) X(vrec, Reciprocal) X(vrelu, Relu) X(vrsqrt, Rsqrt) \
  X(vsqrt, Sqrt)
#define ASCENDTILE_BINARY_INTRINSICS(X) \
  X(vadd, Add) X(vsub, Sub) X(vmul, Mul) X(vdiv, Div) X(vmax, Max) X(vmin, Min) X(vand, And) X(vor, Or) \
  X(vaddrelu, AddRelu) X(vsubrelu, SubRelu) X(vmla, MulAddDst) X(vmadd, FusedMulAdd) X(vmaddrelu, MulAddRelu)
#define ASCENDTILE_SCALAR_INTRINSICS(X) \
  X(vadds, Adds) X(vmuls, Muls) X(vmaxs, Maxs) X(vmins, Mins) X(vaxpy, Axpy) X(vlrelu, LeakyRelu) \
  X(vshl, ShiftLeft)
#define ASCENDTILE_COMPARING_INTRINSICS(X) X(eq, EQ) X(ne, NE) X(lt, LT) X(le, LE) X(gt, GT) X(ge, GE)
#define ASCENDTILE_GROUP_INTRINSICS(X) \
  X(vcpadd, SUM, kPair) X(vcgadd, SUM, kBlock) X(vcgmax, MAX, kBlock) X(vcgmin, MIN, kBlock)

// A conversion is named after its two types, and then its rounding if it has one.
#define ASCENDTILE_ROUNDINGS(X, name, from, to) \
  X(name##r, from, to, RINT) X(name##f, from, to, FLOOR) X(name##c, from, to, CEIL) \
  X(name##a, from, to, ROUND) X(name##z, from, to, TRUNC)
#define ASCENDTILE_CONVERTING_INTRINSICS(X) \
  X(s42f16, kI4, kF16, NONE) X(s82f16, kI8, kF16, NONE) X(u82f16, kU8, kF16, NONE) \
  X(s162f32, kI16, kF32, NONE) X(f162f32, kF16, kF32, NONE) X(bf162f32, kBF16, kF32, NONE) \
  X(s322s16, kI32, kI16, NONE) X(s322s64, kI32, kI64, NONE) X(s642s32, kI64, kI32, NONE) \
  ASCENDTILE_ROUNDINGS(X, f162s16, kF16, kI16) ASCENDTILE_ROUNDINGS(X, f162s32, kF16, kI32) \
  ASCENDTILE_ROUNDINGS(X, bf162s32, kBF16, kI32) ASCENDTILE_ROUNDINGS(X, f322s16, kF32, kI16) \
  ASCENDTILE_ROUNDINGS(X, f322s32, kF32, kI32) ASCENDTILE_ROUNDINGS(X, f322s64, kF32, kI64) \
  ASCENDTILE_ROUNDINGS(X, f322bf16, kF32, kBF16) ASCENDTILE_ROUNDINGS(X, f322f32, kF32, kF32) \
  ASCENDTILE_ROUNDINGS(X, s642f32, kI64, kF32) \
  ASCENDTILE_ROUNDINGS(X, f162s4, kF16, kI4) X(f162s4, kF16, kI4, NONE) \
  ASCENDTILE_ROUNDINGS(X, f162s8, kF16, kI8) X(f162s8, kF16, kI8, NONE) \
  ASCENDTILE_ROUNDINGS(X, f162u8, kF16, kU8) X(f162u8, kF16, kU8, NONE) \
  ASCENDTILE_ROUNDINGS(X, s162f16, kI16, kF16) X(s162f16, kI16, kF16, NONE) \
  ASCENDTILE_ROUNDINGS(X, s322f32, kI32, kF32) X(s322f32, kI32, kF32, NONE) \
  ASCENDTILE_ROUNDINGS(X, f322f16, kF32, kF16) X(f322f16, kF32, kF16, NONE) X(f322f16o, kF32, kF16, ODD)

// The lists of parameters that the declarations and the definitions share.
#define ASCENDTILE_DST_SRC ::ascendtile::AnyPointer dst, ::ascendtile::AnyPointer src
#define ASCENDTILE_SRC0_SRC1 ::ascendtile::AnyPointer src0, ::ascendtile::AnyPointer src1
#define ASCENDTILE_DST_SRC0_SRC1 ::ascendtile::AnyPointer dst, ASCENDTILE_SRC0_SRC1
#define ASCENDTILE_UNARY_STEPS \
  uint8_t repeat, uint16_t dstBlock, uint16_t srcBlock, uint16_t dstRepeat, uint16_t srcRepeat
#define ASCENDTILE_SCALAR_STEPS ::ascendtile::AnyScalar scalar, ASCENDTILE_UNARY_STEPS
#define ASCENDTILE_BINARY_STEPS \
  uint8_t repeat, uint8_t dstBlock, uint8_t src0Block, uint8_t src1Block, \
  uint8_t dstRepeat, uint8_t src0Repeat, uint8_t src1Repeat
#define ASCENDTILE_REDUCING_STEPS uint8_t repeat, uint16_t dstRepeat, uint16_t srcBlock, uint16_t srcRepeat
#define ASCENDTILE_BLOCK_RUNS uint8_t, uint16_t runs, uint16_t blocks, uint16_t srcGap, uint16_t dstGap
#define ASCENDTILE_BYTE_RUNS \
  uint8_t, uint16_t runs, uint32_t bytes, [[maybe_unused]] uint8_t left, [[maybe_unused]] uint8_t right, \
  uint32_t srcGap, uint32_t dstGap
// clang-format on

#define ASCENDTILE_INTRINSIC(name, ...) ASCENDTILE_API void name(__VA_ARGS__, ASCENDTILE_SITE);
#define ASCENDTILE_DECLARE_UNARY(name, ...) \
  ASCENDTILE_INTRINSIC(name, ASCENDTILE_DST_SRC, ASCENDTILE_UNARY_STEPS)
#define ASCENDTILE_DECLARE_CONVERSION(name, ...) ASCENDTILE_DECLARE_UNARY(vconv_##name, )
#define ASCENDTILE_DECLARE_BINARY(name, ...) \
  ASCENDTILE_INTRINSIC(name, ASCENDTILE_DST_SRC0_SRC1, ASCENDTILE_BINARY_STEPS)
// The two flags choose ways of stepping that this chip ignores.
#define ASCENDTILE_DECLARE_SCALAR(name, ...) \
  ASCENDTILE_INTRINSIC(name, ASCENDTILE_DST_SRC, ASCENDTILE_SCALAR_STEPS, bool = false, bool = false)
#define ASCENDTILE_DECLARE_COMPARISONS(suffix, ...)                                       \
  ASCENDTILE_INTRINSIC(vcmp_##suffix, ASCENDTILE_SRC0_SRC1, ASCENDTILE_BINARY_STEPS)      \
  ASCENDTILE_INTRINSIC(vcmpv_##suffix, ASCENDTILE_DST_SRC0_SRC1, ASCENDTILE_BINARY_STEPS) \
  ASCENDTILE_INTRINSIC(vcmpvs_##suffix, ASCENDTILE_DST_SRC, ASCENDTILE_SCALAR_STEPS)
#define ASCENDTILE_DECLARE_GROUPS(name, ...) \
  ASCENDTILE_INTRINSIC(name, ASCENDTILE_DST_SRC, ASCENDTILE_REDUCING_STEPS)

ASCENDTILE_UNARY_INTRINSICS(ASCENDTILE_DECLARE_UNARY)
ASCENDTILE_CONVERTING_INTRINSICS(ASCENDTILE_DECLARE_CONVERSION)
ASCENDTILE_BINARY_INTRINSICS(ASCENDTILE_DECLARE_BINARY)
ASCENDTILE_SCALAR_INTRINSICS(ASCENDTILE_DECLARE_SCALAR)
ASCENDTILE_COMPARING_INTRINSICS(ASCENDTILE_DECLARE_COMPARISONS)
ASCENDTILE_GROUP_INTRINSICS(ASCENDTILE_DECLARE_GROUPS)

ASCENDTILE_INTRINSIC(vshr, ASCENDTILE_DST_SRC, ASCENDTILE_SCALAR_STEPS, bool rounds = false)
ASCENDTILE_INTRINSIC(vector_dup, ascendtile::AnyPointer dst, ASCENDTILE_SCALAR_STEPS)
ASCENDTILE_INTRINSIC(vcopy, ASCENDTILE_DST_SRC, ASCENDTILE_UNARY_STEPS)
// In mode 1 the second source holds the bits, and the compare register the scalar.
ASCENDTILE_INTRINSIC(vsel, ASCENDTILE_DST_SRC0_SRC1, ASCENDTILE_BINARY_STEPS, uint8_t mode = 0)
ASCENDTILE_INTRINSIC(vcadd, ASCENDTILE_DST_SRC, ASCENDTILE_REDUCING_STEPS, bool accumulates)
ASCENDTILE_INTRINSIC(vcmax, ASCENDTILE_DST_SRC, ASCENDTILE_REDUCING_STEPS, Order_t order)
ASCENDTILE_INTRINSIC(vcmin, ASCENDTILE_DST_SRC, ASCENDTILE_REDUCING_STEPS, Order_t order)
ASCENDTILE_INTRINSIC(vbrcb, ASCENDTILE_DST_SRC, uint16_t dstBlock, uint16_t dstRepeat, uint8_t repeat)
ASCENDTILE_INTRINSIC(vtranspose, ASCENDTILE_DST_SRC)
// The source holds the offsets, which count from the address `base` in UB.
ASCENDTILE_INTRINSIC(vgather, ASCENDTILE_DST_SRC, uint32_t base, uint16_t dstRepeat, uint8_t repeat)
// Pattern 0 takes the bits from the second source.
ASCENDTILE_INTRINSIC(vreducev2, ASCENDTILE_DST_SRC0_SRC1, uint16_t repeat, uint8_t src0Block, uint8_t pattern,
                     uint16_t src0Repeat, uint8_t src1Repeat)

ASCENDTILE_INTRINSIC(copy_gm_to_ubuf, ASCENDTILE_DST_SRC, ASCENDTILE_BLOCK_RUNS)
ASCENDTILE_INTRINSIC(copy_ubuf_to_gm, ASCENDTILE_DST_SRC, ASCENDTILE_BLOCK_RUNS)
ASCENDTILE_INTRINSIC(copy_ubuf_to_ubuf, ASCENDTILE_DST_SRC, ASCENDTILE_BLOCK_RUNS)
ASCENDTILE_INTRINSIC(copy_gm_to_ubuf_align_b8, ASCENDTILE_DST_SRC, ASCENDTILE_BYTE_RUNS)
ASCENDTILE_INTRINSIC(copy_gm_to_ubuf_align_b16, ASCENDTILE_DST_SRC, ASCENDTILE_BYTE_RUNS)
ASCENDTILE_INTRINSIC(copy_gm_to_ubuf_align_b32, ASCENDTILE_DST_SRC, ASCENDTILE_BYTE_RUNS)
ASCENDTILE_INTRINSIC(copy_ubuf_to_gm_align_b8, ASCENDTILE_DST_SRC, ASCENDTILE_BYTE_RUNS)
ASCENDTILE_INTRINSIC(copy_ubuf_to_gm_align_b16, ASCENDTILE_DST_SRC, ASCENDTILE_BYTE_RUNS)
ASCENDTILE_INTRINSIC(copy_ubuf_to_gm_align_b32, ASCENDTILE_DST_SRC, ASCENDTILE_BYTE_RUNS)

ASCENDTILE_INTRINSIC(set_vector_mask, uint64_t high, uint64_t low)
ASCENDTILE_INTRINSIC(set_cmpmask, ascendtile::AnyPointer src)
ASCENDTILE_INTRINSIC(get_cmpmask, ascendtile::AnyPointer dst)
ASCENDTILE_API void set_mask_count(ASCENDTILE_SITE);
ASCENDTILE_API void set_mask_norm(ASCENDTILE_SITE);
ASCENDTILE_API void set_mov_pad_val(uint64_t bits);
ASCENDTILE_API int64_t get_rsvd_cnt(ASCENDTILE_SITE);
