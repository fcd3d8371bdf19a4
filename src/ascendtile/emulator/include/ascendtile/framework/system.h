// System variables: block and core indices, and the cycle counter.
#pragma once

#include "ascendtile/core.h"
#include "ascendtile/framework/architecture.h"

namespace ascendtile {

// `AscendC::AIC`, `AIV`, or `MIX` on a chip whose cores have both units.
ASCENDTILE_API int32_t ThisCoreType();
// In ticks of the chip's 50 MHz counter: the predicted time under a profile that has times, or else the
// host's clock.
ASCENDTILE_API int64_t SystemTicks();
ASCENDTILE_API int64_t CallerAddress();
// Raises `illegal` for a call that only other chips have.
[[noreturn]] ASCENDTILE_API void RefuseCall(const char* name, Site site);

// Defines such a call.
#define ASCENDTILE_ABSENT(Result, name, ...) \
  inline Result name(__VA_ARGS__, ASCENDTILE_SITE) { ::ascendtile::RefuseCall(#name, site); }

// One of BiSheng's built-in variables. It is not a macro, since kernels declare locals of the same names.
template <int32_t CoreIdentity::* field>
struct CoreVariable {
  operator int64_t() const { return ThisCore().*field; }
};

}  // namespace ascendtile

#if ASCENDTILE_ARCH == 2002 || ASCENDTILE_ARCH == 3002
// Where cube and vector units share a core, code that is marked for either kind alone is left out.
#define g_coreType ::AscendC::MIX
#define ASCEND_IS_AIC constexpr(false)
#define ASCEND_IS_AIV constexpr(false)
#define ASCEND_IS_NOT_AIC constexpr(true)
#define ASCEND_IS_NOT_AIV constexpr(true)
#else
// BiSheng compiles a mixed kernel once for each kind of core. Here one build serves both.
#define g_coreType (::ascendtile::ThisCoreType())
#define ASCEND_IS_AIC (g_coreType == ::AscendC::AIC)
#define ASCEND_IS_AIV (g_coreType == ::AscendC::AIV)
#define ASCEND_IS_NOT_AIC (!ASCEND_IS_AIC)
#define ASCEND_IS_NOT_AIV (!ASCEND_IS_AIV)
#endif

inline constexpr ascendtile::CoreVariable<&ascendtile::CoreIdentity::blockInTask> block_idx;
inline constexpr ascendtile::CoreVariable<&ascendtile::CoreIdentity::blocksInTask> block_num;
inline int64_t get_block_idx() { return block_idx; }
inline int64_t get_block_num() { return block_num; }
inline int64_t get_subblockid() { return ascendtile::ThisCore().subBlock; }
inline int64_t get_subblockdim() { return ascendtile::ThisCore().subBlocks; }

namespace AscendC {

constexpr int32_t MIX = 0, AIC = 1, AIV = 2;

inline int64_t GetBlockNum() { return get_block_num(); }
inline int64_t GetSubBlockIdx() { return get_subblockid(); }
inline int64_t GetSubBlockNum() { return get_subblockdim(); }
inline int64_t GetTaskRatio() { return GetSubBlockNum(); }
inline int64_t GetTaskRation() { return GetTaskRatio(); }

inline int64_t GetBlockIdx() {
  const ascendtile::CoreIdentity& core = ascendtile::ThisCore();
  return int64_t(core.block) * core.subBlocks + core.subBlock;
}

constexpr int16_t GetDataBlockSizeInBytes() { return 32; }
// The digits of `__CCE_AICORE__`, in hexadecimal.
inline void GetArchVersion(uint32_t& version) {
  version = ASCENDTILE_ARCH == 2002   ? 0x200
            : ASCENDTILE_ARCH == 3002 ? 0x300
            : ASCENDTILE_ARCH == 3510 ? 0x310
                                      : 0x220;
}
inline int64_t GetSystemCycle() { return ascendtile::SystemTicks(); }
inline int64_t GetProgramCounter() { return ascendtile::CallerAddress(); }

enum class EngineType : int32_t { AIC = 1, AIV };

// Runs a function on one kind of core only.
template <EngineType engine, auto function, typename... Args>
inline void Async(Args... args) {
  if (g_coreType == int32_t(engine)) function(args...);
}

}  // namespace AscendC
