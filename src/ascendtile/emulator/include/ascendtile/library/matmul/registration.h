// `Matmul` and `REGIST_MATMUL_OBJ`. With `ASCENDC_CUBE_ONLY` the cube core runs the kernel's code. Otherwise
// it becomes a server for the vector cores, which run that code.
#pragma once

#include "ascendtile/library/matmul/client.h"

namespace ascendtile::matmul {

template <typename T>
constexpr bool kIsTiling = !__is_base_of(JobSetter, T);

// Calls `visit(object, tiling)` for each object. The tiling is the next argument, or null if that is an
// object.
template <typename Visit>
void ForEachObject(Visit) {}
template <typename Visit, typename First>
void ForEachObject(Visit visit, First& object) {
  visit(object, nullptr);
}
template <typename Visit, typename First, typename Second, typename... Rest>
void ForEachObject(Visit visit, First& object, Second&& next, Rest&&... rest) {
  if constexpr (kIsTiling<AscendC::Std::remove_reference_t<Second>>) {
    visit(object, (const TCubeTiling*)next);
    ForEachObject(visit, rest...);
  } else {
    visit(object, nullptr);
    ForEachObject(visit, next, rest...);
  }
}

// Lasts as long as the scope of `REGIST_MATMUL_OBJ`, as the connection to the server does in CANN.
class MatmulSession {
 public:
  template <typename... Args>
  MatmulSession(Site site, const void* workspace, Args&&... args) : site_(site) {
    Client* clients[sizeof...(args)];
    int count = 0;
    ForEachObject([&](auto& object, const void* tiling) { clients[count++] = object.Register(tiling, site); },
                  args...);
    hasServed_ = OpenSession(clients, count, (uint8_t*)workspace, site);
  }
  ~MatmulSession() { CloseSession(site_); }
  MatmulSession(const MatmulSession&) = delete;

  bool hasServed() const { return hasServed_; }

 private:
  Site site_;
  bool hasServed_;
};

template <typename... Args>
void InitOnCube(Site site, Args&&... args) {
  ForEachObject([&](auto& object, const TCubeTiling* tiling) { object.Init(tiling, nullptr, site); },
                args...);
}

}  // namespace ascendtile::matmul

// A core that has both units runs its Matmul objects itself.
#if defined(ASCENDC_CUBE_ONLY) || ASCENDTILE_ARCH == 2002 || ASCENDTILE_ARCH == 3002
#define ASCENDTILE_MATMUL MatmulImpl
#define REGIST_MATMUL_OBJ(pipe, workspace, ...)               \
  if (::ascendtile::ThisCoreType() == ::AscendC::AIV) return; \
  ::ascendtile::matmul::InitOnCube(::ascendtile::Site::Here(), __VA_ARGS__)
#else
#define ASCENDTILE_MATMUL MatmulClient
#define REGIST_MATMUL_OBJ(pipe, workspace, ...)                                                       \
  const ::ascendtile::matmul::MatmulSession ascendtile_session(::ascendtile::Site::Here(), workspace, \
                                                               __VA_ARGS__);                          \
  if (ascendtile_session.hasServed()) return;
#endif
#define REGIST_MATMUL_OBJ_STATIC REGIST_MATMUL_OBJ
#define REGIST_CUBE_OBJ REGIST_MATMUL_OBJ

namespace AscendC {

template <typename A, typename B, typename C, typename Bias = C, const auto& config = CFG_NORM,
          typename Callbacks = MatmulCallBackFunc<>, MATMUL_POLICY_DEFAULT_OF(MatmulPolicy)>
using Matmul = ASCENDTILE_MATMUL<A, B, C, Bias, config, Callbacks, MATMUL_POLICY>;

}  // namespace AscendC
#undef ASCENDTILE_MATMUL
