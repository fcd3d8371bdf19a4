// Flags and barriers. What they do to the pipes is in `machine/core.cpp`.
#include "instructions/call.h"
#include "machine/launch.h"

namespace ascendtile {
namespace {

// The cross-core flags that CANN keeps for SyncAll.
enum : int { kAllCubes = 11, kVectorsArrived = 12, kVectorsReleased = 13, kAllVectors = 14 };

void IssueFlag(const char* name, Kind kind, pipe_t source, pipe_t target, int32_t id, Site site) {
  Call call(name, kind == Kind::kSetFlag ? source : target, site, kind);
  if (!call.core.Has(source) || !call.core.Has(target)) return;
  call.RequireRange("flag id", id, 0, kFlagIds - 1);
  call.record.flag = {source, target, 0, uint8_t(id)};
  call.core.Issue(call.record);
}

}  // namespace

void SetFlag(pipe_t source, pipe_t target, int32_t id, Site site) {
  IssueFlag("SetFlag", Kind::kSetFlag, source, target, id, site);
}

void WaitFlag(pipe_t source, pipe_t target, int32_t id, Site site) {
  IssueFlag("WaitFlag", Kind::kWaitFlag, source, target, id, site);
}

void Barrier(pipe_t pipe, Site site) {
  Call call("PipeBarrier", pipe, site, Kind::kBarrier);
  if (pipe == PIPE_S) call.Refuse("does not exist for PIPE_S, which orders itself");
  call.record.flag = {};
  if (call.core.Has(pipe)) call.core.Issue(call.record);
}

void SetCrossFlag(int mode, pipe_t pipe, int32_t id, Site site) {
  Call call("CrossCoreSetFlag", pipe, site, Kind::kSetCrossFlag);
  call.RequireRange("mode", mode, 0, 2);
  call.RequireRange("flag id", id, 0, kFlagIds - 1);
  if (pipe == PIPE_S || pipe == PIPE_ALL) call.Refuse(Format("cannot fire from PIPE_%s", Name(pipe)));
  if (!call.core.Has(pipe))
    call.Refuse(Format("names PIPE_%s, which this kind of core does not have", Name(pipe)));
  call.record.flag = {pipe, PIPE_S, uint8_t(mode), uint8_t(id)};
  call.core.Issue(call.record);
}

void WaitCrossFlag(int32_t id, Site site) {
  Call call("CrossCoreWaitFlag", PIPE_S, site, Kind::kWaitCrossFlag);
  call.RequireRange("flag id", id, 0, kFlagIds - 1);
  call.record.flag = {PIPE_S, PIPE_S, 0, uint8_t(id)};
  call.core.Issue(call.record);
}

void SyncAllCores(bool vectorCoresOnly, Site site) {
  const bool isCube = ThisCore().isCube, mixed = Core::Current().launch().IsMixed();
  const auto exchange = [&](int mode, int set, int wait) {
    SetCrossFlag(mode, isCube ? PIPE_FIX : PIPE_MTE3, set, site);
    WaitCrossFlag(wait, site);
  };
  Barrier(PIPE_ALL, site);
  if (!isCube)
    return vectorCoresOnly || !mixed ? exchange(0, kAllVectors, kAllVectors)
                                     : exchange(2, kVectorsArrived, kVectorsReleased);
  if (vectorCoresOnly) return;
  if (mixed) WaitCrossFlag(kVectorsArrived, site);
  exchange(0, kAllCubes, kAllCubes);
  if (mixed) SetCrossFlag(2, PIPE_MTE3, kVectorsReleased, site);
}

}  // namespace ascendtile
