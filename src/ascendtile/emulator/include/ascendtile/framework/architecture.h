// Architecture macros. They tell device code its chip, and host code does not see them.
//
// The toolchain gives the architecture's number. The one runtime serves every architecture and learns which
// from each launch, so nothing that it shares with kernels may depend on these macros.
#pragma once

#ifndef ASCENDTILE_ARCH
#define ASCENDTILE_ARCH 2201
#endif

// The 950 reserves the last 8 KiB of UB, and two of BiSheng's options give a kernel their parts of it.
#if ASCENDTILE_ARCH == 3510 && defined(__ASC_DISABLE_VF_STACK_RESERVED__)
#define ASCENDTILE_STACK_KIB 6
#else
#define ASCENDTILE_STACK_KIB 0
#endif
#if ASCENDTILE_ARCH == 3510 && defined(__ASC_DISABLE_RESERVED_UBUF__)
#define ASCENDTILE_RELEASED_KIB (ASCENDTILE_STACK_KIB + 2)
#else
#define ASCENDTILE_RELEASED_KIB ASCENDTILE_STACK_KIB
#endif

#ifndef ASCENDTILE_FOR_HOST
#define __NPU_ARCH__ ASCENDTILE_ARCH
#if ASCENDTILE_ARCH == 2201
#define __CCE_AICORE__ 220
#elif ASCENDTILE_ARCH == 2002
#define __CCE_AICORE__ 200
#define __DAV_M200__ 1
#elif ASCENDTILE_ARCH == 3002
#define __CCE_AICORE__ 300
#define __DAV_M300__ 1
#elif ASCENDTILE_ARCH == 3510
#define __CCE_AICORE__ 310
#define __DAV_C310__ 1
#endif
#endif
