// A kernel's `__ubuf__` arrays. On the chip the static ones come first. Their total is known here only once
// all have been reached, so they are placed at the end of UB, and the dynamic memory at its start.
#include "ascendtile/framework/memory.h"
#include "ascendtile/host/launch.h"
#include "instructions/call.h"
#include "isa/basic/registers.h"
#include "isa/dav3510/simt/threads.h"

namespace ascendtile {

void SetDynamicUb(uint64_t bytes) {
  if (Core* core = Core::Running()) RegistersOf(*core).dynamicUbBytes = std::min<uint64_t>(bytes, UINT32_MAX);
}

namespace simt {

void* StaticUb(const void* key, uint32_t bytes, uint32_t alignment, Site site) {
  Core& core = Core::Current();
  Registers& registers = RegistersOf(core);
  auto& arrays = ThreadBlock::Of(core).arrays;
  if (!registers.staticUbBytes) arrays.clear();
  for (const auto& [known, address] : arrays) {
    if (known == key) return core.Memory(Space::kUb) + address;
  }
  Call call("a __ubuf__ array", PIPE_S, site);
  if (!call.Serves(Space::kUb)) return nullptr;
  core.NeedResults();
  const uint64_t total = RoundUp(uint64_t(registers.staticUbBytes) + bytes, std::max(alignment, kBlockBytes));
  const uint32_t below = std::max(registers.dynamicUbBytes,
                                  registers.pipe ? registers.pipe->GetArena().next[int(Space::kUb)] : 0);
  const uint32_t capacity = core.Capacity(Space::kUb),
                 room = capacity - (core.function ? kLeastCacheBytes : 0);
  if (total + below > room) {
    call.Fail(ErrorKind::kOverflow, Format("of %u bytes does not fit: the kernel has taken %u of %u", bytes,
                                           registers.staticUbBytes + below, room));
  }
  registers.staticUbBytes = total;
  return core.Memory(Space::kUb) + arrays.emplace_back(key, capacity - total).second;
}

void* DynamicUb(Site site) {
  Call call("an extern __ubuf__ array", PIPE_S, site);
  if (!call.Serves(Space::kUb)) return nullptr;
  call.core.NeedResults();
  call.RequireRange("size in <<<...>>>", RegistersOf(call.core).dynamicUbBytes, 0,
                    call.core.Capacity(Space::kUb));
  return call.core.Memory(Space::kUb);
}

}  // namespace simt
}  // namespace ascendtile
