// What the headers under `simt_api/` declare: a thread's maths, by the names that C and CUDA use.
#pragma once

#include <math.h>
#include <stdlib.h>

#include "ascendtile/framework/elements.h"
#include "ascendtile/simt/atomics.h"
#include "ascendtile/simt/constants.h"
#include "ascendtile/simt/conversions.h"
#include "ascendtile/simt/halves.h"
#include "ascendtile/simt/integers.h"

// As templates, these give way to any function of the same name that C's library has.
#define ASCENDTILE_ALIAS(name, function)     \
  template <typename... Args>                \
  inline auto name(Args... args) {           \
    return AscendC::Simt::function(args...); \
  }
#define ASCENDTILE_FLOAT_ALIAS(name, function) \
  template <typename = void>                   \
  inline float name(float x) {                 \
    return AscendC::Simt::function(x);         \
  }
ASCENDTILE_FLOAT_ALIAS(rsqrtf, Rsqrt)
ASCENDTILE_FLOAT_ALIAS(rcbrtf, Rcbrt)
ASCENDTILE_FLOAT_ALIAS(sinpif, Sinpi)
ASCENDTILE_FLOAT_ALIAS(cospif, Cospi)
ASCENDTILE_FLOAT_ALIAS(tanpif, Tanpi)
ASCENDTILE_FLOAT_ALIAS(erfinvf, Erfinv)
ASCENDTILE_FLOAT_ALIAS(erfcinvf, Erfcinv)
ASCENDTILE_FLOAT_ALIAS(erfcxf, Erfcx)
ASCENDTILE_FLOAT_ALIAS(normcdff, Normcdf)
ASCENDTILE_FLOAT_ALIAS(cyl_bessel_i0f, CylBesselI0)
ASCENDTILE_FLOAT_ALIAS(cyl_bessel_i1f, CylBesselI1)
ASCENDTILE_ALIAS(rhypotf, Rhypot<float>)
ASCENDTILE_ALIAS(normf, Norm)
ASCENDTILE_ALIAS(norm3df, Norm3d)
ASCENDTILE_ALIAS(norm4df, Norm4d)
ASCENDTILE_ALIAS(rnormf, Rnorm)
ASCENDTILE_ALIAS(rnorm3df, Rnorm3d)
ASCENDTILE_ALIAS(rnorm4df, Rnorm4d)

inline void sincospif(float x, float* sine, float* cosine) { AscendC::Simt::Sincospi(x, *sine, *cosine); }
inline float normcdfinvf(float p) { return -1.4142135623730951 * erfcinvf(2 * p); }
inline float fdividef(float x, float y) { return x / y; }
inline float __fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return x > 0 ? x < 1 ? x : 1 : 0; }

// C's library declares these names, and exports nothing by them.
#define __expf expf
#define __logf logf
#define __sqrtf sqrtf
#define __powf powf
#define __floorf floorf
#define __ceilf ceilf
#define __rintf rintf
#define __roundf roundf
#define __fabsf fabsf

#define ASCENDTILE_IS_IN(name, space)                                                          \
  inline unsigned name(const void* pointer) {                                                  \
    return ascendtile::simt::AddressSpaceOf(pointer) == ascendtile::simt::AddressSpace::space; \
  }
ASCENDTILE_IS_IN(__isGlobal, kGlobal)
ASCENDTILE_IS_IN(__isUbuf, kUb)
ASCENDTILE_IS_IN(__isLocal, kLocal)

inline size_t __cvta_generic_to_global(const void* pointer) { return size_t(pointer); }
inline size_t __cvta_generic_to_local(const void* pointer) { return size_t(pointer); }
inline size_t __cvta_generic_to_ubuf(const void* pointer) { return ascendtile::UbAddressOf(pointer); }
inline void* __cvta_global_to_generic(size_t address) { return reinterpret_cast<void*>(address); }
inline void* __cvta_local_to_generic(size_t address) { return reinterpret_cast<void*>(address); }
inline void* __cvta_ubuf_to_generic(size_t address) { return ascendtile::ResolveUbAddress(address); }
