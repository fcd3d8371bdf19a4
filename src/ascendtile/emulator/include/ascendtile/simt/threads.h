// Starting a SIMT function, and where a thread stands among the others.
#pragma once

#include "ascendtile/framework/scalars.h"

namespace cce {

struct dim3 {
  using IsThreadCount = void;

  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}

  unsigned x, y, z;
};

}  // namespace cce

using cce::dim3;
constexpr int32_t warpSize = 32;

namespace ascendtile::simt {

constexpr uint32_t kMaxThreads = 2048, kDefaultThreadBound = 1024;

// The size of a function's block of threads, and the line that calls it.
struct ThreadCount {
  ThreadCount(dim3 extents, ASCENDTILE_SITE) : extents(extents), site(site) {}
  ThreadCount(unsigned x, unsigned y, unsigned z, ASCENDTILE_SITE) : extents(x, y, z), site(site) {}

  dim3 extents;
  Site site;
};

ASCENDTILE_API void RunThreads(const ThreadCount& count, void (*body)(void*), void* context);

template <auto function, typename... Args>
void Start(const ThreadCount& count, Args&... args) {
  auto body = [&] { function(args...); };
  RunThreads(count, [](void* context) { (*static_cast<decltype(body)*>(context))(); }, &body);
}

// `toolchain/sources/simt.py` writes calls of the rest. These four stand for `threadIdx` and its kin, whose
// names kernels also give to their own variables.
ASCENDTILE_API __attribute__((pure)) dim3 threadIdx();
ASCENDTILE_API __attribute__((pure)) dim3 blockDim();
ASCENDTILE_API __attribute__((pure)) dim3 blockIdx();
ASCENDTILE_API __attribute__((pure)) dim3 gridDim();

// The first statement of a `__simt_vf__` function.
ASCENDTILE_API void EnterThread(uint32_t bound = kDefaultThreadBound, ASCENDTILE_SITE);

// The memory of a `__ubuf__` array. `key` tells its declaration from all others.
ASCENDTILE_API void* StaticUb(const void* key, uint32_t bytes, uint32_t alignment, ASCENDTILE_SITE);
// The memory of every `extern __ubuf__` array.
ASCENDTILE_API void* DynamicUb(ASCENDTILE_SITE);

}  // namespace ascendtile::simt

template <auto function, typename... Args>
inline void asc_vf_call(const ascendtile::simt::ThreadCount& count, Args&&... args) {
  ascendtile::simt::Start<function>(count, args...);
}

namespace AscendC::Simt {

using Dim3 = ::dim3;

template <auto function, typename... Args>
inline void VF_CALL(const ascendtile::simt::ThreadCount& count, Args&&... args) {
  ascendtile::simt::Start<function>(count, args...);
}

template <int32_t dim = 0>
inline uint32_t GetThreadIdx() {
  const dim3 index = ascendtile::simt::threadIdx();
  return dim == 0 ? index.x : dim == 1 ? index.y : index.z;
}
template <int32_t dim = 0>
inline uint32_t GetThreadNum() {
  const dim3 extents = ascendtile::simt::blockDim();
  return dim == 0 ? extents.x : dim == 1 ? extents.y : extents.z;
}
inline uint32_t GetBlockIdx() { return ascendtile::simt::blockIdx().x; }
inline uint32_t GetBlockNum() { return ascendtile::simt::gridDim().x; }
inline int32_t GetWarpSize() { return warpSize; }

}  // namespace AscendC::Simt
