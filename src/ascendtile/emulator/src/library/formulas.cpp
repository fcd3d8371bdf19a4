// Both sides of a choice are computed, so a NaN in the argument reaches the result whichever is taken.
#include "library/formulas.h"

#include <cfloat>

namespace ascendtile::library {
namespace {

using std::move;

constexpr double kPi = 3.14159265358979323846, kLn2 = 0.69314718055994530942;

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
// Every chip has these on 16 bits.
Value OnBits(VectorOp op, Value a, Value b = {}) {
  const DType view = Bytes(a.pool().dtype) == 1 ? DType::kU8 : DType::kU16;
  return Value::Compute(op, move(a), move(b), 0, view);
}
Value operator&(Value a, Value b) { return OnBits(VectorOp::And, move(a), move(b)); }
Value operator|(Value a, Value b) { return OnBits(VectorOp::Or, move(a), move(b)); }
Value operator~(Value a) { return OnBits(VectorOp::Not, move(a)); }
Value Shifted(VectorOp op, Value x, uint32_t distance, bool isSigned = false) {
  const DType view = IntegerOf(Bits(x.pool().dtype), isSigned);
  return Value::Compute(op, move(x), {}, distance, view);
}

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

Value HasSign(Value x) {
  const uint32_t last = Bits(x.pool().dtype) - 1;
  return Shifted(VectorOp::ShiftRight, move(x), last, true);
}
// The next functions are for 32-bit values.
Value IsZero(Value x) { return HasSign(Value::Compute(VectorOp::Adds, Abs(move(x)), {}, -1, DType::kI32)); }
// Adding +0 turns -0 into +0, which is not below 0.
Value Below(Value x, double limit) { return HasSign(move(x) + (0 - limit)); }
Value SignBit(Value x) { return Value::Compute(VectorOp::ShiftLeft, HasSign(move(x)), {}, 31, DType::kU32); }

Value Choose(Value mask, Value ifSet, Value ifClear) {
  ifSet = move(ifSet) & mask;
  return move(ifSet) | (move(ifClear) & ~move(mask));
}

// `magnitude` must have no sign of its own.
Value WithSignOf(const Value& x, Value magnitude) { return move(magnitude) | SignBit(x); }

// ln(1 + x), corrected by what the sum rounds away.
Value Log1p(const Value& x) {
  Value lost = Min(x, 0x1p24);
  Value sum = lost + 1;
  lost = move(lost) - (sum - 1);
  return move(lost) / Max(move(sum), FLT_MIN) + Ln(x + 1);
}

Value Expm1(const Value& x) {
  Value series = x * Polynomial(x, {1. / 40320, 1. / 5040, 1. / 720, 1. / 120, 1. / 24, 1. / 6, .5, 1});
  return Choose(Below(Abs(x), .5), move(series), Exp(x) - 1);
}

// For |x| up to pi / 2.
Value SinSeries(const Value& x) {
  const Value square = x * x;
  Value tail =
      Polynomial(square, {1. / 6227020800, -1. / 39916800, 1. / 362880, -1. / 5040, 1. / 120, -1. / 6});
  return move(tail) * square * x + x;
}

// x - turns * pi. The leading parts of pi have 8 bits each, so that their products are exact for |x| < 65536.
Value LessTurns(Value x, const Value& turns) {
  for (double part : {0x1.92p1, 0x1.fap-11, 0x1.54p-19, 0x1.1p-29, 5.126688303189038e-12})
    x = move(x) - turns * part;
  return x;
}

// 1 for an even integer, and -1 for an odd one.
Value Parity(Value integer) {
  const Value halved = move(integer) * .5;
  return (halved - Floor(halved)) * -4 + 1;
}

// erfc(x) for x >= 0. The polynomial interpolates (1 + 2x) exp(x^2) erfc(x) at Chebyshev points.
Value ErfcOfPositive(Value x) {
  x = Min(move(x), 11);
  Value scaled = Polynomial((x - 2) / (x + 2), {3.29297881e-05, -0.00035006197, -0.00124907664, 0.00126266341,
                                                0.00863181807, -0.00804248141, -0.0542032075, 0.164053104,
                                                -0.166031526, -0.0927639028, 1.27697839});
  scaled = move(scaled) / (x * 2 + 1);
  // The exponential would magnify the rounding of x^2, so it gets an exact square and a small remainder.
  const Value coarse = Rint(x * 256) * (1. / 256);
  scaled = move(scaled) * Exp((coarse - x) * (coarse + x));
  return move(scaled) * Exp(coarse * coarse * -1);
}

// Stirling's series is exact to a float from 4 on, and a recurrence brings smaller arguments there.
constexpr double kStirlingFrom = 4;

Value LgammaOfPositive(const Value& x) {
  const Value isSmall = Below(x, kStirlingFrom);
  Value result = Ln(x * (x + 1) * (x + 2) * (x + 3)) & isSmall;
  const Value y = Choose(isSmall, x + kStirlingFrom, x);
  result = (y - .5) * (Ln(y) - 1) - move(result);
  return move(result) +
         (Polynomial(1 / (y * y), {-1. / 1680, 1. / 1260, -1. / 360, 1. / 12}) / y + 0.41893853320467274);
}

Value DigammaOfPositive(const Value& x) {
  Value steps = 1 / x;
  for (int step = 1; step < kStirlingFrom; ++step) steps = move(steps) + 1 / (x + step);
  steps = move(steps) & Below(x, kStirlingFrom);
  const Value y = Choose(Below(x, kStirlingFrom), x + kStirlingFrom, x);
  Value result = Ln(y) - .5 / y - move(steps);
  return move(result) + Polynomial(1 / (y * y), {1. / 240, -1. / 252, 1. / 120, -1. / 12, 0});
}

// x minus its nearest integer. All floats beyond the limit are integers.
Value Remainder(const Value& x) {
  const Value finite = Max(Min(x, 0x1p24), -0x1p24);
  return finite - Rint(finite);
}

Value Sin(Value x) {
  Value turns = Rint(x * (1 / kPi));
  x = SinSeries(LessTurns(move(x), turns));
  return move(x) * Parity(move(turns));
}

Value Cos(Value x) {
  Value turns = Floor(x * (1 / kPi));
  x = SinSeries(LessTurns(move(x), turns + .5));
  return move(x) * Parity(move(turns) + 1);
}

// Takes the reciprocal of a large argument and halves the angle, which leaves a short series.
Value Atan(Value x) {
  Value t = Min(Abs(x), 1 / Abs(x));
  t = t / (Sqrt(t * t + 1) + 1);
  t = t * Polynomial(t * t, {2. / 17, -2. / 15, 2. / 13, -2. / 11, 2. / 9, -2. / 7, 2. / 5, -2. / 3, 2});
  return WithSignOf(x, Choose(Below(Abs(x), 1), t, kPi / 2 - t));
}

Value Asin(Value x) {
  x = x / Sqrt((1 - x) * (x + 1));
  return Atan(move(x));
}

Value Acos(Value x) {
  x = Sqrt((1 - x) / (x + 1));
  return Atan(move(x)) * 2;
}

// Squaring exp(x / 2) reaches the results just short of overflow.
Value Cosh(Value x) {
  const Value root = Exp(Abs(move(x)) * .5);
  return root * .5 * root + .5 / (root * root);
}

Value Sinh(Value x) {
  Value large = Exp(Abs(x) * .5);
  large = WithSignOf(x, large * .5 * large - .5 / (large * large));
  Value series = x * Polynomial(x * x, {1. / 39916800, 1. / 362880, 1. / 5040, 1. / 120, 1. / 6, 1});
  return Choose(Below(Abs(x), 1), move(series), move(large));
}

// Near 0 the subtraction cancels, and leaves an error that only half can ignore.
Value TanhForHalf(Value x) {
  const Value grown = Exp(Max(Min(move(x), 10), -10) * 2);
  return (grown - 1) / (grown + 1);
}

// The logarithm recovers the part of a small argument that the exponential rounds away.
Value Tanh(Value x) {
  Value twice = Max(Min(move(x), 10), -10) * 2;
  const Value grown = Exp(twice);
  Value lost = move(twice) - Ln(grown);
  lost = move(lost) * Min(grown, 1);
  lost = move(lost) + (grown - 1);
  return move(lost) / (grown + 1);
}

Value Asinh(Value x) {
  Value near = x * x;
  near = Abs(x) + near / (Sqrt(near + 1) + 1);
  near = Log1p(near);
  return WithSignOf(x, Choose(Below(Abs(x), 4096), move(near), Ln(Abs(x)) + kLn2));
}

Value Acosh(Value x) {
  Value near = Log1p(Sqrt(x - 1) * Sqrt(x + 1) + (x - 1));
  return Choose(Below(x, 4096), move(near), Ln(x) + kLn2);
}

Value Atanh(Value x) { return WithSignOf(x, Log1p(Abs(x) * 2 / (1 - Abs(x))) * .5); }

// A minimax rational function. From 3.92 on, erf is 1 to a float.
Value Erf(Value x) {
  x = Max(Min(move(x), 3.92), -3.92);
  const Value square = x * x;
  x = Polynomial(square, {2.08406746e-05, -0.00204788055, 0.148373634, 3.87181711, 52.8993225, 209.119003,
                          1180.27942}) *
      x;
  Value divisor = square + 15.0132885;
  for (double term : {120.287346, 533.990295, 1045.99548}) divisor = move(divisor) * square + term;
  return Max(Min(move(x) / move(divisor), 1), -1);
}

Value Erfc(Value x) {
  const Value positive = ErfcOfPositive(Abs(x));
  return Choose(HasSign(x), 2 - positive, positive);
}

// Negative arguments go by the reflection formula: |G(x) G(-x)| = pi / |x sin(pi x)|.
Value Lgamma(Value x) {
  const Value positive = LgammaOfPositive(Abs(x));
  Value reflected = Ln(Abs(SinSeries(Remainder(x) * kPi)) * (1 / kPi)) + Ln(Abs(x));
  // At a pole the sum is -inf already, and `positive` may be +inf.
  reflected = (move(reflected) + Min(positive, FLT_MAX)) * -1;
  return Choose(Below(x, 0), move(reflected), positive);
}

Value Digamma(Value x) {
  const Value positive = DigammaOfPositive(Choose(Below(x, 0), 1 - x, x));
  Value cotangent = SinSeries((.5 - Abs(Remainder(x))) * kPi);
  cotangent = move(cotangent) / SinSeries(Remainder(x) * kPi);
  cotangent = move(cotangent) & Below(x, 0);
  Value atPole = IsZero(Remainder(x)) & Below(x, 0);
  return (positive - move(cotangent) * kPi) | Sqrt(move(atPole) & x);
}

Value Sign(Value x) {
  if (!IsInteger(x.pool().dtype)) x = move(x) * 0x1p100 * 0x1p100;
  return Max(Min(move(x), 1), -1);
}

// Scaling by the larger side keeps the square from overflowing. An infinity beats NaN.
Value Hypot(Value x, Value y) {
  const auto isInfinite = [](Value side) { return IsZero(1 / move(side)); };
  const Value larger = Value::Compute(VectorOp::Max, Abs(x), Abs(y));
  const Value ratio = (Min(Abs(x), Abs(y)) / larger) & ~IsZero(larger);
  Value length = Sqrt(ratio * ratio + 1) * larger;
  return Choose(isInfinite(move(x)) | isInfinite(move(y)), Value::Constant(larger.pool(), INFINITY),
                move(length));
}

// Long division, 20 bits at a time. A fused step leaves each remainder exactly.
Value ExactFmod(Value x, Value y) {
  Value rest = Abs(x);
  for (int scale = 260; scale >= 0; scale -= 20) {
    Value divisor = Abs(y);
    for (int left = scale; left; left -= std::min(left, 100))
      divisor = move(divisor) * std::ldexp(1, std::min(left, 100));
    const Value isFinite = ~IsZero(1 / divisor);
    divisor = Min(move(divisor), FLT_MAX);
    Value quotient = Rint(rest / divisor) * -1 & isFinite;
    rest = Value::Fused(move(quotient), move(divisor), move(rest));
  }
  return WithSignOf(x, Abs(rest + (Abs(y) & Below(rest, 0))));
}

// The bits of 1 / pi, 12 at a time.
constexpr uint16_t kInversePi[] = {0x517, 0xcc1, 0xb72, 0x722, 0x0a9, 0x4fe, 0x13a, 0xbe8,
                                   0xfa9, 0xa6e, 0xe06, 0xdb1, 0x4ac, 0xc9e, 0x21c};

// sin(x + offset * pi) for any large float. Each product of 12 bits of x and 12 of 1 / pi is exact, and so is
// what it leaves of a whole turn.
Value SinOfLarge(const Value& x, double offset) {
  constexpr int kScale = 60;  // Keeps the last parts of 1 / pi from underflowing.
  const Value high = Shifted(VectorOp::ShiftLeft, Shifted(VectorOp::ShiftRight, x, 12), 12);
  Value coarse = Value::Constant(x.pool(), offset), fine = Value::Constant(x.pool(), 0);
  for (const Value& part : {high * std::ldexp(1, -kScale), (x - high) * std::ldexp(1, -kScale)}) {
    for (int at = 0; at < int(std::size(kInversePi)); ++at) {
      Value turns = part * std::ldexp(kInversePi[at], kScale - 12 * (at + 1));
      turns = turns - Rint(turns * .5) * 2;
      const Value rounded = Rint(turns * 0x1p16) * 0x1p-16;
      fine = move(fine) + (move(turns) - rounded);
      coarse = move(coarse) + rounded;
    }
  }
  const Value whole = Rint(coarse);
  return SinSeries((move(coarse) - whole + move(fine)) * kPi) * Parity(whole);
}

Value SinOfAny(Value x) { return Choose(Below(Abs(x), 65504), Sin(x), SinOfLarge(x, 0)); }
Value CosOfAny(Value x) { return Choose(Below(Abs(x), 65504), Cos(x), SinOfLarge(x, .5)); }

Value TaylorExp(Value x, int terms) {
  x = Max(Min(move(x), 128), -128);
  Value whole = Floor(x);
  const Value fraction = move(x) - whole;
  Value series = fraction * (1. / terms) + 1;
  for (int term = terms - 1; term > 0; --term) series = move(series) * fraction * (1. / term) + 1;
  return Exp(move(whole)) * move(series);
}

Value RealPower(Value base, Value exponent) {
  Value result = Ln(Abs(base));
  // A zero on either side gives 1, even against an infinity.
  result = Exp((result * exponent) & ~(IsZero(result) | IsZero(exponent)));
  const Value isWhole = IsZero(Remainder(exponent));
  result = move(result) | (SignBit(base) & isWhole & ~IsZero(Remainder(exponent * .5)));
  // A fractional power of a finite negative number is NaN. A square root makes it, so that it can be traced.
  Value undefined = Below(base, 0) & ~isWhole;
  undefined = move(undefined) & ~Below(base, -FLT_MAX);
  return move(result) | Sqrt(move(undefined) & base);
}

// Squares and multiplies, a bit of the exponent at a time. Results wrap, and fractions are cut to 0.
Value IntegerPower(Value base, Value exponent) {
  // Only 1 and -1, for which (base + 1) & ~2 is 0, survive a negative exponent.
  const DType dtype = base.pool().dtype;
  Value other = (base + 1) & Value::Constant(base.pool(), ~2);
  other = HasSign(other | other * -1);
  Value result = IsSigned(dtype) ? Value::Constant(base.pool(), 1) & ~(move(other) & HasSign(exponent))
                                 : Value::Constant(base.pool(), 1);
  for (uint32_t bit = 0; bit < Bits(dtype) - IsSigned(dtype); ++bit) {
    Value isSet = HasSign(Shifted(VectorOp::ShiftLeft, exponent, Bits(dtype) - 1 - bit));
    result = move(result) * (((base - 1) & move(isSet)) + 1);
    base = base * base;
  }
  return result;
}

Value Power(Value base, Value exponent) {
  const auto power = IsInteger(base.pool().dtype) ? IntegerPower : RealPower;
  return power(move(base), move(exponent));
}

Value Swish(Value x, double beta) { return x / (Exp(x * -beta) + 1); }

// The approximation by tanh, written as a sigmoid of this.
Value GeluArgument(const Value& x, double sign) {
  return (x * x * 0.044715 + 1) * x * (sign * 1.5957691216057308);
}
Value Gelu(Value x) { return x / (Exp(GeluArgument(x, -1)) + 1); }

// As in CANN, neither exponential can overflow.
Value GuardedGelu(Value x) {
  Value argument = GeluArgument(x, 1);
  x = Exp(Min(argument, 0)) * x;
  return move(x) / (Exp(Abs(move(argument)) * -1) + 1);
}

Value FasterGeluV2(Value x) {
  Value gate = Min(Abs(x) * 0.7071, 1.769) - 1.769;
  gate = gate * gate * -0.1444 + .5;
  return (WithSignOf(x, move(gate)) + .5) * x;
}

constexpr Limits Within(float low, float high, const char* reason) {
  return {
      {low, high},
      {ErrorKind::kIllegal, "has no valid result in", reason, "bring the arguments into that range first"}};
}
// An argument for which a function has no value gives NaN on the chip too, and Huawei's examples pass such
// arguments. So only these ranges are reported.
constexpr Limits kHalfRange = Within(-65504, 65504, ", whose arguments are outside [-65504, 65504]");
constexpr Limits kUpToHalfMax = Within(-FLT_MAX, 65504, ", whose arguments are above 65504");

}  // namespace

#define FORMULA(...)                                                                       \
  []([[maybe_unused]] Value x, [[maybe_unused]] Value y, [[maybe_unused]] double scalar) { \
    return __VA_ARGS__;                                                                    \
  }
// The arguments after the formula are the rest of the function's `RoutineSpec`.
#define DEFINE(name, precision, limits, formula, ...) \
  case Function::k##name:                             \
    return {{#name, __VA_ARGS__}, precision, FORMULA(formula), limits};
#define UNARY(name, limits, ...) DEFINE(name, kWidened, limits, name(move(x)), kFloatTypes, __VA_ARGS__)
#define BY_DTYPE(name, forHalf, forFloat, inPlace) \
  case Function::k##name:                          \
    return {{#name, kFloatTypes, inPlace},         \
            kWidened,                              \
            dtype == DType::kF16 ? +FORMULA(forHalf(move(x))) : +FORMULA(forFloat(move(x)))};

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
    UNARY(Lgamma,       kAny,          kForbidden, kReusesFloat)
    UNARY(Rint,         kAny,          kForbidden)
    UNARY(Sin,          &kHalfRange,   kForbidden, kReusesFloat)
    UNARY(Sinh,         kAny,          kForbidden)
    UNARY(Trunc,        kAny,          kAllowed)
    BY_DTYPE(Gelu, Gelu,        GuardedGelu, kAllowed)
    BY_DTYPE(Tanh, TanhForHalf, Tanh,        kForbidden)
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
    DEFINE(Power, IsInteger(dtype) ? kNative : kWidened, kAny, Power(move(x), move(y)),
           kByteTypes | k16Or32BitTypes, kWrongIn32Bits)
    DEFINE(Sign, IsInteger(dtype) ? kNative : kWidened, kAny, Sign(move(x)),
           kFloatTypes | DTypes{DType::kI64}, kWrong)
    DEFINE(Hypot, kWidened, kAny, Hypot(move(x), move(y)), kFloatTypes | DTypes{DType::kBF16}, kForbidden)
    case Function::kSinOfAny:  return {{"Sin", kFloatTypes, kForbidden}, kWidened, FORMULA(SinOfAny(move(x)))};
    case Function::kCosOfAny:  return {{"Cos", kFloatTypes, kForbidden}, kWidened, FORMULA(CosOfAny(move(x)))};
    case Function::kExactFmod: return {{"Fmod", kFloatTypes, kForbidden}, kWidened, FORMULA(ExactFmod(move(x), move(y)))};
  }
  // clang-format on
  __builtin_unreachable();
}

}  // namespace ascendtile::library
