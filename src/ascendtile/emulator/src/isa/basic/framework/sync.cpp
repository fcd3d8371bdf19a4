// Flags and barriers. What they do to the pipes is in `machine/pipes.cpp`.
#include "ascendtile/framework/memory.h"
#include "instructions/call.h"
#include "isa/basic/framework/steps.h"
#include "machine/launch.h"

namespace ascendtile {
namespace {

// The cross-core flags that CANN keeps for SyncAll.
enum : int { kAllCubes = 11, kVectorsArrived = 12, kVectorsReleased = 13, kAllVectors = 14 };

void IssueWithFlag(Call& call, Flag flag, uint8_t traits) {
  call.record.flag = flag;
  call.record.traits = traits;
  call.core.Issue(call.record);
}

void RequireCrossFlags(Call& call) {
  if (!call.core.arch().IsUnified()) return;
  call.Refuse("needs flags between cores, which this chip does not have",
              "on the 310P, use IBSet and IBWait, or the SyncAll that takes workspaces");
}

// The machine's name for the pair flag that a kernel calls `number`.
Flag PairFlag(Call& call, int32_t number) {
  const CoreIdentity& core = call.core.identity();
  const bool isCube = call.core.Has(PIPE_M);
  if (!call.core.launch().shape().IsMixed())
    call.Refuse("has mode 4 only in a mixed kernel", "declare the kernel as __mix__(1, 2)");
  call.RequireRange("flag id", number, 0, kFlagIds * (isCube ? kVectorsPerBlock : 1) - 1);
  const int id = PairFlagId(number % kFlagIds, isCube ? number / kFlagIds : core.subBlock);
  return {call.record.pipe, PIPE_S, kOnLine, uint8_t(id)};
}

// Where there are pair flags, CANN drops a set or a wait on a pipe that the core lacks.
void IssueCrossSet(int mode, pipe_t pipe, int32_t id, uint8_t traits, Site site) {
  Call call("CrossCoreSetFlag", pipe, site, Kind::kSetCrossFlag);
  RequireCrossFlags(call);
  const bool hasPairFlags = call.core.arch().hasPairFlags, isPair = hasPairFlags && mode == kPairMode;
  if (hasPairFlags && !call.core.Has(pipe)) return;
  if (pipe == PIPE_ALL || (pipe == PIPE_S && !isPair))
    call.Refuse(Format("cannot fire from PIPE_%s", Name(pipe)));
  if (isPair) return IssueWithFlag(call, PairFlag(call, id), traits);
  call.RequireRange("mode", mode, 0, 2);
  call.RequireRange("flag id", id, 0, kFlagIds - 1);
  if (!call.core.Has(pipe))
    call.Refuse(Format("names PIPE_%s, which this kind of core does not have", Name(pipe)));
  IssueWithFlag(call, {pipe, PIPE_S, uint8_t(mode), uint8_t(id)}, traits);
}

void IssueCrossWait(int mode, pipe_t pipe, int32_t id, uint8_t traits, Site site) {
  const bool hasPairFlags = Core::Current().arch().hasPairFlags;
  Call call("CrossCoreWaitFlag", hasPairFlags ? pipe : PIPE_S, site, Kind::kWaitCrossFlag);
  RequireCrossFlags(call);
  if (call.record.pipe == PIPE_ALL)
    call.Refuse("cannot hold up PIPE_ALL", "name PIPE_S, which holds up the core");
  if (!call.core.Has(call.record.pipe)) return;
  if (hasPairFlags && mode == kPairMode) return IssueWithFlag(call, PairFlag(call, id), traits);
  call.RequireRange("flag id", id, 0, kFlagIds - 1);
  IssueWithFlag(call, {call.record.pipe, PIPE_S, 0, uint8_t(id)}, traits);
}

uint16_t& TakenIds(Event event) {
  return RegistersOf(Core::Current()).takenEventIds[event.source][event.target];
}

}  // namespace

void IssueFlag(const char* name, Kind kind, Event event, int32_t id, Site site, uint8_t traits) {
  const auto [source, target] = event;
  if (source > PIPE_ALL || target > PIPE_ALL) return;
  // CANN turns the two events that stay within a pipe into barriers.
  if (source == target) {
    if (kind == Kind::kSetFlag || source != PIPE_V) Barrier(source, site);
    return;
  }
  Call call(name, kind == Kind::kSetFlag ? source : target, site, kind);
  if (source == PIPE_ALL || target == PIPE_ALL) call.Refuse("does not exist for PIPE_ALL");
  if (!call.core.Has(source) || !call.core.Has(target)) return;
  call.RequireRange("flag id", id, 0, kFlagIds - 1);
  IssueWithFlag(call, {source, target, 0, uint8_t(id)}, traits);
}

// Ids from 8 up are handed out too, as CANN does; the checker reports the use of such an id.
AscendC::TEventID TakeEventId(AscendC::HardEvent event, bool keep, Site site) {
  if (event == AscendC::HardEvent::MAX) Call("AllocEventID", PIPE_S, site).Refuse("needs an event");
  const Event pipes = event;
  uint16_t& taken = TakenIds(pipes);
  const int id = __builtin_ctz(~uint32_t(taken));
  if (id == kFlagIds) {
    Call("this call", PIPE_S, site)
        .Fail(ErrorKind::kOverflow,
              Format("needs an id of event %s_%s, and all are taken", Name(pipes.source), Name(pipes.target)),
              "release the ids that AllocEventID gave, and call FreeAllEvent on queues that are done with");
  }
  taken |= keep << id;
  return id;
}

void ReleaseEventId(AscendC::HardEvent event, AscendC::TEventID id, Site site) {
  if (event == AscendC::HardEvent::MAX || id < 0 || id >= kFlagIds)
    Call("ReleaseEventID", PIPE_S, site)
        .Refuse(Format("was given id %d, which AllocEventID never gives", id));
  TakenIds(event) &= ~(1 << id);
}

void Handshake(pipe_t source, pipe_t target, Site site) {
  const int id = TakeEventId(Event(source, target), false, site);
  SetFlag(source, target, id, site);
  WaitFlag(source, target, id, site);
}

void AwaitOwed(OwedFlag& flag, Site site) {
  if (flag.id < 0) return;
  IssueFlag("Matmul", Kind::kWaitFlag, flag.event, flag.id, site);
  ReleaseEventId(flag.event, std::exchange(flag.id, -1), site);
}

void SignalLine(int line, int subBlock, pipe_t pipe, Site site) {
  Call call("Matmul", pipe, site, Kind::kSetCrossFlag);
  IssueWithFlag(call, {pipe, PIPE_S, kOnLine, uint8_t(LineId(line, subBlock))}, 0);
}

void AwaitLine(int line, int subBlock, Site site) {
  Call call("Matmul", PIPE_S, site, Kind::kWaitCrossFlag);
  IssueWithFlag(call, {PIPE_S, PIPE_S, 0, uint8_t(LineId(line, subBlock))}, 0);
}

int AwaitEitherLine(int line, int preferredSubBlock, Site site) {
  Call call("Matmul", PIPE_S, site, Kind::kWaitCrossFlag);
  call.record.flag = {PIPE_S, PIPE_S, 0, uint8_t(LineId(line, preferredSubBlock))};
  return call.core.AwaitEitherLine(call.record) - LineId(line, 0);
}

void SetFlag(pipe_t source, pipe_t target, int32_t id, Site site) {
  IssueFlag("SetFlag", Kind::kSetFlag, {source, target}, id, site);
}

void WaitFlag(pipe_t source, pipe_t target, int32_t id, Site site) {
  IssueFlag("WaitFlag", Kind::kWaitFlag, {source, target}, id, site);
}

void Barrier(pipe_t pipe, Site site) {
  Call call("PipeBarrier", pipe, site, Kind::kBarrier);
  if (pipe == PIPE_S && call.core.arch().IsUnified()) return;
  if (pipe == PIPE_S) call.Refuse("does not exist for PIPE_S, which orders itself");
  call.record.flag = {};
  if (call.core.Has(pipe)) call.core.Issue(call.record);
}

void SetCrossFlag(int mode, pipe_t pipe, int32_t id, Site site) { IssueCrossSet(mode, pipe, id, 0, site); }
void WaitCrossFlag(int mode, pipe_t pipe, int32_t id, Site site) { IssueCrossWait(mode, pipe, id, 0, site); }

void SyncAllCores(bool vectorCoresOnly, Site site, pipe_t before, pipe_t after) {
  const Core& core = Core::Current();
  Call call("SyncAll", PIPE_S, site);
  RequireCrossFlags(call);
  const bool mixed = core.launch().shape().IsMixed();
  if (!vectorCoresOnly || !core.arch().hasPairFlags) before = after = PIPE_ALL;
  const auto exchange = [&](int mode, int set, int wait) {
    IssueCrossSet(mode, before == PIPE_ALL ? core.kind().StorePipe() : before, set, kLibrarySync, site);
    IssueCrossWait(mode, after == PIPE_ALL ? PIPE_S : after, wait, kLibrarySync, site);
  };
  Barrier(before, site);
  if (core.Has(PIPE_V) && (vectorCoresOnly || !mixed)) return exchange(0, kAllVectors, kAllVectors);
  if (core.Has(PIPE_V)) return exchange(2, kVectorsArrived, kVectorsReleased);
  if (vectorCoresOnly) return;
  if (mixed) IssueCrossWait(2, PIPE_S, kVectorsArrived, kLibrarySync, site);
  exchange(0, kAllCubes, kAllCubes);
  if (mixed)
    IssueCrossSet(2, core.Has(PIPE_MTE3) ? PIPE_MTE3 : PIPE_FIX, kVectorsReleased, kLibrarySync, site);
}

}  // namespace ascendtile
