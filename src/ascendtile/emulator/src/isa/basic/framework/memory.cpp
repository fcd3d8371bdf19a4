// `TPipe` and pools. Both hand out memory from its start, in whole blocks, and take it back only all at once.
#include "ascendtile/framework/memory.h"

#include <cinttypes>

#include "ascendtile/framework/cache.h"
#include "instructions/call.h"
#include "isa/basic/framework/steps.h"

namespace ascendtile {
namespace {

using AscendC::TBufHandle;

// CANN keeps the ends of UB and L1 for messages between the vector cores and the cube core.
uint32_t MessageBytes(const Core& core) { return core.arch().IsUnified() ? 0 : 128; }

// The TPipe of a core with Fixpipe sets so many ids of M_MTE1 for Matmul, and waits for them at its end.
int MatmulIds() { return Core::Current().Has(PIPE_FIX) ? 3 : 0; }

uint32_t TakeBytes(Call& call, Arena& arena, Space space, uint64_t bytes) {
  if (space == Space::kGm) call.Refuse("needs a position on the chip, not in GM");
  uint32_t& next = arena.next[int(space)];
  if (arena.space == Space::kGm) {
    RequireCapacity(space, next, bytes, call.record.site);
  } else if (space != arena.space) {
    call.Refuse(Format("asks a pool in %s for memory in %s", Name(arena.space), Name(space)));
  } else if (next + bytes > arena.begin + arena.bytes) {
    call.Fail(ErrorKind::kOverflow,
              Format("needs %" PRIu64 " more bytes of a pool, but %u of its %u are taken", bytes,
                     next - arena.begin, arena.bytes),
              arena.bytes ? "" : "call InitBufPool first, and again after each Reset");
  }
  next += bytes;
  return next - bytes;
}

// A `TPipe` hands out TSCM from the top of L1 down, with a share for each vector core unless they have one
// between them.
uint32_t TakeTscm(Call& call, Arena& arena, uint32_t bytes, bool isShared) {
  const CoreIdentity& core = call.core.identity();
  arena.tscmBytes += bytes * (isShared ? 1 : core.subBlocks);
  RequireCapacity(Space::kL1, MessageBytes(call.core), arena.tscmBytes, call.record.site);
  const uint32_t top = call.core.Capacity(Space::kL1) - MessageBytes(call.core);
  return top - arena.tscmBytes + (isShared ? 0 : core.subBlock * bytes);
}

Buffer* TakeBuffers(Call& call, Arena& arena, uint32_t count) {
  if (arena.bufferCount + count > arena.maxBuffers) {
    call.Fail(ErrorKind::kOverflow,
              Format("makes %u buffers in all, but this %s holds %u", arena.bufferCount + count,
                     arena.space == Space::kGm ? "TPipe" : "pool", arena.maxBuffers));
  }
  call.core.NoteChore(call.record.name, Chore::kMakeBuffer, call.record.site);
  arena.bufferCount += count;
  return arena.buffers + arena.bufferCount - count;
}

TBufHandle HandleOf(Buffer* buffer) { return reinterpret_cast<TBufHandle>(buffer); }

void GiveBuffers(Call& call, Arena& arena, Queue& queue, uint32_t count) {
  if (queue.wantedCount && count != queue.wantedCount)
    call.Refuse(Format("makes %u buffers, but the queue's config says %u", count, queue.wantedCount));
  AttachBuffers(queue, HandleOf(TakeBuffers(call, arena, count)), count, call.record.site);
}

// A pool that the user wrote sets its own count.
Buffer* EndOfBuffers(const Arena& arena) {
  return arena.buffers + std::min(arena.bufferCount, arena.maxBuffers);
}

void AwaitAllFreed(const char* name, Arena& arena, Site site) {
  for (Buffer* buffer = arena.buffers; buffer != EndOfBuffers(arena); ++buffer)
    AwaitFreed(name, *buffer, site);
}

void ForgetBuffers(Arena& arena) { std::for_each(arena.buffers, EndOfBuffers(arena), ForgetBuffer); }

void Empty(Arena& arena) {
  ForgetBuffers(arena);
  arena = {arena.buffers, arena.maxBuffers, arena.space};
}

// The Matmul objects' memory and flags last as long as the pipe's buffers.
void ForgetMatmul(Site site) {
  MatmulRegisters& matmul = RegistersOf(Core::Current()).matmul;
  for (OwedFlag& flag : matmul.owed) AwaitOwed(flag, site);
  matmul.isPlaced = false;
  matmul.user = nullptr;
}

void ReleaseAllEventIds() {
  auto& taken = RegistersOf(Core::Current()).takenEventIds;
  std::memset(taken, 0, sizeof(taken));
  RegistersOf(Core::Current()).mutexes.takenIds = 0;
}

// What CANN does for a reset on a vector core whose queues use mutexes.
void SettleVectorPipes(Site site) {
  const Core& core = Core::Current();
  if (!core.arch().hasMutexes || !core.Has(PIPE_V)) return;
  IssueMutexStep("Reset", Kind::kUnlock, PIPE_V, 0, site);
  IssueMutexStep("Reset", Kind::kLock, PIPE_MTE3, 0, site);
  IssueMutexStep("Reset", Kind::kUnlock, PIPE_MTE3, 0, site);
  Barrier(PIPE_MTE2, site);
  Barrier(PIPE_MTE3, site);
}

}  // namespace

void RequireCapacity(Space space, uint64_t address, uint64_t bytes, Site site) {
  Core& core = Core::Current();
  const uint32_t capacity = core.Capacity(space);
  if (address + bytes <= capacity) return;
  core.Fail(ErrorKind::kOverflow,
            {core.Attribute(site),
             Format("%" PRIu64 " more bytes do not fit in %s: %" PRIu64 " of its %u are taken", bytes,
                    Name(space), address, capacity)});
}

void CarveQueue(Arena& arena, Queue& queue, uint32_t count, uint32_t bytes, Site site) {
  Call call("InitBuffer", PIPE_S, site);
  if (queue.wantedBytes && bytes != queue.wantedBytes)
    call.Refuse(
        Format("makes buffers of %u bytes, but the queue's config says %u", bytes, queue.wantedBytes));
  GiveBuffers(call, arena, queue, count);
  const uint64_t each = RoundUp(bytes, kBlockBytes);
  const bool isTscm = queue.path.target == AscendC::TPosition::TSCM && arena.space == Space::kGm;
  const uint32_t first = isTscm
                             ? TakeTscm(call, arena, count * each, queue.isShared)
                             : TakeBytes(call, arena, SpaceOnThisChip(PositionOf(queue.path)), count * each);
  for (uint32_t at = 0; at < count; ++at)
    PlaceBuffer(queue, HandleOf(queue.buffers + at), first + at * each, each, site);
}

void PlaceQueue(Arena& arena, Queue& queue, const uint32_t (*places)[2], uint32_t count, Site site) {
  Call call("InitBuffer", PIPE_S, site);
  GiveBuffers(call, arena, queue, count);
  for (uint32_t at = 0; at < count; ++at) {
    const auto [address, bytes] = places[at];
    RequireCapacity(SpaceOnThisChip(PositionOf(queue.path)), address, bytes, site);
    PlaceBuffer(queue, HandleOf(queue.buffers + at), address, bytes, site);
  }
}

AscendC::TBuffAddr CarveBuffer(Arena& arena, AscendC::TPosition position, uint32_t bytes, Site site) {
  Call call("InitBuffer", PIPE_S, site);
  Buffer* buffer = TakeBuffers(call, arena, 1);
  const uint32_t address = TakeBytes(call, arena, SpaceOnThisChip(position), RoundUp(bytes, kBlockBytes));
  return PlaceBuffer(position, HandleOf(buffer), address, bytes, site);
}

void CarvePool(Arena& arena, Arena& pool, uint32_t bytes, const Arena* shared, Site site) {
  Call call("InitBufPool", PIPE_S, site);
  if (pool.space != Space::kUb && pool.space != Space::kL1) call.Refuse("makes pools only in UB and L1");
  const uint64_t whole = RoundUp(bytes, kBlockBytes);
  if (shared && shared->space != pool.space) call.Refuse("cannot share between pools in different memories");
  if (shared && whole > shared->bytes)
    call.Fail(ErrorKind::kOverflow, Format("shares %u bytes of a pool that has %u", bytes, shared->bytes));
  pool.begin = pool.next[int(pool.space)] =
      shared ? shared->begin : TakeBytes(call, arena, pool.space, whole);
  pool.bytes = shared ? shared->bytes : whole;
}

void ResetArena(Arena& arena, Site site) {
  AwaitAllFreed("Reset", arena, site);
  if (arena.bufferCount) SettleVectorPipes(site);
  Empty(arena);
}

AscendC::TBuffAddr SpareUb(AscendC::TPosition position, const char* name, Site site) {
  Call call(name, PIPE_S, site);
  if (SpaceOnThisChip(position) != Space::kUb) call.Refuse("has memory to give only in UB");
  if (!RunningPipe()) call.Refuse("takes its scratch memory from the TPipe, and the kernel has none");
  const uint32_t begin = RunningPipe()->GetArena().next[int(Space::kUb)];
  const uint32_t end =
      call.core.Capacity(Space::kUb) - RegistersOf(call.core).staticUbBytes - MessageBytes(call.core);
  if (begin >= end)
    call.Fail(ErrorKind::kOverflow, "needs scratch memory, but the TPipe has handed out all of UB");
  return {end - begin, begin, nullptr, uint8_t(position)};
}

AscendC::TPipe* RunningPipe() { return RegistersOf(Core::Current()).pipe; }

}  // namespace ascendtile

namespace AscendC {

using namespace ascendtile;

TPipe::TPipe(Site site) : Allocator(buffers_, kMaxBuffers, Space::kGm), site_(site), outer_(RunningPipe()) {
  InitSocState();
  Init(site);
}

TPipe::~TPipe() {
  if (!destroyed_) Destroy(site_);
  ForgetBuffers(arena);
  if (RunningPipe() == this) RegistersOf(Core::Current()).pipe = outer_;
}

void TPipe::Init(Site site) {
  Core::Current().NoteChore("TPipe", Chore::kMakePipe, site);
  ForgetMatmul(site);
  Empty(arena);
  ReleaseAllEventIds();
  for (int count = 0; count < MatmulIds(); ++count)
    IssueFlag("TPipe", Kind::kSetFlag, HardEvent::M_MTE1, AllocEventID<HardEvent::M_MTE1>(site), site,
              kLibrarySync);
  RegistersOf(Core::Current()).pipe = this;
  destroyed_ = false;
}

// CANN forgets the Matmul library's ids here, though their flags stay set. The emulator keeps them taken, so
// that a queue does not set one of those flags twice.
void TPipe::Reset(Site site) {
  ForgetMatmul(site);
  ResetArena(arena, site);
  InitSocState();
  ReleaseAllEventIds();
  for (int count = 0; !destroyed_ && count < MatmulIds(); ++count) AllocEventID<HardEvent::M_MTE1>(site);
}

void TPipe::DestroyWithoutPipeAll(Site site) {
  destroyed_ = true;
  ForgetMatmul(site);
  AwaitAllFreed("Destroy", arena, site);
  for (int id = 0; id < MatmulIds(); ++id) {
    IssueFlag("Destroy", Kind::kWaitFlag, HardEvent::M_MTE1, id, site, kLibrarySync);
    ReleaseEventID<HardEvent::M_MTE1>(id, site);
  }
}

void TPipe::Destroy(Site site) {
  DestroyWithoutPipeAll(site);
  Barrier(PIPE_ALL, site);
  // Only the 310P's TPipe does this.
  if (!Core::Current().arch().HasFixpipe()) FlushDataCache({0, true}, site);
}

void TPipe::InitSpmBuffer(int32_t bytes, Site site) {
  if (Core::Current().arch().HasFixpipe()) RefuseCall("InitSpmBuffer in L1", site);
  const TBuffAddr place = CarveBuffer(arena, TPosition::A1, bytes, site);
  spill_ = {place.bufferAddr, place.bufferAddr, place.dataLen, Space::kL1, DType::kU8};
}

void TPipe::Spill(bool out, const Operand& tensor, const DataCopyParams& params, int32_t offset, Site site) {
  if (spill_.space == Space::kGm && !spill_.origin)
    Call(out ? "WriteSpmBuffer" : "ReadSpmBuffer", PIPE_S, site).Refuse("needs InitSpmBuffer first");
  Operand place = Advance(spill_, int64_t(offset) * Bytes(tensor.dtype));
  place.dtype = tensor.dtype;
  const pipe_t loader = Core::Current().arch().PipeOf(place.space, Space::kUb);
  const pipe_t copier = out ? PIPE_MTE3 : loader, other = out ? loader : PIPE_MTE3;
  Handshake(PIPE_V, copier, site);
  if (out) Handshake(other, copier, site);
  CopyBlocks(out ? place : tensor, out ? tensor : place, params, site);
  Handshake(copier, other, site);
  Handshake(copier, PIPE_V, site);
}

}  // namespace AscendC
