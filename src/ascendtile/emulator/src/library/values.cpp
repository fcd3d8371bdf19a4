#include "library/values.h"

namespace ascendtile::library {

using std::move;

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

Value Value::Rounded(Value a, RoundMode mode) {
  SlotPool& pool = a.pool();
  const Operand src = a.Consume(pool.dtype);
  const Value result = InFreeSlot(pool);
  if (pool.count) Cast(result.place_->memory, src, mode, pool.count);
  return result;
}

Value operator+(Value a, Value b) { return Value::Compute(VectorOp::Add, move(a), move(b)); }
Value operator-(Value a, Value b) { return Value::Compute(VectorOp::Sub, move(a), move(b)); }
Value operator*(Value a, Value b) { return Value::Compute(VectorOp::Mul, move(a), move(b)); }
Value operator/(Value a, Value b) { return Value::Compute(VectorOp::Div, move(a), move(b)); }
Value operator+(Value a, double b) { return Value::Compute(VectorOp::Adds, move(a), {}, b); }
Value operator-(Value a, double b) { return move(a) + -b; }
Value operator*(Value a, double b) { return Value::Compute(VectorOp::Muls, move(a), {}, b); }
Value operator-(double a, Value b) { return move(b) * -1 + a; }
// The chip's `Reciprocal` is too coarse.
Value operator/(double a, Value b) {
  Value numerator = Value::Constant(b.pool(), a);
  return move(numerator) / move(b);
}
Value operator&(Value a, Value b) { return Value::Compute(VectorOp::And, move(a), move(b), 0, DType::kU16); }
Value operator|(Value a, Value b) { return Value::Compute(VectorOp::Or, move(a), move(b), 0, DType::kU16); }
Value operator~(Value a) { return Value::Compute(VectorOp::Not, move(a), {}, 0, DType::kU16); }

Value Abs(Value x) { return Value::Compute(VectorOp::Abs, move(x)); }
Value Exp(Value x) { return Value::Compute(VectorOp::Exp, move(x)); }
Value Ln(Value x) { return Value::Compute(VectorOp::Ln, move(x)); }
Value Sqrt(Value x) { return Value::Compute(VectorOp::Sqrt, move(x)); }
Value Min(Value a, Value b) { return Value::Compute(VectorOp::Min, move(a), move(b)); }
Value Min(Value x, double limit) { return Value::Compute(VectorOp::Mins, move(x), {}, limit); }
Value Max(Value x, double limit) { return Value::Compute(VectorOp::Maxs, move(x), {}, limit); }
Value Floor(Value x) { return Value::Rounded(move(x), RoundMode::CAST_FLOOR); }
Value Rint(Value x) { return Value::Rounded(move(x), RoundMode::CAST_RINT); }
Value Trunc(Value x) { return Value::Rounded(move(x), RoundMode::CAST_TRUNC); }

Value Polynomial(const Value& x, std::initializer_list<double> highestFirst) {
  const double* term = highestFirst.begin();
  Value sum = x * term[0] + term[1];
  for (term += 2; term != highestFirst.end(); ++term) sum = move(sum) * x + *term;
  return sum;
}

Value HasSign(Value x) { return Value::Compute(VectorOp::ShiftRight, move(x), {}, 31, DType::kI32); }
Value IsZero(Value x) { return HasSign(Value::Compute(VectorOp::Adds, Abs(move(x)), {}, -1, DType::kI32)); }
// Adding +0 turns -0 into +0, which is not below 0.
Value Below(Value x, double limit) { return HasSign(move(x) + (0 - limit)); }
Value SignBit(Value x) { return Value::Compute(VectorOp::ShiftLeft, HasSign(move(x)), {}, 31, DType::kU32); }

Value Choose(Value mask, Value ifSet, Value ifClear) {
  ifSet = move(ifSet) & mask;
  return move(ifSet) | (move(ifClear) & ~move(mask));
}

}  // namespace ascendtile::library
