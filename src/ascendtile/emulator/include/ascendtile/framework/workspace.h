// The workspace argument, and filling GM with a value.
#pragma once

#include "ascendtile/framework/constants.h"
#include "ascendtile/framework/tensors.h"

namespace ascendtile {

ASCENDTILE_API uint8_t*& SystemWorkspace();
ASCENDTILE_API void ReportUnsetWorkspace(Site site);
// Sets the system workspace, and moves the kernel's parameter on to the user's part.
template <typename T>
void SplitWorkspace(T*& workspace) {
  SystemWorkspace() = (uint8_t*)workspace;
  if (workspace) workspace = (T*)(SystemWorkspace() + AscendC::RESERVED_WORKSPACE);
}
// Stages the value in the UB that the `TPipe` has left. With `waits`, it waits for the last store.
ASCENDTILE_API void FillGlobal(const char* name, const Operand& dst, uint64_t count, uint64_t value,
                               bool waits, Site site);

}  // namespace ascendtile

inline GM_ADDR GetSysWorkSpacePtr() { return ascendtile::SystemWorkspace(); }
inline void SetSysWorkSpacePtr(GM_ADDR workspace) { ascendtile::SystemWorkspace() = workspace; }

namespace AscendC {

using ::GetSysWorkSpacePtr;

inline void SetSysWorkspaceForce(GM_ADDR workspace) { SetSysWorkSpacePtr(workspace); }
inline void SetSysWorkspace(GM_ADDR workspace) {
  if (!GetSysWorkSpacePtr()) SetSysWorkSpacePtr(workspace);
}

// The user's workspace follows the system workspace. With `HAVE_WORKSPACE`, CANN's entry code has set the
// system workspace.
inline GM_ADDR GetUserWorkspace(GM_ADDR workspace, [[maybe_unused]] ASCENDTILE_SITE) {
#ifdef ASCENDC_CPU_DEBUG
  // CANN's CPU debugger keeps no part of the argument for the system.
  return workspace;
#endif
  if (GetSysWorkSpacePtr()) return GetSysWorkSpacePtr() + RESERVED_WORKSPACE;
#ifndef HAVE_WORKSPACE
  if (workspace) ascendtile::ReportUnsetWorkspace(site);
#endif
  return workspace + RESERVED_WORKSPACE;
}

#define ASCENDTILE_FILL(name, waits)                                                                  \
  template <typename T>                                                                               \
  inline void name(const GlobalTensor<T>& dst, uint64_t count, PrimT<T> value = 0, ASCENDTILE_SITE) { \
    ascendtile::FillGlobal(#name, dst.operand, count, ascendtile::BitsOf(value), waits, site);        \
  }
ASCENDTILE_FILL(Fill, true)
ASCENDTILE_FILL(InitGlobalMemory, true)
ASCENDTILE_FILL(InitOutput, false)
#undef ASCENDTILE_FILL

}  // namespace AscendC
