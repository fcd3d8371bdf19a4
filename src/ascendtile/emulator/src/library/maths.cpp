// Runs a function's formula over a tensor, in chunks that fit the temporary space.
#include "ascendtile/library/maths.h"

#include "isa/basic/framework/steps.h"
#include "library/formulas.h"

namespace ascendtile::library {
namespace {

using std::move;

// The scalar pipe writes the first terms of an arithmetic sequence.
void SeedSequence(const Operand& dst, double first, double step, uint32_t count) {
  Handshake(PIPE_V, PIPE_S, kPinned);
  for (uint32_t index = 0; index < count; ++index) {
    const uint64_t bits = Encode(dst.dtype, first + step * index);
    WriteScalar(dst, index, &bits, Bits(dst.dtype), kPinned);
  }
  Handshake(PIPE_S, PIPE_V, kPinned);
}

// Returns whether the destination is a source.
bool UseOperands(Routine& routine, Function function, const Operand& dst, const Inputs& inputs,
                 uint64_t count) {
  routine.Uses("the destination", dst, count);
  // Axpy adds to its destination, which is given as its second source.
  bool inPlace = function == Function::kAxpy;
  const Operand* const sources[] = {inputs.first, inPlace ? nullptr : inputs.second};
  for (int which = 0; which < 2; ++which) {
    const Operand* source = sources[which];
    if (!source) continue;
    routine.Uses("the source", *source, count);
    if (source->address == dst.address && source->dtype == dst.dtype) {
      routine.CheckInPlace(dst.dtype, which);
      inPlace = true;
    } else {
      routine.RequireApart(dst, *source);
    }
  }
  return inPlace;
}

Value Evaluate(SlotPool& pool, Function function, Formula formula, const Inputs& inputs, uint32_t start) {
  const auto load = [&](const Operand* source) {
    return source ? Value::Load(pool, At(*source, start)) : Value::Constant(pool, inputs.scalar);
  };
  Value x = load(inputs.first);
  Value y = inputs.second || function == Function::kPower ? load(inputs.second) : Value();
  return formula(move(x), move(y), inputs.scalar);
}

}  // namespace

void Map(Function function, const Operand& dst, const Inputs& inputs, Temporary temporary, int64_t count,
         Site site) {
  const Definition definition = Define(function, dst.dtype, inputs.scalar);
  Routine routine(definition.spec, temporary, site);
  if (!routine.Runs()) return;
  if (function == Function::kAxpy) routine.RequireType(*inputs.first, {DType::kF16, dst.dtype});
  routine.RequireType(dst);
  routine.RequireRange("count", count, 0, INT32_MAX);
  if (!count) return;
  const bool inPlace = UseOperands(routine, function, dst, inputs, count);
  const auto loseInvalidResults = [&] {
    if (const Limits* limits = definition.limits)
      LoseOutside(routine, limits->loss, limits->domain, dst, *inputs.first, count);
  };
  // In place, the results replace the arguments. So the invalid arguments are made undefined first, and the
  // checker passes that on to their results.
  if (inPlace) loseInvalidResults();

  routine.PreferReservedUb();
  SlotPool pool(definition.precision == kWidened ? DType::kF32 : dst.dtype);
  Evaluate(pool, function, definition.formula, inputs, 0);
  // With the destination as a slot, the simplest functions need no temporary space, as on the chip.
  const bool dstIsSlot = dst.dtype == pool.dtype && !(inPlace && pool.readsSourceLate);
  const uint32_t others = pool.slotsNeeded - dstIsSlot;
  const uint32_t unit = std::max(16u, PerBlock(dst.dtype));  // Whole blocks of every dtype that takes part.
  uint32_t chunk = unit * routine.Fit(others * unit * Bytes(pool.dtype), DivCeil(count, unit));
  if (chunk < count && chunk > PerRepeat(pool.dtype)) chunk -= chunk % PerRepeat(pool.dtype);
  if (dstIsSlot) pool.slots.push_back(dst);
  for (uint32_t slot = 0; slot < others; ++slot) pool.slots.push_back(routine.Take(pool.dtype, chunk));

  for (uint32_t start = 0; start < count; start += chunk) {
    pool.count = std::min<uint32_t>(chunk, count - start);
    if (dstIsSlot) pool.slots[0] = At(dst, start);
    Evaluate(pool, function, definition.formula, inputs, start).Store(At(dst, start));
  }
  if (inPlace || !inputs.first) return;
  loseInvalidResults();
  if (inputs.mayOverwriteSource) routine.LoseReusedSource(*inputs.first, count);
}

void FillWithSequence(const Operand& dst, uint64_t firstBits, uint64_t stepBits, int64_t count, Site site) {
  Routine routine({"Arange", kNumberTypes | DTypes{DType::kI64}}, {}, site);
  if (!routine.Runs()) return;
  routine.RequireType(dst);
  routine.RequireRange("count", count, 0, INT32_MAX);
  if (dst.dtype == DType::kI64) {
    Enumerate(dst, 0, count);
    Elementwise(VectorOp::Muls, dst, &dst, nullptr, stepBits, Repeats(count), kPinned);
    return Elementwise(VectorOp::Adds, dst, &dst, nullptr, firstBits, Repeats(count), kPinned);
  }
  const double first = LoadNumber(dst.dtype, &firstBits), step = LoadNumber(dst.dtype, &stepBits);
  const uint32_t block = PerBlock(dst.dtype), repeat = PerRepeat(dst.dtype);
  // One block needs no vector instruction, and so may start anywhere.
  if (count <= block) return SeedSequence(dst, first, step, count);
  routine.Uses("the destination", dst, count);
  SeedSequence(dst, first, step, block);
  // As in CANN, each block of the first repeat and then each repeat is made from the one before it.
  const uint32_t end = AlignUp(uint32_t(count), block);
  for (uint32_t at = block, piece; at < end; at += piece) {
    piece = at < repeat ? block : repeat;
    Apply(VectorOp::Adds, At(dst, at), At(dst, at - piece), step * piece, std::min(piece, end - at));
  }
}

}  // namespace ascendtile::library
