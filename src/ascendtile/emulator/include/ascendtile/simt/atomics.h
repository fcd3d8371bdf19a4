// A thread's atomic updates, its fences, and its loads and stores with a hint for the cache.
#pragma once

#include "ascendtile/simt/types.h"

namespace ascendtile::simt {

enum class AtomicOp : uint8_t { kAdd, kSub, kMax, kMin, kAnd, kOr, kXor, kInc, kDec, kExch, kCas };

struct AtomicCall {
  const char* name;
  AtomicOp op;
  DType dtype;
  uint32_t bytes;
  uint64_t value, expected = 0;
};

// Returns the old value.
ASCENDTILE_API uint64_t UpdateAtomically(const void* address, const AtomicCall& call, Site site);
ASCENDTILE_API void Fence(Site site);
// Checks an access that one of these headers is about to make.
ASCENDTILE_API void Announce(const void* address, uint32_t bytes, bool stores, Site site);

enum class AddressSpace : uint8_t { kGlobal, kUb, kLocal };
ASCENDTILE_API AddressSpace AddressSpaceOf(const void* pointer);

template <typename T>
inline T Load(const T* address, Site site) {
  Announce(address, sizeof(T), false, site);
  return *address;
}
template <typename T>
inline void Store(T* address, T value, Site site) {
  Announce(address, sizeof(T), true, site);
  *address = value;
}

template <typename T>
inline T Update(const char* name, AtomicOp op, const volatile T* address, T value, T expected, Site site) {
  const AtomicCall call{name, op, kPartDTypeOf<T>, sizeof(T), BitsOf(value), BitsOf(expected)};
  return FromBits<T>(UpdateAtomically(const_cast<const T*>(address), call, site));
}

}  // namespace ascendtile::simt

#define ASCENDTILE_THREAD_ATOMIC(name, op)                                                               \
  template <typename T>                                                                                  \
  inline T name(volatile T* address, ascendtile::Given<T> value, ASCENDTILE_SITE) {                      \
    return ascendtile::simt::Update(#name, ascendtile::simt::AtomicOp::op, address, value, value, site); \
  }
#define ASCENDTILE_COMPARE_AND_SWAP(name)                                                              \
  template <typename T>                                                                                \
  inline T name(volatile T* address, ascendtile::Given<T> expected, ascendtile::Given<T> value,        \
                ASCENDTILE_SITE) {                                                                     \
    return ascendtile::simt::Update(#name, ascendtile::simt::AtomicOp::kCas, address, value, expected, \
                                    site);                                                             \
  }
// clang-format off
#define ASCENDTILE_THREAD_ATOMICS(X) \
  X(add, Add) X(sub, Sub) X(max, Max) X(min, Min) X(and, And) X(or, Or) X(xor, Xor) X(inc, Inc) X(dec, Dec) \
  X(exch, Exch)
// clang-format on
#define ASCENDTILE_FREE_ATOMICS(lower, Upper) \
  ASCENDTILE_THREAD_ATOMIC(asc_atomic_##lower, k##Upper) ASCENDTILE_THREAD_ATOMIC(atomic##Upper, k##Upper)
#define ASCENDTILE_SIMT_ATOMIC(lower, Upper) ASCENDTILE_THREAD_ATOMIC(Atomic##Upper, k##Upper)

ASCENDTILE_THREAD_ATOMICS(ASCENDTILE_FREE_ATOMICS)
ASCENDTILE_COMPARE_AND_SWAP(asc_atomic_cas)
ASCENDTILE_COMPARE_AND_SWAP(atomicCAS)

inline void asc_threadfence(ASCENDTILE_SITE) { ascendtile::simt::Fence(site); }
inline void asc_threadfence_block(ASCENDTILE_SITE) { ascendtile::simt::Fence(site); }
inline void __threadfence(ASCENDTILE_SITE) { ascendtile::simt::Fence(site); }
inline void __threadfence_block(ASCENDTILE_SITE) { ascendtile::simt::Fence(site); }

#define ASCENDTILE_HINTED(load, store)                                         \
  template <typename T>                                                        \
  inline T load(const T* address, ASCENDTILE_SITE) {                           \
    return ascendtile::simt::Load(address, site);                              \
  }                                                                            \
  template <typename T>                                                        \
  inline void store(T* address, ascendtile::Given<T> value, ASCENDTILE_SITE) { \
    ascendtile::simt::Store(address, value, site);                             \
  }
ASCENDTILE_HINTED(asc_ldca, asc_stwt)
ASCENDTILE_HINTED(asc_ldcg, asc_stcg)

// The threads' data cache is not modelled, so there is nothing to flush.
inline void asc_dcci_single(const volatile void*) {}
inline void asc_dcci_entire(const volatile void*) {}
inline void __builtin_cce_dcci(const volatile void*, int, int) {}
inline void asc_nop() {}

namespace AscendC::Simt {

ASCENDTILE_THREAD_ATOMICS(ASCENDTILE_SIMT_ATOMIC)
ASCENDTILE_COMPARE_AND_SWAP(AtomicCas)
inline void ThreadFence(ASCENDTILE_SITE) { ascendtile::simt::Fence(site); }

}  // namespace AscendC::Simt
