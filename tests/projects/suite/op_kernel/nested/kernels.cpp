#include "kernel_operator.h"
// The header needs the one above.
#include "shared.h"

__global__ __aicore__ void echo(GM_ADDR x, GM_ADDR bias, GM_ADDR extra, GM_ADDR y, GM_ADDR workspace,
                                GM_ADDR tiling) {
  READ_NUMBERS;
  for (int at = 0; at < 15; ++at) At<float>(y).SetValue(at, data.values[at]);
#if ORIG_DTYPE_BIAS == DT_INT32 && FORMAT_BIAS == FORMAT_ND
  At<float>(y).SetValue(15, bias ? At<DTYPE_BIAS>(bias).GetValue(0) + FROM_CMAKE : -1);
#else
  At<float>(y).SetValue(15, -2);
#endif
}

// Through the workspace.
__global__ __aicore__ void total(GM_ADDR xs, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
  READ_NUMBERS;
  AscendC::ListTensorDesc list(xs);
  for (uint32_t member = 0; member < list.GetSize(); ++member) {
    uint64_t shape[2];
    AscendC::TensorDesc<float> desc;
    desc.SetShapeAddr(shape);
    list.GetDesc(desc, member);
    for (uint64_t at = 0; at < shape[0]; ++at) {
      At<float>(workspace).SetValue(at, At<float>(desc.GetDataPtr()).GetValue(at));  // uses workspace
      At<float>(y).SetValue(at, At<float>(y).GetValue(at) + At<float>(workspace).GetValue(at));
    }
  }
}

#ifdef DTYPE_X_REF
__global__ __aicore__ void bump(GM_ADDR x, GM_ADDR amount, GM_ADDR result, GM_ADDR workspace,
                                GM_ADDR tiling) {
  READ_NUMBERS;
  const DTYPE_X_REF step = At<DTYPE_AMOUNT>(amount).GetValue(0);
  for (int at = 0; at < data.count; ++at) At<float>(result).SetValue(at, At<float>(x).GetValue(at) + step);
}
#endif

__global__ __aicore__ void positives(GM_ADDR x, GM_ADDR y, GM_ADDR shapes, GM_ADDR workspace,
                                     GM_ADDR tiling) {
  READ_NUMBERS;
  uint64_t kept = 0;
  for (int at = 0; at < data.count; ++at) {
    if (const float value = At<float>(x).GetValue(at); value > 0) At<float>(y).SetValue(kept++, value);
  }
  At<uint64_t>(shapes).SetValue(0, 1 | 1u << 31);
  At<uint64_t>(shapes).SetValue(1, kept);
}

__global__ __aicore__ void repeat(GM_ADDR x, GM_ADDR times, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
  READ_NUMBERS;
  for (int at = 0; at < data.count * data.values[0]; ++at)
    At<float>(y).SetValue(at, At<float>(x).GetValue(at % data.count));  // repeats
}

__global__ __aicore__ void extras(GM_ADDR x, GM_ADDR y, GM_ADDR squares, GM_ADDR doubles, GM_ADDR signs,
                                  GM_ADDR workspace, GM_ADDR tiling) {
  READ_NUMBERS;
  for (int at = 0; at < data.count; ++at) {
    const float value = At<float>(x).GetValue(at);
    if (data.values[0]) At<float>(y).SetValue(at, value);
    if (data.values[1]) At<float>(squares).SetValue(at, value * value);
    if (data.values[2]) At<float>(doubles).SetValue(at, value * 2);
    if (signs) At<float>(signs).SetValue(at, value < 0 ? -1 : 1);
  }
}

template <typename T, int kStep, bool kNegate>
__global__ __aicore__ void stepped(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
  READ_NUMBERS;
  for (int at = 0; at < data.count; ++at)
    At<T>(y).SetValue(at, At<T>(x).GetValue(at) + (kNegate ? -kStep : kStep));
}

__global__ __aicore__ void faulty(GM_ADDR x, GM_ADDR y, GM_ADDR tiling) {}  // too few

#ifndef __CCE_KT_TEST__
void left_from_a_sample(void* stream) { echo<<<1, nullptr, stream>>>(never, declared); }
#endif
