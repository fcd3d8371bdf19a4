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

// Without exact copies, the scalar pipe stores the elements after the last whole block.
void StoreInBlocks(const Operand& dst, const Operand& src, uint64_t bytes, uint64_t value, Site site) {
  const uint32_t size = Bytes(dst.dtype), blocks = bytes / kBlockBytes;
  CopyBlocks(dst, src, {1, uint16_t(blocks), 0, 0}, site);
  for (uint64_t index = blocks * kBlockBytes / size; index < bytes / size; ++index)
    WriteScalar(dst, index, &value, Bits(dst.dtype), site);
}

}  // namespace

void FillGlobal(const char* name, const Operand& dst, uint64_t count, uint64_t value, bool waits, Site site) {
  Call call(opcodes::kFillGlobal.Named(name), site);
  const uint32_t size = Bytes(dst.dtype);
  call.SelectForm("Fill of GM", Level::kHigh);
  call.RequireType(dst);
  const LibraryScope steps;
  if (!call.core.Has(Space::kUb) || !count) return;
  if (!waits && call.core.arch().IsUnified()) {
    return call.ReportIllegal(Severity::kLatent, "no effect", "does nothing on this chip",
                              "call InitGlobalMemory, or store the value from UB");
  }
  const AscendC::TBuffAddr spare = SpareUb(AscendC::TPosition::LCM, name, site);
  // InitOutput, the older call, stages less at a time.
  const uint64_t limit = AscendC::MAX_REPEAT_TIMES * (waits ? kRepeatBytes : kBlockBytes);
  const uint64_t total = count * size, staged = std::min<uint64_t>(spare.dataLen, limit);
  constexpr decltype(&FillSpare<uint8_t>) kByWidth[] = {FillSpare<uint8_t>, FillSpare<uint16_t>,
                                                        FillSpare<uint32_t>, FillSpare<uint64_t>};
  kByWidth[__builtin_ctz(size)](spare, value, staged, site);
  Handshake(PIPE_V, PIPE_MTE3, site);
  const Operand source{spare.bufferAddr, spare.bufferAddr, spare.dataLen, Space::kUb, dst.dtype};
  for (uint64_t done = 0; done < total; done += staged) {
    const uint32_t bytes = std::min(staged, total - done);
    if (call.core.arch().copiesOnlyBlocks)
      StoreInBlocks(Advance(dst, done), source, bytes, value, site);
    else
      StoreExact(Advance(dst, done), source, {1, bytes, 0, 0, 0}, site);
  }
  if (waits) Barrier(PIPE_MTE3, site);
}

}  // namespace ascendtile
