// y = (x * factors[0] + factors[1]), `rounds` times over, and then negated or not.
#include "scale.h"

#include "kernel_operator.h"

using namespace AscendC;

__aicore__ inline void Scale(GM_ADDR x, GM_ADDR y, __tiling_data_ptr__ ScaleTiling* tiling) {
  COPY_TILING_WITH_STRUCT(Affine, &tiling->affine, affine);
  COPY_TILING_WITH_ARRAY(float, 2, tiling->affine.factors, factors);
  GlobalTensor<float> in, out;
  in.SetGlobalBuffer((__gm__ float*)x);
  out.SetGlobalBuffer((__gm__ float*)y);
  LocalTensor<float> tile(TPosition::VECCALC, 0, tiling->tile);
  for (uint64_t at = GetBlockIdx() * tiling->tile; at < tiling->total; at += GetBlockNum() * tiling->tile) {
    const uint32_t count = tiling->total - at < tiling->tile ? tiling->total - at : tiling->tile;
    const DataCopyExtParams row{1, uint32_t(count * sizeof(float)), 0, 0, 0};
    DataCopyPad(tile, in[at], row, DataCopyPadExtParams<float>{});
    PipeBarrier<PIPE_ALL>();
    for (int round = 0; round < tiling->rounds; ++round) {
      Muls(tile, tile, (*factors)[0], count);
      Adds(tile, tile, affine->factors[1], count);
    }
    if (affine->negate) Muls(tile, tile, -1.0f, count);
    PipeBarrier<PIPE_ALL>();
    DataCopyPad(out[at], tile, row);
    PipeBarrier<PIPE_ALL>();
  }
}

extern "C" __global__ __aicore__ void scale(GM_ADDR x, GM_ADDR y, GM_ADDR tiling) {
  GET_TILING_DATA_PTR_WITH_STRUCT(ScaleTiling, data, tiling);
  Scale(x, y, data);
}
