// A thread's functions of integers and bits, and its lane in its warp.
#pragma once

#include "ascendtile/simt/functions.h"
#include "ascendtile/simt/threads.h"

#define ASCENDTILE_EXTREME(name, op)                                         \
  template <typename A, typename B, typename Sum = decltype(A() * B() + 0)>  \
  inline auto name(A a, B b) {                                               \
    using T = AscendC::Std::conditional_t<__is_same(A, B), A, Sum>;          \
    return AscendC::Simt::op(T(a), T(b));                                    \
  }                                                                          \
  inline unsigned u##name(unsigned a, unsigned b) { return name(a, b); }     \
  inline long long ll##name(long long a, long long b) { return name(a, b); } \
  inline unsigned long long ull##name(unsigned long long a, unsigned long long b) { return name(a, b); }
ASCENDTILE_EXTREME(max, Max)
ASCENDTILE_EXTREME(min, Min)

#define ASCENDTILE_BIT_FUNCTION(name, function) \
  template <typename T>                         \
  inline auto name(T x) {                       \
    return AscendC::Simt::function(x);          \
  }
ASCENDTILE_BIT_FUNCTION(__brev, Brev)
ASCENDTILE_BIT_FUNCTION(__clz, Clz)
ASCENDTILE_BIT_FUNCTION(__ffs, Ffs)
ASCENDTILE_BIT_FUNCTION(__popc, Popc)

inline unsigned __byte_perm(unsigned x, unsigned y, unsigned s) { return AscendC::Simt::BytePerm(x, y, s); }
inline int __mulhi(int x, int y) { return AscendC::Simt::MulHi(x, y); }
inline unsigned __umulhi(unsigned x, unsigned y) { return AscendC::Simt::MulHi(x, y); }
inline long long __mul64hi(long long x, long long y) { return AscendC::Simt::MulHi(x, y); }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) {
  return AscendC::Simt::MulHi(x, y);
}
inline long long __mul_i32toi64(int x, int y) { return (long long)x * y; }
inline unsigned long long __mul_i32toi64(unsigned x, unsigned y) { return (unsigned long long)x * y; }
inline int __mul24(int x, int y) { return (int(unsigned(x) << 8) >> 8) * (int(unsigned(y) << 8) >> 8); }
inline unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
inline int __hadd(int x, int y) { return (int64_t(x) + y) >> 1; }
inline int __rhadd(int x, int y) { return (int64_t(x) + y + 1) >> 1; }
inline unsigned __uhadd(unsigned x, unsigned y) { return (uint64_t(x) + y) >> 1; }
inline unsigned __urhadd(unsigned x, unsigned y) { return (uint64_t(x) + y + 1) >> 1; }
inline unsigned __sad(int x, int y, unsigned z) { return unsigned(max(x, y)) - unsigned(min(x, y)) + z; }
inline unsigned __usad(unsigned x, unsigned y, unsigned z) { return max(x, y) - min(x, y) + z; }

inline int32_t laneid() {
  const dim3 index = ascendtile::simt::threadIdx(), extents = ascendtile::simt::blockDim();
  return (index.x + extents.x * (index.y + extents.y * index.z)) % warpSize;
}
inline uint32_t lanemask_eq() { return 1u << laneid(); }
inline uint32_t lanemask_lt() { return lanemask_eq() - 1; }
inline uint32_t lanemask_le() { return lanemask_lt() | lanemask_eq(); }
inline uint32_t lanemask_gt() { return ~lanemask_le(); }
inline uint32_t lanemask_ge() { return ~lanemask_lt(); }
