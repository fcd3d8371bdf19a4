// As in an operator project, this does not include the header that defines its structs.
#include "kernel_operator.h"

extern "C" __global__ __aicore__ void pick(GM_ADDR out, GM_ADDR workspace, GM_ADDR tiling) {
  AscendC::GlobalTensor<DTYPE_OUT> result;
  result.SetGlobalBuffer((__gm__ DTYPE_OUT*)out);
  if (TILING_KEY_IS(0)) {
    GET_TILING_DATA(data, tiling);
    result.SetValue(0, data.shape[data.axis] * data.scale + data.window.start + data.last);
  } else if (TILING_KEY_IS(7)) {
    GET_TILING_DATA_WITH_STRUCT(FillTiling, data, tiling);
    result.SetValue(0, data.value);
  }
}
