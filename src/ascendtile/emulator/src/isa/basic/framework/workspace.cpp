// Fills GM as CANN does: by filling spare UB once, and storing that again and again.
#include "ascendtile/framework/workspace.h"

#include "ascendtile/framework/memory.h"
#include "ascendtile/vector.h"
#include "instructions/call.h"
#include "isa/basic/framework/steps.h"
#include "isa/basic/opcodes.h"

namespace ascendtile {
namespace {

template <typename Word>
void FillSpare(const AscendC::TBuffAddr& spare, uint64_t value, uint64_t bytes, Site site) {
  AscendC::Duplicate(TensorIn<Word>(spare), Word(value), int32_t(bytes / sizeof(Word)), site);
}

}  // namespace

void FillGlobal(const char* name, const Operand& dst, uint64_t count, uint64_t value, bool waits, Site site) {
  Call call(opcodes::kFillGlobal.Named(name), site);
  const uint32_t size = Bytes(dst.dtype);
  call.RequireType(dst);
  if (!call.core.Has(Space::kUb) || !count) return;
  const AscendC::TBuffAddr spare = SpareUb(AscendC::TPosition::LCM, name, site);
  // InitOutput, the older call, stages less at a time.
  const uint64_t limit = AscendC::MAX_REPEAT_TIMES * (waits ? kRepeatBytes : kBlockBytes);
  const uint64_t total = count * size, staged = std::min<uint64_t>(spare.dataLen, limit);
  (size == 2 ? FillSpare<uint16_t> : FillSpare<uint32_t>)(spare, value, staged, site);
  Handshake(PIPE_V, PIPE_MTE3, site);
  const Operand source{spare.bufferAddr, spare.bufferAddr, spare.dataLen, Space::kUb, dst.dtype};
  for (uint64_t done = 0; done < total; done += staged)
    StoreExact(Advance(dst, done), source, {1, uint32_t(std::min(staged, total - done)), 0, 0, 0}, site);
  if (waits) Barrier(PIPE_MTE3, site);
}

}  // namespace ascendtile
