// Flags and barriers, within a core and between cores.
#pragma once

#include "ascendtile/framework/system.h"

enum event_t : int32_t {
  EVENT_ID0,
  EVENT_ID1,
  EVENT_ID2,
  EVENT_ID3,
  EVENT_ID4,
  EVENT_ID5,
  EVENT_ID6,
  EVENT_ID7
};

namespace ascendtile {

ASCENDTILE_API void SetFlag(pipe_t source, pipe_t target, int32_t id, Site site);
ASCENDTILE_API void WaitFlag(pipe_t source, pipe_t target, int32_t id, Site site);
ASCENDTILE_API void Barrier(pipe_t pipe, Site site);
ASCENDTILE_API void SetCrossFlag(int mode, pipe_t pipe, int32_t id, Site site);
// A chip without pair flags ignores the mode and the pipe: its wait holds up the whole core.
ASCENDTILE_API void WaitCrossFlag(int mode, pipe_t pipe, int32_t id, Site site);
inline void WaitCrossFlag(int32_t id, Site site) { WaitCrossFlag(0, PIPE_S, id, site); }
// If only the vector cores sync, a chip with pair flags can order just one pipe before it and one after it.
ASCENDTILE_API void SyncAllCores(bool vectorCoresOnly, Site site, pipe_t before = PIPE_ALL,
                                 pipe_t after = PIPE_ALL);

}  // namespace ascendtile

// BiSheng's intrinsics, on which CANN builds the calls below.
inline void set_flag(pipe_t source, pipe_t target, int32_t id, ASCENDTILE_SITE) {
  ascendtile::SetFlag(source, target, id, site);
}
inline void wait_flag(pipe_t source, pipe_t target, int32_t id, ASCENDTILE_SITE) {
  ascendtile::WaitFlag(source, target, id, site);
}
inline void pipe_barrier(pipe_t pipe, ASCENDTILE_SITE) { ascendtile::Barrier(pipe, site); }
// The message holds the mode in bits 4 and 5, and the id in bits 8 to 11.
inline void ffts_cross_core_sync(pipe_t pipe, uint64_t message, ASCENDTILE_SITE) {
  ascendtile::SetCrossFlag(message >> 4 & 3, pipe, message >> 8 & 15, site);
}
inline void wait_flag_dev(int64_t id, ASCENDTILE_SITE) { ascendtile::WaitCrossFlag(id, site); }
// The emulator's cross-core counters need no memory.
inline void set_ffts_base_addr(uint64_t) {}

namespace AscendC {

using TEventID = int8_t;

// An event's value holds its source pipe and its target pipe.
#define ASCENDTILE_EVENT(a, b) a##_##b = PIPE_##a << 4 | PIPE_##b
#define ASCENDTILE_EVENTS(a, b) ASCENDTILE_EVENT(a, b), ASCENDTILE_EVENT(b, a)
enum class HardEvent : uint8_t {
  ASCENDTILE_EVENTS(S, V),
  ASCENDTILE_EVENTS(S, MTE2),
  ASCENDTILE_EVENTS(S, MTE3),
  ASCENDTILE_EVENTS(V, MTE2),
  ASCENDTILE_EVENTS(V, MTE3),
  ASCENDTILE_EVENTS(MTE2, MTE3),
  ASCENDTILE_EVENTS(M, MTE1),
  ASCENDTILE_EVENTS(M, MTE2),
  ASCENDTILE_EVENTS(M, FIX),
  ASCENDTILE_EVENTS(MTE1, MTE2),
  ASCENDTILE_EVENTS(MTE1, MTE3),
  ASCENDTILE_EVENTS(MTE1, FIX),
  ASCENDTILE_EVENTS(MTE2, FIX),
  ASCENDTILE_EVENTS(M, V),
  ASCENDTILE_EVENTS(MTE1, V),
  ASCENDTILE_EVENT(FIX, MTE3),
  ASCENDTILE_EVENT(FIX, S),
  ASCENDTILE_EVENT(M, S),
  ASCENDTILE_EVENT(V, V),
  ASCENDTILE_EVENT(FIX, FIX),
  MAX = 0xff
};
#undef ASCENDTILE_EVENTS
#undef ASCENDTILE_EVENT

template <HardEvent event>
inline void SetFlag(int32_t id, ASCENDTILE_SITE) {
  ascendtile::SetFlag(pipe_t(int(event) >> 4), pipe_t(int(event) & 15), id, site);
}

template <HardEvent event>
inline void WaitFlag(int32_t id, ASCENDTILE_SITE) {
  ascendtile::WaitFlag(pipe_t(int(event) >> 4), pipe_t(int(event) & 15), id, site);
}

template <pipe_t pipe>
inline void PipeBarrier(ASCENDTILE_SITE) {
  ascendtile::Barrier(pipe, site);
}

template <pipe_t source, pipe_t target>
class TQueSync {
  static_assert(source != target && source != PIPE_ALL && target != PIPE_ALL,
                "a flag joins two different pipes");

 public:
  void SetFlag(TEventID id, ASCENDTILE_SITE) { ascendtile::SetFlag(source, target, id, site); }
  void WaitFlag(TEventID id, ASCENDTILE_SITE) { ascendtile::WaitFlag(source, target, id, site); }
};

template <uint8_t mode, pipe_t pipe>
inline void CrossCoreSetFlag(uint16_t id, ASCENDTILE_SITE) {
  ascendtile::SetCrossFlag(mode, pipe, id, site);
}

template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
inline void CrossCoreWaitFlag(uint16_t id, ASCENDTILE_SITE) {
  ascendtile::WaitCrossFlag(mode, pipe, id, site);
}

// The older names of the cross-core calls, for mode 2.
template <pipe_t pipe>
inline void NotifyEvent(uint16_t id, ASCENDTILE_SITE) {
  ascendtile::SetCrossFlag(2, pipe, id, site);
}
template <pipe_t pipe = PIPE_S>
inline void WaitEvent(uint16_t id, ASCENDTILE_SITE) {
  ascendtile::WaitCrossFlag(2, pipe, id, site);
}

inline void SetSyncBaseAddr(uint64_t address) { set_ffts_base_addr(address); }

// These calls let the kernels of a fused super-kernel overlap. In a kernel that runs alone CANN drops them.
template <pipe_t = PIPE_MTE3, pipe_t = PIPE_FIX, bool = false>
inline void SetNextTaskStart() {}
template <bool = false>
inline void WaitPreTaskEnd() {}

struct SyncAllConfig {
  pipe_t triggerPipe, waitPipe;
};
inline constexpr SyncAllConfig DEFAULT_SYNC_ALL_CONFIG{PIPE_ALL, PIPE_ALL};

template <bool isAIVOnly = true, const SyncAllConfig& config = DEFAULT_SYNC_ALL_CONFIG>
inline void SyncAll(ASCENDTILE_SITE) {
  ascendtile::SyncAllCores(isAIVOnly, site, config.triggerPipe, config.waitPipe);
}

}  // namespace AscendC
