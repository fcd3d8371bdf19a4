// Tiling templates. On the host side of an operator project they turn template arguments into a tiling key.
// In a kernel they become strings, which `projects/templates.py` reads.
#pragma once

#include <stdint.h>

#define ASCENDC_TPL_AIV_ONLY 0
#define ASCENDC_TPL_AIC_ONLY 1
#define ASCENDC_TPL_MIX_AIV_1_0 4
#define ASCENDC_TPL_MIX_AIC_1_0 5
#define ASCENDC_TPL_MIX_AIC_1_1 6
#define ASCENDC_TPL_MIX_AIC_1_2 7

#define ASCENDC_TPL_AICORE 8
#define ASCENDC_TPL_VECTORCORE 9
#define ASCENDC_TPL_MIX_AICORE 10
#define ASCENDC_TPL_MIX_VECTOR_CORE 11

#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8

#define ASCENDC_TPL_UI_RANGE 0
#define ASCENDC_TPL_UI_LIST 1
#define ASCENDC_TPL_UI_MIX 2

#define ASCENDC_TPL_INPUT(index) (100000000 + (index))
#define ASCENDC_TPL_OUTPUT(index) (900000000 + (index))

constexpr uint64_t INVALID_TILING_KEY = ~uint64_t(0);

#ifdef ASCENDTILE_OPERATOR_HOST
#include "ascendtile/operators/template_keys.h"
#else
#define ASCENDTILE_TPL_STRING(...) #__VA_ARGS__
#define ASCENDTILE_TPL_LIST(role, line, ...) \
  static_assert(true, role __FILE__ ASCENDTILE_TPL_STRING(line) ASCENDTILE_TPL_STRING(__VA_ARGS__));
#define ASCENDC_TPL_ARGS_DECL(...) ASCENDTILE_TPL_LIST("ascendtile_declared", __LINE__, __VA_ARGS__)
#define ASCENDC_TPL_SEL(...) ASCENDTILE_TPL_LIST("ascendtile_selected", __LINE__, __VA_ARGS__)
#endif
