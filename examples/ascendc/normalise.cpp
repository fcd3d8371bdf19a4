// Divides each row of x by its root mean square. Blocks take the rows in turn.
#include "kernel_operator.h"
#include "normalise_tiling.h"

using namespace AscendC;

class Normaliser {
 public:
  // The pointer is the entry's, and so outlives this object in a static build too.
  __aicore__ inline Normaliser(TPipe& pipe, __tiling_data_ptr__ NormaliseTiling* tiling) : tiling_(tiling) {
    const uint32_t bytes = tiling->columns * sizeof(float);
    pipe.InitBuffer(loaded_, 2, bytes);
    pipe.InitBuffer(finished_, 2, bytes);
    pipe.InitBuffer(work_, bytes);
  }

  __aicore__ inline void Run(GM_ADDR x, GM_ADDR y) {
    GlobalTensor<float> in, out;
    in.SetGlobalBuffer((__gm__ float*)x);
    out.SetGlobalBuffer((__gm__ float*)y);
    const DataCopyExtParams oneRow{1, uint32_t(tiling_->columns * sizeof(float)), 0, 0, 0};
    for (uint64_t row = GetBlockIdx(); row < tiling_->rows; row += GetBlockNum()) {
      LocalTensor<float> values = loaded_.AllocTensor<float>();
      DataCopyPad(values, in[row * tiling_->columns], oneRow, DataCopyPadExtParams<float>{});
      loaded_.EnQue(values);

      Compute();

      LocalTensor<float> result = finished_.DeQue<float>();
      DataCopyPad(out[row * tiling_->columns], result, oneRow);
      finished_.FreeTensor(result);
    }
  }

 private:
  __aicore__ inline void Compute() {
    const int32_t count = tiling_->columns;
    LocalTensor<float> values = loaded_.DeQue<float>(), result = finished_.AllocTensor<float>();
    Mul(result, values, values, count);
    ReduceSum(result, result, work_.Get<float>(), count);
    const float rootMeanSquare = sqrt(result.GetValue(0) / count + tiling_->epsilon);
    Muls(result, values, 1 / rootMeanSquare, count);
    loaded_.FreeTensor(values);
    finished_.EnQue(result);
  }

  __tiling_data_ptr__ NormaliseTiling* tiling_;
  TQue<TPosition::VECIN, 2> loaded_;
  TQue<TPosition::VECOUT, 2> finished_;
  TBuf<TPosition::VECCALC> work_;
};

extern "C" __global__ __aicore__ void normalise(GM_ADDR x, GM_ADDR y, GM_ADDR tiling) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
  GET_TILING_DATA_PTR_WITH_STRUCT(NormaliseTiling, data, tiling);
  TPipe pipe;
  Normaliser(pipe, data).Run(x, y);
}
