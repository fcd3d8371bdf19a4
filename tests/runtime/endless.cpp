// Kernels that never end, each in another way. `y[0]` is 0, and stays so.
#include "kernel_operator.h"

using namespace AscendC;

enum Form {
  kSpin,
  kQuery,
  kCopy,
  kQueue,
  kLookAhead,
  kSets,
  kCrossFlags,
  kSyncAll,
  kScalars,
  kFlushes,
  kPrint,
  kFault
};

extern "C" __global__ __aicore__ void endless(__gm__ int32_t* y, int form) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_1);
  GlobalTensor<int32_t> gm;
  gm.SetGlobalBuffer(y + 64 + 64 * GetBlockIdx());
  TPipe pipe;
  TQueBind<TPosition::VECIN, TPosition::VECOUT, 2> queue;
  pipe.InitBuffer(queue, 2, 256);
  LocalTensor<int32_t> row(TPosition::VECCALC, 1024, 64);
  if (form == kLookAhead) SetFlag<HardEvent::MTE2_MTE3>(5);
  for (int32_t i = y[0], step = i + 2; i != 1; i += step) {
    if (form == kSpin) continue;
    if (form == kQuery) step = 2 + 2 * GetBlockIdx();
    if (form == kPrint) printf("iteration %d\n", i);
    if (form == kFault && GetBlockIdx() == 0) gm.SetValue(1 << 20, 0);
    if (form == kSyncAll) SyncAll<false>();
    if (form == kSets || form == kLookAhead) SetFlag<HardEvent::MTE2_MTE3>(5);
    if (form == kLookAhead) WaitFlag<HardEvent::MTE2_MTE3>(5);
    if (g_coreType == AIC) {
      if (form == kCrossFlags) CrossCoreSetFlag<2, PIPE_FIX>(1), CrossCoreWaitFlag(2);
      if (form != kCrossFlags && form != kSyncAll) return;
      continue;
    }
    if (form == kCrossFlags) CrossCoreWaitFlag(1), CrossCoreSetFlag<2, PIPE_MTE3>(2);
    if (form == kFlushes) dcci(y, ENTIRE_DATA_CACHE);
    if (form == kScalars || form == kFlushes) gm.SetValue(i & 63, gm.GetValue(1) + i);
    if (form == kCopy) DataCopy(gm, row, 8 + (i & 8));
    if (form == kQueue || form == kSyncAll) {
      LocalTensor<int32_t> tile = queue.AllocTensor<int32_t>();
      DataCopy(tile, gm, 64);
      queue.EnQue(tile);
      tile = queue.DeQue<int32_t>();
      DataCopy(gm, tile, 64);
      queue.FreeTensor(tile);
      PipeBarrier<PIPE_ALL>();
    }
  }
}
