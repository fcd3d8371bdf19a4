// Logical positions of tensors, and their memories.
#pragma once

#include "ascendtile/framework/architecture.h"
#include "ascendtile/operand.h"

namespace AscendC {

enum class TPosition : uint8_t {
  GM,
  A1,
  A2,
  B1,
  B2,
  C1,
  C2,
  CO1,
  CO2,
  VECIN,
  VECOUT,
  VECCALC,
  LCM = VECCALC,
  SPM,
  SHM = SPM,
  TSCM,
  C2PIPE2GM,
  C2PIPE2LOCAL,
  MAX
};
using QuePosition = TPosition;

// In the order of `ascendtile::Space`.
enum class Hardware : uint8_t { GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX };

}  // namespace AscendC

namespace ascendtile {

constexpr Space SpaceOf(AscendC::TPosition position, int arch = ASCENDTILE_ARCH) {
  using AscendC::TPosition;
  switch (position) {
    case TPosition::VECIN:
    case TPosition::VECOUT:
    case TPosition::VECCALC:
      return Space::kUb;
    case TPosition::A1:
    case TPosition::B1:
    case TPosition::SPM:
    case TPosition::TSCM:
      return Space::kL1;
    case TPosition::A2:
      return Space::kL0A;
    case TPosition::B2:
      return Space::kL0B;
    case TPosition::CO1:
      return Space::kL0C;
    case TPosition::C1:
      return arch == 2002 ? Space::kUb : Space::kL1;
    case TPosition::C2:
      return arch == 2002 ? Space::kL0C : Space::kBt;
    case TPosition::CO2:
      return arch == 2002 || arch == 3002 ? Space::kUb : Space::kGm;
    case TPosition::C2PIPE2GM:
      return Space::kFb;
    default:
      return Space::kGm;
  }
}

}  // namespace ascendtile

namespace AscendC {

constexpr Hardware GetPhyType(TPosition position) { return Hardware(ascendtile::SpaceOf(position)); }

constexpr TPosition GetDefaultPosition(Hardware memory) {
  constexpr TPosition kPositions[] = {TPosition::MAX, TPosition::VECCALC,   TPosition::A1,
                                      TPosition::A2,  TPosition::B2,        TPosition::CO1,
                                      TPosition::C2,  TPosition::C2PIPE2GM, TPosition::MAX};
  return kPositions[int(memory)];
}

}  // namespace AscendC
