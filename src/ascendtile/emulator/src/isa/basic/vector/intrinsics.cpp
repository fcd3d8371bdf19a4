// BiSheng's intrinsics. Each issues the instruction that a call of the basic API would.
#include "ascendtile/framework/copy.h"
#include "ascendtile/vector.h"
#include "isa/basic/framework/steps.h"
#include "isa/basic/vector/lanes.h"

using namespace ascendtile;
using AscendC::CMPMODE;
using AscendC::MaskMode;
using AscendC::ReduceType;

namespace {

// A pointer says nothing of its buffer, so the operand may reach all of UB.
Operand InUb(AnyPointer pointer, DType dtype) {
  return {UbAddressOf(pointer.address), 0, uint32_t(Core::Current().Capacity(Space::kUb)), Space::kUb, dtype};
}
Operand InUb(AnyPointer pointer) { return InUb(pointer, pointer.dtype); }

Operand InGm(AnyPointer pointer, DType dtype) {
  const uint64_t address = reinterpret_cast<uint64_t>(pointer.address);
  return {address, address, 0, Space::kGm, dtype};
}

// A pointer to `void` points to bytes.
DType CopiedType(AnyPointer dst) { return dst.dtype == DType::kOther ? DType::kU8 : dst.dtype; }

Mask HeldMask() { return {Mask::kRegister, 0}; }

void Apply(VectorOp op, AnyPointer dst, AnyPointer src, double scalar, const Repeats& repeats, Site site) {
  const Operand source = InUb(src);
  Elementwise(op, InUb(dst), &source, nullptr, Encode(src.dtype, scalar), repeats, site);
}

void Apply(VectorOp op, AnyPointer dst, AnyPointer src0, AnyPointer src1, const Repeats& repeats, Site site) {
  const Operand first = InUb(src0), second = InUb(src1);
  Elementwise(op, InUb(dst), &first, &second, 0, repeats, site);
}

}  // namespace

#define UNARY_REPEATS Repeats(HeldMask(), repeat, dstBlock, srcBlock, dstRepeat, srcRepeat)
#define BINARY_REPEATS        \
  Repeats(HeldMask(), repeat, \
          AscendC::BinaryRepeatParams(dstBlock, src0Block, src1Block, dstRepeat, src0Repeat, src1Repeat))
#define REDUCE(name, type, group, order)                                                             \
  ReduceLanes({#name, ReduceType::type, ReduceGroup::group, HeldMask(), repeat, dstRepeat, srcBlock, \
               srcRepeat, AscendC::ReduceOrder(order)},                                              \
              InUb(dst), InUb(src), site)

#define DEFINE_UNARY(name, op)                                       \
  void name(ASCENDTILE_DST_SRC, ASCENDTILE_UNARY_STEPS, Site site) { \
    Apply(VectorOp::op, dst, src, 0., UNARY_REPEATS, site);          \
  }
ASCENDTILE_UNARY_INTRINSICS(DEFINE_UNARY)

#define DEFINE_BINARY(name, op)                                             \
  void name(ASCENDTILE_DST_SRC0_SRC1, ASCENDTILE_BINARY_STEPS, Site site) { \
    Apply(VectorOp::op, dst, src0, src1, BINARY_REPEATS, site);             \
  }
ASCENDTILE_BINARY_INTRINSICS(DEFINE_BINARY)

#define DEFINE_SCALAR(name, op)                                                   \
  void name(ASCENDTILE_DST_SRC, ASCENDTILE_SCALAR_STEPS, bool, bool, Site site) { \
    Apply(VectorOp::op, dst, src, scalar.value, UNARY_REPEATS, site);             \
  }
ASCENDTILE_SCALAR_INTRINSICS(DEFINE_SCALAR)

#define DEFINE_CONVERSION(name, from, to, mode)                                                           \
  void vconv_##name(ASCENDTILE_DST_SRC, ASCENDTILE_UNARY_STEPS, Site site) {                              \
    Convert(InUb(dst, DType::to), InUb(src, DType::from), AscendC::RoundMode::CAST_##mode, UNARY_REPEATS, \
            site);                                                                                        \
  }
ASCENDTILE_CONVERTING_INTRINSICS(DEFINE_CONVERSION)

#define DEFINE_COMPARISONS(suffix, mode)                                                                 \
  void vcmp_##suffix(ASCENDTILE_SRC0_SRC1, ASCENDTILE_BINARY_STEPS, Site site) {                         \
    const Operand second = InUb(src1);                                                                   \
    CompareLanes("vcmp_" #suffix, nullptr, InUb(src0), &second, 0, CMPMODE::mode, BINARY_REPEATS, site); \
  }                                                                                                      \
  void vcmpv_##suffix(ASCENDTILE_DST_SRC0_SRC1, ASCENDTILE_BINARY_STEPS, Site site) {                    \
    const Operand bits = InUb(dst, DType::kU8), second = InUb(src1);                                     \
    CompareLanes("vcmpv_" #suffix, &bits, InUb(src0), &second, 0, CMPMODE::mode, BINARY_REPEATS, site);  \
  }                                                                                                      \
  void vcmpvs_##suffix(ASCENDTILE_DST_SRC, ASCENDTILE_SCALAR_STEPS, Site site) {                         \
    const Operand bits = InUb(dst, DType::kU8);                                                          \
    CompareLanes("vcmpvs_" #suffix, &bits, InUb(src), nullptr, Encode(src.dtype, scalar.value),          \
                 CMPMODE::mode, UNARY_REPEATS, site);                                                    \
  }
ASCENDTILE_COMPARING_INTRINSICS(DEFINE_COMPARISONS)

#define DEFINE_GROUPS(name, type, group)                                \
  void name(ASCENDTILE_DST_SRC, ASCENDTILE_REDUCING_STEPS, Site site) { \
    REDUCE(name, type, group, ONLY_VALUE);                              \
  }
ASCENDTILE_GROUP_INTRINSICS(DEFINE_GROUPS)

void vcadd(ASCENDTILE_DST_SRC, ASCENDTILE_REDUCING_STEPS, bool accumulates, Site site) {
  if (accumulates) {
    Call("vcadd", PIPE_V, site)
        .Refuse("is not emulated in the mode that adds into the accumulator", "call ReduceSum with a count");
  }
  REDUCE(vcadd, SUM, kRepeat, ONLY_VALUE);
}

void vcmax(ASCENDTILE_DST_SRC, ASCENDTILE_REDUCING_STEPS, Order_t order, Site site) {
  REDUCE(vcmax, MAX, kRepeat, order);
}

void vcmin(ASCENDTILE_DST_SRC, ASCENDTILE_REDUCING_STEPS, Order_t order, Site site) {
  REDUCE(vcmin, MIN, kRepeat, order);
}

void vshr(ASCENDTILE_DST_SRC, ASCENDTILE_SCALAR_STEPS, bool rounds, Site site) {
  Apply(rounds ? VectorOp::RoundedShiftRight : VectorOp::ShiftRight, dst, src, scalar.value, UNARY_REPEATS,
        site);
}

void vector_dup(AnyPointer dst, ASCENDTILE_SCALAR_STEPS, Site site) {
  Elementwise(VectorOp::Duplicate, InUb(dst), nullptr, nullptr, Encode(dst.dtype, scalar.value),
              UNARY_REPEATS, site);
}

void vcopy(ASCENDTILE_DST_SRC, ASCENDTILE_UNARY_STEPS, Site site) {
  CopyLanes(InUb(dst), InUb(src), UNARY_REPEATS, site);
}

void vsel(ASCENDTILE_DST_SRC0_SRC1, ASCENDTILE_BINARY_STEPS, uint8_t mode, Site site) {
  const bool hasScalar = AscendC::SELMODE(mode) == AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE;
  const Operand second = InUb(src1, hasScalar ? DType::kU8 : dst.dtype);
  SelectLanes({InUb(dst), hasScalar ? &second : nullptr, InUb(src0), hasScalar ? nullptr : &second,
               AscendC::SELMODE(mode)},
              BINARY_REPEATS, site);
}

void vbrcb(ASCENDTILE_DST_SRC, uint16_t dstBlock, uint16_t dstRepeat, uint8_t repeat, Site site) {
  BroadcastToBlocks(InUb(dst), InUb(src), repeat, {dstBlock, dstRepeat}, site);
}

void vtranspose(ASCENDTILE_DST_SRC, Site site) { TransposeSquare(InUb(dst), InUb(src), site); }

void vgather(ASCENDTILE_DST_SRC, uint32_t base, uint16_t dstRepeat, uint8_t repeat, Site site) {
  Operand start = InUb(dst);
  start.address = 0;
  GatherElements(InUb(dst), start, InUb(src), base, {HeldMask(), repeat, 1, 1, dstRepeat, 8}, site);
}

// `GatherMask` sets the mask and its mode around this instruction, which only reads them.
void vreducev2(ASCENDTILE_DST_SRC0_SRC1, uint16_t repeat, uint8_t src0Block, uint8_t pattern,
               uint16_t src0Repeat, uint8_t src1Repeat, Site site) {
  Registers& registers = RegistersOf(Core::Current());
  const std::optional<MaskRegister> mask = registers.mask;
  const bool counted = registers.counterMode;
  if (counted && !mask)
    Call("vreducev2", PIPE_V, site).ReportInherited("the mask", "call set_vector_mask first");
  const Operand bits = InUb(src1);
  Compact(InUb(dst), InUb(src0), pattern ? nullptr : &bits, pattern, counted, mask ? mask->bits.words[0] : 0,
          {src0Block, repeat, src0Repeat, src1Repeat}, site);
  registers.mask = mask;
  registers.counterMode = counted;
}

#define DEFINE_BLOCK_COPY(name, To, From)                                                                   \
  void name(ASCENDTILE_DST_SRC, ASCENDTILE_BLOCK_RUNS, Site site) {                                         \
    CopyBlocks(To(dst, CopiedType(dst)), From(src, CopiedType(dst)), {runs, blocks, srcGap, dstGap}, site); \
  }
DEFINE_BLOCK_COPY(copy_gm_to_ubuf, InUb, InGm)
DEFINE_BLOCK_COPY(copy_ubuf_to_gm, InGm, InUb)
DEFINE_BLOCK_COPY(copy_ubuf_to_ubuf, InUb, InUb)

#define DEFINE_BYTE_COPIES(bits)                                                                         \
  void copy_gm_to_ubuf_align_b##bits(ASCENDTILE_DST_SRC, ASCENDTILE_BYTE_RUNS, Site site) {              \
    LoadPadded(InUb(dst, DType::kU##bits), InGm(src, DType::kU##bits), {runs, bytes, srcGap, dstGap, 0}, \
               {false, left, right, 0}, site);                                                           \
  }                                                                                                      \
  void copy_ubuf_to_gm_align_b##bits(ASCENDTILE_DST_SRC, ASCENDTILE_BYTE_RUNS, Site site) {              \
    StoreExact(InGm(dst, DType::kU##bits), InUb(src, DType::kU##bits), {runs, bytes, srcGap, dstGap, 0}, \
               site);                                                                                    \
  }
DEFINE_BYTE_COPIES(8)
DEFINE_BYTE_COPIES(16)
DEFINE_BYTE_COPIES(32)

void set_vector_mask(uint64_t high, uint64_t low, Site site) {
  const MaskMode mode = RegistersOf(Core::Current()).counterMode ? MaskMode::COUNTER : MaskMode::NORMAL;
  SetMaskRegister({Mask::kBits, low, high}, mode, sizeof(half), site);
}

void set_mask_count(Site site) { SetMaskMode(MaskMode::COUNTER, site); }
void set_mask_norm(Site site) { SetMaskMode(MaskMode::NORMAL, site); }
void set_cmpmask(AnyPointer src, Site site) { LoadCompareRegister(InUb(src), site); }
void get_cmpmask(AnyPointer dst, Site site) { StoreCompareRegister(InUb(dst), site); }
void set_mov_pad_val(uint64_t bits) { SetPadRegister(bits); }
int64_t get_rsvd_cnt(Site site) { return ReadVectorResult(VectorResult::kKept, site); }
