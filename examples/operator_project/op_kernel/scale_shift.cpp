// y = x * scale + shift. Key 1 leaves out the shift.
#include "kernel_operator.h"

using namespace AscendC;

template <typename T, bool kShifts>
__aicore__ inline void Run(GM_ADDR x, GM_ADDR y, const ScaleShiftTiling& tiling) {
  TPipe pipe;
  TQue<TPosition::VECIN, 1> loaded;
  TQue<TPosition::VECOUT, 1> computed;
  pipe.InitBuffer(loaded, 2, tiling.tile * sizeof(T));
  pipe.InitBuffer(computed, 2, tiling.tile * sizeof(T));
  GlobalTensor<T> source, target;
  source.SetGlobalBuffer((__gm__ T*)x);
  target.SetGlobalBuffer((__gm__ T*)y);

  const int64_t begin = GetBlockIdx() * tiling.share;
  const int64_t end = begin + tiling.share < tiling.count ? begin + tiling.share : tiling.count;
  for (int64_t at = begin; at < end; at += tiling.tile) {
    const int32_t count = end - at < tiling.tile ? end - at : tiling.tile;
    const DataCopyExtParams exactly{1, uint32_t(count * sizeof(T)), 0, 0, 0};
    LocalTensor<T> in = loaded.AllocTensor<T>();
    DataCopyPad(in, source[at], exactly, {});
    loaded.EnQue(in);

    in = loaded.DeQue<T>();
    LocalTensor<T> out = computed.AllocTensor<T>();
    Muls(out, in, T(tiling.scale), count);
    if constexpr (kShifts) Adds(out, out, T(tiling.shift), count);
    computed.EnQue(out);
    loaded.FreeTensor(in);

    out = computed.DeQue<T>();
    DataCopyPad(target[at], out, exactly);
    computed.FreeTensor(out);
  }
}

extern "C" __global__ __aicore__ void scale_shift(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(data, tiling);
  if (TILING_KEY_IS(1)) {
    Run<DTYPE_X, false>(x, y, data);
  } else if (TILING_KEY_IS(2)) {
    Run<DTYPE_X, true>(x, y, data);
  }
}
