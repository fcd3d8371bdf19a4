// Entering a vector function, and the order of its loads and stores.
#pragma once

#include "ascendtile/registers/types.h"

namespace ascendtile::registers {

// The body of a vector function lasts as long as this object. Bodies may nest.
class FunctionScope {
 public:
  explicit FunctionScope(ASCENDTILE_SITE) : runs_(EnterFunction(site)) {}
  ~FunctionScope() {
    if (runs_) LeaveFunction();
  }
  FunctionScope(const FunctionScope&) = delete;

  bool IsSkipped() const { return !runs_; }

 private:
  bool runs_;
};

// A call whose first argument counts threads starts a SIMT function.
template <typename Void, typename... Args>
inline constexpr bool kHasThreads = false;
template <typename First, typename... Rest>
inline constexpr bool kHasThreads<decltype(void(sizeof(typename First::IsThreadCount*))), First, Rest...> =
    true;
template <typename... Args>
using WithoutThreads = AscendC::Std::enable_if_t<!kHasThreads<void, Args...>>;

}  // namespace ascendtile::registers

#define __VEC_SCOPE__                                                                                \
  if (const ::ascendtile::registers::FunctionScope ascendtile_scope; ascendtile_scope.IsSkipped()) { \
  } else

template <auto function, typename... Args>
inline ascendtile::registers::WithoutThreads<Args...> asc_vf_call(Args... args) {
  const ascendtile::registers::FunctionScope scope(ascendtile::Site{});
  if (!scope.IsSkipped()) function(args...);
}

namespace AscendC {

// Unlike `asc_vf_call`, this call is given functions that take references.
template <auto function, typename... Args>
inline void VF_CALL(Args&&... args) {
  const ascendtile::registers::FunctionScope scope(ascendtile::Site{});
  if (!scope.IsSkipped()) function(args...);
}

template <SpecialPurposeReg>
inline int64_t GetSpr(ASCENDTILE_SITE) {
  return ascendtile::registers::ReadSqueezed(site);
}

template <SpecialPurposeReg>
inline void ClearSpr(ASCENDTILE_SITE) {
  ascendtile::registers::ClearSqueezed({"ClearSpr", site}, false);
}

namespace Reg {

using AscendC::GetSpr;

template <SpecialPurposeReg>
inline void ClearSpr(ASCENDTILE_SITE) {
  ASCENDTILE_REG(ClearSqueezed, ClearSpr, true);
}

template <MemType earlier, MemType later>
inline void LocalMemBar(ASCENDTILE_SITE) {
  ASCENDTILE_REG(Barrier, LocalMemBar, earlier, later);
}

}  // namespace Reg
}  // namespace AscendC

template <typename T = AscendC::Reg::DefaultType, typename U, const AscendC::Reg::RegTrait& trait>
inline void asc_dump_reg(AscendC::Reg::RegTensor<U, trait>& src, uint32_t desc, uint32_t count,
                         ASCENDTILE_SITE) {
  ascendtile::registers::DumpRegister({"asc_dump_reg", site}, ascendtile::registers::VectorOf<T>(src), desc,
                                      count);
}

template <typename T = AscendC::Reg::DefaultType, typename U, const AscendC::Reg::RegTrait& trait>
inline void asc_dump(AscendC::Reg::RegTensor<U, trait>& src, uint32_t desc, uint32_t count, ASCENDTILE_SITE) {
  asc_dump_reg<T>(src, desc, count, site);
}
