// Random numbers by the Philox 4x32 generator.
#pragma once

#include "ascendtile/library/arguments.h"

namespace AscendC {

constexpr uint16_t PHILOX_KEY_SIZE = 2, PHILOX_COUNTER_SIZE = 4;
using PhiloxKey = uint32_t[PHILOX_KEY_SIZE];
using PhiloxCounter = uint32_t[PHILOX_COUNTER_SIZE];

// The rows lie side by side in the destination, and `stride` numbers apart in the generator's sequence.
struct PhiloxRandomParams {
  uint32_t stride, row, column;
};

}  // namespace AscendC

namespace ascendtile::library {

// Without `isMatrix`, the one row may have any length.
ASCENDTILE_API void FillAtRandom(const Operand& dst, const uint32_t* key, const uint32_t* counter, int rounds,
                                 AscendC::PhiloxRandomParams shape, bool isMatrix, Site site);

}  // namespace ascendtile::library

namespace AscendC {

template <uint16_t Rounds = 7, typename T>
inline void PhiloxRandom(const LocalTensor<T>& dst, const PhiloxKey& key, const PhiloxCounter& counter,
                         uint16_t count, ASCENDTILE_SITE) {
  ascendtile::library::FillAtRandom(dst.operand, key, counter, Rounds, {0, 1, count}, false, site);
}

template <uint16_t Rounds = 7, typename T>
inline void PhiloxRandom(const LocalTensor<T>& dst, const PhiloxKey& key, const PhiloxCounter& counter,
                         const PhiloxRandomParams& params, ASCENDTILE_SITE) {
  ascendtile::library::FillAtRandom(dst.operand, key, counter, Rounds, params, true, site);
}

}  // namespace AscendC
