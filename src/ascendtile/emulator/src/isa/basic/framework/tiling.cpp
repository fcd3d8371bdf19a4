// Reads of tiling data, and the locals of the tiling macros. The kernel reads those locals through raw
// pointers, so only the host's memory protection can notice a read that comes too late.
#include "isa/basic/framework/tiling.h"

#include <cinttypes>
#include <list>

#include "ascendtile/tiling/keys.h"
#include "ascendtile/tiling/storage.h"
#include "instructions/call.h"

namespace ascendtile {
namespace tiling {

struct Slot {
  explicit Slot(size_t bytes) : pages(bytes) {}

  Pages pages;
  const void* owner = nullptr;  // Where on its core's stack the local is, while it is open.
  const char* name = nullptr;
  Site site{};
};

namespace {

std::atomic<uint64_t> hostKey = 0;

void Read(const Instruction& instruction) {
  if (void* to = instruction.Params<void*>()) std::memcpy(to, instruction.accesses[0].host, instruction.size);
}

// A local's pages are reused only by the same line, and only after this many more of its locals have ended.
constexpr size_t kQuarantine = 16;
constexpr size_t kSlotsKept = 128;

// The slots of one core, oldest first. Cores are pooled, so there are few of these lists. They are never
// removed, and are found without a lock, which a signal handler or a forked child could not take.
struct Slots {
  const Core* core;
  Slots* next;
  std::list<Slot> all = {};
};

std::list<Slot>& SlotsOf(const Core& core) {
  static std::atomic<Slots*> first = nullptr;
  for (Slots* slots = first; slots; slots = slots->next) {
    if (slots->core == &core) return slots->all;
  }
  Slots* added = new Slots{&core, first};
  while (!first.compare_exchange_weak(added->next, added)) continue;
  return added->all;
}

Slot& Take(std::list<Slot>& slots, const void* owner, size_t bytes, Site site) {
  const auto isSpare = [&](const Slot& slot) {
    return !slot.owner && slot.site == site && slot.pages.size() >= bytes;
  };
  for (Slot& slot : slots) {
    // Two locals cannot share an address: the earlier one was left open by a kernel that faulted.
    if (slot.owner == owner) CloseSlot(&slot);
  }
  if (size_t(std::count_if(slots.begin(), slots.end(), isSpare)) >= kQuarantine) {
    slots.splice(slots.end(), slots, std::find_if(slots.begin(), slots.end(), isSpare));
    mprotect(slots.back().pages.data(), slots.back().pages.size(), PROT_READ | PROT_WRITE);
    return slots.back();
  }
  const auto oldest = std::find_if(slots.begin(), slots.end(), [](Slot& slot) { return !slot.owner; });
  if (slots.size() >= kSlotsKept && oldest != slots.end()) slots.erase(oldest);
  return slots.emplace_back(bytes);
}

}  // namespace

void Load(void* to, const void* gm, uint64_t offset, uint64_t bytes, Site site) {
  Call call("the tiling macro", PIPE_S, site);
  call.Reads({uintptr_t(gm) + offset, uintptr_t(gm), 0, Space::kGm, DType::kU8}, {bytes});
  call.Issue(bytes, Read, to);
}

const uint8_t* RequireBaked(const uint8_t* baked, uint64_t size, uint64_t bytes, Site site) {
  if (bytes <= size) return baked;
  Core& core = Core::Current();
  const std::string text =
      Format("the tiling macro reads %" PRIu64 " bytes, but the static tiling has %" PRIu64, bytes, size);
  core.Fail(ErrorKind::kOutOfBounds, {core.Attribute(site), text});
}

Slot* OpenSlot(const void** data, const void* from, uint64_t bytes, const char* name, Site site) {
  Core& core = Core::Current();
  core.Attribute(site);
  Slot& slot = Take(SlotsOf(core), data, bytes, site);
  slot.owner = data;
  slot.name = name;
  slot.site = site;
  *data = from ? std::memcpy(slot.pages.data(), from, bytes) : slot.pages.data();
  return &slot;
}

void CloseSlot(Slot* slot) {
  slot->owner = nullptr;
  mprotect(slot->pages.data(), slot->pages.size(), PROT_NONE);
}

static const Slot* SlotAt(const Core& core, uintptr_t address) {
  const std::list<Slot>& slots = SlotsOf(core);
  for (auto slot = slots.rbegin(); slot != slots.rend(); ++slot) {
    if (address - uintptr_t(slot->pages.data()) < slot->pages.size()) return &*slot;
  }
  return nullptr;
}

}  // namespace tiling

void SetTilingKey(uint64_t key) { tiling::hostKey = key; }
uint64_t HostTilingKey() { return tiling::hostKey; }

bool IsTilingLocal(const Core& core, uintptr_t address) { return tiling::SlotAt(core, address); }

void FailIfDangling(Core& core, const void* address) {
  const tiling::Slot* slot = tiling::SlotAt(core, uintptr_t(address));
  if (!slot) return;
  core.Fail(ErrorKind::kDangling,
            {slot->site, Format("`%s` is, or points to, a local variable, and was used after its scope ended",
                                slot->name)},
            "use the macro in a scope that outlives every use, such as the entry, and pass the pointer down");
}

}  // namespace ascendtile
