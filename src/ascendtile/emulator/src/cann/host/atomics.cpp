// When GCC instruments a file's loads and stores, it also turns the atomic operations of its host code into
// calls. These functions perform the operations, always with the strongest memory order.
#include "ascendtile/operand.h"

#define ASCENDTILE_UPDATE(bits, name, builtin)                                                               \
  ASCENDTILE_API uint##bits##_t ascendtile_atomic##bits##_##name(uint##bits##_t* at, uint##bits##_t value) { \
    return builtin(at, value, __ATOMIC_SEQ_CST);                                                             \
  }

#define ASCENDTILE_COMPARE(bits, name)                                                                  \
  ASCENDTILE_API int ascendtile_atomic##bits##_##name(uint##bits##_t* at, uint##bits##_t* expected,     \
                                                      uint##bits##_t value) {                           \
    return __atomic_compare_exchange_n(at, expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
  }

#define ASCENDTILE_ATOMICS(bits)                                                           \
  ASCENDTILE_API uint##bits##_t ascendtile_atomic##bits##_load(const uint##bits##_t* at) { \
    return __atomic_load_n(at, __ATOMIC_SEQ_CST);                                          \
  }                                                                                        \
  ASCENDTILE_UPDATE(bits, store, __atomic_exchange_n)                                      \
  ASCENDTILE_UPDATE(bits, exchange, __atomic_exchange_n)                                   \
  ASCENDTILE_UPDATE(bits, fetch_add, __atomic_fetch_add)                                   \
  ASCENDTILE_UPDATE(bits, fetch_sub, __atomic_fetch_sub)                                   \
  ASCENDTILE_UPDATE(bits, fetch_and, __atomic_fetch_and)                                   \
  ASCENDTILE_UPDATE(bits, fetch_or, __atomic_fetch_or)                                     \
  ASCENDTILE_UPDATE(bits, fetch_xor, __atomic_fetch_xor)                                   \
  ASCENDTILE_UPDATE(bits, fetch_nand, __atomic_fetch_nand)                                 \
  ASCENDTILE_COMPARE(bits, compare_exchange_strong)                                        \
  ASCENDTILE_COMPARE(bits, compare_exchange_weak)

extern "C" {

ASCENDTILE_ATOMICS(8)
ASCENDTILE_ATOMICS(16)
ASCENDTILE_ATOMICS(32)
ASCENDTILE_ATOMICS(64)
ASCENDTILE_API void ascendtile_atomic_thread_fence() { __sync_synchronize(); }
ASCENDTILE_API void ascendtile_atomic_signal_fence() {}

}  // extern "C"
