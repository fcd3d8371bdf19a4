#include "isa/dav3510/registers/shuffles.h"

#include "instructions/simd.h"

namespace ascendtile::registers {
namespace {

constexpr uint32_t kHalf = kRegisterBytes / 2;

// A pair of lanes is one lane of twice the width.
template <typename Lane, typename Pair>
struct Pairs {
  using Wide = simd::Vector<Pair>;
  using Narrow = simd::Vector<Lane, sizeof(Wide) / sizeof(Pair)>;
  static constexpr int kBits = 8 * sizeof(Lane);

  static void Join(uint8_t* dst, const uint8_t* even, const uint8_t* odd) {
    const auto widen = [](const uint8_t* lanes) {
      return __builtin_convertvector(simd::LoadRaw<Narrow>(lanes), Wide);
    };
    for (uint32_t at = 0; at < kHalf; at += sizeof(Narrow))
      simd::StoreRaw(dst + 2 * at, widen(even + at) | widen(odd + at) << kBits);
  }
  static void Part(uint8_t* dst, const uint8_t* src, bool odd) {
    for (uint32_t at = 0; at < kHalf; at += sizeof(Narrow))
      simd::StoreRaw(dst + at,
                     __builtin_convertvector(simd::LoadRaw<Wide>(src + 2 * at) >> odd * kBits, Narrow));
  }
};

template <typename Visit>
void WithPairs(uint32_t width, Visit visit) {
  if (width == 1) return visit(Pairs<uint8_t, uint16_t>());
  if (width == 2) return visit(Pairs<uint16_t, uint32_t>());
  visit(Pairs<uint32_t, uint64_t>());
}

// By half the width, by the flag of the shuffle, and by the operand.
struct Maps {
  Maps() {
    for (int width : {1, 2, 4}) {
      for (int flag : {0, 1}) {
        for (int operand : {0, 1}) {
          interleaving[width / 2][flag][operand] = MapOf(
              [&](int byte) {
                return byte / width % 2 == operand
                           ? flag * int(kHalf) + byte / width / 2 * width + byte % width
                           : -1;
              },
              true);
          deinterleaving[width / 2][flag][operand] = MapOf(
              [&](int byte) {
                const int lane = byte % int(kHalf) / width;
                return byte / int(kHalf) == operand ? (2 * lane + flag) * width + byte % width : -1;
              },
              true);
        }
      }
    }
  }
  ByteMap interleaving[3][2][2], deinterleaving[3][2][2];
};

const Maps& FixedMaps() {
  static const Maps kMaps;
  return kMaps;
}

Source Shuffled(const Operation& op, const Register& first, const Register& second, const ByteMap* maps) {
  return op.function.Derive({Through(op, first.source, maps[0]), Through(op, second.source, maps[1])});
}

}  // namespace

void InterleaveBytes(uint8_t* dst, const uint8_t* even, const uint8_t* odd, uint32_t width, bool high) {
  WithPairs(width, [&](auto pairs) { pairs.Join(dst, even + high * kHalf, odd + high * kHalf); });
}

void DeinterleaveBytes(uint8_t* dst, const uint8_t* low, const uint8_t* high, uint32_t width, bool odd) {
  WithPairs(width, [&](auto pairs) { pairs.Part(dst, low, odd), pairs.Part(dst + kHalf, high, odd); });
}

Register Interleaved(const Operation& op, const Register& even, const Register& odd, uint32_t width,
                     bool high) {
  Register result;
  InterleaveBytes(result.bytes, even.bytes, odd.bytes, width, high);
  result.source =
      op.isFollowed() ? Shuffled(op, even, odd, FixedMaps().interleaving[width / 2][high]) : kConstant;
  return result;
}

Register Deinterleaved(const Operation& op, const Register& low, const Register& high, uint32_t width,
                       bool odd) {
  Register result;
  DeinterleaveBytes(result.bytes, low.bytes, high.bytes, width, odd);
  result.source =
      op.isFollowed() ? Shuffled(op, low, high, FixedMaps().deinterleaving[width / 2][odd]) : kConstant;
  return result;
}

Use Through(const Operation& op, Source source, const ByteMap& map) {
  const bool mustCopy = !map.isFixed && source != kConstant;
  return {source, 1, {}, {}, mustCopy ? &op.function.flow.maps.emplace_back(map) : &map};
}

Register Picked(const Operation& op, const Register& src, const ByteMap& map) {
  Register result;
  for (uint32_t byte = 0; byte < kRegisterBytes; ++byte)
    result.bytes[byte] = map.sources[byte] < 0 ? 0 : src.bytes[map.sources[byte]];
  result.source = op.isFollowed() ? op.function.Derive({Through(op, src.source, map)}) : kConstant;
  return result;
}

Register Repeated(const Operation& op, const Register& src, uint32_t at, uint32_t width) {
  uint64_t lane = 0;
  std::memcpy(&lane, src.bytes + at, width);
  Register result = Splat(op, lane, width);
  const ByteSet from = ByteSet::Prefix(at + width) & ~ByteSet::Prefix(at);
  if (op.isFollowed())
    result.source = op.function.Derive({{src.source, kRegisterBytes, ByteSet::All(), from}});
  return result;
}

Register AsRegister(const Mask& mask) {
  Register bytes;
  std::memset(bytes.bytes, 0xff, kRegisterBytes);
  Blend(bytes.bytes, bytes.bytes, kZeros.bytes, BitsOf(mask));
  bytes.source = mask.source;
  return bytes;
}

}  // namespace ascendtile::registers
