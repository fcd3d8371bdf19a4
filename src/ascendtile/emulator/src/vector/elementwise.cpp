// The arithmetic of the elementwise vector instructions, and the dtypes that each takes.
#include "ascendtile/vector/elementwise.h"
#include "vector/lanes.h"
#include "vector/maths.h"

namespace ascendtile {
namespace {

using simd::Element;
using simd::Floats;

// Where an op's second value comes from.
enum class Second { kNone, kTensor, kScalar };

template <typename... T>
struct Types {};
using FloatTypes = Types<half, float>;
using NumberTypes = Types<half, float, int16_t, int32_t>;
using BitTypes = Types<int16_t, uint16_t>;
using ShiftTypes = Types<int16_t, uint16_t, int32_t, uint32_t>;

template <Second kind, typename TypeList, bool readsDst = false>
struct Op {
  static constexpr Second kSecond = kind;
  static constexpr bool kReadsDst = readsDst;
  using Accepted = TypeList;
};

template <typename V>
constexpr int kElementBits = 8 * sizeof(V{}[0]);

// Unlike `a > b ? a : b`, these give NaN if either value is NaN.
template <typename V>
V Greater(V a, V b) {
  return ((a > b) | (a != a)) ? a : b;
}
template <typename V>
V Lesser(V a, V b) {
  return ((a < b) | (a != a)) ? a : b;
}

// A distance of the element's width or more shifts every bit out.
template <typename V>
V ShiftedLeft(V a, V by) {
  return uint32_t(by[0]) >= kElementBits<V> ? V{} : a << int(by[0]);
}
template <typename V>
V ShiftedRight(V a, V by) {
  return uint32_t(by[0]) >= kElementBits<V> ? a >> (kElementBits<V> - 1) >> 1 : a >> int(by[0]);
}

// `a` and `b` are the sources, and `d` is what the destination held.
#define OP(name, formula, ...)                                                         \
  struct name : Op<__VA_ARGS__> {                                                      \
    template <typename V>                                                              \
    static V Apply([[maybe_unused]] V a, [[maybe_unused]] V b, [[maybe_unused]] V d) { \
      return formula;                                                                  \
    }                                                                                  \
  }

// clang-format off
namespace ops {
OP(Abs,        V(simd::Words(a) & 0x7fffffff), Second::kNone,   FloatTypes);
OP(Exp,        simd::Exp(a),                   Second::kNone,   FloatTypes);
OP(Ln,         simd::Ln(a),                    Second::kNone,   FloatTypes);
OP(Not,        ~a,                             Second::kNone,   BitTypes);
OP(Reciprocal, 1.f / a,                        Second::kNone,   FloatTypes);
OP(Relu,       Greater(a, V{}),                Second::kNone,   Types<half, float, int32_t>);
OP(Rsqrt,      1.f / simd::Sqrt(a),            Second::kNone,   FloatTypes);
OP(Sqrt,       simd::Sqrt(a),                  Second::kNone,   FloatTypes);
OP(Add,        a + b,                          Second::kTensor, NumberTypes);
OP(And,        a & b,                          Second::kTensor, BitTypes);
OP(Div,        a / b,                          Second::kTensor, FloatTypes);
OP(Max,        Greater(a, b),                  Second::kTensor, NumberTypes);
OP(Min,        Lesser(a, b),                   Second::kTensor, NumberTypes);
OP(Mul,        a * b,                          Second::kTensor, NumberTypes);
OP(MulAddDst,  a * b + d,                      Second::kTensor, FloatTypes, true);
OP(Or,         a | b,                          Second::kTensor, BitTypes);
OP(Sub,        a - b,                          Second::kTensor, NumberTypes);
OP(Adds,       a + b,                          Second::kScalar, NumberTypes);
OP(Axpy,       a * b + d,                      Second::kScalar, FloatTypes, true);
OP(LeakyRelu,  a > 0.f ? a : a * b,            Second::kScalar, FloatTypes);
OP(Maxs,       Greater(a, b),                  Second::kScalar, NumberTypes);
OP(Mins,       Lesser(a, b),                   Second::kScalar, NumberTypes);
OP(Muls,       a * b,                          Second::kScalar, NumberTypes);
OP(ShiftLeft,  ShiftedLeft(a, b),              Second::kScalar, ShiftTypes);
OP(ShiftRight, ShiftedRight(a, b),             Second::kScalar, ShiftTypes);
struct Duplicate : Op<Second::kScalar, Types<half, bfloat16_t, float, int16_t, uint16_t, int32_t, uint32_t>> {};
}  // namespace ops
// clang-format on

template <typename Operation, typename D, typename S>
void Span(uint8_t* dst, const uint8_t* src0, const uint8_t* src1, uint64_t scalar, size_t count) {
  if constexpr (std::is_same_v<Operation, ops::Duplicate>) {
    FillWith(dst, count * sizeof(D), scalar, sizeof(D));
  } else {
    using Wide = typename Element<S>::Wide;
    constexpr size_t kStep = Element<S>::kCount;
    const Wide constant = Element<S>::Broadcast(simd::LoadRaw<S>(&scalar));
    size_t at = 0;
    for (; at + kStep <= count; at += kStep) {
      const Wide b =
          Operation::kSecond == Second::kTensor ? Element<S>::Load(src1 + at * sizeof(S)) : constant;
      const Wide d = Operation::kReadsDst ? Element<D>::Load(dst + at * sizeof(D)) : Wide{};
      Element<D>::Store(dst + at * sizeof(D),
                        Operation::Apply(Element<S>::Load(src0 + at * sizeof(S)), b, d));
    }
    if (at == count) return;
    // The last elements go through whole vectors of their own.
    uint8_t tail[3][sizeof(Wide)] = {};
    std::memcpy(tail[0], dst + at * sizeof(D), (count - at) * sizeof(D));
    std::memcpy(tail[1], src0 + at * sizeof(S), (count - at) * sizeof(S));
    std::memcpy(tail[2], src1 + at * sizeof(S), (count - at) * sizeof(S));
    Span<Operation, D, S>(tail[0], tail[1], tail[2], scalar, kStep);
    std::memcpy(dst + at * sizeof(D), tail[0], (count - at) * sizeof(D));
  }
}

struct Row {
  const char* name;
  Mode dstMode;
  SpanKernel kernels[kDTypeCount];
  SpanKernel halfIntoFloat;  // The accumulating ops may keep their sum in float.
};

template <typename Operation, typename... T>
constexpr Row MakeRow(const char* name, Types<T...>) {
  Row row{name, Operation::kReadsDst ? Mode::kUpdate : Mode::kWrite, {}, nullptr};
  ((row.kernels[int(kDTypeOf<T>)] = Span<Operation, T, T>), ...);
  if constexpr (Operation::kReadsDst) row.halfIntoFloat = Span<Operation, float, half>;
  return row;
}

#define ROW(name) MakeRow<ops::name>(#name, ops::name::Accepted()),
constexpr Row kRows[] = {ASCENDTILE_ELEMENTWISE_OPS(ROW)};

}  // namespace

void Elementwise(VectorOp op, const Operand& dst, const Operand* src0, const Operand* src1, uint64_t scalar,
                 const Repeats& repeats, Site site) {
  const Row& row = kRows[int(op)];
  Call call(row.name, PIPE_V, site);
  if (!call.Serves(Space::kUb)) return;
  SpanKernel kernel = row.kernels[int(dst.dtype)];
  if (src0 && src0->dtype != dst.dtype) {
    kernel = src0->dtype == DType::kF16 && dst.dtype == DType::kF32 ? row.halfIntoFloat : nullptr;
    if (!kernel)
      call.Refuse(Format("cannot write %s from %s", Name(dst.dtype), Name(src0->dtype)), "use Cast");
  }
  if (!kernel) call.RefuseType(dst.dtype);
  IssueLanewise(call, {kernel, scalar, row.dstMode}, dst, src0, src1, repeats);
}

}  // namespace ascendtile
