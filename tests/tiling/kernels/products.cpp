// Reads its tiling data through each macro, with only the calls that every product has.
#include "kernel_operator.h"
#include "scale.h"

using namespace AscendC;

// The block numbered `dangler` keeps a pointer past its scope.
__global__ __aicore__ void products(GM_ADDR x, GM_ADDR y, int dangler, GM_ADDR tiling) {
#if __NPU_ARCH__ == 2002
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_VECTOR_CORE);
#endif
  GET_TILING_DATA_PTR_WITH_STRUCT(ScaleTiling, data, tiling);
  GET_TILING_DATA_WITH_STRUCT(ScaleTiling, whole, tiling);
  GET_TILING_DATA_MEMBER(ScaleTiling, rounds, rounds, tiling);
  COPY_TILING_WITH_STRUCT(Affine, &data->affine, affine);
  COPY_TILING_WITH_ARRAY(float, 2, data->affine.factors, factors);
  __tiling_data_ptr__ ScaleTiling* kept = data;
  if (GetBlockIdx() == dangler) {
    GET_TILING_DATA_PTR_WITH_STRUCT(ScaleTiling, scoped, tiling);
    kept = scoped;
  }

  GlobalTensor<float> in, out;
  in.SetGlobalBuffer((__gm__ float*)x + GetBlockIdx() * kept->tile);
  out.SetGlobalBuffer((__gm__ float*)y + GetBlockIdx() * whole.tile);
  LocalTensor<float> tile(TPosition::VECCALC, 0, whole.tile);
  DataCopy(tile, in, whole.tile);
  PipeBarrier<PIPE_ALL>();
  for (int round = 0; round < rounds; ++round) {
    Muls(tile, tile, (*factors)[0], whole.tile);
    Adds(tile, tile, affine->factors[1], whole.tile);
  }
  PipeBarrier<PIPE_ALL>();
  DataCopy(out, tile, whole.tile);
  PipeBarrier<PIPE_ALL>();
}
