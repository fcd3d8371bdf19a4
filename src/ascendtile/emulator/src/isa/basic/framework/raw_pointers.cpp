// Loads and stores through plain pointers. Hand-written device code is built to announce each one here
// before it makes it (`toolchain/sources/instrumentation.py`), and an access to GM or UB becomes a scalar
// instruction.
#include <cinttypes>

#include "instructions/call.h"
#include "isa/basic/framework/tiling.h"
#include "machine/launch.h"
#include "machine/spans.h"

namespace ascendtile {
namespace {

// A pointer that is further than this from every memory is not said to have left any of them.
constexpr uint64_t kNearBytes = 1 << 20;

// How far an address is from a memory, or 0 if it is inside. Distances before the start count four times, so
// that an overrun is blamed on the memory that it has left.
uint64_t Distance(uintptr_t address, uintptr_t begin, uint64_t bytes) {
  if (address < begin) return 4 * std::min(begin - address, kNearBytes);
  return address - begin < bytes ? 0 : address - begin - bytes + 1;
}

struct Target {
  Operand operand;
  uint64_t distance;
};

// A pointer does not say which memory it came from, so the nearest tensor, or UB, is assumed.
Target FindTarget(const Core& core, uintptr_t address) {
  Target best{{}, kNearBytes};
  if (const uintptr_t ub = uintptr_t(core.Memory(Space::kUb))) {
    best = {{address - ub, address - ub, 0, Space::kUb, DType::kU8},
            Distance(address, ub, core.Capacity(Space::kUb))};
    if (!best.distance) return best;
  }
  if (core.Has(Space::kSsbuf)) {
    const auto [holder, bytes] = core.Mailbox();
    const uintptr_t mailbox = uintptr_t(holder.Memory(Space::kSsbuf));
    if (address - mailbox < core.Capacity(Space::kSsbuf) + kBlockBytes)
      return {{address - mailbox, 0, bytes, Space::kSsbuf, DType::kU8}, 0};
  }
  const Stream& stream = core.stream();
  int64_t room = 0;  // Of tensors that overlap, the one that reaches furthest is taken.
  for (const Region* region = stream.regions; region != stream.regions + stream.regionCount; ++region) {
    const uint64_t distance = Distance(address, region->begin, region->bytes);
    if (distance > best.distance || (distance == best.distance && BytesLeft(*region, address) <= room))
      continue;
    best = {{address, region->begin, 0, Space::kGm, DType::kU8}, distance};
    room = BytesLeft(*region, address);
  }
  return best;
}

// Constants may also lie in another library of the program, and the headers use the core's registers.
bool IsKernelData(const Core& core, uintptr_t address, Mode mode) {
  if (address - uintptr_t(&core) < sizeof(core) || core.IsInLocal(address)) return true;
  return core.launch().kernel().code.Holds(address) || IsTilingLocal(core, address) ||
         (mode == Mode::kRead && ImageOf(address).end);
}

// A core that polls SSBuf lets the others run, as one that polls GM does.
void UseMailbox(Call& call, Mode mode, const Operand& operand, uint64_t bytes) {
  if (operand.address + bytes > operand.bytes) {
    call.Fail(ErrorKind::kOutOfBounds, Format("reaches byte %" PRIu64 " of SSBUF, of which this core has %u",
                                              operand.address + bytes, operand.bytes));
  }
  const uint8_t* const host = call.Reach(mode, operand, {bytes}).host;
  if (mode == Mode::kRead) call.core.NoteGmRead(uintptr_t(host), HashBytes(host, bytes), call.record.site);
  call.Issue(bytes, DoNothing);
}

__attribute__((noinline)) void IssueAccess(Core& core, Mode mode, uintptr_t address, uint64_t bytes,
                                           Site site) {
  const Target target = FindTarget(core, address);
  if (target.distance && IsKernelData(core, address, mode)) return;
  Call call("a raw pointer", PIPE_S, site);
  if (target.distance >= kNearBytes || bytes > INT32_MAX) {
    call.Fail(ErrorKind::kOutOfBounds,
              Format("%s %" PRIu64 " bytes outside UB and every tensor of the kernel",
                     Writes(mode) ? "writes" : "reads", bytes));
  }
  call.record.isRaw = true;
  if (target.operand.space == Space::kSsbuf) return UseMailbox(call, mode, target.operand, bytes);
  call.Add(mode, target.operand, {bytes}, 1);
  if (call.record.traits & kLeavesMemory) {
    const Region& region = core.stream().regions[call.record.accesses[0].region];
    if (Writes(mode) && address + bytes > region.begin + region.bytes + region.slack) {
      call.Fail(ErrorKind::kOutOfBounds, "writes past its tensor, where the host has no padding to give it",
                "store through a GlobalTensor, or pad the tensor");
    }
  } else if (mode == Mode::kRead && target.operand.space == Space::kGm) {
    // This may let other cores run, so it cannot come between the record and the load.
    core.NoteGmRead(address, HashBytes(reinterpret_cast<const uint8_t*>(address), bytes), call.record.site);
  }
  call.Issue(bytes, DoNothing);
}

// Nearly all accesses are to the kernel's own variables.
inline void Announce(Mode mode, const void* pointer, uint64_t bytes, Site site) {
  Core* core = Core::Running();
  const uintptr_t address = uintptr_t(pointer);
  if (!core || core->IsOnStack(address) || !bytes) return;
  if (core->function && core->function->TakeAccess(mode, address, bytes, site)) return;
  IssueAccess(*core, mode, address, bytes, site);
}

}  // namespace

extern "C" {

ASCENDTILE_API void ascendtile_load(const void* from, size_t bytes, Site site) {
  Announce(Mode::kRead, from, bytes, site);
}

ASCENDTILE_API void ascendtile_store(void* to, size_t bytes, Site site) {
  Announce(Mode::kWrite, to, bytes, site);
}

ASCENDTILE_API void* ascendtile_move(void* to, const void* from, size_t bytes, Site site) {
  Announce(Mode::kRead, from, bytes, site);
  Announce(Mode::kWrite, to, bytes, site);
  return std::memmove(to, from, bytes);
}

ASCENDTILE_API void* ascendtile_fill(void* to, int value, size_t bytes, Site site) {
  Announce(Mode::kWrite, to, bytes, site);
  return std::memset(to, value, bytes);
}

}  // extern "C"

}  // namespace ascendtile
