// Comparison and selection. A comparison gives a bit for each lane, and a selection reads such bits.
#pragma once

#include "ascendtile/vector/repeats.h"

namespace AscendC {

enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };

}  // namespace AscendC

namespace ascendtile {

// Without `src1`, `scalar` takes its place. Without `dst`, the bits go to the compare register.
ASCENDTILE_API void CompareLanes(const char* name, const Operand* dst, const Operand& src0,
                                 const Operand* src1, uint64_t scalar, AscendC::CMPMODE mode,
                                 const Repeats& repeats, Site site);
ASCENDTILE_API void LoadCompareRegister(const Operand& src, Site site);
ASCENDTILE_API void StoreCompareRegister(const Operand& dst, Site site);

// The operands of a selection. A null operand comes from the compare register.
struct Selection {
  const Operand &dst, *bits, &src0, *src1;
  AscendC::SELMODE mode;
};

// The bare instruction, and the library's call, which first fills the compare register.
ASCENDTILE_API void SelectLanes(const Selection& selection, const Repeats& repeats, Site site);
ASCENDTILE_API void PrepareAndSelect(const Selection& selection, uint64_t scalar, const Repeats& repeats,
                                     Site site);

}  // namespace ascendtile

namespace AscendC {

// Only the 950 applies the mask to a comparison into UB. The other chips cover whole repeats.
#define ASCENDTILE_COMPARE(name, Second, Params, ...)                                                \
  template <typename T, typename U>                                                                  \
  inline void name(const LocalTensor<U>& dst, const LocalTensor<T>& src0, Second src1, CMPMODE mode, \
                   uint32_t count, ASCENDTILE_SITE) {                                                \
    ascendtile::CompareLanes(#name, &dst.operand, src0.operand, __VA_ARGS__, mode,                   \
                             ascendtile::Repeats(int32_t(count)), site);                             \
  }                                                                                                  \
  template <typename T, typename U, bool isSetMask = true>                                           \
  inline void name(const LocalTensor<U>& dst, const LocalTensor<T>& src0, Second src1, CMPMODE mode, \
                   ascendtile::Mask mask, ascendtile::RepeatCount repeatTime, const Params& params,  \
                   ASCENDTILE_SITE) {                                                                \
    ascendtile::CompareLanes(#name, &dst.operand, src0.operand, __VA_ARGS__, mode,                   \
                             {mask.OrRegister(isSetMask), repeatTime, params}, site);                \
  }
ASCENDTILE_COMPARE(Compare, const LocalTensor<T>&, BinaryRepeatParams, &src1.operand, 0)
#if ASCENDTILE_ARCH != 3510
ASCENDTILE_COMPARE(Compares, ascendtile::ScalarOf<T>, UnaryRepeatParams, nullptr, ascendtile::BitsOf(src1))
ASCENDTILE_COMPARE(CompareScalar, ascendtile::ScalarOf<T>, UnaryRepeatParams, nullptr,
                   ascendtile::BitsOf(src1))
#endif

template <typename T, bool isSetMask = true>
inline void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode,
                    ascendtile::Mask mask, const BinaryRepeatParams& params, ASCENDTILE_SITE) {
  ascendtile::CompareLanes("Compare", nullptr, src0.operand, &src1.operand, 0, mode,
                           {mask.OrRegister(isSetMask), 1, params}, site);
}

template <typename T>
inline void GetCmpMask(const LocalTensor<T>& dst, ASCENDTILE_SITE) {
  ascendtile::StoreCompareRegister(dst.operand, site);
}

template <typename T>
inline void SetCmpMask(const LocalTensor<T>& src, ASCENDTILE_SITE) {
  ascendtile::LoadCompareRegister(src.operand, site);
}

// These forms overwrite the mask register, whatever `isSetMask` says.
#define ASCENDTILE_SELECT(Second, tensor, scalar)                                                          \
  template <typename T, typename U>                                                                        \
  inline void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0, \
                     Second src1, SELMODE mode, uint32_t count, ASCENDTILE_SITE) {                         \
    ascendtile::PrepareAndSelect({dst.operand, &selMask.operand, src0.operand, tensor, mode}, scalar,      \
                                 ascendtile::Repeats(int32_t(count)), site);                               \
  }                                                                                                        \
  template <typename T, typename U, bool isSetMask = true>                                                 \
  inline void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0, \
                     Second src1, SELMODE mode, ascendtile::Mask mask, ascendtile::RepeatCount repeatTime, \
                     const BinaryRepeatParams& params, ASCENDTILE_SITE) {                                  \
    ascendtile::PrepareAndSelect({dst.operand, &selMask.operand, src0.operand, tensor, mode}, scalar,      \
                                 {mask, repeatTime, params}, site);                                        \
  }
#if ASCENDTILE_ARCH != 3510
ASCENDTILE_SELECT(const LocalTensor<T>&, &src1.operand, 0)
ASCENDTILE_SELECT(ascendtile::ScalarOf<T>, nullptr, ascendtile::BitsOf(src1))
#endif

template <typename T, SELMODE mode>
inline void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
                   ascendtile::RepeatCount repeatTime, const BinaryRepeatParams& params, ASCENDTILE_SITE) {
  ascendtile::SelectLanes({dst.operand, nullptr, src0.operand, &src1.operand, mode},
                          {{ascendtile::Mask::kRegister, 0}, repeatTime, params}, site);
}

template <typename T, typename U>
inline void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,
                   ascendtile::RepeatCount repeatTime, const BinaryRepeatParams& params, ASCENDTILE_SITE) {
  ascendtile::SelectLanes(
      {dst.operand, &selMask.operand, src0.operand, nullptr, SELMODE::VSEL_TENSOR_SCALAR_MODE},
      {{ascendtile::Mask::kRegister, 0}, repeatTime, params}, site);
}

}  // namespace AscendC
