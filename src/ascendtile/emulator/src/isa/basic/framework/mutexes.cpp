// Mutexes between pipes. What they do to the pipes is in `machine/mutexes.h`.
#include "ascendtile/framework/mutexes.h"

#include "instructions/call.h"
#include "isa/basic/framework/steps.h"

namespace ascendtile {
namespace {

constexpr int kIdsOnChip = AscendC::MAX_TBUFID + 1;

// Returns the lock that is in force for the mutex, or null if this core lacks the pipe.
HeldMutex* Find(Call& call, int32_t id) {
  if (call.record.pipe == PIPE_ALL) call.Refuse("does not exist for PIPE_ALL");
  call.RequireRange("mutex id", id, 0, kIdsOnChip - 1);
  return call.core.Has(call.record.pipe) ? &RegistersOf(call.core).mutexes.held[id] : nullptr;
}

}  // namespace

void IssueMutexStep(const char* name, Kind kind, pipe_t pipe, int id, Site site) {
  Call call(name, pipe, site, kind);
  if (!call.core.Has(pipe)) return;
  call.record.flag = {pipe, pipe, 0, uint8_t(id)};
  call.core.mutexes().Admit(call.record);
  call.core.Issue(call.record);
}

void LockMutex(pipe_t pipe, int32_t id, bool blocks, Site site) {
  Call call("Mutex::Lock", pipe, site);
  HeldMutex* const held = Find(call, id);
  if (!held) return;
  if (held->isLocked) {
    call.Refuse(Format("takes mutex %d, which PIPE_%s has not unlocked", id, Name(held->pipe)),
                "unlock a mutex on the same pipe before it is locked again");
  }
  *held = {true, pipe};
  RegistersOf(call.core).mutexes.lastLock = call.record.site;
  if (blocks) IssueMutexStep(call.record.name, Kind::kLock, pipe, id, site);
}

void UnlockMutex(pipe_t pipe, int32_t id, Site site) {
  Call call("Mutex::Unlock", pipe, site);
  HeldMutex* const held = Find(call, id);
  if (!held) return;
  if (!held->isLocked || held->pipe != pipe)
    call.Refuse(Format("gives back mutex %d, which PIPE_%s has not locked", id, Name(pipe)));
  held->isLocked = false;
  IssueMutexStep(call.record.name, Kind::kUnlock, pipe, id, site);
}

// Ids that the chip lacks are handed out too, as CANN does.
uint8_t TakeMutexId(Site site) {
  Call call("this call", PIPE_S, site);
  uint64_t& taken = RegistersOf(call.core).mutexes.takenIds;
  const char* const remedy = "give the queues fewer buffers, and release the ids that AllocMutexID gave";
  if (!~taken) call.Fail(ErrorKind::kOverflow, "needs a mutex, and all are taken", remedy);
  const int id = __builtin_ctzll(~taken);
  if (id >= kIdsOnChip)
    call.ReportIllegal(Severity::kLatent, "mutex",
                       Format("needs more mutexes than the chip's %d", kIdsOnChip), remedy);
  taken |= uint64_t(1) << id;
  return id;
}

void ReleaseMutexId(uint8_t id) {
  RegistersOf(Core::Current()).mutexes.takenIds &= ~(uint64_t(1) << id % kMutexIds);
}

void* MailboxAddress() { return Core::Current().Mailbox().first.Memory(Space::kSsbuf); }

}  // namespace ascendtile
