// Special registers: saturation, control bits and watchpoints.
#pragma once

#include "ascendtile/operand.h"

namespace AscendC {

enum class SaturationMode : uint8_t { FLOAT, FLOAT8, INT, CAST };
enum class AtomicDtype {
  ATOMIC_NONE,
  ATOMIC_F32,
  ATOMIC_F16,
  ATOMIC_S16,
  ATOMIC_S32,
  ATOMIC_S8,
  ATOMIC_BF16
};
enum class AtomicOp { ATOMIC_SUM };

// Watches the blocks of UB after `startAddr`, up to and including `endAddr`.
struct CheckLocalMemoryIAParam {
  uint8_t enableBit = 0;
  uint32_t startAddr = 0, endAddr = 0;
  bool isScalarRead = false, isScalarWrite = false, isVectorRead = false, isVectorWrite = false;
  bool isMteRead = false, isMteWrite = false, isEnable = false;
  uint32_t reserved = 0;
};

ASCENDTILE_API void InitSocState();
ASCENDTILE_API void CheckLocalMemoryIA(const CheckLocalMemoryIAParam& watch, ASCENDTILE_SITE);

}  // namespace AscendC

namespace ascendtile {

ASCENDTILE_API bool& SaturationFlag(AscendC::SaturationMode mode, Site site);
// Bits `first` to `last` of CTRL.
ASCENDTILE_API int64_t ReadControl(int first, int last, Site site);
ASCENDTILE_API void WriteControl(int first, int last, int64_t value, Site site);
ASCENDTILE_API AscendC::AtomicDtype& StoreAtomicType();

}  // namespace ascendtile

namespace AscendC {

template <SaturationMode mode>
inline void SetSaturationFlag(bool enable, ASCENDTILE_SITE) {
  ascendtile::SaturationFlag(mode, site) = enable;
}
template <SaturationMode mode>
inline bool GetSaturationFlag(ASCENDTILE_SITE) {
  return ascendtile::SaturationFlag(mode, site);
}

template <int8_t first, int8_t last>
inline void SetCtrlSpr(int64_t value, ASCENDTILE_SITE) {
  ascendtile::WriteControl(first, last, value, site);
}
template <int8_t first, int8_t last>
inline int64_t GetCtrlSpr(ASCENDTILE_SITE) {
  return ascendtile::ReadControl(first, last, site);
}
// Only bit 60 is set by default.
template <int8_t first, int8_t last>
inline void ResetCtrlSpr(ASCENDTILE_SITE) {
  ascendtile::WriteControl(first, last, first == 60, site);
}

template <AtomicDtype type, AtomicOp>
inline void SetStoreAtomicConfig() {
  ascendtile::StoreAtomicType() = type;
}
inline void GetStoreAtomicConfig(uint16_t& type, uint16_t& operation) {
  type = uint16_t(ascendtile::StoreAtomicType());
  operation = uint16_t(AtomicOp::ATOMIC_SUM);
}

}  // namespace AscendC
