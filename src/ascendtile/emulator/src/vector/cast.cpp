// Cast: the pairs of types that the chip converts, and the rounding modes of each.
#include "instructions/rounding.h"
#include "instructions/simd.h"
#include "vector/lanes.h"

namespace ascendtile {
namespace {

template <typename To, typename From>
To ConvertOne(From value, RoundMode mode) {
  const bool nearest = mode <= RoundMode::CAST_RINT;
  if constexpr (std::is_integral_v<To> && std::is_integral_v<From>) {
    return To(std::clamp<int64_t>(value, std::numeric_limits<To>::min(), std::numeric_limits<To>::max()));
  } else if constexpr (std::is_integral_v<To>) {
    return RoundToInteger<To>(float(value), mode);
  } else if constexpr (std::is_same_v<To, From>) {
    return RoundToWhole(value, mode);  // From float to float, Cast rounds to a whole number.
  } else if constexpr (std::is_same_v<From, int64_t>) {
    return nearest ? To(value) : RoundToFloat<To>(static_cast<long double>(value), mode);
  } else {
    return nearest ? To(float(value)) : RoundToFloat<To>(double(value), mode);
  }
}

template <typename To, typename From>
void Span(uint8_t* dst, const uint8_t* src, const uint8_t*, uint64_t scalar, size_t count) {
  const RoundMode mode = RoundMode(scalar);
  if constexpr (!std::is_integral_v<To> && !std::is_integral_v<From> && !std::is_same_v<To, From>) {
    if (mode <= RoundMode::CAST_RINT) return simd::ConvertFloats<To, From>(dst, src, count);
  }
  for (size_t at = 0; at < count; ++at) {
    simd::StoreRaw(dst + at * sizeof(To), ConvertOne<To>(simd::LoadRaw<From>(src + at * sizeof(From)), mode));
  }
}

void DequantSpan(uint8_t* dst, const uint8_t* src, const uint8_t*, uint64_t scalar, size_t count) {
  const float scale = simd::LoadRaw<float>(&scalar);
  for (size_t at = 0; at < count; ++at)
    simd::StoreRaw(dst + at * 2, half(float(simd::LoadRaw<int32_t>(src + at * 4)) * scale));
}

// Sets of rounding modes, a bit for each.
constexpr uint8_t kNone = 1, kDirected = 0x3e, kOdd = 0x40;
constexpr const char* kModeNames[] = {"CAST_NONE",  "CAST_RINT",  "CAST_FLOOR", "CAST_CEIL",
                                      "CAST_ROUND", "CAST_TRUNC", "CAST_ODD"};

struct Pair {
  DType from, to;
  uint8_t modes;
  SpanKernel kernel;
};

template <typename From, typename To>
constexpr Pair MakePair(uint8_t modes) {
  return {kDTypeOf<From>, kDTypeOf<To>, modes, Span<To, From>};
}

constexpr Pair kPairs[] = {
    MakePair<float, half>(kNone | kDirected | kOdd),
    MakePair<half, float>(kNone),
    MakePair<float, bfloat16_t>(kDirected),
    MakePair<bfloat16_t, float>(kNone),
    MakePair<float, float>(kDirected),
    MakePair<float, int16_t>(kDirected),
    MakePair<float, int32_t>(kDirected),
    MakePair<float, int64_t>(kDirected),
    MakePair<half, int8_t>(kNone | kDirected),
    MakePair<half, uint8_t>(kNone | kDirected),
    MakePair<half, int16_t>(kDirected),
    MakePair<half, int32_t>(kDirected),
    MakePair<bfloat16_t, int32_t>(kDirected),
    MakePair<int8_t, half>(kNone),
    MakePair<uint8_t, half>(kNone),
    MakePair<int16_t, half>(kNone | kDirected),
    MakePair<int16_t, float>(kNone),
    MakePair<int32_t, float>(kNone | kDirected),
    MakePair<int32_t, int16_t>(kNone),
    MakePair<int32_t, int64_t>(kNone),
    MakePair<int64_t, int32_t>(kNone),
    MakePair<int64_t, float>(kDirected),
    {DType::kI32, DType::kF16, kNone | kDirected | kOdd, DequantSpan},  // The mode is ignored.
};

}  // namespace

void SetDequantScale(half scale) { Core::Current().registers.dequantScale = scale; }

void Convert(const Operand& dst, const Operand& src, RoundMode mode, const Repeats& repeats, Site site) {
  Call call("Cast", PIPE_V, site);
  if (!call.Serves(Space::kUb)) return;
  const Pair* pair = std::find_if(std::begin(kPairs), std::end(kPairs),
                                  [&](const Pair& p) { return p.from == src.dtype && p.to == dst.dtype; });
  if (pair == std::end(kPairs))
    call.Refuse(Format("cannot convert %s to %s on this chip", Name(src.dtype), Name(dst.dtype)));
  call.RequireRange("rounding mode", int(mode), 0, int(RoundMode::CAST_ODD));
  if (!(pair->modes >> int(mode) & 1)) {
    call.Refuse(
        Format("from %s to %s has no mode %s", Name(src.dtype), Name(dst.dtype), kModeNames[int(mode)]),
        Format("use %s", kModeNames[__builtin_ctz(pair->modes)]));
  }
  const uint64_t scalar =
      pair->kernel == DequantSpan ? BitsOf(call.core.registers.dequantScale) : uint64_t(mode);
  IssueLanewise(call, {pair->kernel, scalar, Mode::kWrite}, dst, &src, nullptr, repeats);
}

}  // namespace ascendtile
