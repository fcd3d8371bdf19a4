// Small functions that come with CANN's Matmul headers, and that kernels use for their own ends.
#pragma once

#include "ascendtile/library/matmul/types.h"

namespace AscendC {

constexpr MatmulConfig ToMatmulConfig(const MatmulConfig& config) { return config; }
constexpr MatmulConfig ToMatmulConfig(const MatmulApiStaticTiling& tiling) { return tiling.cfg; }

#define ASCENDTILE_ASKS(name, field)          \
  template <typename Config>                  \
  constexpr bool name(const Config& config) { \
    return ToMatmulConfig(config).field;      \
  }
ASCENDTILE_ASKS(DoMatmulNorm, doNorm)
ASCENDTILE_ASKS(DoMatmulMDL, doMultiDataLoad)
ASCENDTILE_ASKS(DoMatmulSpecialMDL, doSpecialMDL)
ASCENDTILE_ASKS(DoMatmulBasicBlock, doBasicBlock)
ASCENDTILE_ASKS(DoMatmulIBShareNorm, doIBShareNorm)
ASCENDTILE_ASKS(EnUnitFlag, enUnitFlag)
#undef ASCENDTILE_ASKS

constexpr bool PhyPosIsGM(TPosition position) { return GetPhyType(position) == Hardware::GM; }
constexpr bool PhyPosIsUB(TPosition position) { return GetPhyType(position) == Hardware::UB; }
constexpr bool PhyPosIsL1(TPosition position) { return GetPhyType(position) == Hardware::L1; }
constexpr bool PhyPosIsL0C(TPosition position) { return GetPhyType(position) == Hardware::L0C; }

template <typename T>
struct GetMmDstType {
  using Type =
      Std::conditional_t<(ascendtile::kBitsOf<T> > 8 || ascendtile::kDTypeOf<T> >= ascendtile::DType::kF16),
                         float, int32_t>;
};
template <typename T>
using GetDstType = GetMmDstType<T>;

template <typename T>
constexpr int32_t AuxGetC0Size() {
  return 256 / ascendtile::kBitsOf<T>;
}

template <typename T>
constexpr T Ceil(T value, T unit) {
  return (value + unit - 1) / unit;
}
template <typename T>
constexpr T CeilT(T value, T unit) {
  return Ceil(value, unit);
}
template <typename T>
constexpr T CeilAlign(T value, T unit) {
  return Ceil(value, unit) * unit;
}
template <typename T>
constexpr T CeilAlignT(T value, T unit) {
  return CeilAlign(value, unit);
}
template <typename T>
constexpr T Align(T value, T unit) {
  return unit ? CeilAlign(value, unit) : 0;
}
template <typename T>
constexpr T AlignDown(T value, T unit) {
  return unit ? value / unit * unit : 0;
}
// As in CANN, arguments of mixed types reach these, and lose all but 16 bits.
constexpr uint16_t CeilDiv(uint16_t value, uint16_t unit) { return (value + unit - 1) / unit; }
constexpr uint16_t CeilAlign(uint16_t value, uint16_t unit) { return CeilDiv(value, unit) * unit; }

namespace Impl {
constexpr int32_t QUEUE_DEPTH = 1, DB_FACTOR = 2, DB_OFF = 1, DB_ON = 2;
}

// Messages take no room in the emulator's workspace, so there is nothing to clear.
inline void clearWorkspace(uint8_t*) {}

}  // namespace AscendC
