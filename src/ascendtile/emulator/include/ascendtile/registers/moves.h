// Filling registers, and moving elements between them. Where a macro defines two names, the second is the
// call's older name.
#pragma once

#include "ascendtile/registers/types.h"

namespace AscendC::Reg {

template <typename T = DefaultType, typename U, typename S>
inline void Duplicate(S& dst, U scalar, ASCENDTILE_SITE) {
  ASCENDTILE_REG(Fill, Duplicate, ascendtile::registers::VectorOf<T>(dst),
                 ascendtile::registers::ElementOf<S>(scalar), nullptr, false);
}

template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename U, typename S,
          typename = Std::enable_if_t<!__is_same(U, S)>>
inline void Duplicate(S& dst, U scalar, MaskReg& mask, ASCENDTILE_SITE) {
  ASCENDTILE_REG(Fill, Duplicate, ascendtile::registers::VectorOf<T>(dst),
                 ascendtile::registers::ElementOf<S>(scalar), &mask, ascendtile::registers::Merges(mode));
}

template <typename T = DefaultType, HighLowPart part = HighLowPart::LOWEST,
          MaskMergeMode mode = MaskMergeMode::ZEROING, typename S>
inline void Duplicate(S& dst, S& src, MaskReg& mask, ASCENDTILE_SITE) {
  ASCENDTILE_REG(Broadcast, Duplicate, ascendtile::registers::VectorOf<T>(dst),
                 ascendtile::registers::VectorOf(src), part == HighLowPart::HIGHEST, mask,
                 ascendtile::registers::Merges(mode));
}

template <typename T = DefaultType, IndexOrder order = IndexOrder::INCREASE_ORDER, typename U, typename S>
inline void Arange(S& dst, U lowest, ASCENDTILE_SITE) {
  ASCENDTILE_REG(Count, Arange, ascendtile::registers::VectorOf<T>(dst),
                 ascendtile::registers::ElementOf<S>(lowest), order == IndexOrder::DECREASE_ORDER);
}

template <typename T = DefaultType, typename U>
inline void Select(U& dst, U& chosen, U& other, MaskReg& mask, ASCENDTILE_SITE) {
  ASCENDTILE_REG(Select, Select, ascendtile::registers::VectorOf<T>(dst),
                 ascendtile::registers::VectorOf(chosen), ascendtile::registers::VectorOf(other), &mask);
}

#define ASCENDTILE_MOVE(name)                                                                            \
  template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::MERGING, typename U,           \
            typename = typename U::ActualT>                                                              \
  inline void name(U& dst, U& src, const MaskReg& mask, ASCENDTILE_SITE) {                               \
    static_assert(ascendtile::registers::Merges(mode), "this call has only the MERGING mode");           \
    ASCENDTILE_REG(Select, name, ascendtile::registers::VectorOf<T>(dst),                                \
                   ascendtile::registers::VectorOf(src), ascendtile::registers::VectorOf(dst), &mask);   \
  }                                                                                                      \
  template <typename T = DefaultType, typename U>                                                        \
  inline void name(U& dst, U& src, ASCENDTILE_SITE) {                                                    \
    ASCENDTILE_REG(Select, name, ascendtile::registers::VectorOf<T>(dst),                                \
                   ascendtile::registers::VectorOf(src), ascendtile::registers::VectorOf(src), nullptr); \
  }
ASCENDTILE_MOVE(Move)
ASCENDTILE_MOVE(Copy)
#undef ASCENDTILE_MOVE

#define ASCENDTILE_WEAVE(name, apart)                                                            \
  template <typename T = DefaultType, typename U>                                                \
  inline void name(U& dst0, U& dst1, U& src0, U& src1, ASCENDTILE_SITE) {                        \
    ASCENDTILE_REG(Weave, name, apart, ascendtile::registers::VectorOf<T>(dst0),                 \
                   ascendtile::registers::VectorOf(dst1), ascendtile::registers::VectorOf(src0), \
                   ascendtile::registers::VectorOf(src1));                                       \
  }
ASCENDTILE_WEAVE(Interleave, false)
ASCENDTILE_WEAVE(DeInterleave, true)
#undef ASCENDTILE_WEAVE

#define ASCENDTILE_REPACK(name, function)                                                               \
  template <typename T = DefaultType, typename U = DefaultType, HighLowPart part = HighLowPart::LOWEST, \
            typename S, typename V>                                                                     \
  inline void name(S& dst, V& src, ASCENDTILE_SITE) {                                                   \
    ASCENDTILE_REG(function, name, ascendtile::registers::VectorOf<T>(dst),                             \
                   ascendtile::registers::VectorOf<U>(src), part == HighLowPart::HIGHEST);              \
  }
ASCENDTILE_REPACK(Pack, Pack)
ASCENDTILE_REPACK(UnPack, Unpack)
#undef ASCENDTILE_REPACK

template <typename T = DefaultType, typename U = DefaultType, typename S, typename V>
inline void Gather(S& dst, S& src, V& indices, ASCENDTILE_SITE) {
  ASCENDTILE_REG(Permute, Gather, ascendtile::registers::VectorOf<T>(dst),
                 ascendtile::registers::VectorOf(src), ascendtile::registers::VectorOf<U>(indices));
}

#define ASCENDTILE_SQUEEZE(squeeze, unsqueeze)                                                         \
  template <typename T = DefaultType, GatherMaskMode store = GatherMaskMode::NO_STORE_REG, typename U> \
  inline void squeeze(U& dst, U& src, MaskReg& mask, ASCENDTILE_SITE) {                                \
    ASCENDTILE_REG(Squeeze, squeeze, ascendtile::registers::VectorOf<T>(dst),                          \
                   ascendtile::registers::VectorOf(src), mask, store == GatherMaskMode::STORE_REG);    \
  }                                                                                                    \
  template <typename T = DefaultType, typename U>                                                      \
  inline void unsqueeze(U& dst, MaskReg& mask, ASCENDTILE_SITE) {                                      \
    ASCENDTILE_REG(CountActive, unsqueeze, ascendtile::registers::VectorOf<T>(dst), mask);             \
  }
ASCENDTILE_SQUEEZE(Squeeze, Unsqueeze)
ASCENDTILE_SQUEEZE(GatherMask, PrefixSum)
#undef ASCENDTILE_SQUEEZE

}  // namespace AscendC::Reg
