#include "isa/basic/vector/any_dtype.h"

#include <complex>

#include "instructions/simd.h"

namespace ascendtile {
namespace {

using Integer = __int128;
using Complex = std::complex<float>;
using Op = VectorOp;

// The op on two tensors that computes the same.
Op Plain(Op op) {
  // clang-format off
  switch (op) {
    case Op::Adds:            return Op::Add;
    case Op::Subs:            return Op::Sub;
    case Op::Divs:            return Op::Div;
    case Op::Maxs:            return Op::Max;
    case Op::Mins:            return Op::Min;
    case Op::Ands:            return Op::And;
    case Op::Ors:             return Op::Or;
    case Op::Axpy:            return Op::MulAddDst;
    case Op::LeakyRelu:       return Op::Prelu;
    case Op::AddReluCast:     return Op::AddRelu;
    case Op::SubReluCast:     return Op::SubRelu;
    case Op::FusedMulAddRelu: return Op::MulAddRelu;
    case Op::Muls: case Op::MulCast: case Op::MulsCast: return Op::Mul;
    default:                  return op;
  }
  // clang-format on
}

template <typename T>
T Rectified(T a) {
  return a <= 0 ? 0 : a;
}

// The product of two uint64 values does not fit, and only its low bits or its saturation matter.
Integer Product(Integer a, Integer b) {
  Integer product;
  if (!__builtin_mul_overflow(a, b, &product) && product < Integer(1) << 126) return product;
  return uint64_t(product) | Integer(1) << 64;
}

// `a` and `b` are the sources, and `d` is what the destination held. A division by zero sets every bit.
std::optional<Integer> Apply(Op op, Integer a, Integer b, Integer d) {
  const int distance = b < 0 || b > 64 ? 64 : int(b);
  // clang-format off
  switch (op) {
    case Op::Abs:         return a < 0 ? -a : a;
    case Op::Neg:         return -a;
    case Op::Not:         return ~a;
    case Op::Relu:        return Rectified(a);
    case Op::Reciprocal:  return a ? 1 / a : -1;
    case Op::Add:         return a + b;
    case Op::Sub:         return a - b;
    case Op::Mul:         return Product(a, b);
    case Op::Div:         return b ? a / b : -1;
    case Op::Max:         return std::max(a, b);
    case Op::Min:         return std::min(a, b);
    case Op::And:         return a & b;
    case Op::Or:          return a | b;
    case Op::Xor:         return a ^ b;
    case Op::AddRelu:     return a + b;
    case Op::SubRelu:     return a - b;
    case Op::MulAddDst:   return Product(a, b) + d;
    case Op::FusedMulAdd: return Product(a, d) + b;
    case Op::MulAddRelu:  return Product(a, d) + b;
    case Op::ShiftLeft:   return distance < 64 ? uint64_t(a) << distance : 0;
    case Op::ShiftRight:  return a >> distance;
    default:              return std::nullopt;
  }
  // clang-format on
}

// The 950 rounds a product and a sum once.
std::optional<float> Apply(Op op, float a, float b, float d) {
  // clang-format off
  switch (op) {
    case Op::Abs:         return std::fabs(a);
    case Op::Neg:         return -a;
    case Op::Relu:        return Rectified(a);
    case Op::Add:         return a + b;
    case Op::Sub:         return a - b;
    case Op::Mul:         return a * b;
    case Op::Div:         return a / b;
    case Op::Max:         return a == b ? (std::signbit(a) ? b : a) : a > b || a != a ? a : b;
    case Op::Min:         return a == b ? (std::signbit(a) ? a : b) : a < b || a != a ? a : b;
    case Op::AbsSub:      return std::fabs(a - b);
    case Op::ExpSub:      return float(std::exp(double(a - b)));
    case Op::Prelu:       return a > 0 ? a : a * b;
    case Op::MulAddDst:   return std::fma(a, b, d);
    case Op::FusedMulAdd: return std::fma(a, d, b);
    case Op::MulAddRelu:  return Rectified(std::fma(a, d, b));
    default:              return std::nullopt;
  }
  // clang-format on
}

std::optional<Complex> Apply(Op op, Complex a, Complex b, Complex) {
  using Wide = std::complex<double>;
  // clang-format off
  switch (op) {
    case Op::Abs: return std::abs(a);
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return Complex(Wide(a) * Wide(b));
    case Op::Div: return Complex(Wide(a) / Wide(b));
    default:      return std::nullopt;
  }
  // clang-format on
}

// The value that an integer's low bits have in `dtype`.
Integer Wrapped(DType dtype, uint64_t bits) {
  const int unused = 64 - Bits(dtype);
  return IsSigned(dtype) ? Integer(int64_t(bits << unused) >> unused) : Integer(bits << unused >> unused);
}

template <typename T>
T Load(DType dtype, const uint8_t* from) {
  if constexpr (std::is_same_v<T, Complex>) {
    return {float(LoadNumber(PartOf(dtype), from, 0)), float(LoadNumber(PartOf(dtype), from, 1))};
  } else if constexpr (std::is_same_v<T, float>) {
    return dtype == DType::kF32   ? simd::LoadRaw<float>(from)
           : dtype == DType::kF16 ? float(simd::LoadRaw<half>(from))
                                  : float(simd::LoadRaw<bfloat16_t>(from));
  } else {
    const uint32_t bytes = Bytes(dtype);
    return Wrapped(dtype, bytes == 8   ? simd::LoadRaw<uint64_t>(from)
                          : bytes == 4 ? simd::LoadRaw<uint32_t>(from)
                          : bytes == 2 ? simd::LoadRaw<uint16_t>(from)
                                       : *from);
  }
}

void Store(const Variant& variant, Op op, uint8_t* to, Integer exact) {
  const bool saturates = !variant.conversion.wraps && (op == Op::Add || op == Op::Sub || op == Op::Mul);
  if (saturates && variant.from == variant.to) return StoreNumber(variant.to, to, 0, Number(exact));
  Integer value = Wrapped(variant.from, uint64_t(exact));
  if (op == Op::AddRelu || op == Op::SubRelu || op == Op::MulAddRelu) value = Rectified(value);
  if (variant.from != variant.to) return StoreNumber(variant.to, to, 0, Number(value));
  const uint64_t bits = uint64_t(value);
  std::memcpy(to, &bits, Bytes(variant.to));
}

void Store(const Variant& variant, Op, uint8_t* to, float value) {
  if (variant.to == DType::kF32) return simd::StoreRaw(to, value);
  StoreNumber(variant.to, to, 0, value, variant.conversion);
}

void Store(const Variant& variant, Op, uint8_t* to, Complex value) {
  StoreNumber(PartOf(variant.to), to, 0, value.real());
  if (IsComplex(variant.to)) StoreNumber(PartOf(variant.to), to, 1, value.imag());
}

template <typename T>
void Compute(const Tile& tile) {
  const Variant variant = tile.variant;
  const Op op = Plain(variant.op);
  const uint32_t srcBytes = Bytes(variant.from), dstBytes = Bytes(variant.to);
  const T scalar = Load<T>(variant.from, reinterpret_cast<const uint8_t*>(&tile.scalar));
  const bool readsDst = op == Op::MulAddDst || op == Op::FusedMulAdd || op == Op::MulAddRelu;
  for (uint32_t row = 0; row < tile.rows; ++row) {
    uint8_t* dst = tile.dst + row * tile.dstStride;
    for (size_t at = 0; at < tile.count * srcBytes; at += srcBytes, dst += dstBytes) {
      const auto load = [&](const SourceRows& src) {
        return Load<T>(variant.from, src.first + row * src.stride + (at & src.wrap));
      };
      T a = load(tile.src0), b = variant.hasSecondTensor ? load(tile.src1) : scalar;
      if (variant.isScalarFirst) std::swap(a, b);
      Store(variant, op, dst, *Apply(op, a, b, readsDst ? Load<T>(variant.to, dst) : T()));
    }
  }
}

bool IsFloat(DType dtype) { return dtype == DType::kF16 || dtype == DType::kBF16 || dtype == DType::kF32; }

}  // namespace

bool HasMeaning(VectorOp op, DType from, DType to) {
  const bool converts = op == Op::AddReluCast || op == Op::SubReluCast || op == Op::MulCast;
  if (converts) return from == DType::kI64 && (to == DType::kI32 || to == DType::kF32);
  if (op == Op::MulsCast) return from == DType::kF32 && to == DType::kF16;
  const bool widens =
      from == DType::kF16 && to == DType::kF32 && (op == Op::ExpSub || Plain(op) == Op::MulAddDst);
  if (to != (op == Op::Abs ? PartOf(from) : from) && !widens) return false;
  if (IsComplex(from)) return bool(Apply(Plain(op), Complex(1), Complex(1), Complex()));
  if (IsFloat(from)) return bool(Apply(Plain(op), 1.f, 1.f, 1.f));
  return IsInteger(from) && !IsHalfByte(from) && Apply(Plain(op), Integer(1), Integer(1), Integer());
}

void ComputeAny(const Tile& tile) {
  const DType from = tile.variant.from;
  (IsComplex(from) ? Compute<Complex> : IsFloat(from) ? Compute<float> : Compute<Integer>)(tile);
}

// From a dtype to itself, a conversion rounds to a whole number.
void ConvertAny(const Tile& tile) {
  const DType from = PartOf(tile.variant.from), to = PartOf(tile.variant.to);
  const Conversion conversion = tile.variant.conversion;
  const size_t count = tile.count << IsComplex(tile.variant.from);
  const size_t wrap = ~tile.src0.wrap ? (tile.src0.wrap + 1) * 8 / Bits(from) - 1 : tile.src0.wrap;
  for (uint32_t row = 0; row < tile.rows; ++row) {
    uint8_t* const dst = tile.dst + row * tile.dstStride;
    const uint8_t* const src = tile.src0.first + row * tile.src0.stride;
    for (size_t index = 0; index < count; ++index) {
      if (from == to) {
        StoreNumber(to, dst, index, RoundToWhole(LoadNumber(from, src, index & wrap), conversion.mode));
      } else {
        ConvertElement(to, dst, index, from, src, index & wrap, conversion);
      }
    }
  }
}

}  // namespace ascendtile
