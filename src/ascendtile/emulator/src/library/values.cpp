#include "library/values.h"

namespace ascendtile::library {

Value Value::InFreeSlot(SlotPool& pool) {
  const uint32_t slot = __builtin_ctz(~pool.busy);
  pool.busy |= 1u << slot;
  pool.slotsNeeded = std::max(pool.slotsNeeded, slot + 1);
  Value value;
  value.place_.reset(new Place{&pool, pool.count ? pool.slots[slot] : Operand{}, 1u << slot});
  return value;
}

Operand Value::Consume(DType view) {
  const std::shared_ptr<Place> place = std::move(place_);
  if (!place->slotBit && place->pool->slotsNeeded) place->pool->readsSourceLate = true;
  return As(view == DType::kOther ? place->pool->dtype : view, place->memory);
}

Value Value::Load(SlotPool& pool, const Operand& source) {
  Value value;
  if (source.dtype == pool.dtype) {
    value.place_.reset(new Place{&pool, source, 0});
    return value;
  }
  value = InFreeSlot(pool);
  if (pool.count) Move(value.place_->memory, source, pool.count);
  return value;
}

Value Value::Constant(SlotPool& pool, double number) {
  const Value value = InFreeSlot(pool);
  if (pool.count) Fill(value.place_->memory, number, pool.count);
  return value;
}

void Value::Store(const Operand& dst) const { Move(dst, place_->memory, pool().count); }

Value Value::Compute(VectorOp op, Value a, Value b, double scalar, DType view) {
  SlotPool& pool = a.pool();
  const bool isBinary = bool(b.place_);
  const Operand src0 = a.Consume(view), src1 = isBinary ? b.Consume(view) : Operand{};
  const Value result = InFreeSlot(pool);
  if (!pool.count) return result;
  Elementwise(op, As(src0.dtype, result.place_->memory), &src0, isBinary ? &src1 : nullptr,
              Encode(src0.dtype, scalar), Repeats(pool.count * Bytes(pool.dtype) / Bytes(src0.dtype)),
              kPinned);
  VectorBarrier();
  return result;
}

Value Value::Fused(Value a, Value b, Value c) {
  SlotPool& pool = a.pool();
  const Value sum = InFreeSlot(pool);
  const Operand src0 = a.Consume(pool.dtype), src1 = b.Consume(pool.dtype), addend = c.Consume(pool.dtype);
  if (!pool.count) return sum;
  Move(sum.place_->memory, addend, pool.count);
  Apply(VectorOp::MulAddDst, sum.place_->memory, src0, src1, pool.count);
  return sum;
}

Value Value::Rounded(Value a, RoundMode mode) {
  SlotPool& pool = a.pool();
  const Operand src = a.Consume(pool.dtype);
  const Value result = InFreeSlot(pool);
  if (pool.count) Cast(result.place_->memory, src, mode, pool.count);
  return result;
}

}  // namespace ascendtile::library
