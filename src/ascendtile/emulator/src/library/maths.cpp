// Runs a function's formula over a tensor, in stretches that fit the temporary space.
#include "ascendtile/library/maths.h"

#include "library/formulas.h"
#include "library/restrictions.h"

namespace ascendtile::library {
namespace {

using std::move;

// `y` is empty for a function of one source.
using Formula = Value (*)(Value x, Value y, double scalar);

struct Definition {
  Formula formula;
  bool widens = true;  // Whether half is computed in float. CANN gives the others no space for that.
};

#define FORMULA(...)                                                                       \
  []([[maybe_unused]] Value x, [[maybe_unused]] Value y, [[maybe_unused]] double scalar) { \
    return __VA_ARGS__;                                                                    \
  }
#define PLAIN(name)       \
  case Function::k##name: \
    return {FORMULA(name(move(x)))};

Definition Define(Function function, DType dtype, double level) {
  // clang-format off
  switch (function) {
    PLAIN(Acos) PLAIN(Acosh) PLAIN(Asin) PLAIN(Asinh) PLAIN(Atan) PLAIN(Atanh) PLAIN(Cos) PLAIN(Cosh)
    PLAIN(Digamma) PLAIN(Erf) PLAIN(Erfc) PLAIN(FasterGeluV2) PLAIN(Floor) PLAIN(Gelu) PLAIN(Lgamma)
    PLAIN(Sign) PLAIN(Sin) PLAIN(Sinh) PLAIN(Tanh) PLAIN(Trunc)
    case Function::kAxpy: return {FORMULA(move(x) * scalar + move(y))};
    case Function::kCeil: return {FORMULA(Value::Rounded(move(x), RoundMode::CAST_CEIL))};
    case Function::kClampMax: return {FORMULA(Min(move(x), scalar)), false};
    case Function::kClampMin: return {FORMULA(Max(move(x), scalar)), false};
    case Function::kExp:
      if (level) return {FORMULA(TaylorExp(move(x), scalar))};
      return {FORMULA(Exp(move(x))), false};
    case Function::kFasterGelu: return {FORMULA(Swish(move(x), 1.702))};
    case Function::kFmod: return {FORMULA(x - Trunc(x / y) * y)};
    case Function::kFrac: return {FORMULA(x - Trunc(x))};
    case Function::kGeGLU: return {FORMULA(Gelu(move(y)) * move(x))};
    case Function::kLog: return {FORMULA(Ln(move(x))), false};
    case Function::kLog10: return {FORMULA(Ln(move(x)) * 0.4342944819032518), false};
    case Function::kLog2: return {FORMULA(Ln(move(x)) * 1.4426950408889634)};
    case Function::kPower:
      if (dtype == DType::kI32) return {FORMULA(IntegerPower(move(x), move(y))), false};
      return {FORMULA(RealPower(move(x), move(y)))};
    case Function::kReGlu: return {FORMULA(Max(move(y), 0) * move(x))};
    case Function::kRound: return {FORMULA(Rint(move(x)))};
    case Function::kSigmoid: return {FORMULA(1 / (Exp(move(x) * -1) + 1))};
    case Function::kSilu: return {FORMULA(Swish(move(x), 1)), false};
    case Function::kSwiGLU: return {FORMULA(Swish(move(y), scalar) * move(x))};
    case Function::kSwish: return {FORMULA(Swish(move(x), scalar)), false};
    case Function::kTan: return {FORMULA(Sin(x) / Cos(x))};
    case Function::kXor: return {FORMULA((x | y) & ~(x & y)), false};
  }
  // clang-format on
  __builtin_unreachable();
}

const char* NameOf(Function function) {
#define NAME(name) #name,
  static constexpr const char* kNames[] = {ASCENDTILE_FUNCTIONS(NAME)};
  return kNames[int(function)];
}

void CheckTypes(Routine& routine, Function function, const Operand& dst, const Inputs& inputs) {
  switch (function) {
    case Function::kXor:
      return routine.RequireType(dst, {DType::kI16, DType::kU16});
    case Function::kPower:
      return routine.RequireType(dst, {DType::kF16, DType::kF32, DType::kI32});
    case Function::kReGlu:
      return routine.RequireType(dst, {DType::kF16, DType::kF32, DType::kBF16});
    case Function::kAxpy:
      routine.RequireType(*inputs.first, {DType::kF16, dst.dtype});
      [[fallthrough]];
    default:
      return routine.RequireType(dst, {DType::kF16, DType::kF32});
  }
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
      CheckInPlace(routine, dst.dtype, which);
      inPlace = true;
    } else {
      routine.RequireApart(dst, *source);
    }
  }
  return inPlace;
}

Value Evaluate(Bench& bench, Function function, Formula formula, const Inputs& inputs, uint32_t start) {
  const auto load = [&](const Operand* source) {
    return source ? Value::Load(bench, At(*source, start)) : Value::Constant(bench, inputs.scalar);
  };
  Value x = load(inputs.first);
  Value y = inputs.second || function == Function::kPower ? load(inputs.second) : Value();
  return formula(move(x), move(y), inputs.scalar);
}

}  // namespace

void Map(Function function, const Operand& dst, const Inputs& inputs, Temporary temporary, int64_t count,
         Site site) {
  Routine routine(NameOf(function), temporary, site);
  if (!routine.Runs()) return;
  CheckTypes(routine, function, dst, inputs);
  routine.RequireRange("count", count, 0, INT32_MAX);
  if (!count) return;
  const bool inPlace = UseOperands(routine, function, dst, inputs, count);
  // In place, the arguments are about to go, and what is undefined of them will be so in the results.
  if (inPlace && inputs.first) LoseOutsideDomain(routine, dst, *inputs.first, count);

  const Definition definition = Define(function, dst.dtype, inputs.scalar);
  Bench bench(definition.widens ? DType::kF32 : dst.dtype);
  Evaluate(bench, function, definition.formula, inputs, 0);
  // With the destination as a slot, the simplest functions need no temporary space, as on the chip.
  const bool dstIsSlot = dst.dtype == bench.dtype && !(inPlace && bench.readsSourceLate);
  const uint32_t others = bench.slotsNeeded - dstIsSlot;
  constexpr uint32_t kUnit = 16;  // So many elements are whole blocks of every dtype.
  uint32_t stretch = kUnit * routine.Fit(others * kUnit * Bytes(bench.dtype), DivCeil(count, kUnit));
  if (stretch < count && stretch > PerRepeat(bench.dtype)) stretch -= stretch % PerRepeat(bench.dtype);
  if (dstIsSlot) bench.slots.push_back(dst);
  for (uint32_t slot = 0; slot < others; ++slot) bench.slots.push_back(routine.Take(bench.dtype, stretch));

  for (uint32_t start = 0; start < count; start += stretch) {
    bench.count = std::min<uint32_t>(stretch, count - start);
    if (dstIsSlot) bench.slots[0] = At(dst, start);
    Evaluate(bench, function, definition.formula, inputs, start).Store(At(dst, start));
  }
  if (inPlace || !inputs.first) return;
  LoseOutsideDomain(routine, dst, *inputs.first, count);
  if (inputs.mayOverwriteSource) LoseReusedSource(routine, *inputs.first, count);
}

void FillWithSequence(const Operand& dst, double first, double step, int64_t count, Site site) {
  Routine routine("Arange", {}, site);
  if (!routine.Runs()) return;
  routine.RequireType(dst, {DType::kF16, DType::kF32, DType::kI16, DType::kI32});
  routine.RequireRange("count", count, 0, INT32_MAX);
  routine.Uses("the destination", dst, count);
  Enumerate(dst, 0, count);
  Apply(VectorOp::Muls, dst, dst, step, count);
  Apply(VectorOp::Adds, dst, dst, first, count);
}

}  // namespace ascendtile::library
