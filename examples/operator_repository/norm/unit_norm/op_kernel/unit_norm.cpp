#include "../inc/row_bytes.h"
#include "kernel_operator.h"

using namespace AscendC;

constexpr int kBuffers = 1;

__aicore__ inline void Normalise(const LocalTensor<float>& to, const LocalTensor<float>& row,
                                 uint32_t columns) {
  Mul(to, row, row, columns);
  PipeBarrier<PIPE_V>();
  ReduceSum(to, to, to, columns);
  SetFlag<HardEvent::V_S>(EVENT_ID0);
  WaitFlag<HardEvent::V_S>(EVENT_ID0);
  Muls(to, row, 1 / sqrt(to.GetValue(0)), columns);
}

extern "C" __global__ __aicore__ void unit_norm(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  GET_TILING_DATA(data, tiling);
  GlobalTensor<float> source, target;
  source.SetGlobalBuffer((__gm__ float*)x);
  target.SetGlobalBuffer((__gm__ float*)y);
  TPipe pipe;
  TQue<TPosition::VECIN, 1> loaded;
  TQue<TPosition::VECOUT, 1> scaled;
  pipe.InitBuffer(loaded, kBuffers, RowBytes(data.columns));
  pipe.InitBuffer(scaled, kBuffers, RowBytes(data.columns));

  const DataCopyExtParams oneRow{1, uint32_t(data.columns * sizeof(float)), 0, 0, 0};
  const uint64_t first = GetBlockIdx() * data.rowsPerBlock;
  for (uint64_t at = first; at < first + data.rowsPerBlock && at < data.rows; ++at) {
    LocalTensor<float> row = loaded.AllocTensor<float>();
    DataCopyPad(row, source[at * data.columns], oneRow, {false, 0, 0, 0});
    loaded.EnQue(row);
    row = loaded.DeQue<float>();
    LocalTensor<float> result = scaled.AllocTensor<float>();
    Normalise(result, row, data.columns);
    loaded.FreeTensor(row);
    scaled.EnQue(result);
    result = scaled.DeQue<float>();
    DataCopyPad(target[at * data.columns], result, oneRow);
    scaled.FreeTensor(result);
  }
}
