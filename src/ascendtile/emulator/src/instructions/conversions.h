// One element of any real dtype, to and from a number that holds all of them exactly. This is slower than a
// kernel for a pair of dtypes, and serves the many pairs that are rare.
#pragma once

#include "instructions/rounding.h"

namespace ascendtile {

using Number = long double;

struct Conversion {
  RoundMode mode = RoundMode::CAST_RINT;
  bool wraps = false;            // An integer that does not fit keeps its low bits.
  bool saturatesFloats = false;  // A float of 16 bits or fewer stays finite, and NaN becomes 0.
  bool keepsNan = false;         // Even then, NaN stays in the 8-bit floats other than HiFloat8.
};

constexpr bool IsInteger(DType dtype) { return dtype >= DType::kBool && dtype <= DType::kU64; }
constexpr bool IsSigned(DType dtype) {
  return dtype == DType::kI4 || dtype == DType::kI8 || dtype == DType::kI16 || dtype == DType::kI32 ||
         dtype == DType::kI64;
}
constexpr bool IsComplex(DType dtype) { return dtype == DType::kC32 || dtype == DType::kC64; }
// The dtype of a complex number's parts, or else the dtype itself.
constexpr DType PartOf(DType dtype) {
  return dtype == DType::kC32 ? DType::kF16 : dtype == DType::kC64 ? DType::kF32 : dtype;
}
constexpr DType IntegerOf(uint32_t bits, bool isSigned = false) {
  return DType(int(DType::kI8) + 2 * __builtin_ctz(bits / 8) + !isSigned);
}

Number LoadNumber(DType dtype, const void* elements, size_t index = 0);
void StoreNumber(DType dtype, void* elements, size_t index, Number value, Conversion conversion = {});

// Unlike the two above, this also has `CAST_HYBRID`, which looks at the source's last bits.
void ConvertElement(DType to, void* dst, size_t dstIndex, DType from, const void* src, size_t srcIndex,
                    Conversion conversion);

}  // namespace ascendtile
