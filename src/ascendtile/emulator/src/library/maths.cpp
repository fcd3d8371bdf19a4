// Runs a function's formula over a tensor, in stretches that fit the temporary space.
#include "ascendtile/library/maths.h"

#include <cfloat>

#include "library/formulas.h"

namespace ascendtile::library {
namespace {

using std::move;

// `y` is empty for a function of one source.
using Formula = Value (*)(Value x, Value y, double scalar);

// The arguments for which a function has a valid result, and the report of any others.
struct Limits {
  Domain domain;
  Loss loss;
};

constexpr Limits Within(float low, float high, const char* reason) {
  return {{low, high},
          {Fault::kIllegal, "has no valid result in", reason, "bring the arguments into that range first"}};
}
// An argument for which a function has no value gives NaN on the chip too, and Huawei's examples pass such
// arguments. So only these ranges are reported.
constexpr Limits kHalfRange = Within(-65504, 65504, ", whose arguments are outside [-65504, 65504]");
constexpr Limits kUpToHalfMax = Within(-FLT_MAX, 65504, ", whose arguments are above 65504");

// Whether half is computed in float. CANN gives some functions no temporary space for that.
enum Precision : uint8_t { kWidened, kNative };

struct Definition {
  RoutineSpec spec;
  Precision precision;
  Formula formula;
  const Limits* limits = nullptr;
};

#define FORMULA(...)                                                                       \
  []([[maybe_unused]] Value x, [[maybe_unused]] Value y, [[maybe_unused]] double scalar) { \
    return __VA_ARGS__;                                                                    \
  }
// The arguments after the formula are the rest of the function's `RoutineSpec`.
#define DEFINE(name, precision, limits, formula, ...) \
  case Function::k##name:                             \
    return {{#name, __VA_ARGS__}, precision, FORMULA(formula), limits};
#define UNARY(name, limits, ...) DEFINE(name, kWidened, limits, name(move(x)), kFloatTypes, __VA_ARGS__)

Definition Define(Function function, DType dtype, double level) {
  constexpr const Limits* kAny = nullptr;
  // clang-format off
  switch (function) {
    UNARY(Acos,         kAny,          kWrong)
    UNARY(Acosh,        &kUpToHalfMax, kForbidden)
    UNARY(Asin,         kAny,          kWrong)
    UNARY(Asinh,        &kHalfRange,   kForbidden)
    UNARY(Atan,         kAny,          kForbidden)
    UNARY(Atanh,        kAny,          kForbidden)
    UNARY(Cos,          &kHalfRange,   kForbidden, kReusesFloat)
    UNARY(Cosh,         kAny,          kForbidden)
    UNARY(Digamma,      kAny,          kWrongIn32Bits, kReusesFloat)
    UNARY(Erf,          kAny,          kForbidden)
    UNARY(Erfc,         kAny,          kForbidden)
    UNARY(FasterGeluV2, kAny,          kAllowed)
    UNARY(Floor,        kAny,          kForbidden)
    UNARY(Gelu,         kAny,          kAllowed)
    UNARY(Lgamma,       kAny,          kForbidden, kReusesFloat)
    UNARY(Sign,         kAny,          kWrong)
    UNARY(Sin,          &kHalfRange,   kForbidden, kReusesFloat)
    UNARY(Sinh,         kAny,          kForbidden)
    UNARY(Tanh,         kAny,          kForbidden)
    UNARY(Trunc,        kAny,          kAllowed)
    DEFINE(Axpy,       kWidened, kAny, move(x) * scalar + move(y),       kFloatTypes, kForbidden)
    DEFINE(Ceil,       kWidened, kAny, Value::Rounded(move(x), RoundMode::CAST_CEIL), kFloatTypes, kForbidden)
    DEFINE(ClampMax,   kNative,  kAny, Min(move(x), scalar),             kFloatTypes, kForbidden)
    DEFINE(ClampMin,   kNative,  kAny, Max(move(x), scalar),             kFloatTypes, kForbidden)
    DEFINE(FasterGelu, kWidened, kAny, Swish(move(x), 1.702),            kFloatTypes, kAllowed)
    DEFINE(Fmod,       kWidened, kAny, x - Trunc(x / y) * y,             kFloatTypes, kWrongIn32Bits)
    DEFINE(Frac,       kWidened, kAny, x - Trunc(x),                     kFloatTypes, kWrongIn32Bits)
    DEFINE(GeGLU,      kWidened, kAny, Gelu(move(y)) * move(x),          kFloatTypes, kWrongIn32Bits)
    DEFINE(Log,        kNative,  kAny, Ln(move(x)),                      kFloatTypes, kForbidden)
    DEFINE(Log10,      kNative,  kAny, Ln(move(x)) * 0.4342944819032518, kFloatTypes, kForbidden)
    DEFINE(Log2,       kWidened, kAny, Ln(move(x)) * 1.4426950408889634, kFloatTypes, kForbidden)
    DEFINE(Round,      kWidened, kAny, Rint(move(x)),                    kFloatTypes, kAllowed)
    DEFINE(Sigmoid,    kWidened, kAny, 1 / (Exp(move(x) * -1) + 1),      kFloatTypes, kForbidden)
    DEFINE(Silu,       kNative,  kAny, Swish(move(x), 1),                kFloatTypes, kWrong)
    DEFINE(SwiGLU,     kWidened, kAny, Swish(move(y), scalar) * move(x), kFloatTypes, kWrongIn32Bits)
    DEFINE(Swish,      kNative,  kAny, Swish(move(x), scalar),           kFloatTypes, kWrong)
    DEFINE(Tan,        kWidened, &kHalfRange, Sin(x) / Cos(x),           kFloatTypes, kForbidden)
    DEFINE(Xor,        kNative,  kAny, (x | y) & ~(x & y),               {DType::kI16, DType::kU16}, kWrong)
    DEFINE(ReGlu,      kWidened, kAny, Max(move(y), 0) * move(x),
           kFloatTypes | DTypes{DType::kBF16}, kFirstWrongIn32Bits)
    DEFINE(Exp, level ? kWidened : kNative, kAny, scalar ? TaylorExp(move(x), scalar) : Exp(move(x)),
           kFloatTypes, kForbidden, kReusesFloat)
    DEFINE(Power, dtype == DType::kI32 ? kNative : kWidened, kAny, Power(move(x), move(y)),
           kFloatTypes | DTypes{DType::kI32}, kWrongIn32Bits)
  }
  // clang-format on
  __builtin_unreachable();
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

  Bench bench(definition.precision == kWidened ? DType::kF32 : dst.dtype);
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
  loseInvalidResults();
  if (inputs.mayOverwriteSource) routine.LoseReusedSource(*inputs.first, count);
}

void FillWithSequence(const Operand& dst, double first, double step, int64_t count, Site site) {
  Routine routine({"Arange", kNumberTypes}, {}, site);
  if (!routine.Runs()) return;
  routine.RequireType(dst);
  routine.RequireRange("count", count, 0, INT32_MAX);
  routine.Uses("the destination", dst, count);
  Enumerate(dst, 0, count);
  Apply(VectorOp::Muls, dst, dst, step, count);
  Apply(VectorOp::Adds, dst, dst, first, count);
}

}  // namespace ascendtile::library
