// Filling registers, and moving elements between them.
#include "instructions/simd.h"
#include "isa/basic/framework/dump.h"
#include "isa/dav3510/registers/shuffles.h"

namespace ascendtile::registers {
namespace {

constexpr DTypes kMovedTypes =
    kRealTypes | kComplexTypes | DTypes{DType::kBool,   DType::kF64,    DType::kI4,
                                        DType::kF8E4M3, DType::kF8E5M2, DType::kF8E8M0,
                                        DType::kHiF8,   DType::kF4E2M1, DType::kF4E1M2};
constexpr DTypes kShortIntegers = kByteTypes | kWordTypes;

// The use of a mask of which any lane may bear on any result.
Use Counting(const Mask& mask, uint32_t width) {
  return {mask.source, kRegisterBytes, ByteSet::All(), ByteSet::Firsts(width)};
}

// Whether the elements of `wide` are integers of twice the width of those of `narrow`.
bool IsDouble(Vector wide, Vector narrow) {
  return kIntegerTypes.Has(wide.dtype) && kIntegerTypes.Has(narrow.dtype) && narrow.count == 1 &&
         Bits(wide.dtype) == 2 * Bits(narrow.dtype);
}

// Each lane is all ones if that of the source is negative.
Register Signs(const Operation& op, const Register& src, uint32_t width) {
  Register signs = AsRegister(MaskOf((SignsOf(src.bytes) >> (width - 1)).Lanes(width), kConstant));
  if (op.isFollowed()) signs.source = op.function.Derive({InLanes(src.source, width, ByteSet::All())});
  return signs;
}

template <typename T, typename Sum>
void CountFrom(Register& dst, uint64_t lowest, uint32_t first, int step) {
  constexpr uint32_t kCount = kRegisterBytes / sizeof(T);
  const Sum base = simd::LoadRaw<T>(&lowest);
  for (uint32_t lane = 0; lane < kCount; ++lane)
    simd::StoreRaw(dst.bytes + lane * sizeof(T), T(base + Sum(int(first + step * lane))));
}

}  // namespace

void Fill(const Caller& caller, Vector dst, uint64_t scalar, const Mask* mask, bool merges) {
  const Operation op(caller, RegisterWork::kArithmetic, dst.dtype);
  op.RequireType(dst, kMovedTypes);
  const uint32_t width = WidthOf(dst);
  for (int part = 0; part < dst.count; ++part)
    op.Commit(dst.parts[part], Splat(op, scalar >> 8 * width * part, width), mask ? *mask : kAllLanes, width,
              merges);
}

void Broadcast(const Caller& caller, Vector dst, Vector src, bool last, const Mask& mask, bool merges) {
  const Operation op(caller, RegisterWork::kPermutation, dst.dtype);
  op.RequireType(dst, kMovedTypes);
  const uint32_t width = WidthOf(dst);
  for (int part = 0; part < dst.count; ++part)
    op.Commit(dst.parts[part], Repeated(op, src.parts[part], last ? kRegisterBytes - width : 0, width), mask,
              width, merges);
}

void Count(const Caller& caller, Vector dst, uint64_t lowest, bool descends) {
  const Operation op(caller, RegisterWork::kArithmetic, dst.dtype);
  op.RequireType(dst, kFloatTypes | DTypes{DType::kI8, DType::kI16, DType::kI32, DType::kI64});
  const auto count = dst.dtype == DType::kF32   ? CountFrom<float, float>
                     : dst.dtype == DType::kF16 ? CountFrom<half, float>
                     : dst.dtype == DType::kI8  ? CountFrom<int8_t, int8_t>
                     : dst.dtype == DType::kI16 ? CountFrom<int16_t, int16_t>
                     : dst.dtype == DType::kI32 ? CountFrom<int32_t, int32_t>
                                                : CountFrom<int64_t, int64_t>;
  const uint32_t perHalf = kRegisterBytes / Bytes(dst.dtype), total = perHalf * dst.count;
  Register halves[2];
  for (int half = 0; half < dst.count; ++half) {
    halves[half] = Splat(op, 0, 1);
    count(halves[half], lowest, descends ? total - 1 - half * perHalf : half * perHalf, descends ? -1 : 1);
  }
  dst.count > 1 ? Join(op, dst, halves, 4) : void(*dst.parts = halves[0]);
}

void Select(const Caller& caller, Vector dst, Vector chosen, Vector other, const Mask* mask) {
  const Operation op(caller, RegisterWork::kArithmetic, dst.dtype);
  op.RequireType(dst, kMovedTypes);
  for (int part = 0; part < dst.count; ++part) {
    Register result = other.parts[part];
    op.Commit(result, chosen.parts[part], mask ? *mask : kAllLanes, WidthOf(dst), true);
    dst.parts[part] = result;
  }
}

void Weave(const Caller& caller, bool apart, Vector dst0, Vector dst1, Vector src0, Vector src1) {
  const Operation op(caller, RegisterWork::kPermutation, dst0.dtype);
  op.RequireType(dst0, kMovedTypes);
  const uint32_t width = WidthOf(dst0);
  if (width == 8) op.Refuse("takes 64-bit elements only with RegTraitNumTwo");
  const auto shuffle = apart ? Deinterleaved : Interleaved;
  for (int part = 0; part < dst0.count; ++part) {
    const Register first = shuffle(op, src0.parts[part], src1.parts[part], width, false);
    dst1.parts[part] = shuffle(op, src0.parts[part], src1.parts[part], width, true);
    dst0.parts[part] = first;
  }
}

void Pack(const Caller& caller, Vector dst, Vector src, bool high) {
  const Operation op(caller, RegisterWork::kPermutation, src.dtype);
  if (!IsDouble(src, dst) || IsSigned(dst.dtype)) op.RefusePair(dst.dtype, src.dtype);
  const Register& wide = *src.parts;
  *dst.parts = src.count > 1
                   ? wide
                   : Deinterleaved(op, high ? kZeros : wide, high ? wide : kZeros, WidthOf(dst), false);
}

void Unpack(const Caller& caller, Vector dst, Vector src, bool high) {
  const Operation op(caller, RegisterWork::kPermutation, dst.dtype);
  if (!IsDouble(dst, src) || IsSigned(dst.dtype) != IsSigned(src.dtype)) op.RefusePair(dst.dtype, src.dtype);
  const Register narrow = *src.parts, upper = IsSigned(src.dtype) ? Signs(op, narrow, WidthOf(src)) : kZeros;
  if (dst.count == 1) return void(*dst.parts = Interleaved(op, narrow, upper, WidthOf(src), high));
  dst.parts[0] = narrow, dst.parts[1] = upper;
}

void Permute(const Caller& caller, Vector dst, Vector src, Vector indices) {
  const Operation op(caller, RegisterWork::kPermutation, dst.dtype);
  const uint32_t width = Bytes(dst.dtype);
  if (width > 4 || indices.dtype != IntegerOf(8 * width))
    op.Refuse(Format("cannot pick %s by indices of %s", Name(dst.dtype), Name(indices.dtype)),
              "use unsigned indices as wide as the elements, which have at most 32 bits");
  op.RequireSingle(dst);
  // An index wraps round, so only its low byte counts.
  const uint8_t* const places = indices.parts->bytes;
  Register result = Picked(op, *src.parts, MapOf([&](uint32_t byte) {
                             return uint8_t(places[byte & -width] * width + (byte & (width - 1)));
                           }));
  if (op.isFollowed())
    result.source =
        op.function.Derive({InLanes(result.source, 1, ByteSet::All()),
                            {indices.parts->source, width, ByteSet::All(), ByteSet::Firsts(width)}});
  *dst.parts = result;
}

void Squeeze(const Caller& caller, Vector dst, Vector src, const Mask& mask, bool counts) {
  const Operation op(caller, RegisterWork::kPermutation, dst.dtype);
  op.RequireType(dst, kShortIntegers | kFloatTypes);
  op.function.core.NeedResults();
  ByteMap kept = MapOf([](uint32_t) { return -1; });
  uint32_t bytes = 0;
  BitsOf(mask).Lanes(WidthOf(dst)).ForEachRun([&](uint32_t begin, uint32_t end) {
    while (begin < end) kept.sources[bytes++] = begin++;
  });
  Register result = Picked(op, *src.parts, kept);
  if (op.isFollowed()) {
    // A result depends only on the lanes of the mask up to its own source.
    const ByteSet decided = bytes ? ByteSet::Prefix(kept.sources[bytes - 1] + 1) : ByteSet{};
    result.source = op.function.Derive(
        {InLanes(result.source, 1, ByteSet::All()),
         {mask.source, kRegisterBytes, ByteSet::Prefix(bytes), decided & ByteSet::Firsts(WidthOf(dst))}});
  }
  *dst.parts = result;
  if (!counts) return;
  uint64_t& total = RegistersOf(op.function.core).squeezedBytes;
  op.function.squeezed.push_back({int64_t(total), int64_t(total + bytes)});
  total += bytes;
}

void CountActive(const Caller& caller, Vector dst, const Mask& mask) {
  const Operation op(caller, RegisterWork::kPermutation, dst.dtype);
  op.RequireType(dst, kShortIntegers);
  const uint32_t width = WidthOf(dst);
  for (uint32_t at = 0, before = 0; at < kRegisterBytes; before += BitsOf(mask)[at], at += width)
    std::memcpy(dst.parts->bytes + at, &before, width);
  if (op.isFollowed()) dst.parts->source = op.function.Derive({Counting(mask, width)});
}

void DumpRegister(const Caller& caller, Vector src, uint32_t label, uint32_t count) {
  const Operation op(caller, RegisterWork::kPermutation, src.dtype);
  op.RequireSingle(src);
  op.function.core.NeedResults();
  PrintRegister(caller.site, label, src.dtype, src.parts->bytes,
                std::min(count, kRegisterBytes / Bytes(src.dtype)));
}

}  // namespace ascendtile::registers
