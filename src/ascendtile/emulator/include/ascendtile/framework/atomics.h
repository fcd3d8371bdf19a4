// Atomic stores. Later copies to GM add to what is there, or keep the greater or the lesser value.
#pragma once

#include "ascendtile/framework/scalars.h"
#include "ascendtile/framework/system.h"

namespace ascendtile {

enum class AtomicOperation : uint8_t { kAdd, kMax, kMin, kUnchanged };

ASCENDTILE_API void EnableAtomics(AtomicOperation operation, DType dtype, Site site);
ASCENDTILE_API void DisableAtomics();

}  // namespace ascendtile

namespace AscendC {

#define ASCENDTILE_ATOMIC(name, operation)                                                            \
  template <typename T>                                                                               \
  inline void name(ASCENDTILE_SITE) {                                                                 \
    ascendtile::EnableAtomics(ascendtile::AtomicOperation::operation, ascendtile::kDTypeOf<T>, site); \
  }
ASCENDTILE_ATOMIC(SetAtomicAdd, kAdd)
ASCENDTILE_ATOMIC(SetAtomicMax, kMax)
ASCENDTILE_ATOMIC(SetAtomicMin, kMin)
ASCENDTILE_ATOMIC(SetAtomicType, kUnchanged)
#undef ASCENDTILE_ATOMIC

inline void DisableDmaAtomic() { ascendtile::DisableAtomics(); }
inline void SetAtomicNone() { DisableDmaAtomic(); }

// Only later chips have atomics on the scalar pipe.
#define ASCENDTILE_SCALAR_ATOMIC(name, ...) \
  template <typename T>                     \
  ASCENDTILE_ABSENT(T, name, T*, __VA_ARGS__)
ASCENDTILE_SCALAR_ATOMIC(AtomicAdd, T)
ASCENDTILE_SCALAR_ATOMIC(AtomicMax, T)
ASCENDTILE_SCALAR_ATOMIC(AtomicMin, T)
ASCENDTILE_SCALAR_ATOMIC(AtomicExch, T)
ASCENDTILE_SCALAR_ATOMIC(AtomicCas, T, T)
#undef ASCENDTILE_SCALAR_ATOMIC

}  // namespace AscendC

inline void set_atomic_none() { ascendtile::DisableAtomics(); }
