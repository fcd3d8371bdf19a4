// A queue's two flags: "ready" goes with a buffer from its producer to its consumer, "free" comes back.
//
// A queue takes an id whenever it sets a flag, and returns it after the wait. A queue of depth 0 keeps a pair
// of ids for each buffer instead.
//
// On a chip with mutexes, most queues give each buffer one of those, and use no flags.
#include <utility>

#include "ascendtile/framework/memory.h"
#include "ascendtile/framework/mutexes.h"
#include "instructions/call.h"
#include "isa/basic/framework/steps.h"

namespace ascendtile {
namespace {

using AscendC::HardEvent;
using AscendC::TBufHandle;
using AscendC::TBufState;
using AscendC::TPosition;

[[noreturn]] void Refuse(const char* name, Site site, std::string text, std::string remedy = {}) {
  Call(name, PIPE_S, site).Refuse(std::move(text), std::move(remedy));
}

Event ReadyEvent(const char* name, Path path, Site site) {
  static constexpr struct {
    Space source, target;
    HardEvent event;
  } kPaths[] = {
      {Space::kGm, Space::kUb, HardEvent::MTE2_V},    {Space::kUb, Space::kGm, HardEvent::V_MTE3},
      {Space::kUb, Space::kUb, HardEvent::MTE2_MTE3}, {Space::kGm, Space::kL1, HardEvent::MTE2_MTE1},
      {Space::kL1, Space::kL0A, HardEvent::MTE1_M},   {Space::kL1, Space::kL0B, HardEvent::MTE1_M},
      {Space::kL0C, Space::kGm, HardEvent::M_FIX},    {Space::kL1, Space::kBt, HardEvent::MTE1_M},
      {Space::kL1, Space::kFb, HardEvent::MTE1_FIX},  {Space::kGm, Space::kL0A, HardEvent::MTE2_M},
      {Space::kGm, Space::kL0B, HardEvent::MTE2_M},   {Space::kUb, Space::kL1, HardEvent::MTE3_MTE1},
      {Space::kL0C, Space::kL1, HardEvent::M_FIX},
  };
  const Space source = SpaceOnThisChip(path.source), target = SpaceOnThisChip(path.target);
  const Arch& arch = Core::Current().arch();
  if (source == Space::kL0C && !arch.HasFixpipe()) return HardEvent::M_V;
  if (path.convertsToNz && target == Space::kL1 && arch.copiesOnlyBlocks) return HardEvent::MTE3_MTE1;
  if (arch.IsUnified() && arch.HasPath(source, target)) {
    if (source == Space::kL0C) return HardEvent::M_FIX;
    if (target == Space::kL0C) return HardEvent::V_V;
    if (source == Space::kL1 && target == Space::kUb) return HardEvent::MTE1_V;
  }
  for (const auto& known : kPaths) {
    if (known.source == source && known.target == target) return known.event;
  }
  Refuse(name, site, Format("has no queue from %s to %s on this chip", Name(source), Name(target)));
}

AscendC::TEventID Set(const char* name, Event event, Site site) {
  const AscendC::TEventID id = TakeEventId(event, true, site);
  IssueFlag(name, Kind::kSetFlag, event, id, site);
  return id;
}

void Wait(const char* name, Event event, AscendC::TEventID& id, Site site) {
  if (id < 0) return;
  IssueFlag(name, Kind::kWaitFlag, event, id, site);
  ReleaseEventId(event, id, site);
  id = -1;
}

bool UsesMutexes(const Queue& queue) {
  const Core& core = Core::Current();
  if (!core.arch().hasMutexes) return false;
  if (core.Has(PIPE_V)) return queue.path.target != TPosition::TSCM;
  const bool isStatic = queue.hasStaticIds && SpaceOnThisChip(queue.path.target) == Space::kL1;
  return queue.path.source == TPosition::GM && (isStatic || queue.path.target == TPosition::TSCM);
}

// The pipes between which a mutex passes a buffer. `path` is the queue's own, unless the call names another.
Event PipesOf(const char* name, const Queue& queue, Path path, Site site) {
  const bool isOwn = path.source == queue.path.source && path.target == queue.path.target;
  if (isOwn || path.source == TPosition::GM || path.target == TPosition::GM)
    return ReadyEvent(name, path, site);
  return {PipeAt(path.source), PipeAt(path.target)};
}

void Lock(const char* name, const Buffer& buffer, pipe_t pipe, Site site) {
  IssueMutexStep(name, Kind::kLock, pipe, buffer.mutex, site);
}

void Unlock(const char* name, const Buffer& buffer, pipe_t pipe, Site site) {
  IssueMutexStep(name, Kind::kUnlock, pipe, buffer.mutex, site);
}

// Each call on a queue begins here.
void Use(const char* name, const Queue& queue, Site site) {
  Core::Current().NoteChore(name, Chore::kUseQueue, site);
  if (!queue.count) Refuse(name, site, "uses a queue that has no memory", "call InitBuffer first");
}

bool Owns(const Queue& queue, const Buffer* buffer) {
  return reinterpret_cast<uint64_t>(buffer) - reinterpret_cast<uint64_t>(queue.buffers) <
         queue.count * sizeof(Buffer);
}

// Only CANN's debug build refuses another queue's buffer. The chip sets this queue's flags for it, whatever
// its own queue has done with it meanwhile, and the checker tells whether those suffice.
Buffer& Borrowed(const char* name, const Queue& queue, Buffer* buffer, Site site) {
  const std::string text = "was given a tensor that did not come from this queue";
  if (!buffer || !queue.depth) Refuse(name, site, text);
  Call(name, PIPE_S, site)
      .ReportIllegal(Severity::kLatent, "queue", text,
                     "allocate it from this queue, or use one TQueBind for both directions");
  return *buffer;
}

// A buffer that has been allocated.
Buffer& Held(const char* name, const Queue& queue, TBufHandle handle, Site site) {
  Use(name, queue, site);
  Buffer* const buffer = reinterpret_cast<Buffer*>(handle);
  if (!Owns(queue, buffer)) return Borrowed(name, queue, buffer, site);
  if (buffer->state == TBufState::FREE) Refuse(name, site, "was given a tensor that has been freed already");
  return *buffer;
}

AscendC::TBuffAddr Describe(TPosition position, Buffer& buffer) {
  return {buffer.bytes, buffer.address, reinterpret_cast<TBufHandle>(&buffer), uint8_t(position),
          buffer.number};
}

}  // namespace

TPosition PositionOf(Path path) {
  const bool isResult = path.source == TPosition::CO1 && path.target == TPosition::CO2;
  return isResult || SpaceOnThisChip(path.target) == Space::kGm ? path.source : path.target;
}

void AwaitFreed(const char* name, Buffer& buffer, Site site) {
  if (buffer.state != TBufState::FREE) return;
  if (buffer.mutex >= 0) return Lock(name, buffer, Event(buffer.freeEvent).target, site);
  Wait(name, buffer.freeEvent, buffer.freeId, site);
}

void AttachBuffers(Queue& queue, TBufHandle first, uint32_t count, Site site) {
  Call("InitBuffer", PIPE_S, site).RequireRange("number of buffers", count, 1, kMaxBuffers);
  queue.buffers = reinterpret_cast<Buffer*>(first);
  queue.count = count;
  queue.cursor = queue.taken = queue.head = queue.queued = 0;
}

AscendC::TBuffAddr PlaceBuffer(TPosition position, TBufHandle handle, uint32_t address, uint32_t bytes,
                               Site site) {
  Core& core = Core::Current();
  const uint32_t whole = RoundUp(bytes, kBlockBytes);
  uint8_t number = 0;
  if (ExecutionObserver* observer = core.executionObserver())
    number = observer->OnBufferMade(core, SpaceOnThisChip(position), address, whole, core.Attribute(site));
  Buffer& buffer = *reinterpret_cast<Buffer*>(handle);
  buffer = {address, whole, -1, TBufState::FREE, HardEvent::MAX, HardEvent::MAX, -1, -1, number, -1};
  return Describe(position, buffer);
}

void ForgetBuffer(Buffer& buffer) {
  if (buffer.mutex >= 0) ReleaseMutexId(std::exchange(buffer.mutex, -1));
  if (!buffer.number) return;
  Core& core = Core::Current();
  core.executionObserver()->OnBufferFreed(core, std::exchange(buffer.number, 0));
}

void PlaceBuffer(const Queue& queue, TBufHandle handle, uint32_t address, uint32_t bytes, Site site) {
  PlaceBuffer(PositionOf(queue.path), handle, address, bytes, site);
  const bool usesMutex = UsesMutexes(queue);
  if (queue.depth && !usesMutex) return;
  Buffer& buffer = *reinterpret_cast<Buffer*>(handle);
  const Event ready = ReadyEvent("InitBuffer", queue.path, site);
  buffer.readyEvent = ready;
  buffer.freeEvent = ready.Reversed();
  if (usesMutex) return void(buffer.mutex = TakeMutexId(site));
  buffer.readyId = TakeEventId(ready, true, site);
  buffer.freeId = Set("InitBuffer", buffer.freeEvent, site);
}

AscendC::TBuffAddr AllocBuffer(Queue& queue, Site site) {
  Use("AllocTensor", queue, site);
  for (int tries = 0; tries < queue.count; ++tries) {
    Buffer& buffer = queue.buffers[queue.cursor];
    if (++queue.cursor == queue.count) queue.cursor = 0;
    if (buffer.state != TBufState::FREE) continue;
    if (queue.depth || buffer.mutex >= 0) {
      AwaitFreed("AllocTensor", buffer, site);
    } else {
      IssueFlag("AllocTensor", Kind::kWaitFlag, buffer.freeEvent, buffer.freeId, site);
    }
    buffer.state = TBufState::OCCUPIED;
    ++queue.taken;
    return Describe(PositionOf(queue.path), buffer);
  }
  Call("AllocTensor", PIPE_S, site)
      .Fail(ErrorKind::kOverflow,
            Format("finds no free buffer: the queue has %d, and each is in use, so the chip would hang",
                   queue.count),
            "call FreeTensor first, or give InitBuffer more buffers");
}

void FreeBuffer(Queue& queue, TBufHandle handle, Site site) {
  Buffer& buffer = Held("FreeTensor", queue, handle, site);
  if (buffer.mutex >= 0) {
    const pipe_t reader = Event(ReadyEvent("FreeTensor", queue.path, site)).target;
    for (uint32_t pipes = queue.consumers | 1 << reader; pipes; pipes &= pipes - 1)
      Unlock("FreeTensor", buffer, pipe_t(__builtin_ctz(pipes)), site);
  } else if (queue.depth) {
    buffer.freeEvent = ReadyEvent("FreeTensor", queue.path, site).Reversed();
    buffer.freeId = Set("FreeTensor", buffer.freeEvent, site);
  } else {
    IssueFlag("FreeTensor", Kind::kSetFlag, buffer.freeEvent, buffer.freeId, site);
  }
  buffer.state = TBufState::FREE;
  if (Owns(queue, &buffer)) --queue.taken;
}

void Enqueue(Queue& queue, TBufHandle handle, Path path, Site site) {
  Buffer& buffer = Held("EnQue", queue, handle, site);
  if (buffer.state == TBufState::ENQUE)
    Refuse("EnQue", site, "was given a tensor that is in the queue already");
  buffer.state = TBufState::ENQUE;
  const bool hasMutex = buffer.mutex >= 0;
  if (hasMutex) Unlock("EnQue", buffer, PipesOf("EnQue", queue, path, site).source, site);
  if (!queue.depth && hasMutex) return;
  if (!queue.depth) return IssueFlag("EnQue", Kind::kSetFlag, buffer.readyEvent, buffer.readyId, site);
  if (queue.queued >= std::min(queue.depth, kMaxBuffers)) {
    Call("EnQue", PIPE_S, site)
        .Fail(ErrorKind::kOverflow, Format("finds the queue full: its depth is %d", queue.depth),
              "call DeQue first, or declare a deeper queue");
  }
  queue.order[(queue.head + queue.queued++) % kMaxBuffers] = &buffer;
  if (hasMutex) return;
  buffer.readyEvent = ReadyEvent("EnQue", path, site);
  buffer.readyId = Set("EnQue", buffer.readyEvent, site);
}

AscendC::TBuffAddr Dequeue(Queue& queue, Path path, Site site) {
  Use("DeQue", queue, site);
  if (!queue.depth) Refuse("DeQue", site, "needs the tensor as its argument on a queue of depth 0");
  if (!queue.queued) Refuse("DeQue", site, "finds the queue empty", "call EnQue first");
  Buffer& buffer = *queue.order[queue.head];
  if (Owns(queue, &buffer) && buffer.state != TBufState::ENQUE)
    Refuse("DeQue", site, "finds a tensor that was freed while it was in the queue");
  if (buffer.mutex < 0 && ReadyEvent("DeQue", path, site) != buffer.readyEvent)
    Refuse("DeQue", site, "names other positions than the tensor's EnQue did");
  queue.head = (queue.head + 1) % kMaxBuffers;
  --queue.queued;
  buffer.state = TBufState::DEQUE;
  if (buffer.mutex >= 0) Lock("DeQue", buffer, PipesOf("DeQue", queue, path, site).target, site);
  Wait("DeQue", buffer.readyEvent, buffer.readyId, site);
  return Describe(PositionOf(queue.path), buffer);
}

void DequeueInPlace(Queue& queue, TBufHandle handle, Site site) {
  if (queue.depth) Refuse("DeQue", site, "takes a tensor only on a queue of depth 0");
  Buffer& buffer = Held("DeQue", queue, handle, site);
  if (buffer.state != TBufState::ENQUE)
    Refuse("DeQue", site, "was given a tensor that is not in the queue", "call EnQue first");
  buffer.state = TBufState::DEQUE;
  if (buffer.mutex >= 0) return Lock("DeQue", buffer, Event(buffer.readyEvent).target, site);
  IssueFlag("DeQue", Kind::kWaitFlag, buffer.readyEvent, buffer.readyId, site);
}

void FreeQueueEvents(Queue& queue, Site site) {
  if (!queue.depth) Refuse("FreeAllEvent", site, "does not exist for a queue of depth 0");
  if (queue.queued) Refuse("FreeAllEvent", site, "finds a tensor still in the queue");
  for (int at = 0; at < queue.count; ++at) AwaitFreed("FreeAllEvent", queue.buffers[at], site);
}

AscendC::TTagType& UserTag(TBufHandle buffer, const char* name, Site site) {
  if (!buffer) Refuse(name, site, "needs a tensor from a queue or a TBuf");
  return reinterpret_cast<Buffer*>(buffer)->tag;
}

}  // namespace ascendtile
