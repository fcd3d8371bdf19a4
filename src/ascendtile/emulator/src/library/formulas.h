// The record of each elementwise function: its formula, and what CANN allows of it.
#pragma once

#include "ascendtile/library/functions.h"
#include "library/values.h"

namespace ascendtile::library {

// `y` is empty for a function of one source.
using Formula = Value (*)(Value x, Value y, double scalar);

// The arguments for which a function has a valid result, and the report of any others.
struct Limits {
  Domain domain;
  Loss loss;
};

// Whether half is computed in float. CANN gives some functions no temporary space for that.
enum Precision : uint8_t { kWidened, kNative };

struct Definition {
  RoutineSpec spec;
  Precision precision;
  Formula formula;
  const Limits* limits = nullptr;
};

// `level` is the scalar argument, which for `Exp` is the number of terms of its series.
Definition Define(Function function, DType dtype, double level);

}  // namespace ascendtile::library
