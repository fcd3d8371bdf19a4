#include "kernel_operator.h"

namespace op {
struct Plain {
  int32_t a, b;
};
// The same fields as `Plain`, so only the registration tells them apart.
struct Wide {
  int64_t b, a;
};
template <int kCount>
struct Listed {
  int8_t tag;
  int32_t items[kCount];
};
}  // namespace op

__aicore__ inline int32_t Default(GM_ADDR tiling) {
  GET_TILING_DATA(data, tiling);
  return data.a - data.b;
}

extern "C" __global__ __aicore__ void keys(__gm__ int64_t* out, GM_ADDR tiling) {
  REGISTER_TILING_DEFAULT(op::Plain);
  REGISTER_TILING_FOR_TILINGKEY("TILING_KEY_VAR >= 2 && TILING_KEY_VAR < 4", op::Wide);
  REGISTER_TILING_FOR_TILINGKEY("TILING_KEY_VAR >> 40 & 1 || TILING_KEY_VAR == 3", op::Listed<3>);
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_1);
  int64_t result = -1;
  if (TILING_KEY_IS(1)) {
    result = Default(tiling);
  } else if (TILING_KEY_LIST(2, 3)) {
    KERNEL_TASK_TYPE(2, KERNEL_TYPE_MIX_AIC_1_2);
    GET_TILING_DATA_WITH_STRUCT(op::Wide, data, tiling);
    result = data.a * data.b;
  } else if constexpr (TILING_KEY_IS(0x10000000000UL)) {
    GET_TILING_DATA_MEMBER(op::Listed<3>, items, items, tiling);
    result = items[0] + items[2];
  }
  AscendC::GlobalTensor<int64_t> results;
  results.SetGlobalBuffer(out);
  if ASCEND_IS_AIV {
    results.SetValue(8 * AscendC::GetBlockIdx(), result);
  }
}
