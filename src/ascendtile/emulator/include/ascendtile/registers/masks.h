// Making and combining masks. Where a macro defines two names, the second is the call's older name.
#pragma once

#include "ascendtile/registers/types.h"

namespace AscendC::Reg {

template <typename T, MaskPattern pattern = MaskPattern::ALL, const RegTrait& trait = RegTraitNumOne>
inline MaskReg CreateMask(ASCENDTILE_SITE) {
  MaskReg mask;
  ASCENDTILE_REG(MakeMask, CreateMask, mask, ascendtile::registers::LaneBytes<T, trait>(), pattern);
  return mask;
}

template <typename T, const RegTrait& trait = RegTraitNumOne>
inline MaskReg UpdateMask(uint32_t& left, ASCENDTILE_SITE) {
  MaskReg mask;
  ASCENDTILE_REG(TakeLanes, UpdateMask, mask, ascendtile::registers::LaneBytes<T, trait>(), left);
  return mask;
}

template <typename T>
inline MaskReg MoveMask(ASCENDTILE_SITE) {
  MaskReg mask;
  ASCENDTILE_REG(CopyVectorMask, MoveMask, mask, sizeof(T));
  return mask;
}

template <typename T = DefaultType, int16_t piece, typename U>
inline void MaskGenWithRegTensor(MaskReg& dst, U& src, ASCENDTILE_SITE) {
  ASCENDTILE_REG(MaskFromRegister, MaskGenWithRegTensor, dst, ascendtile::registers::VectorOf<T>(src), piece);
}

#define ASCENDTILE_BINARY(name, op)                                                                \
  inline void name(MaskReg& dst, MaskReg& src0, MaskReg& src1, MaskReg& mask, ASCENDTILE_SITE) {   \
    ASCENDTILE_REG(CombineMasks, name, ascendtile::registers::MaskOp::op, dst, src0, src1, &mask); \
  }
ASCENDTILE_BINARY(And, kAnd)
ASCENDTILE_BINARY(MaskAnd, kAnd)
ASCENDTILE_BINARY(Or, kOr)
ASCENDTILE_BINARY(MaskOr, kOr)
ASCENDTILE_BINARY(Xor, kXor)
ASCENDTILE_BINARY(MaskXor, kXor)
ASCENDTILE_BINARY(Select, kSelect)
ASCENDTILE_BINARY(MaskSel, kSelect)
#undef ASCENDTILE_BINARY

#define ASCENDTILE_UNARY(invert, move)                                                                \
  inline void invert(MaskReg& dst, MaskReg& src, MaskReg& mask, ASCENDTILE_SITE) {                    \
    ASCENDTILE_REG(CombineMasks, invert, ascendtile::registers::MaskOp::kNot, dst, src, src, &mask);  \
  }                                                                                                   \
  inline void move(MaskReg& dst, MaskReg& src, MaskReg& mask, ASCENDTILE_SITE) {                      \
    ASCENDTILE_REG(CombineMasks, move, ascendtile::registers::MaskOp::kMove, dst, src, src, &mask);   \
  }                                                                                                   \
  inline void move(MaskReg& dst, MaskReg& src, ASCENDTILE_SITE) {                                     \
    ASCENDTILE_REG(CombineMasks, move, ascendtile::registers::MaskOp::kMove, dst, src, src, nullptr); \
  }
ASCENDTILE_UNARY(Not, Move)
ASCENDTILE_UNARY(MaskNot, MaskMov)
#undef ASCENDTILE_UNARY

#define ASCENDTILE_WEAVE(name, apart)                                                             \
  template <typename T>                                                                           \
  inline void name(MaskReg& dst0, MaskReg& dst1, MaskReg& src0, MaskReg& src1, ASCENDTILE_SITE) { \
    ASCENDTILE_REG(WeaveMasks, name, apart, sizeof(T), dst0, dst1, src0, src1);                   \
  }
ASCENDTILE_WEAVE(Interleave, false)
ASCENDTILE_WEAVE(MaskInterleave, false)
ASCENDTILE_WEAVE(DeInterleave, true)
ASCENDTILE_WEAVE(MaskDeInterleave, true)
#undef ASCENDTILE_WEAVE

#define ASCENDTILE_REPACK(name, unpacks)                                               \
  template <HighLowPart part = HighLowPart::LOWEST>                                    \
  inline void name(MaskReg& dst, MaskReg& src, ASCENDTILE_SITE) {                      \
    ASCENDTILE_REG(RepackMask, name, unpacks, dst, src, part == HighLowPart::HIGHEST); \
  }
ASCENDTILE_REPACK(Pack, false)
ASCENDTILE_REPACK(MaskPack, false)
ASCENDTILE_REPACK(UnPack, true)
ASCENDTILE_REPACK(MaskUnPack, true)
#undef ASCENDTILE_REPACK

}  // namespace AscendC::Reg
