// CANN's internal helpers for masks, registers and sync.
#pragma once

#include "ascendtile/framework.h"
#include "ascendtile/vector/gather.h"

// BiSheng's intrinsic under `ICachePreLoad`.
inline void icache_preload(int64_t) {}

namespace AscendC {

struct AscendCUtils {
  static constexpr int32_t GetBitSize(int32_t bytes) { return bytes * ONE_BYTE_BIT_SIZE; }
  static constexpr int32_t GetC0Size() { return DEFAULT_C0_SIZE; }
  static constexpr int32_t GetC0Count(int32_t elementBytes) { return GetC0Size() / elementBytes; }
  static constexpr int32_t GetDefaultBlockNum() { return DEFAULT_BLK_NUM; }
  static int64_t GetRsvdCnt(ASCENDTILE_SITE) { return GetGatherMaskRemainCount(site); }

  template <typename T, bool isSetMask = true>
  static void SetMask(uint64_t high, uint64_t low, ASCENDTILE_SITE) {
    if (isSetMask) SetVectorMask<T>(high, low, site);
  }
  // Unlike `SetVectorMask`, this takes any length above that of a repeat for a whole repeat.
  template <typename T, bool isSetMask = true>
  static void SetMask(int32_t lanes, ASCENDTILE_SITE) {
    if (isSetMask) SetVectorMask<T>(Std::min(lanes, FULL_MASK_LEN), site);
  }
  template <bool isSetMask = true>
  static void ResetMask(ASCENDTILE_SITE) {
    if (isSetMask) AscendC::ResetMask(site);
  }
  template <typename>
  static void SetMaskCount(ASCENDTILE_SITE) {
    AscendC::SetMaskCount(site);
  }
  template <typename>
  static void SetMaskNorm(ASCENDTILE_SITE) {
    AscendC::SetMaskNorm(site);
  }

  // 1 lets floats overflow to infinity, and anything else saturates them.
  static void SetOverflow(uint64_t mode, ASCENDTILE_SITE) {
    SetSaturationFlag<SaturationMode::FLOAT>(mode != 1, site);
  }
};

inline int64_t GetBlockIdxImpl() { return GetBlockIdx(); }
inline int64_t GetSubBlockIdxImpl() { return GetSubBlockIdx(); }
inline int64_t GetSubBlockNumImpl() { return GetSubBlockNum(); }
inline int64_t GetTaskRationImpl() { return GetTaskRatio(); }

// The cross-core flags that `SyncAll` uses.
constexpr uint16_t SYNC_AIC_FLAG = 11, SYNC_AIV_FLAG = 12, SYNC_AIC_AIV_FLAG = 13, SYNC_AIV_ONLY_ALL = 14;
constexpr TEventID INVALID_TEVENTID = -1;

// The message that `ffts_cross_core_sync` takes.
constexpr uint16_t GetffstMsg(uint16_t mode, uint16_t id) { return 1 | (mode & 3) << 4 | (id & 15) << 8; }

// The emulator needs no buffer for printing, and learns the extent of each tensor from the launch.
inline void InitDump(bool, uint32_t) {}
inline void InitDump(bool, GM_ADDR, uint32_t) {}
template <typename T>
inline void OOMCheckAddrRange(T*, uint64_t) {}

#if ASCENDTILE_ARCH == 3510
using ::fp8_e8m0_t;
#else
// This chip has no such type, and CANN lets code that mentions it build.
using fp8_e8m0_t = uint8_t;
#endif

}  // namespace AscendC

#define PRELOAD(length) ::AscendC::ICachePreLoad(length)

// BiSheng's own names for the scalar unit's instructions on bits. As templates, they give way to a kernel's.
#define ASCENDTILE_BIT_BUILTIN(name, call) \
  template <typename = void>               \
  inline int64_t name(uint64_t value) {    \
    return AscendC::call(value);           \
  }
ASCENDTILE_BIT_BUILTIN(clz, CountLeadingZero)
ASCENDTILE_BIT_BUILTIN(bcnt0, GetBitCount<0>)
ASCENDTILE_BIT_BUILTIN(bcnt1, GetBitCount<1>)
ASCENDTILE_BIT_BUILTIN(sff0, GetSFFValue<0>)
ASCENDTILE_BIT_BUILTIN(sff1, GetSFFValue<1>)

// CANN generates this along with a kernel's tiling macros.
inline void copy_data_align64(uint8_t* to, const uint8_t* from, uint64_t bytes) {
  __builtin_memcpy(to, from, bytes);
}
