// Lets an elementwise function be written as a formula. Each step issues one instruction on a chunk
// of the tensor, and its result lives in a slot of the temporary space for as long as it is referred to.
//
// Choices are made with masks of all ones or all zeros, because `Select` takes UB that may be the caller's.
#pragma once

#include <memory>

#include "library/routine.h"

namespace ascendtile::library {

// The slots of temporary space. While `count` is 0 a formula issues nothing, and so finds out what it needs.
struct SlotPool {
  explicit SlotPool(DType dtype) : dtype(dtype) {}

  DType dtype;
  uint32_t count = 0;
  std::vector<Operand> slots;
  uint32_t busy = 0;  // A bit for each slot.
  uint32_t slotsNeeded = 0;
  bool readsSourceLate = false;  // A source is read after the first slot has been written.
};

class Value {
 public:
  Value() = default;
  // A chunk of a source, converted to the pool's dtype if it has another.
  static Value Load(SlotPool& pool, const Operand& source);
  static Value Constant(SlotPool& pool, double value);
  void Store(const Operand& dst) const;

  // Issues an instruction, which sees the bits as `view` if that is given. `b` is empty if it has one source.
  static Value Compute(VectorOp op, Value a, Value b = {}, double scalar = 0, DType view = DType::kOther);
  // a * b + c, which the 950 rounds once.
  static Value Fused(Value a, Value b, Value c);
  static Value Rounded(Value a, RoundMode mode);

  SlotPool& pool() const { return *place_->pool; }

 private:
  static Value InFreeSlot(SlotPool& pool);
  // Gives up this reference, so that the result may take the slot.
  Operand Consume(DType view);

  struct Place {
    SlotPool* pool;
    Operand memory;
    uint32_t slotBit;  // Zero for a source.
    ~Place() { pool->busy &= ~slotBit; }
  };
  std::shared_ptr<Place> place_;
};

}  // namespace ascendtile::library
