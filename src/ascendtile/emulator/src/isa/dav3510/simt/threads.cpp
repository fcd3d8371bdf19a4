#include "isa/dav3510/simt/threads.h"

#include <cinttypes>

#include "ascendtile/simt/atomics.h"
#include "instructions/call.h"
#include "isa/basic/registers.h"
#include "machine/per_thread.h"

namespace ascendtile::simt {
namespace {

constexpr const char* kFunction = "a SIMT function";
constexpr size_t kStackBytes = 128 * 1024;
// So many reads of so few addresses, with no store, are a wait.
constexpr uint32_t kSpinReads = 256, kSpinAddresses = 4;
// After any of these without progress, the wait is taken to be endless. If it watches GM, the cores on the
// host's other threads get some time too.
constexpr uint64_t kMostSpins = 1 << 20, kMostRounds = 1 << 15, kMostTurns = 1 << 24;
constexpr std::chrono::seconds kPatience{10};

// A core keeps its threads' fibres only while it needs them, since the chip has many cores.
auto& SpareFibres() { return OfThisThread<std::vector<std::unique_ptr<Fibre>>>(); }

// Of lanes that have parted, those in a deeper call go first, and then those at an earlier line.
auto PlaceOf(const Thread& thread) {
  return std::tuple(-thread.depth, thread.call.site.line, thread.call.op, thread.call.site.file);
}

}  // namespace

ThreadBlock& ThreadBlock::Of(Core& core) {
  if (!core.threadUnit) core.threadUnit = std::make_unique<ThreadBlock>(core);
  return static_cast<ThreadBlock&>(*core.threadUnit);
}

void ThreadBlock::RefuseOutside(const char* name, Site site) {
  Call(name, PIPE_S, site.file ? site : Core::Current().lastSite())
      .Refuse(
          "needs a thread, and none is running",
          "use it in a __simt_vf__ function, and start that with asc_vf_call<function>(dim3(threads), ...)");
}

void ThreadBlock::Begin(const ThreadCount& count) {
  Call call(kFunction, PIPE_V, count.site);
  const dim3 extents = count.extents;
  for (const unsigned extent : {extents.x, extents.y, extents.z})
    call.RequireRange("number of threads", extent, 1, kMaxThreads);
  call.RequireRange("number of threads", uint64_t(extents.x) * extents.y * extents.z, 1, kMaxThreads);
  if (core_.function) call.Refuse("cannot start within another vector function");
  const Registers& registers = RegistersOf(core_);
  const uint32_t capacity = core_.Capacity(Space::kUb), most = capacity - kLeastCacheBytes;
  const uint64_t asked = uint64_t(registers.staticUbBytes) + registers.dynamicUbBytes;
  if (asked > most) {
    call.Fail(
        ErrorKind::kOverflow,
        Format("needs 32 KB of UB for its data cache, so the kernel may have %u bytes, and not %" PRIu64,
               most, asked),
        "make the __ubuf__ arrays, or the size in <<<...>>>, smaller");
  }
  cache_ = {registers.dynamicUbBytes ? registers.dynamicUbBytes : most - registers.staticUbBytes,
            capacity - registers.staticUbBytes};
  extents_ = extents;
  threads_.assign(live_ = extents.x * extents.y * extents.z, {});
  areas_.clear();
  areaList_ = {&areas_.emplace_back(Area{uintptr_t(core_.Memory(Space::kUb)), capacity, nullptr})};
  idleFibres_.clear();
  for (const auto& fibre : fibres_) idleFibres_.push_back(fibre.get());
  isObserved_ = core_.executionObserver() || core_.issueObserver();
  if (isObserved_) footprint.Start();
  accesses_ = 0;
  stall_ = {};
}

void ThreadBlock::Run(const ThreadCount& count, void (*body)(void*), void* context) {
  core_.NeedResults();
  core_.Drain(PIPE_V, core_.Attribute(count.site));
  Begin(count);
  body_ = body, context_ = context;
  core_.function = this;
  while (live_) {
    const uint64_t before = progress_;
    for (uint32_t first = 0; first < threads_.size(); first += warpSize) RunWarp(first);
    if (PassBarrier() && !stall_.spins) continue;
    progress_ == before ? AwaitOtherCores() : void(stall_ = {});
  }
  core_.function = nullptr;
  std::move(fibres_.begin(), fibres_.end(), std::back_inserter(SpareFibres()));
  fibres_.clear();
  if (isObserved_) footprint.Finish(areas_);
  // Its size is the number of times that a warp starts, loads or stores.
  Call call(kFunction, PIPE_V, count.site);
  call.Issue(CeilDiv(threads_.size(), warpSize) + CeilDiv(accesses_, warpSize), DoNothing);
}

void ThreadBlock::ThreadMain() {
  ThreadBlock& block = Running(kFunction);
  block.body_(block.context_);
  block.Wait(Thread::kDone);
}

void ThreadBlock::Resume(uint32_t number) {
  Thread& thread = threads_[number_ = number];
  if (!thread.fibre) {
    if (idleFibres_.empty()) {
      if (SpareFibres().empty()) SpareFibres().push_back(std::make_unique<Fibre>(kStackBytes));
      idleFibres_.push_back(fibres_.emplace_back(std::move(SpareFibres().back())).get());
      SpareFibres().pop_back();
    }
    (thread.fibre = idleFibres_.back())->Reset(ThreadMain);
    idleFibres_.pop_back();
  }
  index_ = {number % extents_.x, number / extents_.x % extents_.y, number / extents_.x / extents_.y};
  if (stall_.spins) ++stall_.turns;
  thread.fibre->Resume();
  if (isObserved_) footprint.Settle();
  if (core_.IsCancelled()) core_.Abandon();
  if (thread.state != Thread::kDone) return;
  idleFibres_.push_back(thread.fibre);
  --live_, ++progress_;
}

void ThreadBlock::Wait(Thread::State state) {
  current().state = state;
  current().fibre->Suspend();
}

void ThreadBlock::RunWarp(uint32_t first) {
  const uint32_t end = std::min<uint32_t>(first + warpSize, threads_.size());
  do {
    for (uint32_t number = first; number < end; ++number) {
      if (threads_[number].state <= Thread::kSpinning) Resume(number);
    }
  } while (MakeWarpCall(first));
}

// Lanes wait for those that are spinning, which may be on their way to the same call.
bool ThreadBlock::MakeWarpCall(uint32_t first) {
  Thread* const warp = &threads_[first];
  const Thread* leader = nullptr;
  uint32_t lanes = 0;
  for (uint32_t lane = 0; lane < std::min<uint32_t>(warpSize, threads_.size() - first); ++lane) {
    const Thread& thread = warp[lane];
    if (thread.state == Thread::kSpinning) return false;
    if (thread.state != Thread::kAtWarpCall) continue;
    if (!leader || PlaceOf(thread) < PlaceOf(*leader)) leader = &thread, lanes = 0;
    if (PlaceOf(thread) == PlaceOf(*leader)) lanes |= 1u << lane;
  }
  if (!leader) return false;
  if (leader->call.op < WarpOp::kEndOfIteration) footprint.NoteWarpSync(first);
  Exchange(warp, lanes);
  return true;
}

// A thread that has ended counts as being there.
bool ThreadBlock::PassBarrier() {
  const auto isThere = [](const Thread& thread) { return thread.state >= Thread::kAtBarrier; };
  if (!std::all_of(threads_.begin(), threads_.end(), isThere)) return false;
  for (Thread& thread : threads_) {
    if (thread.state == Thread::kAtBarrier) thread.state = Thread::kReady;
  }
  footprint.NoteBarrier();
  return true;
}

void ThreadBlock::AwaitOtherCores() {
  const auto now = std::chrono::steady_clock::now();
  if (!stall_.rounds++) stall_.since = now;
  const bool isEndless =
      stall_.spins > kMostSpins || stall_.rounds > kMostRounds || stall_.turns > kMostTurns;
  if (isEndless && (!stall_.watchesGm || now - stall_.since > kPatience)) {
    Call("a thread", PIPE_V, stall_.site)
        .Fail(ErrorKind::kDeadlock, "waits for memory to change, and no other thread changes it",
              "the emulator runs a SIMT function to its end before the scalar code after its call");
  }
  if (stall_.watchesGm) core_.Yield();
}

void ThreadBlock::NoteRead(uintptr_t address, Site site, uint32_t weight) {
  Thread& thread = current();
  thread.addresses |= uint64_t(1) << (address * 0x9e3779b97f4a7c15 >> 58);
  if ((thread.reads += weight) < kSpinReads) return;
  thread.reads = 0;
  if (__builtin_popcountll(std::exchange(thread.addresses, 0)) > int(kSpinAddresses))
    return void(++progress_);
  footprint.NoteSpin();
  ++stall_.spins;
  stall_.site = site;
  stall_.watchesGm |= address - areas_[0].begin >= areas_[0].bytes;
  Wait(Thread::kSpinning);
}

Area* ThreadBlock::FindArea(uintptr_t address, uint64_t bytes, bool writes) {
  const auto allows = [&](uintptr_t begin, uint64_t size, const Region* region) {
    return address - begin < size && bytes <= size - (address - begin) &&
           (!writes || !region || region->writable);
  };
  for (Area* area : areaList_) {
    if (allows(area->begin, area->bytes, area->region)) return area;
  }
  const Stream& stream = core_.stream();
  for (const Region* region = stream.regions; region != stream.regions + stream.regionCount; ++region) {
    if (allows(region->begin, region->bytes, region))
      return areaList_.emplace_back(&areas_.emplace_back(Area{region->begin, region->bytes, region}));
  }
  return nullptr;
}

void ThreadBlock::FailInCache(const char* name, Mode mode, uint64_t offset, Site site) {
  Call(name, PIPE_V, site)
      .Fail(ErrorKind::kOutOfBounds,
            Format("%s UB at byte %" PRIu64 ", beyond the %" PRId64
                   " that the kernel has, where the threads' data cache lies",
                   Writes(mode) ? "writes" : "reads", offset, cache_.begin),
            "stay within the __ubuf__ arrays and the size in <<<...>>>, which may be 216 KB in all");
}

bool ThreadBlock::Check(const char* name, Mode mode, uintptr_t address, uint64_t bytes, Site site) {
  Area* const area = FindArea(address, bytes, Writes(mode));
  if (!area) return false;
  const int64_t offset = address - area->begin;
  // A thread may have declared an array since the function began.
  if (!area->region && offset + int64_t(bytes) > cache_.begin && offset < cache_.end &&
      offset < int64_t(area->bytes - RegistersOf(core_).staticUbBytes))
    FailInCache(name, mode, offset, site);
  if (++accesses_ % (1 << 16) == 0 && core_.IsCancelled()) core_.Abandon();
  if (isObserved_) footprint.Add(*area, number_, mode, address, bytes, name, site);
  return true;
}

// What is in no area is a constant of the kernel's, or a fault that the scalar pipe's checks describe.
bool ThreadBlock::TakeAccess(Mode mode, uintptr_t address, uint64_t bytes, Site site) {
  if (current().fibre->Holds(address)) return true;
  Writes(mode) ? NoteChange() : NoteRead(address, site);
  return Check("a thread", mode, address, bytes, site);
}

void RunThreads(const ThreadCount& count, void (*body)(void*), void* context) {
  Core& core = Core::Current();
  if (Call(kFunction, PIPE_V, count.site).Serves(Space::kUb)) ThreadBlock::Of(core).Run(count, body, context);
}

void EnterThread(uint32_t bound, Site site) {
  const dim3 extents = ThreadBlock::Running("a __simt_vf__ function", site).extents();
  const uint32_t count = extents.x * extents.y * extents.z;
  Core::Current().Attribute(site);
  if (count <= bound && bound <= kMaxThreads) return;
  Call call(kFunction, PIPE_V, site);
  call.RequireRange("launch bound", bound, 1, kMaxThreads);
  call.Refuse(Format("has registers for %u threads, and is started with %u", bound, count),
              Format("declare it with __launch_bounds__(%u)", count));
}

dim3 threadIdx() { return ThreadBlock::Running("threadIdx").index(); }
dim3 blockDim() { return ThreadBlock::Running("blockDim").extents(); }
dim3 blockIdx() { return {unsigned(ThisCore().block * ThisCore().subBlocks + ThisCore().subBlock), 0, 0}; }
dim3 gridDim() { return unsigned(ThisCore().blocks * ThisCore().subBlocks); }

void SyncThreads(Site site) { ThreadBlock::Running("a barrier", site).Wait(Thread::kAtBarrier); }

}  // namespace ascendtile::simt
