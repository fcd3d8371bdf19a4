// Cast: the kernels for the common pairs of types.
#include "ascendtile/vector/cast.h"

#include "ascendtile/vector/scalar_operands.h"
#include "isa/basic/vector/any_dtype.h"
#include "isa/basic/vector/cast_modes.h"
#include "isa/basic/vector/kernels.h"

namespace ascendtile {

// Two to a byte, the first in the low half.
template <>
struct AsFloat<int4b_t, false> {
  static constexpr size_t kBits = 4;
  static Floats Load(const uint8_t* from) {
    Ints values{};
    for (int lane = 0; lane < kLanes; ++lane)
      values[lane] = int8_t(from[lane / 2] << (lane % 2 ? 0 : 4)) >> 4;
    return __builtin_convertvector(values, Floats);
  }
  static void Store(uint8_t* to, Floats whole) { StoreLowBits(to, Clamped(ToInts(whole), -8, 7)); }
  static void StoreLowBits(uint8_t* to, Ints values) {
    for (int lane = 0; lane < kLanes; lane += 2)
      to[lane / 2] = uint8_t((values[lane] & 15) | values[lane + 1] << 4);
  }
};

namespace {

// What a kernel gets as its scalar.
struct Rounding {
  RoundMode mode;
  bool wraps;  // An integer that does not fit keeps its low bits.
  half scale;
};

template <typename T>
constexpr bool kIsInteger = std::is_integral_v<T> || std::is_same_v<T, int4b_t>;

template <typename To, typename From>
To ConvertOne(From value, Rounding rounding) {
  if constexpr (std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    const int64_t whole =
        std::is_integral_v<From> ? int64_t(value) : RoundToInteger<int64_t>(float(value), rounding.mode);
    return To(rounding.wraps ? whole : std::clamp<int64_t>(whole, Limits::min(), Limits::max()));
  } else {
    return rounding.mode <= RoundMode::CAST_RINT
               ? To(value)
               : RoundToFloat<To>(static_cast<long double>(value), rounding.mode);
  }
}

// For the rare cases, and the values that a float does not hold.
template <typename To, typename From>
void ConvertSingly(const Tile& tile) {
  const auto rounding = simd::LoadRaw<Rounding>(&tile.scalar);
  ForEachStep<8 * sizeof(To), 8 * sizeof(From), 1>(
      tile, [=](uint8_t* dst, const uint8_t* src, const uint8_t*) {
        simd::StoreRaw(dst, ConvertOne<To>(simd::LoadRaw<From>(src), rounding));
      });
}

template <typename To, typename From>
void ConvertThroughFloat(const Tile& tile) {
  using Out = AsFloat<To>;
  const auto rounding = simd::LoadRaw<Rounding>(&tile.scalar);
  const RoundMode mode = rounding.mode;
  const auto forEach = [&](auto store) {
    ForEachStep<Out::kBits, AsFloat<From>::kBits, kLanes>(
        tile,
        [=](uint8_t* dst, const uint8_t* src, const uint8_t*) { store(dst, AsFloat<From>::Load(src)); });
  };
  if constexpr (std::is_same_v<To, int4b_t>) {
    if (rounding.wraps)
      return forEach(
          [=](uint8_t* dst, Floats x) { Out::StoreLowBits(dst, ToInts(RoundedToWhole(x, mode))); });
  } else if constexpr (std::is_integral_v<To>) {
    if (rounding.wraps) return ConvertSingly<To, From>(tile);
  } else if constexpr (std::is_same_v<From, int32_t>) {
    if (mode > RoundMode::CAST_RINT) return ConvertSingly<To, From>(tile);
  } else if constexpr (kIsNarrowFloat<To> && AsFloat<From>::kBits >= 16) {
    if (mode > RoundMode::CAST_RINT)
      return forEach([=](uint8_t* dst, Floats x) { StoreDirected<To>(dst, x, mode); });
  }
  // From float to float, Cast rounds to a whole number.
  constexpr bool kWhole = kIsInteger<To> || std::is_same_v<To, From>;
  forEach([=](uint8_t* dst, Floats x) { Out::Store(dst, kWhole ? RoundedToWhole(x, mode) : x); });
}

void ConvertScaled(const Tile& tile) {
  const float scale = simd::LoadRaw<Rounding>(&tile.scalar).scale;
  ForEachStep<16, 32, kLanes>(tile, [=](uint8_t* dst, const uint8_t* src, const uint8_t*) {
    Native<half>::Store(dst, AsFloat<int32_t>::Load(src) * scale);
  });
}

// A pair that has a kernel of its own.
struct Pair {
  DType from, to;
  Kernel kernel;
};

template <typename From, typename To>
constexpr Pair MakePair() {
  if constexpr (sizeof(From) == 8 || sizeof(To) == 8 || (kIsInteger<From> && kIsInteger<To>)) {
    return {kDTypeOf<From>, kDTypeOf<To>, ConvertSingly<To, From>};
  } else {
    return {kDTypeOf<From>, kDTypeOf<To>, ConvertThroughFloat<To, From>};
  }
}

constexpr Pair kPairs[] = {
    MakePair<float, half>(),
    MakePair<half, float>(),
    MakePair<float, bfloat16_t>(),
    MakePair<bfloat16_t, float>(),
    MakePair<float, float>(),
    MakePair<float, int16_t>(),
    MakePair<float, int32_t>(),
    MakePair<float, int64_t>(),
    MakePair<half, int4b_t>(),
    MakePair<half, int8_t>(),
    MakePair<half, uint8_t>(),
    MakePair<half, int16_t>(),
    MakePair<half, int32_t>(),
    MakePair<bfloat16_t, int32_t>(),
    MakePair<int4b_t, half>(),
    MakePair<int8_t, half>(),
    MakePair<uint8_t, half>(),
    MakePair<int16_t, half>(),
    MakePair<int16_t, float>(),
    MakePair<int32_t, float>(),
    MakePair<int32_t, int16_t>(),
    MakePair<int32_t, int64_t>(),
    MakePair<int64_t, int32_t>(),
    MakePair<int64_t, float>(),
    {DType::kI32, DType::kF16, ConvertScaled},  // The mode is ignored.
};

Kernel FindKernel(DType from, DType to) {
  for (const Pair& pair : kPairs) {
    if (pair.from == from && pair.to == to) return pair.kernel;
  }
  return ConvertAny;
}

void IssueAny(Call& call, const Operand& dst, const Operand& src, Conversion conversion,
              const Repeats& repeats) {
  LanewiseOp op{ConvertAny};
  op.variant = {{}, src.dtype, dst.dtype, false, false, conversion};
  IssueLanewise(call, op, dst, &src, nullptr, repeats);
}

void RequireWholeBytes(Call& call, const Repeats& repeats) {
  const Lanes lanes = Cover(call, repeats.mask, 1, kMaxLanes).lanes;
  for (const uint64_t word : lanes.last.words) {
    if ((word ^ word >> 1) & 0x5555555555555555)
      call.Refuse("takes 4-bit elements in pairs that fill a byte", "use an even count or mask");
  }
}

}  // namespace

void Convert(const Operand& dst, const Operand& src, RoundMode mode, const Repeats& repeats, Site site) {
  Call call("Cast", PIPE_V, site);
  if (!BeginVectorCall(call, {&dst, &src})) return;
  RequireConversion(call, src.dtype, dst.dtype, mode, true);
  const Kernel kernel = FindKernel(src.dtype, dst.dtype);
  if (IsHalfByte(src.dtype) || IsHalfByte(dst.dtype)) RequireWholeBytes(call, repeats);
  const Registers& registers = RegistersOf(call.core);
  // Where CTRL leaves the choice to each instruction, those of this call saturate.
  const Conversion conversion{mode, !registers.saturateCasts && !registers.saturatesByCall,
                              registers.saturateFloats || registers.saturatesByCall,
                              !registers.saturateFloat8Nans};
  if (kernel == ConvertAny) return IssueAny(call, dst, src, conversion, repeats);
  const uint64_t scale = kernel == ConvertScaled ? ReadDequantRegister(call) : 0;
  LanewiseOp op{kernel, BitsOf(Rounding{mode, conversion.wraps, simd::LoadRaw<half>(&scale)})};
  op.saturates = Saturates(call.core, dst.dtype) ||
                 (registers.saturatesByCall && (dst.dtype == DType::kF16 || dst.dtype == DType::kBF16));
  IssueLanewise(call, op, dst, &src, nullptr, repeats);
}

void RoundToWholeNumbers(const Operand& dst, const Operand& src, RoundMode mode, int64_t count, Site site) {
  Call call(VectorOpcode("Truncate", VectorRate::kPlain, kFloatTypes | DTypes{DType::kBF16}), site);
  if (!BeginVectorCall(call, {&dst, &src})) return;
  call.RequireType(dst);
  call.RequireRange("rounding mode", int(mode), int(RoundMode::CAST_RINT), int(RoundMode::CAST_TRUNC));
  IssueAny(call, dst, src, {mode}, Repeats(count));
}

}  // namespace ascendtile
