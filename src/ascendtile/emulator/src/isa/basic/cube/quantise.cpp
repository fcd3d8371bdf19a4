#include "isa/basic/cube/quantise.h"

#include "instructions/conversions.h"
#include "instructions/simd.h"

namespace ascendtile {
namespace {

using simd::Clamp;
using simd::Floats;
using simd::Ints;
using simd::kLanes;
using simd::LoadRaw;

Floats Scale(Floats values, const Scales& scales, uint32_t col) {
  return values * LoadRaw<Floats>(scales.factor + col);
}

Floats Scale(Ints values, const Scales& scales, uint32_t col) {
  const Ints shift = LoadRaw<Ints>(scales.shift + col);
  const Ints shifted = shift != 0 ? Clamp(values >> shift, Ints{} + INT16_MIN, Ints{} + INT16_MAX) : values;
  return Scale(__builtin_convertvector(shifted, Floats), scales, col);
}

// Rounds into nine bits, adds the offset, and saturates again. NaN becomes 0.
void StoreBytes(uint8_t* to, Floats values, const Scales& scales, uint32_t col) {
  constexpr float kRounder = 0x1.8p23f;  // Floats of this size are whole numbers.
  const Floats bounded = Clamp(values == values ? values : Floats{}, simd::Splat(-256), simd::Splat(255));
  const Ints whole = __builtin_convertvector(bounded + kRounder - kRounder, Ints);
  const Ints lowest = LoadRaw<Ints>(scales.lowest + col);
  const Ints bytes = Clamp(whole + LoadRaw<Ints>(scales.offset + col), lowest, lowest + 255);
  simd::StoreRaw(to, __builtin_convertvector(bytes, simd::Vector<uint8_t, kLanes>));
}

template <typename To>
void StoreFloats(uint8_t* to, Floats values, bool saturates) {
  simd::Element<To>::Store(to, saturates ? simd::Saturate(values, FormatOf<To>::kMax) : values);
}

template <typename To, typename From, bool isScaled = std::is_integral_v<From>>
void ConvertRow(uint8_t* to, ResultRow row, const Scales& scales) {
  using Values = simd::Vector<From>;
  for (uint32_t col = 0; col < row.panels * kPanelCols; col += kLanes, to += kLanes * sizeof(To)) {
    Values values = LoadRaw<Values>(row.first + col / kPanelCols * row.panelStride + col % kPanelCols * 4);
    if (row.relu) values = values < 0 ? Values{} : values;
    if constexpr (sizeof(To) == 1) {
      StoreBytes(to, Scale(values, scales, col & scales.colMask), scales, col & scales.colMask);
    } else if constexpr (std::is_integral_v<To>) {
      simd::StoreRaw(to, values);
    } else if constexpr (isScaled) {
      StoreFloats<To>(to, Scale(values, scales, col & scales.colMask), row.saturates);
    } else {
      StoreFloats<To>(to, values, row.saturates);
    }
  }
}

template <DType to, RoundMode mode>
void ConvertToMinifloats(uint8_t* bytes, ResultRow row, const Scales& scales) {
  alignas(64) float values[kPanelCols];
  for (uint32_t col = 0; col < row.panels * kPanelCols; ++col) {
    if (col % kPanelCols == 0)
      std::memcpy(values, row.first + col / kPanelCols * row.panelStride, sizeof(values));
    const float sum = values[col % kPanelCols];
    const float scaled = (row.relu && sum < 0 ? 0 : sum) * scales.factor[col & scales.colMask];
    ConvertElement(to, bytes, col, DType::kF32, &scaled, 0, {mode, false, row.saturates, row.keepsNan});
  }
}

struct Quantiser {
  DType from, to;
  QuantMode_t mode, columnMode;
  const char* modeNames;  // The first row for a pair of dtypes has them.
  RowConverter convert;
};

// The scale word, not the destination's type, says whether bytes are signed.
constexpr Quantiser kQuantisers[] = {
    {DType::kF32, DType::kF32, NoQuant, NoQuant, "NoQuant", ConvertRow<float, float>},
    {DType::kF32, DType::kF16, F322F16, F322F16, "F322F16", ConvertRow<half, float>},
    {DType::kF32, DType::kBF16, F322BF16, F322BF16, "F322BF16", ConvertRow<bfloat16_t, float>},
    {DType::kF32, DType::kI8, QF322B8_PRE, VQF322B8_PRE, "QF322B8_PRE or VQF322B8_PRE",
     ConvertRow<int8_t, float>},
    {DType::kI32, DType::kI32, NoQuant, NoQuant, "NoQuant", ConvertRow<int32_t, int32_t>},
    {DType::kI32, DType::kF16, DEQF16, VDEQF16, "DEQF16 or VDEQF16", ConvertRow<half, int32_t>},
    {DType::kI32, DType::kI8, REQ8, VREQ8, "REQ8 or VREQ8", ConvertRow<int8_t, int32_t>},
    {DType::kI32, DType::kBF16, QS322BF16_PRE, VQS322BF16_PRE, "QS322BF16_PRE or VQS322BF16_PRE",
     ConvertRow<bfloat16_t, int32_t>},
    {DType::kF32, DType::kF32, QF322F32_PRE, VQF322F32_PRE, "", ConvertRow<float, float, true>},
    {DType::kF32, DType::kF16, QF322F16_PRE, VQF322F16_PRE, "", ConvertRow<half, float, true>},
    {DType::kF32, DType::kBF16, QF322BF16_PRE, VQF322BF16_PRE, "", ConvertRow<bfloat16_t, float, true>},
    {DType::kF32, DType::kF8E4M3, QF322FP8_PRE, VQF322FP8_PRE, "QF322FP8_PRE or VQF322FP8_PRE",
     ConvertToMinifloats<DType::kF8E4M3, RoundMode::CAST_RINT>},
    {DType::kF32, DType::kHiF8, QF322HIF8_PRE, VQF322HIF8_PRE, "QF322HIF8_PRE or VQF322HIF8_PRE",
     ConvertToMinifloats<DType::kHiF8, RoundMode::CAST_ROUND>},
    {DType::kF32, DType::kHiF8, QF322HIF8_PRE_HYBRID, VQF322HIF8_PRE_HYBRID, "",
     ConvertToMinifloats<DType::kHiF8, RoundMode::CAST_HYBRID>},
};

}  // namespace

// Bits 13 to 31 are those of a float; 32 to 35 a shift less one, which bit 36 turns on; 37 to 45 a signed
// offset; and 46 asks for signed bytes.
void Scales::Decode(const uint8_t* words, uint32_t count, bool shifts) {
  colMask = count == 1 ? 0 : kMaxScaledCols - 1;
  for (uint32_t col = 0; col < RoundUp(count, kPanelCols); ++col) {
    const uint64_t word = LoadRaw<uint64_t>(words + std::min(col, count - 1) * sizeof(uint64_t));
    factor[col] = BitCast<float>(uint32_t(word) & 0xffffe000);
    shift[col] = shifts && word >> 36 & 1 ? (word >> 32 & 15) + 1 : 0;
    offset[col] = int64_t(word << 18) >> 55;
    lowest[col] = word >> 46 & 1 ? INT8_MIN : 0;
  }
}

RowConverter ConverterFor(Call& call, DType to, DType from, QuantMode_t mode) {
  const Quantiser* first = nullptr;
  for (const Quantiser& quantiser : kQuantisers) {
    if (quantiser.from != from || quantiser.to != (to == DType::kU8 ? DType::kI8 : to)) continue;
    call.RequireTypes({from, to});
    if (!first) first = &quantiser;
    if (mode != quantiser.mode && mode != quantiser.columnMode) continue;
    if (mode >= QF322F16_PRE) call.RequireForm("Fixpipe that scales floats");
    return quantiser.convert;
  }
  if (!first) call.RefuseTypes({from, to});
  call.Refuse(Format("cannot convert %s to %s with this quantPre", Name(from), Name(to)),
              Format("set quantPre to %s", first->modeNames));
}

}  // namespace ascendtile
