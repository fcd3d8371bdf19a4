#include "instructions/losses.h"

#include "instructions/simd.h"

namespace ascendtile {
namespace {

constexpr Loss kRoundedDown{ErrorKind::kIllegal, "leaves out",
                            ", since the chip rounds its count down to whole blocks",
                            "use DataCopyPad, or round the count and the buffers up"};

template <typename T>
float Load(const uint8_t* element) {
  return simd::LoadRaw<T>(element);
}

// A call like the one that has the loss, with no accesses yet.
Call RecordOf(const Call& call, const LossParams& params) {
  Call loss(call.record.name, call.record.pipe, call.record.site);
  loss.record.isLoss = true;
  loss.record.SetParams(params);
  return loss;
}

// Nothing is really written, so the bytes cannot overrun a buffer.
void AddLost(Call& loss, Mode mode, Operand operand, const Pattern& pattern) {
  operand.buffer = 0;
  loss.Add(mode, operand, pattern, 1);
}

// The bytes from an operand's address to the end of what a call may touch through it, or 0.
int64_t RoomAt(const Core& core, const Operand& operand, Mode mode) {
  const Stream& stream = core.stream();
  if (operand.space != Space::kGm) {
    const uint64_t capacity = core.Capacity(operand.space);
    const uint64_t end =
        stream.checkLocalTensors ? std::min(capacity, operand.origin + operand.bytes) : capacity;
    return operand.address >= operand.origin && operand.address < end ? end - operand.address : 0;
  }
  int64_t room = 0;
  for (const Region* region = stream.regions; region != stream.regions + stream.regionCount; ++region) {
    const bool holds = operand.origin - region->begin < region->bytes && operand.address >= region->begin;
    if (holds && (region->writable || mode == Mode::kRead))
      room = std::max(room, BytesLeft(*region, operand.address));
  }
  return room;
}

}  // namespace

void Lose(const Call& call, const Loss& loss, const Operand& operand, const Pattern& pattern) {
  if (!call.core.executionObserver() || !pattern.run) return;
  Call lost = RecordOf(call, {&loss, LossParams::kAll});
  AddLost(lost, Mode::kWrite, operand, pattern);
  call.core.IssueLoss(lost.record);
}

// A count that is too large on purpose, to round up, may reach past either tensor's end.
void LoseTail(const Call& call, Mode mode, Operand dst, Operand src, uint64_t movedBytes,
              uint64_t wantedBytes) {
  if (movedBytes >= wantedBytes || !call.core.executionObserver()) return;
  dst = Advance(dst, movedBytes), src = Advance(src, movedBytes);
  const uint64_t bytes = std::min({int64_t(wantedBytes - movedBytes), RoomAt(call.core, dst, Mode::kWrite),
                                   RoomAt(call.core, src, Mode::kRead)});
  if (!bytes) return;
  Call lost = RecordOf(call, {&kRoundedDown, LossParams::kUncopied});
  AddLost(lost, mode, dst, {bytes});
  lost.Add(Mode::kRead, src, {bytes}, 1);
  call.core.IssueLoss(lost.record);
}

void LoseOutside(const Call& call, const Loss& loss, Domain domain, const Operand& dst, const Operand& src,
                 uint32_t count) {
  if (!call.core.executionObserver()) return;
  Call lost = RecordOf(
      call, {&loss, LossParams::kOutsideDomain, domain, Bytes(src.dtype) == 2 ? Load<half> : Load<float>});
  AddLost(lost, Mode::kWrite, dst, {count * Bytes(dst.dtype)});
  lost.Reads(src, {count * Bytes(src.dtype)});
  call.core.IssueLoss(lost.record);
}

}  // namespace ascendtile
