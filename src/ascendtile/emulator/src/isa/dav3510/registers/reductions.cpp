// The calls that combine the lanes of a register: sums, extremes and histograms.
#include "isa/basic/vector/kernels.h"
#include "isa/dav3510/registers/shuffles.h"

namespace ascendtile::registers {
namespace {

// The lanes of a vector as numbers, with what each of its groups reduces to.
template <typename Value>
struct Lanes {
  static constexpr uint32_t kMost = kRegisterBytes / 2;

  // Adds neighbours until one sum is left of each group. `round(values, count)` rounds each level.
  template <typename Round>
  void Sum(uint32_t perGroup, Round round) {
    for (uint32_t lane = 0; lane < count; ++lane) values[lane] = active[lane * width] ? values[lane] : 0;
    for (uint32_t left = count; perGroup > 1; perGroup /= 2) {
      left /= 2;
      for (uint32_t lane = 0; lane < left; ++lane) values[lane] = values[2 * lane] + values[2 * lane + 1];
      round(values, left);
    }
  }

  // Returns the place in its group of the last group's extreme. A NaN beats every number, and -0 is below 0.
  uint32_t FindExtremes(uint32_t perGroup, bool greatest, Value none) {
    const auto isBelow = [](Value a, Value b) {
      return a < b || (a == 0 && b == 0 && std::signbit(float(a)) && !std::signbit(float(b)));
    };
    uint32_t best = 0;
    for (uint32_t first = 0; first < count; first += perGroup) {
      bool isFound = false;
      best = first;
      for (uint32_t lane = first; lane < first + perGroup; ++lane) {
        if (!active[lane * width]) continue;
        const Value value = values[lane], known = values[best];
        if (!isFound || (known == known &&
                         (value != value || (greatest ? isBelow(known, value) : isBelow(value, known)))))
          best = lane;
        isFound = true;
      }
      values[first / perGroup] = isFound ? values[best] : none;
    }
    return best % perGroup;
  }

  uint32_t count, width;
  ByteSet active;
  Value values[kMost];
};

struct Reduction {
  ReduceType type;
  uint32_t perGroup, groups;
  DType to;
};

// Each of the next two functions writes the results side by side, and returns the place of the extreme.
uint32_t ReduceFloats(const Operation& op, const Reduction& reduction, uint8_t* dst, Vector src,
                      const ByteSet& active) {
  const bool isHalf = src.dtype == DType::kF16, saturates = isHalf && op.registers().saturateFloats;
  Lanes<float> lanes;
  lanes.width = WidthOf(src), lanes.count = kRegisterBytes / lanes.width, lanes.active = active;
  uint8_t* const floats = reinterpret_cast<uint8_t*>(lanes.values);
  isHalf ? simd::ConvertFloats<float, half>(floats, src.parts->bytes, lanes.count)
         : void(std::memcpy(floats, src.parts->bytes, kRegisterBytes));
  const auto round = [&](float* values, uint32_t count) {
    for (uint32_t lane = 0; isHalf && lane < count; lane += kLanes) {
      const Floats exact = simd::LoadRaw<Floats>(values + lane);
      simd::StoreRaw(values + lane,
                     Native<half>::Rounded(saturates ? simd::Saturate(exact, FormatOf<half>::kMax) : exact));
    }
  };
  uint32_t place = 0;
  if (reduction.type == ReduceType::SUM) {
    lanes.Sum(reduction.perGroup, round);
  } else {
    const bool greatest = reduction.type == ReduceType::MAX;
    place = lanes.FindExtremes(reduction.perGroup, greatest, greatest ? -INFINITY : INFINITY);
    round(lanes.values, reduction.groups);
  }
  isHalf ? simd::ConvertFloats<half, float>(dst, floats, reduction.groups)
         : void(std::memcpy(dst, floats, 4 * reduction.groups));
  return place;
}

uint32_t ReduceIntegers(const Reduction& reduction, uint8_t* dst, Vector src, const ByteSet& active) {
  const uint32_t width = WidthOf(src), bits = Bits(src.dtype), resultBytes = Bytes(reduction.to);
  Lanes<__int128> lanes;
  lanes.width = width, lanes.count = kRegisterBytes / width, lanes.active = active;
  const __int128 sign = IsSigned(src.dtype) ? __int128(1) << (bits - 1) : 0;
  for (uint32_t lane = 0; lane < lanes.count; ++lane) {
    uint64_t value = 0;
    for (int part = 0; part < src.count; ++part)
      std::memcpy(reinterpret_cast<uint8_t*>(&value) + part * width, src.parts[part].bytes + lane * width,
                  width);
    lanes.values[lane] = (value ^ sign) - sign;
  }
  uint32_t place = 0;
  if (reduction.type == ReduceType::SUM) {
    lanes.Sum(reduction.perGroup, [](__int128*, uint32_t) {});
  } else {
    const bool greatest = reduction.type == ReduceType::MAX;
    place = lanes.FindExtremes(reduction.perGroup, greatest, (greatest ? 0 : LowBits(bits)) - sign);
  }
  for (uint32_t group = 0; group < reduction.groups; ++group)
    std::memcpy(dst + group * resultBytes, &lanes.values[group], resultBytes);
  return place;
}

void CheckTypes(const Operation& op, ReduceType type, uint32_t groupBytes, Vector dst, Vector src) {
  const bool isWhole = groupBytes == kRegisterBytes;
  op.RequireType(src, kFloatTypes | (groupBytes >= kBlockBytes ? kWordTypes : DTypes{}) |
                          (isWhole ? kLongTypes : DTypes{}));
  const bool mayWiden = type == ReduceType::SUM && IsInteger(src.dtype) && Bits(src.dtype) == 16;
  const bool fits = dst.dtype == src.dtype ? !(mayWiden && isWhole)
                                           : mayWiden && dst.dtype == IntegerOf(32, IsSigned(src.dtype));
  if (!fits || dst.count != src.count) op.RefusePair(dst.dtype, src.dtype);
  if (type == ReduceType::NONE) op.Refuse("needs the type SUM, MAX or MIN");
}

Source SourceOf(const Operation& op, uint32_t groupBytes, uint32_t resultBytes, Vector src,
                const Mask& mask) {
  const uint32_t width = WidthOf(src);
  const ByteSet active = BitsOf(mask).Lanes(width),
                to = groupBytes == kRegisterBytes ? ByteSet::Prefix(resultBytes) : ByteSet::All();
  const Source groups =
      op.function.Derive({{src.parts[0].source, groupBytes, to, active},
                          {src.count > 1 ? src.parts[1].source : kConstant, groupBytes, to, active},
                          {mask.source, groupBytes, to, ByteSet::Firsts(width)}});
  if (groupBytes == kRegisterBytes) return groups;
  const ByteMap firsts = MapOf([&](uint32_t byte) {
    const uint32_t first = byte / resultBytes * groupBytes;
    return first < kRegisterBytes ? int(first) : -1;
  });
  return op.function.Derive({Through(op, groups, firsts)});
}

}  // namespace

void Reduce(const Caller& caller, ReduceType type, uint32_t groupBytes, Vector dst, Vector src,
            const Mask& mask, bool merges) {
  const Operation op(caller, RegisterWork::kReduction, src.dtype);
  CheckTypes(op, type, groupBytes, dst, src);
  if (merges) op.Refuse("has no MERGING mode");
  if (op.skips()) return;
  const Reduction reduction{type, groupBytes / WidthOf(src), kRegisterBytes / groupBytes, dst.dtype};
  Register halves[2] = {kZeros, kZeros};
  uint8_t* const results = halves[0].bytes;
  const uint32_t place = IsInteger(src.dtype) ? ReduceIntegers(reduction, results, src, BitsOf(mask))
                                              : ReduceFloats(op, reduction, results, src, BitsOf(mask));
  // The place of a whole register's extreme follows it, as an integer.
  const uint32_t size = Bytes(dst.dtype);
  const bool hasPlace = type != ReduceType::SUM && reduction.groups == 1;
  if (hasPlace) results[size] = uint8_t(place);
  if (op.isFollowed()) halves[0].source = SourceOf(op, groupBytes, hasPlace ? 2 * size : size, src, mask);
  dst.count > 1 ? Join(op, dst, halves, 4) : void(*dst.parts = halves[0]);
}

void CountValues(const Caller& caller, Vector dst, Vector src, const Mask& mask, bool high,
                 bool accumulates) {
  const Operation op(caller, RegisterWork::kReduction, src.dtype);
  if (dst.dtype != DType::kU16 || src.dtype != DType::kU8) op.RefusePair(dst.dtype, src.dtype);
  constexpr uint32_t kValues = 256, kBins = kRegisterBytes / 2;
  const ByteSet active = BitsOf(mask), all = ByteSet::All();
  uint16_t counts[kValues] = {};
  for (uint32_t lane = 0; lane < kRegisterBytes; ++lane) counts[src.parts->bytes[lane]] += active[lane];
  for (uint32_t value = 1; accumulates && value < kValues; ++value) counts[value] += counts[value - 1];
  uint8_t* const bins = dst.parts->bytes;
  for (uint32_t bin = 0; bin < kBins; ++bin)
    simd::StoreRaw(bins + 2 * bin,
                   uint16_t(simd::LoadRaw<uint16_t>(bins + 2 * bin) + counts[high * kBins + bin]));
  if (!op.isFollowed()) return;
  dst.parts->source = op.function.Derive({InLanes(dst.parts->source, 2, all),
                                          {src.parts->source, kRegisterBytes, all, active},
                                          {mask.source, kRegisterBytes, all, all}});
}

}  // namespace ascendtile::registers
