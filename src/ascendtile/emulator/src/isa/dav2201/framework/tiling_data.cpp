// Reads of tiling data, and the host's tiling key.
#include <cinttypes>

#include "ascendtile/tiling/keys.h"
#include "ascendtile/tiling/storage.h"
#include "instructions/call.h"

namespace ascendtile {
namespace {

std::atomic<uint64_t> hostKey = 0;

void Read(const Instruction& instruction) {
  if (void* to = instruction.Params<void*>()) std::memcpy(to, instruction.accesses[0].host, instruction.size);
}

}  // namespace

void SetTilingKey(uint64_t key) { hostKey = key; }
uint64_t HostTilingKey() { return hostKey; }

void tiling::Load(void* to, const void* gm, uint64_t offset, uint64_t bytes, Site site) {
  Call call("the tiling macro", PIPE_S, site);
  Operand from{};
  from.origin = reinterpret_cast<uint64_t>(gm);
  from.address = from.origin + offset;
  from.space = Space::kGm;
  from.dtype = DType::kU8;
  call.Reads(from, {bytes});
  call.Issue(bytes, Read, to);
}

const uint8_t* tiling::RequireBaked(const uint8_t* baked, uint64_t size, uint64_t bytes, Site site) {
  if (bytes <= size) return baked;
  Core& core = Core::Current();
  core.Fail(
      ErrorKind::kOutOfBounds,
      {core.Attribute(site),
       Format("the tiling macro reads %" PRIu64 " bytes, but the static tiling has %" PRIu64, bytes, size)});
}

}  // namespace ascendtile
