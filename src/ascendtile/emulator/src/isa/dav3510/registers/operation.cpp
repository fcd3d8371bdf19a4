#include "isa/dav3510/registers/operation.h"

#include <array>

#include "instructions/simd.h"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace ascendtile::registers {
namespace {

// For each 8 bits, a word that has a whole byte of ones for each bit that is set.
struct ByteMasks {
  constexpr ByteMasks() {
    for (int bits = 0; bits < 256; ++bits)
      for (int bit = 0; bit < 8; ++bit) words[bits] |= uint64_t(bits >> bit & 1) * 0xff << 8 * bit;
  }
  uint64_t words[256] = {};
};
constexpr ByteMasks kByteMasks;

}  // namespace

void Operation::Fail(ErrorKind fault, std::string text) const {
  Call(caller.name, PIPE_V, caller.site).Fail(fault, std::move(text));
}

void Operation::Refuse(std::string text, std::string remedy) const {
  Call(caller.name, PIPE_V, caller.site).Refuse(std::move(text), std::move(remedy));
}

void Operation::RefusePair(DType to, DType from) const {
  Refuse(Format("cannot make %s from %s", Name(to), Name(from)));
}

void Operation::RefuseOutside(const Caller& caller) {
  Call(caller.name, PIPE_V, caller.site)
      .Refuse("can be called only in a vector function on registers",
              "call it in a __simd_vf__ function, and start that with asc_vf_call");
}

void Operation::CheckType(Vector vector, DTypes dtypes) const {
  if (!dtypes.Has(vector.dtype)) Refuse(Format("does not take %s", Name(vector.dtype)));
  if (Bytes(vector.dtype) < 8 && vector.dtype != DType::kC32)
    Refuse(Format("takes RegTraitNumTwo only for 64-bit and complex types, not for %s", Name(vector.dtype)));
}

void Operation::Commit(Register& dst, const Register& result, const Mask& mask, uint32_t width,
                       bool merges) const {
  const ByteSet active = BitsOf(mask).Lanes(width);
  const Register& rest = merges ? dst : kZeros;
  if (isFollowed()) {
    dst.source = active.IsAll() && mask.source == kConstant
                     ? result.source
                     : function.Derive({InLanes(result.source, 1, active), InLanes(rest.source, 1, ~active),
                                        Deciding(mask, width)});
  }
  Blend(dst.bytes, result.bytes, rest.bytes, active);
}

void Blend(uint8_t* dst, const uint8_t* chosen, const uint8_t* other, const ByteSet& set) {
  for (uint32_t begin = 0; begin < kRegisterBytes; begin += 64) {
    uint64_t bits = set.words[begin / 64];
    if (!bits || !~bits) {
      simd::StoreRaw(dst + begin, simd::LoadRaw<std::array<uint8_t, 64>>((bits ? chosen : other) + begin));
      continue;
    }
    for (uint32_t at = begin; at < begin + 64; at += 8, bits >>= 8) {
      const uint64_t ones = kByteMasks.words[bits & 0xff];
      simd::StoreRaw(dst + at, (simd::LoadRaw<uint64_t>(chosen + at) & ones) |
                                   (simd::LoadRaw<uint64_t>(other + at) & ~ones));
    }
  }
}

ByteSet SignsOf(const uint8_t* bytes) {
  ByteSet signs{};
#if defined(__SSE2__)
  for (uint32_t at = 0; at < kRegisterBytes; at += 16)
    signs.words[at / 64] |= uint64_t(_mm_movemask_epi8(simd::LoadRaw<__m128i>(bytes + at))) << at % 64;
#else
  for (uint32_t at = 0; at < kRegisterBytes; at += 8) {
    const uint64_t highest = simd::LoadRaw<uint64_t>(bytes + at) & 0x8080808080808080;
    signs.words[at / 64] |= highest * 0x0002040810204081 >> 56 << at % 64;
  }
#endif
  return signs;
}

Register Splat(const Operation& op, uint64_t scalar, uint32_t width) {
  scalar &= LowBits(8 * width);
  for (; width < 8; width *= 2) scalar |= scalar << 8 * width;
  Register splat;
  const auto words = scalar - simd::Vector<uint64_t>{};
  for (uint32_t at = 0; at < kRegisterBytes; at += sizeof(words)) simd::StoreRaw(splat.bytes + at, words);
  splat.source = op.isFollowed() ? op.function.Derive({{op.function.Scalar(), 1, {}, {}}}) : kConstant;
  return splat;
}

}  // namespace ascendtile::registers
