#include "kernel_operator.h"

struct Inner {
  int32_t value;
};
struct Outer {
  Inner inner;
  int32_t list[2];
};

__aicore__ inline __tiling_data_ptr__ Outer* Fetch(GM_ADDR tiling) {
  GET_TILING_DATA_PTR_WITH_STRUCT(Outer, returned, tiling);
  return returned;
}

// Each `use` reads a value in another way; 0 and 5 are sound in any build.
__global__ __aicore__ void lifetimes(__gm__ int64_t* out, int use, GM_ADDR tiling) {
  GET_TILING_DATA_PTR_WITH_STRUCT(Outer, whole, tiling);
  __tiling_data_ptr__ Outer* kept = whole;
  const Inner* inner = nullptr;
  if (use == 1) kept = Fetch(tiling);
  if (use == 2) {
    GET_TILING_DATA_PTR_WITH_STRUCT(Outer, scoped, tiling);
    kept = scoped;
  }
  if (use == 3) {
    COPY_TILING_WITH_STRUCT(Inner, whole->inner, copied);
    inner = copied;
  }
  int64_t sum = 0;
  for (int i = 0; use >= 4 && i < 100; ++i) {
    GET_TILING_DATA_PTR_WITH_STRUCT(Outer, looped, tiling);
    sum += kept->list[0] - looped->list[0];
    if (use == 4 && i == 50) kept = looped;
  }
  AscendC::GlobalTensor<int64_t> result;
  result.SetGlobalBuffer(out + 8 * AscendC::GetBlockIdx());
  result.SetValue(0, sum + (inner ? inner->value : kept->inner.value));
  result.SetValue(1, (GM_ADDR)whole == tiling);
}
