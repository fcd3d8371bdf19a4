// Atomic stores. Later copies to GM add to what is there, or keep the greater or the lesser value.
#pragma once

#include "ascendtile/framework/scalars.h"
#include "ascendtile/framework/system.h"

namespace ascendtile {

enum class AtomicOperation : uint8_t { kAdd, kMax, kMin, kUnchanged };
enum class ScalarAtomic : uint8_t { kAdd, kMax, kMin, kExchange, kCompareAndSwap };

ASCENDTILE_API void EnableAtomics(AtomicOperation operation, DType dtype, Site site);
ASCENDTILE_API void DisableAtomics();
// Each value is the bits of an element. Returns what the element held.
ASCENDTILE_API uint64_t UpdateAtomically(ScalarAtomic operation, void* address, DType dtype, uint64_t value,
                                         uint64_t expected, Site site);

template <typename T>
inline T UpdateElement(ScalarAtomic operation, T* address, T value, T expected, Site site) {
  const uint64_t bits =
      UpdateAtomically(operation, (void*)address, kDTypeOf<T>, BitsOf(value), BitsOf(expected), site);
  __builtin_memcpy((void*)&value, &bits, sizeof(T));
  return value;
}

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

// Atomics on the scalar pipe, which go around the data cache.
#define ASCENDTILE_SCALAR_ATOMIC(name, operation)                                                          \
  template <typename T>                                                                                    \
  inline T name(T* address, ascendtile::Given<T> value, ASCENDTILE_SITE) {                                 \
    return ascendtile::UpdateElement<T>(ascendtile::ScalarAtomic::operation, address, value, value, site); \
  }
ASCENDTILE_SCALAR_ATOMIC(AtomicAdd, kAdd)
ASCENDTILE_SCALAR_ATOMIC(AtomicMax, kMax)
ASCENDTILE_SCALAR_ATOMIC(AtomicMin, kMin)
ASCENDTILE_SCALAR_ATOMIC(AtomicExch, kExchange)
#undef ASCENDTILE_SCALAR_ATOMIC

template <typename T>
inline T AtomicCas(T* address, ascendtile::Given<T> expected, ascendtile::Given<T> value, ASCENDTILE_SITE) {
  return ascendtile::UpdateElement<T>(ascendtile::ScalarAtomic::kCompareAndSwap, address, value, expected,
                                      site);
}

}  // namespace AscendC

inline void set_atomic_none() { ascendtile::DisableAtomics(); }
