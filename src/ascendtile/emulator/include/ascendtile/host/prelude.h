// What BiSheng gives a source before its first line.
#pragma once

#include "ascendtile/framework/architecture.h"

#ifdef ASCENDTILE_ASC
// CANN's CPU debugger builds with the host's compiler.
#if !defined(ASCENDC_CPU_DEBUG) && !defined(__CCE_KT_TEST__)
#define __CCE__ 1
#endif

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cstdint>
#include <type_traits>

#include "ascendtile/framework/scalars.h"
#endif

// `toolchain/sources/device_code.py` looks for this.
#if defined(ASCENDC_CPU_DEBUG) || defined(__CCE_KT_TEST__)
struct ascendtile_cpu_debug;
#endif

// `toolchain/sources/kernels.py` looks for these, which count a kernel's parameters from the last.
#if defined(HAVE_WORKSPACE) && !defined(ASCENDC_CPU_DEBUG)
#ifdef HAVE_TILING
struct ascendtile_workspace_at_2;
#else
struct ascendtile_workspace_at_1;
#endif
#endif

// What `__builtin_memcpy` and similar builtins become in device code: a builtin leaves no call to instrument.
extern "C" {
void* ascendtile_builtin_memcpy(void*, const void*, __SIZE_TYPE__) asm("memcpy");
void* ascendtile_builtin_memmove(void*, const void*, __SIZE_TYPE__) asm("memmove");
void* ascendtile_builtin_memset(void*, int, __SIZE_TYPE__) asm("memset");
}

// This does not include `host.h`, which must define the keywords again after a later `kernel_operator.h`.
#include "ascendtile/host/keywords.h"
#include "ascendtile/host/launcher.h"
