// The keywords and macros that BiSheng adds to C++. The host has one address space, so most of them expand to
// nothing.
#pragma once

#include "ascendtile/framework/architecture.h"

#define __global__
#define __aicore__
#define __host__
#define __host_aicore__
#define __forceinline__ inline
#define __sync_alias__
#define __BLOCK_LOCAL__ [[block_local]]
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __inout_pipe__(...)

#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __biasbuf__
#define __fbuf__
#if ASCENDTILE_ARCH == 3510
#define __simd_vf__
#define __simt_vf__
#define __simt_callee__
#define __callee__ __aicore__
#define __launch_bounds__(...)
#define LAUNCH_BOUND(...) __launch_bounds__(__VA_ARGS__)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __simd_callee__ __aicore__
#define __local_mem__ __ubuf__
#endif
#define GM_ADDR __gm__ uint8_t*
#define UB_ADDR __ubuf__ uint8_t*

#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#endif
#ifndef unlikely
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif
