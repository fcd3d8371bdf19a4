// Elements as numbers, and a quick search for those that are not finite.
#pragma once

#include <cmath>

#include "ascendtile/framework/scalars.h"
#include "machine/spans.h"

namespace ascendtile {

inline bool IsFloat(DType dtype) {
  return dtype == DType::kF16 || dtype == DType::kBF16 || dtype == DType::kF32;
}

template <typename T>
float ValueAs(const uint8_t* element) {
  T value;
  std::memcpy(static_cast<void*>(&value), element, sizeof(T));
  return float(value);
}

// 0 for a dtype that is no number, or is narrower than a byte.
inline float ValueAt(DType dtype, const uint8_t* element) {
  switch (dtype) {
    case DType::kF32:
      return ValueAs<float>(element);
    case DType::kF16:
      return ValueAs<Float16<HalfFormat>>(element);
    case DType::kBF16:
      return ValueAs<Float16<BFloatFormat>>(element);
    case DType::kI8:
      return ValueAs<int8_t>(element);
    case DType::kU8:
      return ValueAs<uint8_t>(element);
    case DType::kI16:
      return ValueAs<int16_t>(element);
    case DType::kU16:
      return ValueAs<uint16_t>(element);
    case DType::kU32:
      return ValueAs<uint32_t>(element);
    case DType::kI32:
      return ValueAs<int32_t>(element);
    case DType::kI64:
      return ValueAs<int64_t>(element);
    default:
      return 0;
  }
}

// Adding 1 to an exponent carries into the sign's place only if all its bits are set.
inline bool HoldsNonFinite(DType dtype, const uint8_t* bytes, size_t size) {
  if (!IsFloat(dtype)) return false;
  typedef uint64_t Words __attribute__((vector_size(32)));
  const uint64_t exponents = dtype == DType::kF32   ? 0x7f8000007f800000
                             : dtype == DType::kF16 ? 0x7c007c007c007c00
                                                    : 0x7f807f807f807f80;
  const uint64_t ones = exponents & ~(exponents << 1), signs = exponents << 1 & ~exponents;
  Words words, carries{};
  for (; size >= sizeof(words); size -= sizeof(words), bytes += sizeof(words)) {
    std::memcpy(&words, bytes, sizeof(words));
    carries |= (words & exponents) + ones;
  }
  if (size) {
    words = Words{};
    std::memcpy(&words, bytes, size);
    carries |= (words & exponents) + ones;
  }
  return (carries[0] | carries[1] | carries[2] | carries[3]) & signs;
}

inline bool HoldsNonFinite(const Access& access, const Spans& spans) {
  return std::any_of(spans.begin(), spans.end(), [&](Span span) {
    return HoldsNonFinite(access.operand.dtype, access.host + span.begin, span.size());
  });
}

}  // namespace ascendtile
