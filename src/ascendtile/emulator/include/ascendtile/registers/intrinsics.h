// BiSheng's own names for registers and their instructions, as far as Huawei's operators use them.
#pragma once

#include "ascendtile/registers/functions.h"
#include "ascendtile/registers/masks.h"
#include "ascendtile/registers/moves.h"

using vector_bool = AscendC::Reg::MaskReg;
using vector_align = AscendC::Reg::UnalignReg;
using vector_address = AscendC::Reg::AddrReg;
using vector_s8 = ascendtile::registers::RegisterOf<int8_t>;
using vector_u8 = ascendtile::registers::RegisterOf<uint8_t>;
using vector_s16 = ascendtile::registers::RegisterOf<int16_t>;
using vector_u16 = ascendtile::registers::RegisterOf<uint16_t>;
using vector_s32 = ascendtile::registers::RegisterOf<int32_t>;
using vector_u32 = ascendtile::registers::RegisterOf<uint32_t>;
using vector_s64 = ascendtile::registers::RegisterOf<int64_t>;
using vector_u64 = ascendtile::registers::RegisterOf<uint64_t>;
using vector_f16 = ascendtile::registers::RegisterOf<half>;
using vector_bf16 = ascendtile::registers::RegisterOf<bfloat16_t>;
using vector_f32 = ascendtile::registers::RegisterOf<float>;

namespace ascendtile::registers {

struct BarrierKind {
  MemType earlier, later;
};

}  // namespace ascendtile::registers

#define ASCENDTILE_BARRIER(name, earlier, later)                 \
  inline constexpr ascendtile::registers::BarrierKind name {     \
    AscendC::Reg::MemType::earlier, AscendC::Reg::MemType::later \
  }
ASCENDTILE_BARRIER(VST_VLD, VEC_STORE, VEC_LOAD);
ASCENDTILE_BARRIER(VLD_VST, VEC_LOAD, VEC_STORE);
ASCENDTILE_BARRIER(VST_VST, VEC_STORE, VEC_STORE);
ASCENDTILE_BARRIER(VST_LD, VEC_STORE, SCALAR_LOAD);
ASCENDTILE_BARRIER(VST_ST, VEC_STORE, SCALAR_STORE);
ASCENDTILE_BARRIER(VLD_ST, VEC_LOAD, SCALAR_STORE);
ASCENDTILE_BARRIER(ST_VLD, SCALAR_STORE, VEC_LOAD);
ASCENDTILE_BARRIER(ST_VST, SCALAR_STORE, VEC_STORE);
ASCENDTILE_BARRIER(LD_VST, SCALAR_LOAD, VEC_STORE);
ASCENDTILE_BARRIER(VV_ALL, VEC_ALL, VEC_ALL);
ASCENDTILE_BARRIER(VS_ALL, VEC_ALL, SCALAR_ALL);
ASCENDTILE_BARRIER(SV_ALL, SCALAR_ALL, VEC_ALL);
#undef ASCENDTILE_BARRIER

inline void mem_bar(ascendtile::registers::BarrierKind kind, ASCENDTILE_SITE) {
  ascendtile::registers::Barrier({"mem_bar", site}, kind.earlier, kind.later);
}

inline constexpr auto PAT_ALL = AscendC::Reg::MaskPattern::ALL;
inline constexpr auto POST_UPDATE = AscendC::Reg::PostLiteral::POST_MODE_UPDATE;
inline constexpr auto MODE_MERGING = AscendC::Reg::MaskMergeMode::MERGING;
inline constexpr auto MODE_ZEROING = AscendC::Reg::MaskMergeMode::ZEROING;

#define ASCENDTILE_MASKS(bits)                                                                 \
  inline vector_bool pset_b##bits(AscendC::Reg::MaskPattern pattern, ASCENDTILE_SITE) {        \
    vector_bool mask;                                                                          \
    ascendtile::registers::MakeMask({"pset", site}, mask, bits / 8, pattern);                  \
    return mask;                                                                               \
  }                                                                                            \
  inline vector_bool plt_b##bits(uint32_t& left, AscendC::Reg::PostLiteral, ASCENDTILE_SITE) { \
    return AscendC::Reg::UpdateMask<uint##bits##_t>(left, site);                               \
  }
ASCENDTILE_MASKS(8)
ASCENDTILE_MASKS(16)
ASCENDTILE_MASKS(32)
#undef ASCENDTILE_MASKS

template <typename T, typename Scalar>
inline void vdup(AscendC::Reg::RegTensor<T>& dst, Scalar value, const vector_bool& mask,
                 AscendC::Reg::MaskMergeMode mode, ASCENDTILE_SITE) {
  ascendtile::registers::Fill({"vdup", site}, ascendtile::registers::VectorOf(dst),
                              ascendtile::BitsOf(T(value)), &mask, ascendtile::registers::Merges(mode));
}

namespace AscendC::Reg {

template <RoundMode mode>
constexpr RoundMode GetRound() {
  return mode;
}

}  // namespace AscendC::Reg
