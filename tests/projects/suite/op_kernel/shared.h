// What the suite's two sides share. Its kernels run on one core's scalar unit, to stay short.
#pragma once

#include <cstdint>

#include "ascendc/host_api/tiling/template_argument.h"

struct Numbers {
  int64_t count;
  float values[15];
};

ASCENDC_TPL_ARGS_DECL(Stepped, ASCENDC_TPL_DATATYPE_DECL(T, C_DT_FLOAT, C_DT_INT32),
                      ASCENDC_TPL_UINT_DECL(STEP, 4, ASCENDC_TPL_UI_MIX, 1, 2, 4, 9),
                      ASCENDC_TPL_BOOL_DECL(NEGATE, 0, 1));
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_DATATYPE_SEL(T, C_DT_FLOAT, C_DT_INT32),
                                     ASCENDC_TPL_UINT_SEL(STEP, ASCENDC_TPL_UI_LIST, 3, 9),
                                     ASCENDC_TPL_BOOL_SEL(NEGATE, 0, 1)));

#ifdef __CCE_AICORE__
template <typename T>
__aicore__ inline AscendC::GlobalTensor<T> At(__gm__ void* address) {
  AscendC::GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer((__gm__ T*)address);
  return tensor;
}

#define READ_NUMBERS                \
  REGISTER_TILING_DEFAULT(Numbers); \
  GET_TILING_DATA(data, tiling)
#endif
