// BiSheng's keywords for kernels. `toolchain/sources/kernels.py` reads and removes them.
//
// There is no include guard: these definitions replace any that came before.
#undef __vector__
#undef __cube__
#undef __mix__
#undef __schedmode__
#undef KERNEL_TASK_TYPE
#undef KERNEL_TASK_TYPE_DEFAULT

#ifdef ASCENDTILE_KEEP_KEYWORDS
// The preprocessor's output is what gets rewritten, so each word stands for itself.
#undef __global__
#undef __aicore__
#undef __host_aicore__
#undef __ubuf__
#undef __gm__
#define __gm__ __gm__
#define __host_aicore__ __aicore__
#define __ubuf__ __ubuf__
#define __global__ __global__
#define __aicore__ __aicore__
#if ASCENDTILE_ARCH == 3510
#undef __simd_vf__
#define __simd_vf__ __aicore__ __simd_vf__
#undef __simt_vf__
#undef __simt_callee__
#undef __launch_bounds__
#define __simt_vf__ __aicore__ __simt_vf__
#define __simt_callee__ __aicore__ __simt_callee__
#endif
#define __vector__ __vector__
#define __cube__ __cube__
#define __mix__(...) __mix__(__VA_ARGS__)
#define __schedmode__(...) __schedmode__(__VA_ARGS__)
#define KERNEL_TASK_TYPE(...) KERNEL_TASK_TYPE(__VA_ARGS__)
#define KERNEL_TASK_TYPE_DEFAULT(...) KERNEL_TASK_TYPE_DEFAULT(__VA_ARGS__)
#endif

// The 310P's two builds, for its AI Cores and its Vector Cores, differ only by a macro.
#if ASCENDTILE_ARCH == 2002 && defined(ASCENDTILE_FOR_CUBE)
#if !ASCENDTILE_FOR_CUBE
#undef __DAV_M200__
#define __DAV_M200_VEC__ 1
#endif
#elif defined(ASCENDTILE_FOR_HOST) || defined(ASCENDTILE_FOR_CUBE)
#undef g_coreType
#undef ASCEND_IS_AIC
#undef ASCEND_IS_AIV
#endif

#ifdef ASCENDTILE_FOR_HOST
#define g_coreType ::AscendC::MIX
#define ASCEND_IS_AIC constexpr(false)
#define ASCEND_IS_AIV constexpr(false)
// Set, to 0 or 1, when the source is built once for each kind of core.
#elif defined(ASCENDTILE_FOR_CUBE) && ASCENDTILE_ARCH != 2002
#define g_coreType (ASCENDTILE_FOR_CUBE ? ::AscendC::AIC : ::AscendC::AIV)
#define ASCEND_IS_AIC constexpr(ASCENDTILE_FOR_CUBE)
#define ASCEND_IS_AIV constexpr(!ASCENDTILE_FOR_CUBE)
#if ASCENDTILE_FOR_CUBE
#define __DAV_CUBE__ 1
#if ASCENDTILE_ARCH == 3510
#define __DAV_C310_CUBE__ 1
#else
#define __DAV_C220_CUBE__ 1
#endif
#define SPLIT_CORE_CUBE
#else
#define __DAV_VEC__ 1
#if ASCENDTILE_ARCH == 3510
#define __DAV_C310_VEC__ 1
#else
#define __DAV_C220_VEC__ 1
#endif
#define SPLIT_CORE_VEC
#endif
#endif

#undef __kfc_workspace__
#ifdef ASCENDTILE_KEEP_KEYWORDS
#define __kfc_workspace__ __kfc_workspace__
#else
#define __kfc_workspace__
#endif
#define __disable_kernel_type_autoinfer__
