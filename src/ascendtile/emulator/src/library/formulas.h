// The elementwise functions, as formulas.
#pragma once

#include "library/values.h"

namespace ascendtile::library {

Value Acos(Value x);
Value Acosh(Value x);
Value Asin(Value x);
Value Asinh(Value x);
Value Atan(Value x);
Value Atanh(Value x);
Value Cos(Value x);
Value Cosh(Value x);
Value Digamma(Value x);
Value Erf(Value x);
Value Erfc(Value x);
Value Lgamma(Value x);
Value Sign(Value x);
Value Sin(Value x);
Value Sinh(Value x);
Value Tanh(Value x);
Value TaylorExp(Value x, int terms);
Value Power(Value base, Value exponent);

Value Swish(Value x, double beta);
Value Gelu(Value x);
Value FasterGeluV2(Value x);

}  // namespace ascendtile::library
