#include "library/values.h"

namespace ascendtile::library {
namespace {

using std::move;

// The elements of `view` in one slot.
uint32_t CountAs(const Bench& bench, DType view) { return bench.count * Bytes(bench.dtype) / Bytes(view); }

}  // namespace

Value Value::InFreeSlot(Bench& bench) {
  const uint32_t slot = __builtin_ctz(~bench.busy);
  bench.busy |= 1u << slot;
  bench.slotsNeeded = std::max(bench.slotsNeeded, slot + 1);
  Value value;
  value.place_.reset(new Place{&bench, bench.count ? bench.slots[slot] : Operand{}, 1u << slot});
  return value;
}

Operand Value::Consume(DType view) {
  const std::shared_ptr<Place> place = std::move(place_);
  if (!place->slotBit && place->bench->slotsNeeded) place->bench->readsSourceLate = true;
  return As(view == DType::kOther ? place->bench->dtype : view, place->memory);
}

Value Value::Load(Bench& bench, const Operand& source) {
  Value value;
  if (source.dtype == bench.dtype) {
    value.place_.reset(new Place{&bench, source, 0});
    return value;
  }
  value = InFreeSlot(bench);
  if (bench.count) Move(value.place_->memory, source, bench.count);
  return value;
}

Value Value::Constant(Bench& bench, double number) {
  const Value value = InFreeSlot(bench);
  if (bench.count) Fill(value.place_->memory, number, bench.count);
  return value;
}

void Value::Store(const Operand& dst) const { Move(dst, place_->memory, bench().count); }

Value Value::Unary(VectorOp op, Value a, DType view) {
  Bench& bench = a.bench();
  const Operand src = a.Consume(view);
  const Value result = InFreeSlot(bench);
  if (bench.count) Apply(op, As(src.dtype, result.place_->memory), src, CountAs(bench, src.dtype));
  return result;
}

Value Value::Binary(VectorOp op, Value a, Value b, DType view) {
  Bench& bench = a.bench();
  const Operand src0 = a.Consume(view), src1 = b.Consume(view);
  const Value result = InFreeSlot(bench);
  if (bench.count) Apply(op, As(src0.dtype, result.place_->memory), src0, src1, CountAs(bench, src0.dtype));
  return result;
}

Value Value::WithScalar(VectorOp op, Value a, double scalar, DType view) {
  Bench& bench = a.bench();
  const Operand src = a.Consume(view);
  const Value result = InFreeSlot(bench);
  if (bench.count) Apply(op, As(src.dtype, result.place_->memory), src, scalar, CountAs(bench, src.dtype));
  return result;
}

Value Value::Rounded(Value a, RoundMode mode) {
  Bench& bench = a.bench();
  const Operand src = a.Consume(bench.dtype);
  const Value result = InFreeSlot(bench);
  if (bench.count) Cast(result.place_->memory, src, mode, bench.count);
  return result;
}

Value operator+(Value a, Value b) { return Value::Binary(VectorOp::Add, move(a), move(b)); }
Value operator-(Value a, Value b) { return Value::Binary(VectorOp::Sub, move(a), move(b)); }
Value operator*(Value a, Value b) { return Value::Binary(VectorOp::Mul, move(a), move(b)); }
Value operator/(Value a, Value b) { return Value::Binary(VectorOp::Div, move(a), move(b)); }
Value operator+(Value a, double b) { return Value::WithScalar(VectorOp::Adds, move(a), b); }
Value operator-(Value a, double b) { return move(a) + -b; }
Value operator*(Value a, double b) { return Value::WithScalar(VectorOp::Muls, move(a), b); }
Value operator-(double a, Value b) { return move(b) * -1 + a; }
// The chip's `Reciprocal` is too coarse.
Value operator/(double a, Value b) {
  Value numerator = Value::Constant(b.bench(), a);
  return move(numerator) / move(b);
}
Value operator&(Value a, Value b) { return Value::Binary(VectorOp::And, move(a), move(b), DType::kU16); }
Value operator|(Value a, Value b) { return Value::Binary(VectorOp::Or, move(a), move(b), DType::kU16); }
Value operator~(Value a) { return Value::Unary(VectorOp::Not, move(a), DType::kU16); }

Value Abs(Value x) { return Value::Unary(VectorOp::Abs, move(x)); }
Value Exp(Value x) { return Value::Unary(VectorOp::Exp, move(x)); }
Value Ln(Value x) { return Value::Unary(VectorOp::Ln, move(x)); }
Value Sqrt(Value x) { return Value::Unary(VectorOp::Sqrt, move(x)); }
Value Min(Value a, Value b) { return Value::Binary(VectorOp::Min, move(a), move(b)); }
Value Min(Value x, double limit) { return Value::WithScalar(VectorOp::Mins, move(x), limit); }
Value Max(Value x, double limit) { return Value::WithScalar(VectorOp::Maxs, move(x), limit); }
Value Floor(Value x) { return Value::Rounded(move(x), RoundMode::CAST_FLOOR); }
Value Rint(Value x) { return Value::Rounded(move(x), RoundMode::CAST_RINT); }
Value Trunc(Value x) { return Value::Rounded(move(x), RoundMode::CAST_TRUNC); }

Value Polynomial(const Value& x, std::initializer_list<double> highestFirst) {
  const double* term = highestFirst.begin();
  Value sum = x * term[0] + term[1];
  for (term += 2; term != highestFirst.end(); ++term) sum = move(sum) * x + *term;
  return sum;
}

Value HasSign(Value x) { return Value::WithScalar(VectorOp::ShiftRight, move(x), 31, DType::kI32); }
Value IsZero(Value x) { return HasSign(Value::WithScalar(VectorOp::Adds, Abs(move(x)), -1, DType::kI32)); }
// Adding +0 turns -0 into +0, which is not below 0.
Value Below(Value x, double limit) { return HasSign(move(x) + (0 - limit)); }
Value SignBit(Value x) { return Value::WithScalar(VectorOp::ShiftLeft, HasSign(move(x)), 31, DType::kU32); }

Value Choose(Value mask, Value ifSet, Value ifClear) {
  ifSet = move(ifSet) & mask;
  return move(ifSet) | (move(ifClear) & ~move(mask));
}

}  // namespace ascendtile::library
