// The arithmetic of the elementwise vector instructions, with the rate and the dtypes of each.
#include "ascendtile/vector/scalar_operands.h"
#include "isa/basic/vector/any_dtype.h"
#include "isa/basic/vector/kernels.h"
#include "isa/basic/vector/maths.h"

namespace ascendtile {
namespace {

// Where an op's second value comes from.
enum class Second { kNone, kTensor, kScalar };

// A signature: one type throughout, or a source's type and another for the destination.
template <typename From, typename To>
struct Into {};
template <typename... T>
struct Types {};

using FloatTypes = Types<half, float>;
using NumberTypes = Types<half, float, int16_t, int32_t>;
using ReluTypes = Types<half, float, int16_t>;
using BitTypes = Types<int16_t, uint16_t>;
using ShiftTypes = Types<int16_t, uint16_t, int32_t, uint32_t>;
using SumTypes = Types<half, float, Into<half, float>>;
using ReluCastTypes = Types<Into<float, half>, Into<half, int8_t>, Into<int16_t, int8_t>>;

enum DstUse { kWritesDst, kReadsDst, kAccumulates };

template <Second second, VectorRate rate, typename TypeList, DstUse dstUse = kWritesDst>
struct Op {
  static constexpr Second kSecond = second;
  static constexpr VectorRate kRate = rate;
  static constexpr DstUse kDstUse = dstUse;
  using Accepted = TypeList;
};

template <typename V>
constexpr int kElementBits = 8 * sizeof(V{}[0]);

// A distance of the element's width shifts every bit out. The manual has a signed left shift keep its
// sign, but tests that run on the chip expect the plain result.
template <typename V>
V ShiftedLeft(V a, int by) {
  return by == kElementBits<V> ? V{} : a << by;
}
template <typename V>
V ShiftedRight(V a, int by) {
  return by == kElementBits<V> ? a >> (by - 1) >> 1 : a >> by;
}
// Only signed types round, by the last bit shifted out.
template <typename V>
V RoundingOf(V a, int by) {
  return by && std::is_signed_v<std::decay_t<decltype(a[0])>> ? a >> (by - 1) & 1 : V{};
}

template <typename V>
V Rectified(V a) {
  return a <= 0 ? V{} : a;
}

// `a` and `b` are the sources, and `d` is what the destination held. A compound op rounds each step, as
// separate instructions would: `R::Rounded` does so in the wider of its types.
#define OP(name, formula, ...)                                                         \
  struct name : Op<__VA_ARGS__> {                                                      \
    template <typename R, typename V>                                                  \
    static V Apply([[maybe_unused]] V a, [[maybe_unused]] V b, [[maybe_unused]] V d) { \
      return formula;                                                                  \
    }                                                                                  \
  }

// clang-format off
namespace ops {
using Rate = VectorRate;
OP(Abs,         Magnitude(a),                     Second::kNone,   Rate::kPlain,   FloatTypes);
OP(Exp,         simd::Exp(a),                     Second::kNone,   Rate::kSpecial, FloatTypes);
OP(Ln,          simd::Ln(a),                      Second::kNone,   Rate::kSpecial, FloatTypes);
OP(Not,         ~a,                               Second::kNone,   Rate::kPlain,   BitTypes);
OP(Reciprocal,  1.f / a,                          Second::kNone,   Rate::kPlain,   FloatTypes);
OP(Relu,        Rectified(a),                     Second::kNone,   Rate::kPlain,   Types<half, float, int32_t>);
OP(Rsqrt,       1.f / simd::Sqrt(a),              Second::kNone,   Rate::kPlain,   FloatTypes);
OP(Sqrt,        simd::Sqrt(a),                    Second::kNone,   Rate::kSpecial, FloatTypes);
OP(Add,         a + b,                            Second::kTensor, Rate::kPlain,   NumberTypes, kAccumulates);
OP(AddRelu,     Rectified(a + b),                 Second::kTensor, Rate::kPlain,   ReluTypes, kAccumulates);
OP(AddReluCast, Rectified(R::Rounded(a + b)),     Second::kTensor, Rate::kPlain,   ReluCastTypes);
OP(And,         a & b,                            Second::kTensor, Rate::kPlain,   BitTypes);
OP(Div,         a / b,                            Second::kTensor, Rate::kSpecial, FloatTypes);
OP(FusedMulAdd, R::Rounded(a * d) + b,            Second::kTensor, Rate::kPlain,   FloatTypes, kReadsDst);
OP(Max,         Greater(a, b),                    Second::kTensor, Rate::kPlain,   NumberTypes, kAccumulates);
OP(Min,         Lesser(a, b),                     Second::kTensor, Rate::kPlain,   NumberTypes, kAccumulates);
OP(Mul,         a * b,                            Second::kTensor, Rate::kPlain,   NumberTypes, kAccumulates);
OP(MulAddDst,   R::Rounded(a * b) + d,            Second::kTensor, Rate::kTwoPass, SumTypes, kReadsDst);
OP(MulAddRelu,  Rectified(R::Rounded(a * d) + b), Second::kTensor, Rate::kPlain,   FloatTypes, kReadsDst);
OP(MulCast,     R::Rounded(a * b),                Second::kTensor, Rate::kPlain,   Types<Into<half, int8_t>, Into<half, uint8_t>>);
OP(Or,          a | b,                            Second::kTensor, Rate::kPlain,   BitTypes);
OP(Sub,         a - b,                            Second::kTensor, Rate::kPlain,   NumberTypes, kAccumulates);
OP(SubRelu,     Rectified(a - b),                 Second::kTensor, Rate::kPlain,   ReluTypes, kAccumulates);
OP(SubReluCast, Rectified(R::Rounded(a - b)),     Second::kTensor, Rate::kPlain,   ReluCastTypes);
OP(Adds,        a + b,                            Second::kScalar, Rate::kPlain,   NumberTypes);
OP(Axpy,        R::Rounded(a * b) + d,            Second::kScalar, Rate::kPlain,   SumTypes, kReadsDst);
OP(LeakyRelu,   Ints(a) < 0 ? a * b : a,          Second::kScalar, Rate::kPlain,   FloatTypes);
OP(Maxs,        Greater(a, b),                    Second::kScalar, Rate::kPlain,   NumberTypes);
OP(Mins,        Lesser(a, b),                     Second::kScalar, Rate::kPlain,   NumberTypes);
OP(Muls,        a * b,                            Second::kScalar, Rate::kPlain,   NumberTypes);
OP(ShiftLeft,   ShiftedLeft(a, b[0]),             Second::kScalar, Rate::kPlain,   ShiftTypes);
OP(ShiftRight,  ShiftedRight(a, b[0]),            Second::kScalar, Rate::kPlain,   ShiftTypes);
OP(RoundedShiftRight, ShiftedRight(a, b[0]) + RoundingOf(a, b[0]), Second::kScalar, Rate::kPlain,   ShiftTypes);
OP(Duplicate,   b,                                Second::kScalar, Rate::kPlain,   Types<uint8_t, uint16_t, uint32_t, uint64_t>);
using FusedMulAddRelu = MulAddRelu;
// `ComputeAny` has the arithmetic of these.
using Neg = Op<Second::kNone, Rate::kPlain, Types<>>;
using AbsSub = Op<Second::kTensor, Rate::kPlain, Types<>>;
using Prelu = AbsSub;
using Xor = AbsSub;
using ExpSub = Op<Second::kTensor, Rate::kSpecial, Types<>>;
using Subs = Op<Second::kScalar, Rate::kPlain, Types<>>;
using Ands = Subs;
using Ors = Subs;
using MulsCast = Subs;
using Divs = Op<Second::kScalar, Rate::kSpecial, Types<>>;
}  // namespace ops
// clang-format on

// The op, with the subnormal values of `T` among its operands and results taken for zero.
template <typename Operation, typename T>
struct Flushing : Operation {
  static Floats Flushed(Floats value) {
    constexpr float kLeastNormal = sizeof(T) == 2 ? 0x1p-14f : 0x1p-126f;
    return Magnitude(value) < kLeastNormal ? WithSignOf(Floats{}, value) : value;
  }
  template <typename R>
  static Floats Apply(Floats a, Floats b, Floats d) {
    return Flushed(Operation::template Apply<R>(Flushed(a), Flushed(b), d));
  }
};

template <typename Operation, typename D, typename S>
void Compute(const Tile& tile) {
  constexpr bool kMixed = !std::is_same_v<D, S>;
  using In = std::conditional_t<kMixed, AsFloat<S>, Native<S>>;
  using Out = std::conditional_t<kMixed, AsFloat<D>, Native<D>>;
  using Wider = std::conditional_t<(sizeof(D) > sizeof(S)) || (kMixed && std::is_integral_v<S>),
                                   Native<float>, Native<S>>;
  using Wide = decltype(In::Load(nullptr));
  Wide constant{};
  if constexpr (Operation::kSecond == Second::kScalar)
    constant = In::Broadcast(simd::LoadRaw<S>(&tile.scalar));
  ForEachStep<Out::kBits, In::kBits, kLanes>(
      tile, [=](uint8_t* dst, const uint8_t* src0, const uint8_t* src1) {
        const Wide b = Operation::kSecond == Second::kTensor ? In::Load(src1) : constant;
        const Wide d = Operation::kDstUse == kReadsDst ? Out::Load(dst) : Wide{};
        Wide result = Operation::template Apply<Wider>(In::Load(src0), b, d);
        if constexpr (kMixed && std::is_integral_v<D>) result = RoundedToWhole(result, RoundMode::CAST_RINT);
        Out::Store(dst, result);
      });
}

// For when integer saturation is on. Sums and products of these types fit in 64 bits.
template <typename Operation, typename T>
void ComputeSaturated(const Tile& tile) {
  ForEachStep<8 * sizeof(T), 8 * sizeof(T), 1>(
      tile, [&](uint8_t* dst, const uint8_t* src0, const uint8_t* src1) {
        const int64_t b = Operation::kSecond == Second::kTensor ? simd::LoadRaw<T>(src1) : T(tile.scalar);
        const int64_t exact = Operation::template Apply<void, int64_t>(simd::LoadRaw<T>(src0), b, 0);
        simd::StoreRaw(
            dst, T(std::clamp<int64_t>(exact, std::numeric_limits<T>::min(), std::numeric_limits<T>::max())));
      });
}

template <typename Operation, typename... Others>
constexpr bool kIsAmong = (std::is_same_v<Operation, Others> || ...);

struct Form {
  DType from, to;
  Kernel kernel, saturated, flushing = nullptr;
};

template <typename Operation, typename T>
constexpr Form MakeForm(T*) {
  using namespace ops;
  if constexpr (std::is_integral_v<T> && kIsAmong<Operation, Add, Adds, AddRelu, Sub, SubRelu, Mul, Muls>) {
    return {kDTypeOf<T>, kDTypeOf<T>, Compute<Operation, T, T>, ComputeSaturated<Operation, T>};
  }
  if constexpr (kIsAmong<Operation, Div, Exp, Ln, Reciprocal, Rsqrt, Sqrt>) {
    return {kDTypeOf<T>, kDTypeOf<T>, Compute<Operation, T, T>, Compute<Operation, T, T>,
            Compute<Flushing<Operation, T>, T, T>};
  }
  return {kDTypeOf<T>, kDTypeOf<T>, Compute<Operation, T, T>, Compute<Operation, T, T>};
}

template <typename Operation, typename From, typename To>
constexpr Form MakeForm(Into<From, To>*) {
  return {kDTypeOf<From>, kDTypeOf<To>, Compute<Operation, To, From>, Compute<Operation, To, From>};
}

struct Row {
  Opcode opcode;
  DstUse dstUse;
  Second second;
  Form forms[4];
};

template <typename Operation, typename... T>
constexpr Row MakeRow(const char* name, Types<T...>) {
  return {VectorOpcode(name, Operation::kRate, {}),
          Operation::kDstUse,
          Operation::kSecond,
          {MakeForm<Operation>(static_cast<T*>(nullptr))...}};
}

#define ROW(name) MakeRow<ops::name>(#name, ops::name::Accepted()),
constexpr Row kRows[] = {ASCENDTILE_ELEMENTWISE_OPS(ROW) ASCENDTILE_ADDED_OPS(ROW)};

// All but the destination.
struct Arguments {
  const Operand *src0, *src1;
  ScalarOperand scalar;
  bool flushes = false;
};

// The kernel on host vectors, if there is one. The 950 fuses a product and a sum, which those do not.
Kernel FindKernel(Call& call, const Row& row, const Arguments& arguments, DType to) {
  const bool isShiftByTensor = row.second == Second::kScalar && arguments.src1;
  if (OnRegisters(call) && (row.dstUse == kReadsDst || isShiftByTensor)) return nullptr;
  for (const Form& form : row.forms) {
    if (form.from != arguments.src0->dtype || form.to != to) continue;
    return arguments.flushes                         ? form.flushing
           : RegistersOf(call.core).saturateIntegers ? form.saturated
                                                     : form.kernel;
  }
  return nullptr;
}

void Issue(Call& call, VectorOp op, const Operand& dst, const Arguments& arguments, const Repeats& repeats) {
  const Row& row = kRows[int(op)];
  const Registers& registers = RegistersOf(call.core);
  const DType from = arguments.src0->dtype, to = dst.dtype;
  LanewiseOp lanewise{FindKernel(call, row, arguments, to),
                      arguments.scalar.bits,
                      row.dstUse == kReadsDst ? Mode::kUpdate : Mode::kWrite,
                      row.dstUse == kAccumulates,
                      Saturates(call.core, to),
                      row.second == Second::kScalar && !arguments.src1,
                      arguments.scalar.element};
  const bool isEmulated = lanewise.kernel || HasMeaning(op, from, to);
  if (!isEmulated && from != to)
    call.Refuse(Format("cannot write %s from %s", Name(to), Name(from)), "use Cast");
  call.RequireTypes(from == to ? Signature(to) : Signature(from, to), isEmulated);
  if (!lanewise.kernel) {
    const RoundMode mode = op == VectorOp::MulsCast ? RoundMode::CAST_ROUND : RoundMode::CAST_RINT;
    lanewise.kernel = ComputeAny;
    lanewise.variant = {
        op, from, to, bool(arguments.src1), arguments.scalar.isFirst, {mode, !registers.saturateIntegers}};
  }
  IssueLanewise(call, lanewise, dst, arguments.src0, arguments.src1, repeats);
}

// A fill needs only the width of its type. A scalar of 4-bit floats is a byte that holds two.
void IssueFill(Call& call, const Operand& dst, ScalarOperand scalar, const Repeats& repeats) {
  call.RequireTypes(dst.dtype, dst.dtype != DType::kOther);
  if (IsHalfByte(dst.dtype) && repeats.mask.form == Mask::kCount)
    return IssueFill(call, As(DType::kU8, dst), scalar, Repeats(CeilDiv(repeats.mask.words[0], 2)));
  call.RequireType(dst, opcodes::kDuplicate.dtypes);
  LanewiseOp fill{kRows[int(VectorOp::Duplicate)].forms[__builtin_ctz(Bytes(dst.dtype))].kernel, scalar.bits};
  fill.hasScalar = true;
  fill.element = scalar.element;
  IssueLanewise(call, fill, dst, nullptr, nullptr, repeats);
}

// On the 950, a longer distance does what the element's width does.
uint64_t CheckedDistance(Call& call, DType dtype, uint64_t scalar) {
  if (!IsInteger(dtype)) return scalar;
  const int64_t distance = std::min<Number>(LoadNumber(dtype, &scalar), INT64_MAX);
  call.RequireRange("distance", distance, 0, OnRegisters(call) ? INT64_MAX : Bits(dtype));
  return std::min<int64_t>(distance, Bits(dtype));
}

// The dtype that a bitwise op sees. Elsewhere than on the 950, the count forms of And and Or take 32-bit
// integers too, but still count 16-bit lanes.
DType SeenAs(Call& call, VectorOp op, DType dtype, const Repeats& repeats) {
  if (OnRegisters(call)) {
    return op == VectorOp::Not && kFloatTypes.Has(dtype) ? IntegerOf(Bits(dtype)) : dtype;
  }
  const bool isWide = dtype == DType::kI32 || dtype == DType::kU32;
  return (op == VectorOp::And || op == VectorOp::Or) && isWide && !repeats.strided ? DType::kU16 : dtype;
}

void Dispatch(VectorOp op, const Operand& dst, Arguments arguments, const Repeats& repeats, Site site) {
  const Operand *const src0 = arguments.src0, *const src1 = arguments.src1;
  Call call(kRows[int(op == VectorOp::RoundedShiftRight ? VectorOp::ShiftRight : op)].opcode, site);
  if (!BeginVectorCall(call, {&dst, src0, src1, arguments.scalar.element})) return;
  if (op == VectorOp::Duplicate) return IssueFill(call, dst, arguments.scalar, repeats);
  if (op == VectorOp::ShiftLeft || op == VectorOp::ShiftRight || op == VectorOp::RoundedShiftRight) {
    if (src1) call.SelectForm(op == VectorOp::ShiftLeft ? "ShiftLeft by a tensor" : "ShiftRight by a tensor");
    if (src1 && src1->dtype != IntegerOf(Bits(dst.dtype), true))
      call.Refuse(Format("takes distances of int%u for %s", Bits(dst.dtype), Name(dst.dtype)));
    arguments.scalar.bits = CheckedDistance(call, dst.dtype, arguments.scalar.bits);
  }
  const DType seen = SeenAs(call, op, dst.dtype, repeats);
  if (seen == dst.dtype || src0->dtype != dst.dtype) return Issue(call, op, dst, arguments, repeats);
  const Operand left = As(seen, *src0), right = As(seen, src1 ? *src1 : *src0);
  Issue(call, op, As(seen, dst), {&left, src1 ? &right : nullptr, {}}, repeats);
}

}  // namespace

void Elementwise(VectorOp op, const Operand& dst, const Operand* src0, const Operand* src1, uint64_t scalar,
                 const Repeats& repeats, Site site) {
  Dispatch(op, dst, {src0, src1, {scalar}}, repeats, site);
}

void Elementwise(VectorOp op, const Operand& dst, const TensorAndScalar& sources, const Repeats& repeats,
                 Site site) {
  Dispatch(op, dst, {&sources.tensor, nullptr, sources.scalar}, repeats, site);
}

void ElementwiseFunction(VectorOp op, const Operand& dst, const Operand& src0, const Operand* src1,
                         bool flushes, const Repeats& repeats, Site site) {
  Dispatch(op, dst, {&src0, src1, {}, flushes}, repeats, site);
}

}  // namespace ascendtile
