// Cast on registers: the pairs of dtypes, their layouts, and their rounding.
#include "isa/dav3510/registers/casts.h"

#include "instructions/minifloats.h"
#include "isa/basic/vector/kernels.h"
#include "isa/dav3510/registers/shuffles.h"

namespace ascendtile::registers {
namespace {

using AscendC::Reg::MaskMergeMode;
using AscendC::Reg::SatMode;
using D = DType;

constexpr uint32_t kMostElements = kRegisterBytes / 2;

// Sets of rounding modes, a bit for each. A conversion that is exact ignores its mode.
constexpr uint8_t kNone = 1, kRint = 2, kAway = 0x10, kDirected = 0x3e, kOdd = 0x40, kHybrid = 0x80,
                  kExact = 0;
constexpr const char* kModeNames[] = {"CAST_NONE",  "CAST_RINT",  "CAST_FLOOR", "CAST_CEIL",
                                      "CAST_ROUND", "CAST_TRUNC", "CAST_ODD",   "CAST_HYBRID"};

struct Pairs {
  DType from;
  DTypes to;
  uint8_t modes;
  bool mayWrap = false;  // Whether the saturation mode applies.
};

// clang-format off
constexpr Pairs kPairs[] = {
    {D::kF32,    {D::kF16},                             kNone | kDirected | kOdd, true},
    {D::kF32,    {D::kBF16, D::kI16, D::kI32, D::kI64}, kDirected, true},
    {D::kF32,    {D::kF8E4M3, D::kF8E5M2},              kRint, true},
    {D::kF32,    {D::kHiF8},                            kAway | kHybrid, true},
    {D::kF16,    {D::kF32},                             kExact},
    {D::kF16,    {D::kI4, D::kI8, D::kU8},              kNone | kDirected, true},
    {D::kF16,    {D::kI16},                             kDirected, true},
    {D::kF16,    {D::kBF16, D::kI32},                   kDirected},
    {D::kF16,    {D::kHiF8},                            kAway | kHybrid, true},
    {D::kBF16,   {D::kF32, D::kF8E8M0},                 kExact},
    {D::kBF16,   {D::kF16, D::kI32},                    kDirected, true},
    {D::kBF16,   {D::kF4E2M1, D::kF4E1M2},              kDirected},
    {D::kI32,    {D::kF32},                             kNone | kDirected},
    {D::kI32,    {D::kU8, D::kI16, D::kU16, D::kI64},   kExact, true},
    {D::kU32,    {D::kU8, D::kI16, D::kU16},            kExact, true},
    {D::kI16,    {D::kF16},                             kNone | kDirected},
    {D::kI16,    {D::kI32, D::kU32, D::kF32},           kExact},
    {D::kI16,    {D::kI4, D::kU8},                      kExact, true},
    {D::kU16,    {D::kU8, D::kU32},                     kExact, true},
    {D::kI64,    {D::kF32},                             kDirected},
    {D::kI64,    {D::kI32},                             kExact, true},
    {D::kI8,     {D::kI16, D::kI32, D::kF16},           kExact},
    {D::kU8,     {D::kU16, D::kU32, D::kF16},           kExact},
    {D::kI4,     {D::kI16, D::kF16, D::kBF16},          kExact},
    {D::kHiF8,   {D::kF16, D::kF32},                    kExact},
    {D::kF8E4M3, {D::kF32},                             kExact},
    {D::kF8E5M2, {D::kF32},                             kExact},
    {D::kF8E8M0, {D::kBF16},                            kExact},
    {D::kF4E2M1, {D::kBF16},                            kExact},
    {D::kF4E1M2, {D::kBF16},                            kExact},
};
// clang-format on

// Calls `visit` with a value of the dtype, if it is one of the types. Returns whether it is.
template <typename... T, typename Visit>
bool WithType(DType dtype, Visit visit) {
  return ((dtype == kDTypeOf<T> && (visit(T()), true)) || ...);
}

template <typename Visit>
bool WithInteger(DType dtype, Visit visit) {
  return WithType<int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t>(dtype, visit);
}

template <typename Visit>
bool WithNumber(DType dtype, Visit visit) {
  return WithType<float, half, bfloat16_t, int8_t, uint8_t, int16_t, int32_t>(dtype, visit);
}

// The next two functions convert elements that lie side by side, and return false for a pair that they lack.
bool ConvertIntegers(DType to, uint8_t* dst, DType from, const uint8_t* src, uint32_t count, bool wraps) {
  using Longs = simd::Vector<int64_t>;
  constexpr uint32_t kStep = sizeof(Longs) / 8;
  Longs values[kMostElements / kStep];
  const auto load = [&](auto element) {
    using Narrow = simd::Vector<decltype(element), kStep>;
    for (uint32_t at = 0; at < count / kStep; ++at)
      values[at] = __builtin_convertvector(simd::LoadRaw<Narrow>(src + at * sizeof(Narrow)), Longs);
  };
  const auto store = [&](auto element) {
    using Limits = std::numeric_limits<decltype(element)>;
    using Narrow = simd::Vector<decltype(element), kStep>;
    for (uint32_t at = 0; at < count / kStep; ++at) {
      const Longs fitted =
          wraps ? values[at] : simd::Clamp(values[at], Longs{} + Limits::min(), Longs{} + Limits::max());
      simd::StoreRaw(dst + at * sizeof(Narrow), __builtin_convertvector(fitted, Narrow));
    }
  };
  return IsInteger(to) && WithInteger(from, load) && WithInteger(to, store);
}

bool ConvertThroughFloats(DType to, uint8_t* dst, DType from, const uint8_t* src, uint32_t count,
                          Conversion conversion) {
  const RoundMode mode = conversion.mode;
  if ((IsInteger(to) && conversion.wraps) || (from == DType::kI32 && mode > RoundMode::CAST_RINT))
    return false;
  Floats values[kMostElements / kLanes];
  const auto load = [&](auto element) {
    for (uint32_t at = 0; at < count / kLanes; ++at)
      values[at] = AsFloat<decltype(element)>::Load(src + at * kLanes * sizeof(element));
  };
  const auto store = [&](auto element) {
    using To = decltype(element);
    for (uint32_t at = 0; at < count / kLanes; ++at, dst += kLanes * sizeof(To)) {
      if constexpr (kIsNarrowFloat<To>) {
        const Floats value =
            conversion.saturatesFloats ? simd::Saturate(values[at], FormatOf<To>::kMax) : values[at];
        mode > RoundMode::CAST_RINT ? StoreDirected<To>(dst, value, mode) : AsFloat<To>::Store(dst, value);
      } else {
        AsFloat<To>::Store(dst, std::is_integral_v<To> ? RoundedToWhole(values[at], mode) : values[at]);
      }
    }
  };
  if (IsMinifloat(from) && !IsHalfByte(from)) {
    const float* const table = MinifloatValues(from);
    for (uint32_t at = 0; at < count; ++at) values[at / kLanes][at % kLanes] = table[src[at]];
    return WithNumber(to, store);
  }
  return WithNumber(from, load) && WithNumber(to, store);
}

// A scale is the exponent of a bfloat16, with no rounding.
void ConvertScales(DType to, uint8_t* dst, const uint8_t* src, uint32_t count) {
  for (uint32_t at = 0; at < count; ++at) {
    if (to == DType::kF8E8M0) {
      dst[at] = uint8_t(simd::LoadRaw<uint16_t>(src + 2 * at) >> 7);
    } else {
      simd::StoreRaw(dst + 2 * at, uint16_t(src[at] == 0xff ? 0x7fc0 : src[at] << 7));
    }
  }
}

void ConvertAll(DType to, uint8_t* dst, DType from, const uint8_t* src, uint32_t count,
                Conversion conversion) {
  if (to == DType::kF8E8M0 || from == DType::kF8E8M0) return ConvertScales(to, dst, src, count);
  if (ConvertIntegers(to, dst, from, src, count, conversion.wraps) ||
      ConvertThroughFloats(to, dst, from, src, count, conversion))
    return;
  for (uint32_t at = 0; at < count; ++at) ConvertElement(to, dst, at, from, src, at, conversion);
}

// Elements of 4 bits go in pairs, which makes their partners go in pairs too.
struct Layout {
  Layout(DType to, DType from) {
    const uint32_t together = IsHalfByte(to) || IsHalfByte(from) ? 2 : 1;
    dst = Bits(to) * together / 8, src = Bits(from) * together / 8, lane = std::max(dst, src);
  }
  uint32_t Places() const { return lane / std::min(dst, src); }

  uint32_t dst, src, lane;  // In bytes.
};

Conversion ConversionOf(const Operation& op, DType to, DType from, const CastTrait& trait) {
  const Pairs* pairs = std::find_if(std::begin(kPairs), std::end(kPairs),
                                    [&](const Pairs& row) { return row.from == from && row.to.Has(to); });
  if (pairs == std::end(kPairs)) op.RefusePair(to, from);
  const RoundMode mode = pairs->modes == kExact ? RoundMode::CAST_RINT : trait.roundMode;
  if (pairs->modes != kExact && (mode > RoundMode::CAST_HYBRID || !(pairs->modes >> int(mode) & 1))) {
    op.Refuse(Format("from %s to %s does not have this rounding mode", Name(from), Name(to)),
              Format("use %s", kModeNames[__builtin_ctz(pairs->modes)]));
  }
  const Registers& control = op.registers();
  const bool saturates = control.saturatesByCall ? trait.satMode == SatMode::SAT
                         : IsInteger(to)         ? control.saturateCasts
                                                 : control.saturateFloats;
  return {mode, pairs->mayWrap && !saturates, pairs->mayWrap && saturates, !control.saturateFloat8Nans};
}

}  // namespace

Register Converted(const Operation& op, DType to, DType from, const Register& src, const Mask& mask,
                   uint32_t place, Conversion conversion) {
  const Layout layout(to, from);
  const uint32_t srcAt = layout.src < layout.lane ? place * layout.src : 0,
                 dstAt = layout.dst < layout.lane ? place * layout.dst : 0;
  Register result, spare[2];
  const uint8_t* packed = src.bytes;
  for (uint32_t width = layout.src, round = 0; width < layout.lane; width *= 2, packed = spare[round++].bytes)
    DeinterleaveBytes(spare[round].bytes, packed, kZeros.bytes, layout.src, place >> round & 1);
  std::memset(result.bytes, 0, kRegisterBytes);
  ConvertAll(to, result.bytes, from, packed, kRegisterBytes * 8 / std::max(Bits(to), Bits(from)), conversion);
  for (uint32_t width = layout.dst; width < layout.lane; width *= 2) {
    const bool isOdd = dstAt & width;
    spare[0] = result;
    InterleaveBytes(result.bytes, isOdd ? kZeros.bytes : spare[0].bytes,
                    isOdd ? spare[0].bytes : kZeros.bytes, width, false);
  }
  const ByteSet firsts = ByteSet::Firsts(layout.lane), active = BitsOf(mask) >> srcAt & firsts;
  const ByteSet results = active.Lanes(layout.dst) << dstAt;
  Blend(result.bytes, result.bytes, kZeros.bytes, results);
  result.source = !op.isFollowed()
                      ? kConstant
                      : op.function.Derive(
                            {{src.source, layout.lane, results, active.Lanes(layout.src) << srcAt},
                             {mask.source, layout.lane, firsts.Lanes(layout.dst) << dstAt, firsts << srcAt}});
  return result;
}

void Convert(const Caller& caller, Vector dst, Vector src, const Mask& mask, const CastTrait& trait) {
  const Operation op(caller, RegisterWork::kConversion, dst.dtype);
  const Conversion conversion = ConversionOf(op, dst.dtype, src.dtype, trait);
  const bool merges = trait.mrgMode == MaskMergeMode::MERGING, isSplit = dst.count > 1 || src.count > 1;
  op.RequireType(dst, {dst.dtype}), op.RequireType(src, {src.dtype});
  const uint32_t places = isSplit ? 1 : Layout(dst.dtype, src.dtype).Places(),
                 place = places > 1 ? uint32_t(trait.layoutMode) : 0;
  if (place >= places)
    op.Refuse(Format("from %s to %s needs a layout from ZERO to %s", Name(src.dtype), Name(dst.dtype),
                     places == 2 ? "ONE" : "THREE"));
  if (merges && (place || IsHalfByte(dst.dtype) || IsHalfByte(src.dtype)))
    op.Refuse("has the MERGING mode only with the layout ZERO, and not for 4-bit types");
  if (op.skips()) return;
  Register results[2];
  if (isSplit) {
    Register halves[2];
    for (const bool second : {false, true})
      halves[second] = Converted(op, dst.dtype, src.dtype, HalfOf(op, src, 4, second),
                                 HalfOf(op, mask, 4, second), 0, conversion);
    Join(op, {results, dst.dtype, dst.count}, halves, 4);
  } else {
    results[0] = Converted(op, dst.dtype, src.dtype, *src.parts, mask, place, conversion);
  }
  for (int part = 0; part < dst.count; ++part)
    op.Commit(dst.parts[part], results[part], merges ? mask : kAllLanes, WidthOf(dst), merges);
}

}  // namespace ascendtile::registers
