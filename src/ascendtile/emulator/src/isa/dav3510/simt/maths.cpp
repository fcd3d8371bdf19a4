// A thread's functions that C's library may lack. They are computed in double, so the float is nearly always
// the nearest.
#include "ascendtile/simt/functions.h"
#include "instructions/conversions.h"

namespace ascendtile::simt {
namespace {

constexpr double kPi = 3.14159265358979323846;

// The argument is reduced exactly, so that whole numbers give zeros.
double SinPi(double x) {
  const double turns = std::nearbyint(x), sine = std::sin((x - turns) * kPi);
  return x == turns && std::isfinite(x) ? std::copysign(0, x) : std::fmod(turns, 2) ? -sine : sine;
}
double CosPi(double x) { return SinPi(0.5 - std::fabs(std::remainder(x, 2))); }

// Newton's method on the logarithm, which is concave, so that it converges from above.
double ErfcInv(double y) {
  if (!(y > 0 && y < 2)) return y == 0 ? INFINITY : y == 2 ? -INFINITY : NAN;
  if (y >= 1) return y == 1 ? 0 : -ErfcInv(2 - y);
  double x = std::sqrt(-std::log(y));
  for (int step = 0; step < 8; ++step)
    x += std::log(std::erfc(x) / y) * std::erfc(x) * std::exp(x * x) * std::sqrt(kPi) / 2;
  return x;
}

double ErfInv(double y) {
  if (std::fabs(y) < 1e-4) return std::sqrt(kPi) / 2 * y * (1 + kPi / 12 * y * y);
  return std::copysign(ErfcInv(1 - std::fabs(y)), y);
}

double Erfcx(double x) {
  if (x < 25) return std::exp(x * x) * std::erfc(x);
  const double step = 0.5 / (x * x);
  return (1 - step * (1 - 3 * step * (1 - 5 * step))) / (x * std::sqrt(kPi));
}

// The series has no negative terms, and a float overflows before 100.
double BesselI(int order, double x) {
  if (std::fabs(x) > 100) return order ? x * INFINITY : INFINITY;
  double term = order ? x / 2 : 1, sum = term;
  for (int k = 1; std::fabs(term) > 1e-17 * std::fabs(sum); ++k)
    sum += term *= x * x / (4.0 * k * (k + order));
  return x == x ? sum : x;
}

}  // namespace

float Evaluate(Special function, float x) {
  // clang-format off
  switch (function) {
    case Special::kSinPi:   return SinPi(x);
    case Special::kCosPi:   return CosPi(x);
    case Special::kTanPi:   return SinPi(x) / CosPi(x);
    case Special::kErfInv:  return ErfInv(x);
    case Special::kErfcInv: return ErfcInv(x);
    case Special::kErfcx:   return Erfcx(x);
    default:                return BesselI(function == Special::kBesselI1, x);
  }
  // clang-format on
}

uint64_t ConvertBits(DType to, DType from, uint64_t bits, RoundMode mode, bool saturates) {
  if (mode == RoundMode::CAST_EVEN) mode = RoundMode::CAST_RINT;
  if (mode == RoundMode::CAST_ZERO) mode = RoundMode::CAST_TRUNC;
  uint64_t converted = 0;
  if (to == from) {
    StoreNumber(to, &converted, 0, RoundToWhole(LoadNumber(from, &bits), mode));
  } else {
    ConvertElement(to, &converted, 0, from, &bits, 0, {mode, false, saturates});
  }
  return converted;
}

}  // namespace ascendtile::simt
