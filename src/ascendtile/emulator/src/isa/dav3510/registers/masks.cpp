// Making, combining and rearranging masks.
#include "isa/dav3510/registers/masks.h"

#include "isa/dav3510/registers/shuffles.h"

namespace ascendtile::registers {
namespace {

Mask FirstLanes(uint64_t count, uint32_t width) {
  return MaskOf(ByteSet::Prefix(count * width) & ByteSet::Firsts(width), kConstant);
}

Mask EveryNthLane(uint32_t step, uint32_t width) {
  ByteSet bits{};
  for (uint32_t byte = 0; byte < kRegisterBytes; byte += step * width) bits.Add(byte);
  return MaskOf(bits, kConstant);
}

void RequireWords(const Operation& op, uint32_t width) {
  if (width != 2 && width != 4) op.Refuse("takes only types of 16 or 32 bits");
}

}  // namespace

Mask MaskFromBits(const Operation& op, const Register& src, uint32_t first, uint32_t stride,
                  uint32_t copies) {
  const int shift = __builtin_ctz(copies);
  const auto placeOf = [&](uint32_t bit) { return 8 * first + (bit >> shift) * stride; };
  const auto wordOf = [&](uint32_t index) {
    uint64_t word = 0;
    for (uint32_t bit = 64 * index; bit < 64 * (index + 1); ++bit)
      word |= uint64_t(src.bytes[placeOf(bit) / 8] >> placeOf(bit) % 8 & 1) << bit % 64;
    return word;
  };
  const Source source =
      op.isFollowed() ? op.function.Derive(
                            {Through(op, src.source, MapOf([&](uint32_t bit) { return placeOf(bit) / 8; }))})
                      : kConstant;
  return MaskOf(ByteSet::Make(wordOf), source);
}

// A byte serves eight lanes, of which the last may be padding. So it is taken to depend on its first.
Register BitsFromMask(const Operation& op, const Mask& mask, uint32_t stride) {
  const uint32_t count = ByteSet::kSize / stride;
  const ByteSet bits = BitsOf(mask);
  Register result = kZeros;
  for (uint32_t bit = 0; bit < count; ++bit) result.bytes[bit / 8] |= bits[bit * stride] << bit % 8;
  if (op.isFollowed())
    result.source = op.function.Derive({Through(op, mask.source, MapOf([&](uint32_t byte) {
                                                  return 8 * byte < count ? int(8 * byte * stride) : -1;
                                                }))});
  return result;
}

void MakeMask(const Caller& caller, Mask& dst, uint32_t width, MaskPattern pattern) {
  const Operation op(caller, RegisterWork::kMask, DType::kOther);
  const uint32_t lanes = kRegisterBytes / width;
  const uint32_t counts[] = {lanes, 1, 2, 3, 4, 8, 16, 32, 64, 128, 0, 0, lanes / 2, lanes / 4, 0, 0};
  dst = pattern == MaskPattern::M3   ? EveryNthLane(3, width)
        : pattern == MaskPattern::M4 ? EveryNthLane(4, width)
                                     : FirstLanes(counts[int(pattern) % std::size(counts)], width);
}

void TakeLanes(const Caller& caller, Mask& dst, uint32_t width, uint32_t& left) {
  const Operation op(caller, RegisterWork::kMask, DType::kOther);
  dst = FirstLanes(left, width);
  left -= std::min(left, kRegisterBytes / width);
}

void CopyVectorMask(const Caller& caller, Mask& dst, uint32_t width) {
  const Operation op(caller, RegisterWork::kMask, DType::kOther);
  RequireWords(op, width);
  if (!op.registers().mask)
    Call(caller.name, PIPE_V, caller.site)
        .ReportInherited("the vector mask", "call SetVectorMask before the function");
  const LaneMask lanes = op.registers().mask.value_or(MaskRegister()).bits;
  Register bits = kZeros;
  std::memcpy(bits.bytes, lanes.words, sizeof(lanes.words));
  dst = MaskFromBits(op, bits, 0, 1, width);
}

void MaskFromRegister(const Caller& caller, Mask& dst, Vector src, int piece) {
  const Operation op(caller, RegisterWork::kMask, src.dtype);
  const uint32_t width = Bytes(src.dtype);
  RequireWords(op, width);
  if (uint32_t(piece) >= 8 * width)
    op.Refuse(Format("takes an offset of 0 to %u, not %d", 8 * width - 1, piece));
  op.function.core.NeedResults();
  dst = MaskFromBits(op, *src.parts, piece * kBlockBytes / width, 1, width);
}

void CombineMasks(const Caller& caller, MaskOp kind, Mask& dst, const Mask& first, const Mask& second,
                  const Mask* given) {
  const Operation op(caller, RegisterWork::kMask, DType::kOther);
  const Mask& mask = given ? *given : kAllLanes;
  const ByteSet a = BitsOf(first), b = BitsOf(second), active = BitsOf(mask);
  ByteSet bits = a & active, usesFirst = active, usesSecond = active;
  // A bit that settles an `And` or an `Or` makes the other operand's needless.
  switch (kind) {
    case MaskOp::kAnd:
      bits = bits & b, usesFirst = active & b, usesSecond = active & a;
      break;
    case MaskOp::kOr:
      bits = (a | b) & active, usesFirst = active & ~b, usesSecond = active & ~a;
      break;
    case MaskOp::kXor:
      bits = (a ^ b) & active;
      break;
    case MaskOp::kNot:
      bits = ~a & active;
      break;
    case MaskOp::kMove:
      break;
    case MaskOp::kSelect:
      bits = bits | (b & ~active), usesSecond = ~active;
  }
  const Source source = op.isFollowed()
                            ? op.function.Derive({InLanes(first.source, 1, usesFirst),
                                                  InLanes(second.source, 1, usesSecond), Deciding(mask, 1)})
                            : kConstant;
  dst = MaskOf(bits, source);
}

void WeaveMasks(const Caller& caller, bool apart, uint32_t width, Mask& dst0, Mask& dst1, const Mask& src0,
                const Mask& src1) {
  const Operation op(caller, RegisterWork::kMask, DType::kOther);
  if (width > 4) op.Refuse("takes only types of up to 32 bits");
  const Register first = AsRegister(src0), second = AsRegister(src1);
  const auto shuffle = apart ? Deinterleaved : Interleaved;
  dst1 = AsMask(shuffle(op, first, second, width, true));
  dst0 = AsMask(shuffle(op, first, second, width, false));
}

void RepackMask(const Caller& caller, bool unpacks, Mask& dst, const Mask& src, bool high) {
  const Operation op(caller, RegisterWork::kMask, DType::kOther);
  const Register bits = AsRegister(src);
  dst = AsMask(unpacks ? Interleaved(op, bits, kZeros, 1, high)
                       : Deinterleaved(op, high ? kZeros : bits, high ? bits : kZeros, 1, false));
}

}  // namespace ascendtile::registers
