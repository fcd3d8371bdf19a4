// Lets an elementwise function be written as a formula. Each operator issues one instruction on a stretch
// of the tensor, and its result lives in a slot of the temporary space for as long as it is referred to.
//
// Choices are made with masks of all ones or all zeros, because `Select` takes UB that may be the caller's.
#pragma once

#include <memory>

#include "library/routine.h"

namespace ascendtile::library {

// The slots. Until it is given memory it issues nothing, and so finds out what a formula needs.
struct Bench {
  explicit Bench(DType dtype) : dtype(dtype) {}

  DType dtype;
  uint32_t count = 0;
  std::vector<Operand> slots;
  uint32_t busy = 0;  // A bit for each slot.
  uint32_t slotsNeeded = 0;
  bool readsSourceLate = false;  // That is, after the first slot has been written.
};

class Value {
 public:
  Value() = default;
  // A stretch of a source, converted to the bench's dtype if it has another.
  static Value Load(Bench& bench, const Operand& source);
  static Value Constant(Bench& bench, double value);
  void Store(const Operand& dst) const;

  // Instructions that see the bits as `view`, or else as the bench's dtype.
  static Value Unary(VectorOp op, Value a, DType view = DType::kOther);
  static Value Binary(VectorOp op, Value a, Value b, DType view = DType::kOther);
  static Value WithScalar(VectorOp op, Value a, double scalar, DType view = DType::kOther);
  static Value Rounded(Value a, RoundMode mode);

  Bench& bench() const { return *place_->bench; }

 private:
  static Value InFreeSlot(Bench& bench);
  // Gives up this reference, so that the result may take the slot.
  Operand Consume(DType view);

  struct Place {
    Bench* bench;
    Operand memory;
    uint32_t slotBit;  // Zero for a source.
    ~Place() { bench->busy &= ~slotBit; }
  };
  std::shared_ptr<Place> place_;
};

Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
Value operator+(Value a, double b);
Value operator-(Value a, double b);
Value operator*(Value a, double b);
Value operator-(double a, Value b);
Value operator/(double a, Value b);
Value operator&(Value a, Value b);
Value operator|(Value a, Value b);
Value operator~(Value a);

Value Abs(Value x);
Value Exp(Value x);
Value Ln(Value x);
Value Sqrt(Value x);
Value Min(Value a, Value b);
Value Min(Value x, double limit);
Value Max(Value x, double limit);
Value Floor(Value x);
Value Rint(Value x);
Value Trunc(Value x);
Value Polynomial(const Value& x, std::initializer_list<double> highestFirst);

// These are for 32-bit values.
Value HasSign(Value x);
Value IsZero(Value x);
Value Below(Value x, double limit);
Value Choose(Value mask, Value ifSet, Value ifClear);
Value SignBit(Value x);

}  // namespace ascendtile::library
