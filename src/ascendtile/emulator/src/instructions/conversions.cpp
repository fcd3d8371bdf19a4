#include "instructions/conversions.h"

#include <algorithm>
#include <cstring>

#include "instructions/minifloats.h"
#include "machine/names.h"

namespace ascendtile {
namespace {

template <typename T>
T Load(const void* elements, size_t index) {
  T value;
  std::memcpy(&value, static_cast<const uint8_t*>(elements) + index * sizeof(T), sizeof(T));
  return value;
}

uint8_t LoadNibble(const void* elements, size_t index) {
  return Load<uint8_t>(elements, index / 2) >> index % 2 * 4 & 15;
}

void StoreBits(DType dtype, void* elements, size_t index, uint64_t bits) {
  uint8_t* const at = static_cast<uint8_t*>(elements) + index * Bits(dtype) / 8;
  if (!IsHalfByte(dtype)) return void(std::memcpy(at, &bits, Bytes(dtype)));
  const int shift = index % 2 * 4;
  *at = uint8_t((*at & ~(15 << shift)) | (bits & 15) << shift);
}

uint64_t IntegerBits(DType dtype, Number value, Conversion conversion) {
  if (value != value) return 0;
  const Number whole = std::fabs(value) < 0x1p63L && Number(int64_t(value)) == value
                           ? value
                           : RoundToWhole(value, conversion.mode);
  if (conversion.wraps && !std::isinf(whole)) {
    const uint64_t low = uint64_t(std::fmod(std::fabs(whole), 0x1p64L));
    return whole < 0 ? -low : low;
  }
  const uint64_t most = ~uint64_t(0) >> (64 - Bits(dtype) + IsSigned(dtype));
  const Number fitted = std::clamp(whole, IsSigned(dtype) ? -Number(most) - 1 : 0, Number(most));
  return fitted < 0 ? uint64_t(int64_t(fitted)) : uint64_t(fitted);
}

template <typename Float>
uint64_t FloatBits(Number value, Conversion conversion) {
  const bool isQuick = conversion.mode <= RoundMode::CAST_RINT && Number(float(value)) == value;
  const float rounded = isQuick ? Float(float(value)) : RoundToFloat<Float>(value, conversion.mode);
  if (sizeof(Float) > 2 || !conversion.saturatesFloats) return BitsOf(Float(rounded));
  constexpr float kMax = FormatOf<Float>::kMax;
  return BitsOf(Float(rounded == rounded ? std::clamp(rounded, -kMax, kMax) : 0.f));
}

// Only a 64-bit integer can be too long for a double.
uint64_t DoubleBits(Number value, RoundMode mode) {
  if (Number(double(value)) == value || value != value) return BitsOf(double(value));
  const int unit = std::ilogb(value) - (std::numeric_limits<double>::digits - 1);
  return BitsOf(double(std::scalbn(RoundToWhole(std::scalbn(value, -unit), mode), unit)));
}

uint64_t MinifloatBits(DType dtype, Number value, Conversion conversion) {
  const bool keepsNan = conversion.keepsNan && dtype != DType::kHiF8;
  if (value != value && conversion.saturatesFloats && !keepsNan) return 0;
  return RoundToMinifloat(dtype, double(value), conversion.mode, conversion.saturatesFloats);
}

// Near 1, hybrid rounding takes ties away from zero. Further out it is stochastic, and the source's last bits
// are the threshold.
RoundMode HybridMode(Number value, DType from, const void* src, size_t index) {
  const Number size = std::fabs(value);
  if (!(size > 0x1p-22L && size < 0x1p15L) || (size >= 0x1p-3L && size < 0x1p4L))
    return RoundMode::CAST_ROUND;
  const auto neighbour = [&](RoundMode mode) {
    return MinifloatValues(DType::kHiF8)[RoundToMinifloat(DType::kHiF8, double(size), mode, true)];
  };
  const Number low = neighbour(RoundMode::CAST_FLOOR), high = neighbour(RoundMode::CAST_CEIL);
  const Number threshold = from == DType::kF32 ? (Load<uint32_t>(src, index) & 0x3fff) / 0x1p14L
                                               : (Load<uint16_t>(src, index) & 1) / 2.L + .25L;
  if (size - low < threshold * (high - low)) return RoundMode::CAST_TRUNC;
  return value < 0 ? RoundMode::CAST_FLOOR : RoundMode::CAST_CEIL;
}

}  // namespace

Number LoadNumber(DType dtype, const void* elements, size_t index) {
  // clang-format off
  switch (dtype) {
    case DType::kI4:   return int8_t(Int4(LoadNibble(elements, index)));
    case DType::kI8:   return Load<int8_t>(elements, index);
    case DType::kI16:  return Load<int16_t>(elements, index);
    case DType::kU16:  return Load<uint16_t>(elements, index);
    case DType::kI32:  return Load<int32_t>(elements, index);
    case DType::kU32:  return Load<uint32_t>(elements, index);
    case DType::kI64:  return Load<int64_t>(elements, index);
    case DType::kU64:  return Load<uint64_t>(elements, index);
    case DType::kF16:  return float(Load<half>(elements, index));
    case DType::kBF16: return float(Load<bfloat16_t>(elements, index));
    case DType::kF32:  return Load<float>(elements, index);
    case DType::kF64:  return Load<double>(elements, index);
    default:           break;
  }
  // clang-format on
  const uint8_t code = IsHalfByte(dtype) ? LoadNibble(elements, index) : Load<uint8_t>(elements, index);
  return IsMinifloat(dtype) ? MinifloatValues(dtype)[code] : code;
}

void StoreNumber(DType dtype, void* elements, size_t index, Number value, Conversion conversion) {
  const uint64_t bits = dtype == DType::kF16    ? FloatBits<half>(value, conversion)
                        : dtype == DType::kBF16 ? FloatBits<bfloat16_t>(value, conversion)
                        : dtype == DType::kF32  ? FloatBits<float>(value, conversion)
                        : dtype == DType::kF64  ? DoubleBits(value, conversion.mode)
                        : IsMinifloat(dtype)    ? MinifloatBits(dtype, value, conversion)
                                                : IntegerBits(dtype, value, conversion);
  StoreBits(dtype, elements, index, bits);
}

void ConvertElement(DType to, void* dst, size_t dstIndex, DType from, const void* src, size_t srcIndex,
                    Conversion conversion) {
  const Number value = LoadNumber(from, src, srcIndex);
  if (conversion.mode == RoundMode::CAST_HYBRID) conversion.mode = HybridMode(value, from, src, srcIndex);
  StoreNumber(to, dst, dstIndex, value, conversion);
}

}  // namespace ascendtile
