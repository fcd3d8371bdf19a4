// The 950's own sync: mutexes between pipes, the intrinsics of its flags between cores, and SSBuf.
#pragma once

#include "ascendtile/framework/sync.h"

#define __ssbuf__

namespace ascendtile {

ASCENDTILE_API void LockMutex(pipe_t pipe, int32_t id, bool blocks, Site site);
ASCENDTILE_API void UnlockMutex(pipe_t pipe, int32_t id, Site site);
ASCENDTILE_API uint8_t TakeMutexId(Site site);
ASCENDTILE_API void ReleaseMutexId(uint8_t id);
ASCENDTILE_API void* MailboxAddress();

}  // namespace ascendtile

// In mode 1 a pipe takes the mutex without waiting for it.
inline void get_buf(pipe_t pipe, uint8_t id, bool mode, ASCENDTILE_SITE) {
  ascendtile::LockMutex(pipe, id, !mode, site);
}
inline void rls_buf(pipe_t pipe, uint8_t id, bool, ASCENDTILE_SITE) {
  ascendtile::UnlockMutex(pipe, id, site);
}
inline void set_intra_block(pipe_t pipe, int32_t id, ASCENDTILE_SITE) {
  ascendtile::SetCrossFlag(4, pipe, id, site);
}
inline void wait_intra_block(pipe_t pipe, int32_t id, ASCENDTILE_SITE) {
  ascendtile::WaitCrossFlag(4, pipe, id, site);
}
inline void wait_flag_dev(pipe_t pipe, int64_t id, ASCENDTILE_SITE) {
  ascendtile::WaitCrossFlag(0, pipe, id, site);
}

namespace AscendC {

using MutexID = uint8_t;
using TBufId = uint8_t;
constexpr TBufId MAX_MUTEXID = 27, MAX_TBUFID = 31, INVALID_TBUFID = 255;

struct Mutex {
  template <pipe_t pipe>
  static void Lock(MutexID id, ASCENDTILE_SITE) {
    ascendtile::LockMutex(pipe, id, true, site);
  }
  template <pipe_t pipe>
  static void Unlock(MutexID id, ASCENDTILE_SITE) {
    ascendtile::UnlockMutex(pipe, id, site);
  }
};

inline MutexID AllocMutexID(ASCENDTILE_SITE) { return ascendtile::TakeMutexId(site); }
inline void ReleaseMutexID(MutexID id) { ascendtile::ReleaseMutexId(id); }

template <pipe_t pipe, bool mode>
inline void GetBuffImpl(uint8_t id, ASCENDTILE_SITE) {
  get_buf(pipe, id, mode, site);
}
template <pipe_t pipe, bool mode>
inline void ReleaseBuffImpl(uint8_t id, ASCENDTILE_SITE) {
  rls_buf(pipe, id, mode, site);
}

// It is 0 on the chip, so a kernel must count its addresses from this to run here.
inline __ssbuf__ void* GetSsbufBaseAddr() { return ascendtile::MailboxAddress(); }

}  // namespace AscendC
