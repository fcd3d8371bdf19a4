// The part of the C API that kernels use around their SIMT functions: copies, sync, and arithmetic on
// registers. Each call is one of `AscendC`'s. The rest of the C API is refused by name.
#pragma once

#include "kernel_operator.h"

#if ASCENDTILE_ARCH != 3510
// No such header exists, so the toolchain refuses the C API by name.
#include "c_api/other_chips.h"
#endif

enum class asc_load_l2_cache_mode : uint8_t {
  NORMAL_FIRST_VICTIM,
  NORMAL_LAST_VICTIM,
  NORMAL_PERSISTENT,
  NOTALLOC_KEEP = 4,
  NOTALLOC_CLEAN,
  NOTALLOC_DROP
};
enum class asc_store_l2_cache_mode : uint8_t {
  NORMAL_FIRST_VICTIM,
  NORMAL_LAST_VICTIM,
  NORMAL_PERSISTENT,
  NOTALLOC_CLEAN = 4
};

#define ASC_IS_AIC ASCEND_IS_AIC
#define ASC_IS_AIV ASCEND_IS_AIV

inline void asc_init() { AscendC::InitSocState(); }
inline void asc_sync_notify(pipe_t source, pipe_t target, int32_t id, ASCENDTILE_SITE) {
  set_flag(source, target, id, site);
}
inline void asc_sync_wait(pipe_t source, pipe_t target, int32_t id, ASCENDTILE_SITE) {
  wait_flag(source, target, id, site);
}
inline void asc_sync_pipe(pipe_t pipe, ASCENDTILE_SITE) { pipe_barrier(pipe, site); }
inline void asc_sync_data_barrier(mem_dsb_t memory, ASCENDTILE_SITE) { dsb(memory, site); }
inline void asc_lock(pipe_t pipe, uint8_t id, ASCENDTILE_SITE) { get_buf(pipe, id, false, site); }
inline void asc_unlock(pipe_t pipe, uint8_t id, ASCENDTILE_SITE) { rls_buf(pipe, id, false, site); }

namespace ascendtile {

// The C API's strides are in bytes, from one burst's start to the next's. `DataCopyPad` takes the gaps.
struct Bursts {
  Bursts(uint16_t count, uint32_t bytes, uint32_t bytesInUb, uint64_t gmStride, uint32_t ubStride) {
    const bool isOneRun = count == 1 || (gmStride == bytes && ubStride == bytes && bytesInUb == bytes);
    this->count = isOneRun ? 1 : count, this->bytes = isOneRun ? count * bytes : bytes;
    if (!isOneRun) gmGap = gmStride - bytes, ubGap = ubStride / 32 - (bytesInUb + 31) / 32;
  }

  uint16_t count;
  uint32_t bytes, gmGap = 0, ubGap = 0;
};

}  // namespace ascendtile

// The padding has the value that `SetPadValue` gave, if any.
template <typename T, typename CacheMode>
inline void asc_copy_gm2ub_align(T* dst, const T* src, uint16_t count, uint32_t bytes, uint8_t left,
                                 uint8_t right, bool /*padsWithConstant*/, CacheMode, uint64_t srcStride,
                                 uint32_t dstStride, ASCENDTILE_SITE) {
  const ascendtile::Bursts it(count, bytes, bytes + (left + right) * sizeof(T), srcStride, dstStride);
  AscendC::DataCopyPad(ascendtile::UbTensorAt(dst), ascendtile::TensorAt(const_cast<T*>(src)),
                       AscendC::DataCopyExtParams(it.count, it.bytes, it.gmGap, it.ubGap, 0),
                       AscendC::DataCopyPadExtParams<T>(false, left, right, T()), site);
}

template <typename T, typename CacheMode>
inline void asc_copy_ub2gm_align(T* dst, T* src, uint16_t count, uint32_t bytes, CacheMode,
                                 uint64_t dstStride, uint32_t srcStride, ASCENDTILE_SITE) {
  const ascendtile::Bursts it(count, bytes, bytes, dstStride, srcStride);
  AscendC::DataCopyPad(ascendtile::TensorAt(dst), ascendtile::UbTensorAt(src),
                       AscendC::DataCopyExtParams(it.count, it.bytes, it.ubGap, it.gmGap, 0), site);
}

using vector_bool = AscendC::Reg::MaskReg;
#define ASCENDTILE_C_REGISTER(T) using vector_##T = AscendC::Reg::RegTensor<T>;
// clang-format off
ASCENDTILE_C_REGISTER(int8_t) ASCENDTILE_C_REGISTER(uint8_t) ASCENDTILE_C_REGISTER(int16_t)
ASCENDTILE_C_REGISTER(uint16_t) ASCENDTILE_C_REGISTER(int32_t) ASCENDTILE_C_REGISTER(uint32_t)
ASCENDTILE_C_REGISTER(half) ASCENDTILE_C_REGISTER(bfloat16_t) ASCENDTILE_C_REGISTER(float)
    // clang-format on

    constexpr uint32_t asc_get_vf_len() {
  return AscendC::GetVecLen();
}
#define asc_update_mask_b8 AscendC::Reg::UpdateMask<uint8_t>
#define asc_update_mask_b16 AscendC::Reg::UpdateMask<uint16_t>
#define asc_update_mask_b32 AscendC::Reg::UpdateMask<uint32_t>
#define asc_loadalign AscendC::Reg::LoadAlign
#define asc_storealign AscendC::Reg::StoreAlign

// These names also have forms on pointers into UB, which are refused.
namespace ascendtile::c_api {

#define ASCENDTILE_ONLY_ON_REGISTERS(name)                                                         \
  using AscendC::Reg::name;                                                                        \
  template <typename T, typename... Rest>                                                          \
  void name(T*, Rest&&...) {                                                                       \
    static_assert(!sizeof(T), "the emulator does not provide the C API's arithmetic on pointers"); \
  }
ASCENDTILE_ONLY_ON_REGISTERS(Add)
ASCENDTILE_ONLY_ON_REGISTERS(Sub)
ASCENDTILE_ONLY_ON_REGISTERS(Mul)
ASCENDTILE_ONLY_ON_REGISTERS(Div)
ASCENDTILE_ONLY_ON_REGISTERS(Max)
ASCENDTILE_ONLY_ON_REGISTERS(Min)
ASCENDTILE_ONLY_ON_REGISTERS(And)
ASCENDTILE_ONLY_ON_REGISTERS(Or)
ASCENDTILE_ONLY_ON_REGISTERS(Xor)
ASCENDTILE_ONLY_ON_REGISTERS(Not)
ASCENDTILE_ONLY_ON_REGISTERS(Abs)
ASCENDTILE_ONLY_ON_REGISTERS(Neg)
ASCENDTILE_ONLY_ON_REGISTERS(Relu)
ASCENDTILE_ONLY_ON_REGISTERS(Exp)
ASCENDTILE_ONLY_ON_REGISTERS(Ln)
ASCENDTILE_ONLY_ON_REGISTERS(Sqrt)
ASCENDTILE_ONLY_ON_REGISTERS(Adds)
ASCENDTILE_ONLY_ON_REGISTERS(Muls)
ASCENDTILE_ONLY_ON_REGISTERS(Maxs)
ASCENDTILE_ONLY_ON_REGISTERS(Mins)
ASCENDTILE_ONLY_ON_REGISTERS(Select)
ASCENDTILE_ONLY_ON_REGISTERS(Duplicate)

}  // namespace ascendtile::c_api

#define asc_add ascendtile::c_api::Add
#define asc_sub ascendtile::c_api::Sub
#define asc_mul ascendtile::c_api::Mul
#define asc_div ascendtile::c_api::Div
#define asc_max ascendtile::c_api::Max
#define asc_min ascendtile::c_api::Min
#define asc_and ascendtile::c_api::And
#define asc_or ascendtile::c_api::Or
#define asc_xor ascendtile::c_api::Xor
#define asc_not ascendtile::c_api::Not
#define asc_abs ascendtile::c_api::Abs
#define asc_neg ascendtile::c_api::Neg
#define asc_relu ascendtile::c_api::Relu
#define asc_exp ascendtile::c_api::Exp
#define asc_ln ascendtile::c_api::Ln
#define asc_sqrt ascendtile::c_api::Sqrt
#define asc_add_scalar ascendtile::c_api::Adds
#define asc_mul_scalar ascendtile::c_api::Muls
#define asc_max_scalar ascendtile::c_api::Maxs
#define asc_min_scalar ascendtile::c_api::Mins
#define asc_select ascendtile::c_api::Select
#define asc_duplicate_scalar ascendtile::c_api::Duplicate

#define ASCENDTILE_C_COMPARISON(name, mode)                                                                \
  template <typename T>                                                                                    \
  inline void asc_##name(vector_bool& dst, AscendC::Reg::RegTensor<T>& a, AscendC::Reg::RegTensor<T>& b,   \
                         vector_bool& mask, ASCENDTILE_SITE) {                                             \
    AscendC::Reg::Compare<T, AscendC::CMPMODE::mode>(dst, a, b, mask, site);                               \
  }                                                                                                        \
  template <typename T>                                                                                    \
  inline void asc_##name##_scalar(vector_bool& dst, AscendC::Reg::RegTensor<T>& a, ascendtile::Given<T> b, \
                                  vector_bool& mask, ASCENDTILE_SITE) {                                    \
    AscendC::Reg::Compares<T, AscendC::CMPMODE::mode>(dst, a, b, mask, site);                              \
  }
ASCENDTILE_C_COMPARISON(eq, EQ)
ASCENDTILE_C_COMPARISON(ne, NE)
ASCENDTILE_C_COMPARISON(lt, LT)
ASCENDTILE_C_COMPARISON(le, LE)
ASCENDTILE_C_COMPARISON(gt, GT)
ASCENDTILE_C_COMPARISON(ge, GE)
