// The SIMT functions of test_simt.py. A comment marks each line that a report must name.
#include "c_api/asc_simd.h"
#include "kernel_operator.h"
#include "simt_api/asc_simt.h"

using namespace AscendC;

#define THREADS(name) __simt_vf__ inline void name(__gm__ float* x, __gm__ float* y, __gm__ int32_t* n)

THREADS(Indices) {
  const uint32_t blockDim = threadIdx.x + 4 * (threadIdx.y + 3 * threadIdx.z);
  n[24 * blockIdx.x + blockDim] = blockDim + 100 * gridDim.x + 1000 * Simt::GetThreadNum<1>();
}

__simt_vf__ __launch_bounds__(2048) inline void Reverse(__gm__ float* x, __gm__ float* y, bool waits) {
  __ubuf__ float shared[2048];
  shared[threadIdx.x] = x[threadIdx.x];  // shares
  if (waits) asc_syncthreads();
  if (threadIdx.x >= 1024 || waits) y[threadIdx.x] = shared[blockDim.x - 1 - threadIdx.x];  // takes
}

__simt_callee__ inline int32_t Leader(int32_t value) { return asc_shfl(value, __ffs(asc_activemask()) - 1); }

THREADS(Warps) {
  const int32_t lane = laneid();
  float sum = x[threadIdx.x];
  for (int step = 16; step; step /= 2) {
    sum += asc_shfl_xor(sum, step);
  }
  y[threadIdx.x] = sum;
  int32_t total = 0;
  for (int round = 0; round < 3; ++round) {
    total += __popc(asc_ballot(1));
    if (lane % 3 == round) {
      total += 100 * Leader(lane);
    }
  }
  for (int round = 0; round < lane % 4; ++round) {
    total += 1000 * asc_reduce_add(1);
  }
  n[threadIdx.x] = total + Simt::WarpReduceMaxSync(lane) + asc_shfl_up(lane, 1, 8) + asc_all(lane < 32);
}

THREADS(Histogram) {
  asc_atomic_add(&n[threadIdx.x % 5], 1);
  Simt::AtomicMax(y, x[threadIdx.x]);
}

THREADS(Locks) {
  while (asc_atomic_cas(n, 0, 1)) continue;
  asc_threadfence();
  *(__gm__ volatile float*)y += 1;
  asc_threadfence();
  asc_atomic_exch(n, 0);
}

// The first thread waits for the last.
THREADS(Signals) {
  if (threadIdx.x == blockDim.x - 1) {
    y[1] = 7;
    asc_threadfence();
    *n = x[0] < 1e9f;
  }
  if (threadIdx.x) return;
  while (!*(__gm__ volatile int32_t*)n) continue;
  y[0] = y[1];
}

THREADS(Maths) {
  const float v = x[0];
  const half h = v, third = half(1) / half(3);
  const half2 pair = __hfmax2(make_half2(h, 2), make_half2(h, h), __float2half2_rn(1));
  uint32_t magic, shift;
  GetUintDivMagicAndShift(magic, shift, 7u);
  const float results[] = {expf(v),
                           erfinvf(v),
                           cospif(v + 1e3f),
                           cyl_bessel_i1f(8 * v),
                           Simt::Rsqrt(v),
                           third * half(3) - half(1),
                           float(pair.x + pair.y),
                           __bfloat162float(__float2bfloat16_ru(1 + v / 1024)),
                           float(__float2uint_rd(-v) + threadIdx.x + 3u),
                           float(Simt::UintDiv(1000u, magic, shift)),
                           float(max(2, 3) + clz(1) - 32)};
  for (int at = 0; at < 11; ++at) y[at] = results[at];
  *(__gm__ float4*)(y + 12) = make_float4(1, 2, 3, asc_ldcg(x));
}

THREADS(Increments) { y[threadIdx.x] += y[blockDim.x + threadIdx.x] + 1; }
THREADS(SameValue) { *n = 1; }
THREADS(OwnValue) { *n = threadIdx.x; }  // own value
THREADS(PerThread) { y[threadIdx.x] = blockIdx.x; }  // per thread
THREADS(Outside) { y[threadIdx.x] = x[4096]; }  // outside
THREADS(Peeks) {
  asc_atomic_add(n, 1);  // counts
  y[threadIdx.x] = *n;  // peeks
}
THREADS(Unwritten) {
  __ubuf__ float values[8];
  y[0] = values[3];  // unwritten
}
THREADS(Hangs) {
  __ubuf__ int32_t flag[1];
  flag[0] = 0;
  while (!*(__ubuf__ volatile int32_t*)flag) continue;  // hangs
}
__simt_vf__ inline void Doubles(__ubuf__ float* values) { values[threadIdx.x] *= 2; }  // doubles

__aicore__ inline void BetweenCopies(__gm__ float* x, __gm__ float* y, bool waits) {
  extern __ubuf__ float values[];
  GlobalTensor<float> from, to;
  from.SetGlobalBuffer(x), to.SetGlobalBuffer(y);
  const LocalTensor<float> tile(TPosition::VECCALC, 0, 64);
  DataCopy(tile, from, 64);  // loads
  if (waits) SetFlag<HardEvent::MTE2_V>(0), WaitFlag<HardEvent::MTE2_V>(0);
  asc_vf_call<Doubles>(dim3(64), values);
  SetFlag<HardEvent::V_MTE3>(0), WaitFlag<HardEvent::V_MTE3>(0);
  DataCopy(to, tile, 64);
}

__simd_vf__ inline void AddsOne(__ubuf__ float* values, uint32_t count) {
  vector_float value;
  vector_bool mask = asc_update_mask_b32(count);
  asc_loadalign(value, values);
  asc_add_scalar(value, value, 1.f, mask);
  asc_storealign(values, value, mask);
}

// Takes the first 8 of every 16 elements, and gives them to the first 8 of every 24.
__aicore__ inline void WithTheCApi(__gm__ float* x, __gm__ float* y) {
  __ubuf__ float values[64];
  asc_copy_gm2ub_align(values, x, 8, 32, 0, 0, false, asc_load_l2_cache_mode::NOTALLOC_KEEP, 64, 32);
  asc_sync_notify(PIPE_MTE2, PIPE_V, 0), asc_sync_wait(PIPE_MTE2, PIPE_V, 0);
  asc_lock(PIPE_V, 0);
  asc_vf_call<Doubles>(dim3(64), values);
  asc_vf_call<AddsOne>(values, 64);
  asc_unlock(PIPE_V, 0), asc_lock(PIPE_MTE3, 0);
  asc_copy_ub2gm_align(y, values, 8, 32, asc_store_l2_cache_mode::NORMAL_FIRST_VICTIM, 96, 32);
  asc_unlock(PIPE_MTE3, 0);
}

extern "C" __global__ __vector__ void run(__gm__ float* x, __gm__ float* y, __gm__ int32_t* n, int32_t which) {
  if (which == 0) Simt::VF_CALL<Indices>(Simt::Dim3{4, 3, 2}, x, y, n);
  if (which == 1 || which == 2) asc_vf_call<Reverse>(dim3(2048), x, y, which == 1);
  if (which == 3) asc_vf_call<Warps>(dim3(64), x, y, n);
  if (which == 4) asc_vf_call<Histogram>(dim3(100), x, y, n);
  if (which == 5) asc_vf_call<Locks>(dim3(70), x, y, n);
  if (which == 6) asc_vf_call<Signals>(dim3(70), x, y, n);
  if (which == 7) asc_vf_call<Maths>(dim3(1), x, y, n);
  if (which == 8) asc_vf_call<SameValue>(dim3(64), x, y, n);
  if (which == 9 || which == 10) BetweenCopies(x, y, which == 9);
  if (which == 11) asc_vf_call<OwnValue>(dim3(64), x, y, n);
  if (which == 12) asc_vf_call<PerThread>(dim3(64), x, y, n);
  if (which == 13) asc_vf_call<Peeks>(dim3(64), x, y, n);
  if (which == 14) asc_vf_call<Unwritten>(dim3(1), x, y, n);
  if (which == 15) asc_vf_call<Outside>(dim3(1), x, y, n);
  if (which == 16) asc_vf_call<Hangs>(dim3(1), x, y, n);
  if (which == 17) asc_vf_call<PerThread>(dim3(1025), x, y, n);
  if (which == 18) asc_vf_call<Doubles>(dim3(1), (__ubuf__ float*)(220 * 1024));
  if (which == 20) asc_vf_call<Increments>(dim3(64), x, y, n), asc_vf_call<Increments>(dim3(32), x, y, n);
  if (which == 21) WithTheCApi(x, y);
  if (which == 19) asc_vf_call<Indices>(dim3(64, 64), x, y, n);  // too many
}
