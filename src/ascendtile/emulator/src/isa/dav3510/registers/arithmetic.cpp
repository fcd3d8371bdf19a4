// The calls that work lane by lane, with the dtypes of each.
#include <complex>

#include "isa/basic/vector/kernels.h"
#include "isa/basic/vector/maths.h"
#include "isa/dav3510/registers/casts.h"
#include "isa/dav3510/registers/shuffles.h"

namespace ascendtile::registers {
namespace {

// `d` is what the destination held.
struct Operands {
  const uint8_t *a, *b, *d;
  RoundMode rounding = RoundMode::CAST_NONE;
};
using LaneKernel = void (*)(uint8_t* dst, const Operands& operands);

template <typename V>
using LaneOf = std::decay_t<decltype(V{}[0])>;
template <typename V>
constexpr bool kIsFloat = std::is_same_v<V, Floats>;

template <typename V>
V Absolute(V a) {
  if constexpr (kIsFloat<V>) {
    return Magnitude(a);
  } else {
    return a < 0 ? -a : a;
  }
}

// An integer divided by zero gives all ones.
template <typename V>
V Quotient(V a, V b) {
  if constexpr (kIsFloat<V>) {
    return a / b;
  } else {
    const V ones = ~V{};
    const auto negates = std::is_signed_v<LaneOf<V>> ? b == ones : a != a;
    const V whole = a / (((b == 0) | negates) ? V{} + 1 : b);
    return b == 0 ? ones : negates ? -a : whole;
  }
}

// The chip rounds a product and its sum only once.
template <typename V>
V Fused(V a, V b, V addend) {
  if constexpr (kIsFloat<V>) {
    for (int lane = 0; lane < kLanes; ++lane) a[lane] = __builtin_fmaf(a[lane], b[lane], addend[lane]);
    return a;
  } else {
    return a * b + addend;
  }
}

// A distance beyond the width shifts every bit out.
template <bool left, typename V>
V Shifted(V a, V by) {
  constexpr int kLast = 8 * sizeof(LaneOf<V>) - 1;
  if (left) return (by & kLast) == by ? a << (by & kLast) : V{};
  return (by & kLast) == by ? a >> (by & kLast) : a >> kLast >> 1;
}

#define OP(name, formula)                                                                              \
  struct name {                                                                                        \
    template <typename V>                                                                              \
    static V Apply(V a, [[maybe_unused]] V b, [[maybe_unused]] V d, [[maybe_unused]] RoundMode mode) { \
      return formula;                                                                                  \
    }                                                                                                  \
  }

// clang-format off
namespace formulas {
OP(Abs,        Absolute(a));
OP(AbsSub,     Absolute(a - b));
OP(Add,        a + b);
OP(And,        a & b);
OP(Div,        Quotient(a, b));
OP(Exp,        simd::Exp(a));
OP(Ln,         simd::Ln(a));
OP(Log2,       simd::Ln(a) * 1.4426950408889634f);
OP(Log10,      simd::Ln(a) * 0.4342944819032518f);
OP(Max,        Greater(a, b));
OP(Min,        Lesser(a, b));
OP(Mul,        a * b);
OP(MulAddDst,  Fused(a, b, d));
OP(MulDstAdd,  Fused(d, a, b));
OP(Neg,        -a);
OP(Not,        ~a);
OP(Or,         a | b);
OP(Prelu,      Ints(a) < 0 ? a * b : a);
OP(Relu,       a <= 0 ? V{} : a);
OP(ShiftLeft,  Shifted<true>(a, b));
OP(ShiftRight, Shifted<false>(a, b));
OP(Sqrt,       simd::Sqrt(a));
OP(Sub,        a - b);
OP(Truncate,   RoundedToWhole(a, mode));
OP(Xor,        a ^ b);
}  // namespace formulas
// clang-format on
#undef OP

template <typename Formula, typename T>
void Map(uint8_t* dst, const Operands& operands) {
  using Element = simd::Element<T>;
  const auto [a, b, d, mode] = operands;
  for (uint32_t at = 0; at < kRegisterBytes; at += Element::kCount * sizeof(T))
    Element::Store(dst + at,
                   Formula::Apply(Element::Load(a + at), Element::Load(b + at), Element::Load(d + at), mode));
}

// Smith's method, as in CANN.
std::complex<float> Divided(std::complex<float> a, std::complex<float> b) {
  if (b == 0.f) return {a.real() / 0.f, a.imag() / 0.f};
  if (std::fabs(b.real()) < std::fabs(b.imag())) return Divided({a.imag(), -a.real()}, {b.imag(), -b.real()});
  const float ratio = b.imag() / b.real(), scale = 1 / (b.real() + b.imag() * ratio);
  return {(a.real() + a.imag() * ratio) * scale, (a.imag() - a.real() * ratio) * scale};
}

std::complex<float> LoadComplex(DType dtype, const uint8_t* bytes, uint32_t lane) {
  return {float(LoadNumber(PartOf(dtype), bytes, 2 * lane)),
          float(LoadNumber(PartOf(dtype), bytes, 2 * lane + 1))};
}

void ComputeComplex(Op op, DType dtype, uint8_t* dst, const Operands& operands) {
  for (uint32_t lane = 0; lane < kRegisterBytes / Bytes(dtype); ++lane) {
    const std::complex<float> a = LoadComplex(dtype, operands.a, lane),
                              b = LoadComplex(dtype, operands.b, lane);
    const std::complex<float> product{a.real() * b.real() - a.imag() * b.imag(),
                                      a.real() * b.imag() + a.imag() * b.real()};
    const auto result = op == Op::kDiv                      ? Divided(a, b)
                        : op == Op::kSub                    ? a - b
                        : op == Op::kAdd || op == Op::kAdds ? a + b
                                                            : product;
    StoreNumber(PartOf(dtype), dst, 2 * lane, result.real());
    StoreNumber(PartOf(dtype), dst, 2 * lane + 1, result.imag());
  }
}

// For when integer saturation is on.
void ComputeSaturated(Op op, DType dtype, uint8_t* dst, const Operands& operands) {
  for (uint32_t lane = 0; lane < kRegisterBytes / Bytes(dtype); ++lane) {
    const Number a = LoadNumber(dtype, operands.a, lane), b = LoadNumber(dtype, operands.b, lane);
    StoreNumber(dtype, dst, lane, op == Op::kSub ? a - b : op == Op::kAdd || op == Op::kAdds ? a + b : a * b);
  }
}

enum Feature : uint8_t {
  kReadsDst = 1,
  kSpecial = 2,       // It flushes subnormal floats to zero, unless it is told otherwise.
  kMerges = 4,        // It has the MERGING mode.
  kSaturates = 8,     // Integer saturation applies.
  kComplex = 16,      // It takes complex numbers too.
  kKeepsHalves = 32,  // Float saturation does not apply.
};

struct Row {
  DTypes dtypes;
  uint8_t features;
  LaneKernel kernels[kDTypeCount] = {};
};

template <typename... T>
struct Types {};
template <typename... A, typename... B>
constexpr Types<A..., B...> operator|(Types<A...>, Types<B...>) {
  return {};
}

// Unless the sign matters, a signed integer shares the kernel of the unsigned one.
template <typename Formula, typename T>
constexpr LaneKernel KernelOf() {
  using namespace formulas;
  constexpr bool kIgnoresSign = std::is_same_v<Formula, Add> || std::is_same_v<Formula, Sub> ||
                                std::is_same_v<Formula, Mul> || std::is_same_v<Formula, MulAddDst> ||
                                std::is_same_v<Formula, ShiftLeft>;
  if constexpr (std::is_integral_v<T> && kIgnoresSign) {
    return Map<Formula, std::make_unsigned_t<T>>;
  } else {
    return Map<Formula, T>;
  }
}

template <typename Formula, typename... T>
constexpr Row MakeRow(Types<T...>, uint8_t features = 0) {
  Row row{DTypes{kDTypeOf<T>...} | (features & kComplex ? kComplexTypes : DTypes{}), features};
  ((row.kernels[int(kDTypeOf<T>)] = KernelOf<Formula, T>()), ...);
  return row;
}

template <typename Formula>
constexpr Row MakeBitwiseRow(DTypes dtypes) {
  Row row{dtypes | kIntegerTypes, kKeepsHalves};
  for (LaneKernel& kernel : row.kernels) kernel = Map<Formula, uint64_t>;
  return row;
}

constexpr Types<half, float> kFloats;
constexpr Types<bfloat16_t> kBFloat;
constexpr Types<int8_t, uint8_t> kBytes;
constexpr Types<int16_t, uint16_t, int32_t, uint32_t, int64_t, uint64_t> kWider;
constexpr auto kSigned = kFloats | Types<int8_t, int16_t, int32_t, int64_t>();
constexpr auto kReals = kFloats | kBFloat | kBytes | kWider;

// clang-format off
namespace rows {
using namespace formulas;
constexpr Row kAbs         = MakeRow<Abs>(kSigned);
constexpr Row kAbsSub      = MakeRow<AbsSub>(kFloats | Types<int64_t>());
constexpr Row kAdd         = MakeRow<Add>(kReals, kComplex | kSaturates | kMerges);
constexpr Row kAdds        = MakeRow<Add>(kReals, kComplex | kSaturates);
constexpr Row kAnd         = MakeBitwiseRow<And>({DType::kBool});
constexpr Row kAxpy        = MakeRow<MulAddDst>(kFloats | Types<int64_t, uint64_t>(), kReadsDst);
constexpr Row kDiv         = MakeRow<Div>(kFloats | kWider, kComplex | kSpecial);
constexpr Row kExp         = MakeRow<Exp>(kFloats, kSpecial);
constexpr Row kLeakyRelu   = MakeRow<Prelu>(kFloats);
constexpr Row kLn          = MakeRow<Ln>(kFloats, kSpecial);
constexpr Row kLog2        = MakeRow<Log2>(kFloats, kSpecial);
constexpr Row kLog10       = MakeRow<Log10>(kFloats, kSpecial);
constexpr Row kMax         = MakeRow<Max>(kReals, kMerges);
constexpr Row kMaxs        = MakeRow<Max>(kReals);
constexpr Row kMin         = MakeRow<Min>(kReals, kMerges);
constexpr Row kMins        = MakeRow<Min>(kReals);
constexpr Row kMul         = MakeRow<Mul>(kFloats | kBFloat | kWider, kComplex | kSaturates);
constexpr Row kMulAddDst   = MakeRow<MulAddDst>(kFloats | kBFloat | kWider, kReadsDst);
constexpr Row kMulDstAdd   = MakeRow<MulDstAdd>(kFloats | kBFloat, kReadsDst);
constexpr Row kMuls        = MakeRow<Mul>(kFloats | kWider, kComplex | kSaturates);
constexpr Row kNeg         = MakeRow<Neg>(kSigned);
constexpr Row kNot         = MakeBitwiseRow<Not>(kFloatTypes);
constexpr Row kOr          = MakeBitwiseRow<Or>({DType::kBool});
constexpr Row kPrelu       = kLeakyRelu;
constexpr Row kRelu        = MakeRow<Relu>(kFloats | Types<int32_t, int64_t>());
constexpr Row kShiftLeft   = MakeRow<ShiftLeft>(kBytes | kWider);
constexpr Row kShiftLefts  = kShiftLeft;
constexpr Row kShiftRight  = MakeRow<ShiftRight>(kBytes | kWider);
constexpr Row kShiftRights = kShiftRight;
constexpr Row kSqrt        = MakeRow<Sqrt>(kFloats, kSpecial);
constexpr Row kSub         = MakeRow<Sub>(kReals, kComplex | kSaturates);
constexpr Row kTruncate    = MakeRow<Truncate>(kFloats | kBFloat, kKeepsHalves);
constexpr Row kXor         = MakeBitwiseRow<Xor>({DType::kBool});
}  // namespace rows
// clang-format on

#define ROW(name) &rows::k##name,
constexpr const Row* kRows[] = {ASCENDTILE_REGISTER_OPS(ROW)};
#undef ROW

template <typename Bits>
void FlushSubnormals(uint8_t* dst, const uint8_t* src, Bits exponent) {
  using V = simd::Vector<Bits>;
  constexpr Bits kSign = Bits(1) << (8 * sizeof(Bits) - 1);
  for (uint32_t at = 0; at < kRegisterBytes; at += sizeof(V)) {
    const V bits = simd::LoadRaw<V>(src + at);
    simd::StoreRaw(dst + at, (bits & exponent) == 0 ? bits & kSign : bits);
  }
}

const uint8_t* Flushed(DType dtype, uint8_t* dst, const uint8_t* src) {
  dtype == DType::kF16 ? FlushSubnormals<uint16_t>(dst, src, 0x7c00)
                       : FlushSubnormals<uint32_t>(dst, src, 0x7f800000);
  return dst;
}

void SaturateHalves(uint8_t* bytes) {
  for (uint32_t at = 0; at < kRegisterBytes; at += kLanes * sizeof(half))
    Native<half>::Store(bytes + at, simd::Saturate(Native<half>::Load(bytes + at), FormatOf<half>::kMax));
}

ByteSet NonzeroBytes(const Register& value) {
  using V = simd::Vector<uint8_t>;
  uint8_t truths[kRegisterBytes];
  for (uint32_t at = 0; at < kRegisterBytes; at += sizeof(V))
    simd::StoreRaw(truths + at, simd::LoadRaw<V>(value.bytes + at) != 0);
  return SignsOf(truths);
}

// Kernels clear undefined bytes by `And` with zeros, and a register by `Xor` with itself.
Source SourceOf(const Operation& call, Op op, uint32_t width, const Register& a, const Register& b,
                Source d) {
  const ByteSet all = ByteSet::All();
  if (op == Op::kAnd)
    return call.function.Derive(
        {InLanes(a.source, 1, NonzeroBytes(b)), InLanes(b.source, 1, NonzeroBytes(a))});
  if (op == Op::kXor && &a == &b) return kConstant;
  if (op == Op::kOr || op == Op::kXor || op == Op::kNot) width = 1;
  return call.function.Derive({InLanes(a.source, width, all),
                               InLanes(&a == &b ? kConstant : b.source, width, all), InLanes(d, width, all)});
}

// Works on all lanes of registers that hold whole elements.
Register Computed(const Operation& call, Op op, DType dtype, const Register& a, const Register& b,
                  const Register& d, Options options) {
  const Row& row = *kRows[int(op)];
  Register result, flushed[2];
  Operands operands{a.bytes, b.bytes, d.bytes, options.rounding};
  const bool flushes = row.features & kSpecial && kFloatTypes.Has(dtype) && !options.keepsSubnormals;
  if (flushes) {
    operands.a = Flushed(dtype, flushed[0].bytes, a.bytes);
    operands.b = &a == &b ? operands.a : Flushed(dtype, flushed[1].bytes, b.bytes);
  }
  if (IsComplex(dtype)) {
    ComputeComplex(op, dtype, result.bytes, operands);
  } else if (call.registers().saturateIntegers && row.features & kSaturates &&
             (kByteTypes | kWordTypes).Has(dtype)) {
    ComputeSaturated(op, dtype, result.bytes, operands);
  } else {
    row.kernels[int(dtype)](result.bytes, operands);
  }
  if (flushes) Flushed(dtype, result.bytes, result.bytes);
  if (dtype == DType::kF16 && call.registers().saturateFloats && !(row.features & kKeepsHalves))
    SaturateHalves(result.bytes);
  result.source = call.isFollowed() ? SourceOf(call, op, Bytes(dtype), a, b,
                                               row.features & kReadsDst ? d.source : kConstant)
                                    : kConstant;
  return result;
}

template <typename T>
void CompareLanes(CMPMODE mode, uint8_t* truths, const uint8_t* first, const uint8_t* second) {
  using Element = simd::Element<T>;
  for (uint32_t at = 0; at < kRegisterBytes; at += Element::kCount * sizeof(T)) {
    const auto a = Element::Load(first + at), b = Element::Load(second + at);
    const auto holds = mode == CMPMODE::LT   ? a < b
                       : mode == CMPMODE::GT ? a > b
                       : mode == CMPMODE::EQ ? a == b
                       : mode == CMPMODE::LE ? a <= b
                       : mode == CMPMODE::GE ? a >= b
                                             : a != b;
    if constexpr (kIsNarrowFloat<T>) {
      simd::StoreRaw(truths + at, __builtin_convertvector(holds, simd::Shorts));
    } else {
      simd::StoreRaw(truths + at, holds);
    }
  }
}

template <typename... T>
Register Compared(Types<T...>, const Operation& op, CMPMODE mode, DType dtype, const Register& a,
                  const Register& b) {
  Register truths;
  ((dtype == kDTypeOf<T> ? CompareLanes<T>(mode, truths.bytes, a.bytes, b.bytes) : void()), ...);
  const ByteSet all = ByteSet::All();
  truths.source =
      op.isFollowed()
          ? op.function.Derive({InLanes(a.source, Bytes(dtype), all), InLanes(b.source, Bytes(dtype), all)})
          : kConstant;
  return truths;
}

// The bits of `truths` for the active lanes.
Mask Gated(const Operation& op, const Register& truths, const Mask& mask, uint32_t width) {
  const ByteSet active = BitsOf(mask) & ByteSet::Firsts(width);
  const Source source = op.isFollowed()
                            ? op.function.Derive({InLanes(truths.source, 1, active),
                                                  InLanes(mask.source, 1, ByteSet::Firsts(width))})
                            : kConstant;
  return MaskOf(SignsOf(truths.bytes) & active, source);
}

// Gives `compute(lane)`'s 64 bits to the lanes of two registers, which all the sources have a part in.
template <typename Compute>
void ComputeWords(const Operation& op, Register (&results)[2], Source first, Source second, Source third,
                  Compute compute) {
  for (uint32_t at = 0; at < kRegisterBytes; at += 4) {
    const uint64_t both = compute(at);
    simd::StoreRaw(results[0].bytes + at, uint32_t(both));
    simd::StoreRaw(results[1].bytes + at, uint32_t(both >> 32));
  }
  const ByteSet all = ByteSet::All();
  results[0].source = results[1].source =
      op.isFollowed()
          ? op.function.Derive(
                {InLanes(first, 4, all), InLanes(second, 4, all), {third, 4, all, ByteSet::Firsts(4)}})
          : kConstant;
}

}  // namespace

void Compute(const Caller& caller, Op op, Vector dst, Register* first, Register* second, uint64_t scalar,
             const Mask& mask, Options options) {
  const Row& row = *kRows[int(op)];
  const Operation call(caller, row.features & kSpecial ? RegisterWork::kSpecial : RegisterWork::kArithmetic,
                       dst.dtype);
  call.RequireType(dst, row.dtypes);
  if (options.merges && !(row.features & kMerges))
    call.Refuse("has no MERGING mode", "follow it with a Move under the same mask");
  if (options.rounding > RoundMode::CAST_TRUNC) call.Refuse("does not have this rounding mode");
  if (call.skips()) return;
  const uint32_t width = WidthOf(dst);
  const Register& b = second ? *second : Splat(call, scalar, Bytes(dst.dtype));
  if (dst.count == 1)
    return call.Commit(
        *dst.parts, Computed(call, op, dst.dtype, *first, first == second ? *first : b, *dst.parts, options),
        mask, width, options.merges);
  Register halves[2], results[2];
  for (const bool high : {false, true}) {
    const auto halfOf = [&](Register* parts) { return HalfOf(call, {parts, dst.dtype, 2}, width, high); };
    halves[high] = Computed(call, op, dst.dtype, halfOf(first), second ? halfOf(second) : b,
                            row.features & kReadsDst ? halfOf(dst.parts) : kZeros, options);
  }
  Join(call, {results, dst.dtype, 2}, halves, width);
  for (const int part : {0, 1}) call.Commit(dst.parts[part], results[part], mask, width, options.merges);
}

void ComputeModulus(const Caller& caller, Vector dst, Vector src, const Mask& mask) {
  const Operation op(caller, RegisterWork::kSpecial, src.dtype);
  if (!IsComplex(src.dtype) || dst.dtype != PartOf(src.dtype) || dst.count > 1)
    op.RefusePair(dst.dtype, src.dtype);
  const uint32_t width = Bytes(dst.dtype);
  Register halves[2] = {kZeros, kZeros};
  for (int half = 0; half < src.count; ++half) {
    const Register numbers = src.count > 1 ? HalfOf(op, src, width, half) : *src.parts;
    Register moduli = kZeros;
    for (uint32_t lane = 0; lane < kRegisterBytes / width / 2; ++lane)
      StoreNumber(dst.dtype, moduli.bytes, 2 * lane, std::abs(LoadComplex(src.dtype, numbers.bytes, lane)));
    if (op.isFollowed())
      moduli.source = op.function.Derive({InLanes(numbers.source, 2 * width, ByteSet::All())});
    op.Commit(halves[half], moduli, src.count > 1 ? HalfOf(op, mask, width, half) : mask, 2 * width, false);
  }
  Join(op, dst, halves, width);
}

void ComputeExpOfDifference(const Caller& caller, Vector dst, Vector first, Vector second, int layout,
                            const Mask& mask) {
  const Operation op(caller, RegisterWork::kSpecial, dst.dtype);
  if (dst.dtype != DType::kF32 || !kFloatTypes.Has(first.dtype)) op.RefusePair(dst.dtype, first.dtype);
  if (layout < 0 || layout > 1) op.Refuse("needs the layout ZERO or ONE");
  if (op.skips()) return;
  const bool widens = first.dtype == DType::kF16;
  const auto widened = [&](Vector src) {
    return widens ? Converted(op, DType::kF32, DType::kF16, *src.parts, kAllLanes, layout, {}) : *src.parts;
  };
  const Register difference =
      Computed(op, Op::kSub, DType::kF32, widened(first), widened(second), kZeros, {});
  const Mask lanes = widens ? MaskOf(BitsOf(mask) >> 2 * layout, mask.source) : mask;
  op.Commit(*dst.parts, Computed(op, Op::kExp, DType::kF32, difference, difference, kZeros, {}), lanes, 4,
            false);
}

void MultiplyAndConvert(const Caller& caller, Vector dst, Vector src, float scalar, int layout,
                        const Mask& mask) {
  const Operation op(caller, RegisterWork::kConversion, dst.dtype);
  if (dst.dtype != DType::kF16 || src.dtype != DType::kF32) op.RefusePair(dst.dtype, src.dtype);
  if (layout < 0 || layout > 1) op.Refuse("needs the layout ZERO or ONE");
  const Register product =
      Computed(op, Op::kMul, DType::kF32, *src.parts, Splat(op, ascendtile::BitsOf(scalar), 4), kZeros, {});
  *dst.parts = Converted(op, dst.dtype, src.dtype, product, mask, layout,
                         {RoundMode::CAST_ROUND, false, op.registers().saturateFloats});
}

void MultiplyInFull(const Caller& caller, Vector low, Vector high, Vector first, Vector second,
                    const Mask& mask) {
  const Operation op(caller, RegisterWork::kArithmetic, low.dtype);
  op.RequireType(low, {DType::kI32, DType::kU32});
  Register results[2];
  ComputeWords(op, results, first.parts->source, second.parts->source, kConstant, [&](uint32_t at) {
    const uint32_t a = simd::LoadRaw<uint32_t>(first.parts->bytes + at),
                   b = simd::LoadRaw<uint32_t>(second.parts->bytes + at);
    return low.dtype == DType::kU32 ? uint64_t(a) * b : uint64_t(int64_t(int32_t(a)) * int32_t(b));
  });
  op.Commit(*low.parts, results[0], mask, 4, false);
  op.Commit(*high.parts, results[1], mask, 4, false);
}

// A difference is the sum with the complement, so a carry means that nothing was borrowed.
void AddWithCarry(const Caller& caller, bool subtracts, Mask& carry, Vector dst, Vector first, Vector second,
                  const Mask* carried, const Mask& mask) {
  const Operation op(caller, RegisterWork::kArithmetic, dst.dtype);
  op.RequireType(dst, {DType::kI32, DType::kU32});
  Register results[2];
  ComputeWords(op, results, first.parts->source, second.parts->source, carried ? carried->source : kConstant,
               [&](uint32_t at) {
                 const uint32_t a = simd::LoadRaw<uint32_t>(first.parts->bytes + at),
                                b = simd::LoadRaw<uint32_t>(second.parts->bytes + at);
                 const uint64_t sum =
                     uint64_t(a) + (subtracts ? ~b : b) + (carried ? BitsOf(*carried)[at] : subtracts);
                 return sum >> 32 ? sum | uint64_t(UINT32_MAX) << 32 : sum;
               });
  op.Commit(*dst.parts, results[0], mask, 4, false);
  carry = Gated(op, results[1], mask, 4);
}

void Compare(const Caller& caller, CMPMODE mode, Mask& dst, Vector first, Register* second, uint64_t scalar,
             const Mask& mask) {
  const Operation op(caller, RegisterWork::kArithmetic, first.dtype);
  op.RequireType(first, kRealTypes);
  if (op.skips()) return void(dst = mask);
  const uint32_t width = WidthOf(first);
  const Register& b = second ? *second : Splat(op, scalar, Bytes(first.dtype));
  if (first.count == 1)
    return void(dst = Gated(op, Compared(kReals, op, mode, first.dtype, *first.parts, b), mask, width));
  Register halves[2];
  for (const bool high : {false, true})
    halves[high] = Compared(kReals, op, mode, first.dtype, HalfOf(op, first, width, high),
                            second ? HalfOf(op, {second, first.dtype, 2}, width, high) : b);
  dst = Gated(op, Deinterleaved(op, halves[0], halves[1], width, false), mask, width);
}

}  // namespace ascendtile::registers
