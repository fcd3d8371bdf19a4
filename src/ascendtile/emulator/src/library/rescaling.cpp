// The 950's quantisation and its inverses. Each piece of a row is computed in float, beside its scales.
#include "ascendtile/library/dav3510/quantisation.h"
#include "isa/basic/registers.h"
#include "isa/basic/vector/shuffle.h"
#include "library/rows.h"

namespace ascendtile::library {
namespace {

constexpr uint32_t kPiece = 512;
constexpr DTypes kWideFloats = kFloatTypes | DTypes{DType::kBF16};
constexpr DTypes kQuantisedTypes = {DType::kI8,   DType::kF8E4M3, DType::kF8E5M2,
                                    DType::kHiF8, DType::kF4E2M1, DType::kF4E1M2};

// As `At`, also for 4-bit elements.
Operand AtElement(const Operand& operand, uint64_t index) {
  return Advance(operand, index * Bits(operand.dtype) / 8);
}

// A mode that the conversion lacks gives way to its default.
RoundMode ModeFor(DType dtype, RoundMode wanted) {
  if (dtype == DType::kHiF8) return wanted == RoundMode::CAST_HYBRID ? wanted : RoundMode::CAST_ROUND;
  const bool isDirected = wanted >= RoundMode::CAST_RINT && wanted <= RoundMode::CAST_TRUNC;
  return isDirected && (dtype == DType::kI8 || IsHalfByte(dtype)) ? wanted : RoundMode::CAST_RINT;
}

class Rescaler {
 public:
  Rescaler(Routine& routine, const Rescaling& job, ScaledMatrix shape)
      : job_(job),
        shape_(shape),
        values_(routine.Take(DType::kF32, kPiece)),
        factors_(routine.Take(DType::kF32, kPiece)),
        between_(routine.Take(DType::kF32, kPiece)) {}

  void Run(const Operand& dst, const Operand& src, const Coefficient& scale, const Coefficient& offset,
           uint32_t row, uint32_t column, uint32_t count) {
    row_ = row, column_ = column, count_ = count;
    const uint64_t first = uint64_t(row) * shape_.columns + column;
    const bool addsFirst = job_.scaling == Scaling::kAntiQuantise;
    Widen(values_, AtElement(src, first));
    if (job_.hasOffset && addsFirst) Combine(VectorOp::Add, VectorOp::Adds, offset);
    Combine(VectorOp::Mul, VectorOp::Muls, scale);
    if (job_.hasOffset && !addsFirst) Combine(VectorOp::Add, VectorOp::Adds, offset);
    Narrow(AtElement(dst, first));
  }

 private:
  void Widen(const Operand& dst, const Operand& src) const {
    if (src.dtype == DType::kF8E8M0) {
      Move(As(DType::kU32, dst), As(DType::kU8, src), count_);
      return Apply(VectorOp::ShiftLeft, As(DType::kU32, dst), As(DType::kU32, dst), 23, count_);
    }
    if (src.dtype != DType::kI8 && !IsHalfByte(src.dtype)) return Move(dst, src, count_);
    const Operand step = As(src.dtype == DType::kI8 ? DType::kF16 : DType::kBF16, between_);
    Move(step, src, count_);
    Move(dst, step, count_);
  }

  void Narrow(const Operand& dst) const {
    const RoundMode mode = ModeFor(dst.dtype, job_.mode);
    if (dst.dtype == DType::kI8) {
      Cast(As(DType::kI16, between_), values_, mode, count_);
      Move(As(DType::kF16, factors_), As(DType::kI16, between_), count_);
      return Move(dst, As(DType::kF16, factors_), count_);
    }
    if (dst.dtype == DType::kF32) return Move(dst, values_, count_);
    if (!IsHalfByte(dst.dtype)) return Cast(dst, values_, mode, count_);
    Move(As(DType::kBF16, between_), values_, count_);
    Cast(dst, As(DType::kBF16, between_), mode, count_);
  }

  // Gives each element of the piece its own copy of its coefficient.
  void Spread(const Operand& copies, const Operand& tensor) const {
    const uint32_t group = shape_.groupSize;
    const auto copy = [&](uint32_t to, uint64_t from, uint32_t count, int64_t step) {
      CopyAlongAxes(At(copies, to), At(tensor, from), {{count, 1, step}}, kPinned);
    };
    if (job_.sharing == Sharing::kChannel) return copy(0, column_, count_, 1);
    if (job_.sharing != Sharing::kGroup)
      return copy(0, job_.sharing == Sharing::kToken ? row_ : 0, count_, 0);
    if (!job_.groupAxis) return copy(0, uint64_t(row_ / group) * shape_.columns + column_, count_, 1);
    for (uint32_t done = 0, count; done < count_; done += count) {
      count = std::min(group - (column_ + done) % group, count_ - done);
      copy(done, uint64_t(row_) * DivCeil(shape_.columns, group) + (column_ + done) / group, count, 0);
    }
  }

  void Combine(VectorOp byTensor, VectorOp byScalar, const Coefficient& coefficient) const {
    if (!coefficient.tensor) return Apply(byScalar, values_, values_, coefficient.scalar, count_);
    const Operand copies = As(coefficient.tensor->dtype, between_);
    Spread(copies, *coefficient.tensor);
    Widen(factors_, copies);
    Apply(byTensor, values_, values_, factors_, count_);
  }

  const Rescaling& job_;
  const ScaledMatrix shape_;
  const Operand values_, factors_, between_;
  uint32_t row_ = 0, column_ = 0, count_ = 0;
};

void CheckTypes(Routine& routine, const Rescaling& job, const Operand& dst, const Operand& src) {
  const DTypes accumulators = {DType::kI32, DType::kF32};
  routine.RequireType(src, job.scaling == Scaling::kQuantise     ? kWideFloats
                           : job.scaling == Scaling::kDequantise ? accumulators
                                                                 : kQuantisedTypes);
  routine.RequireType(dst, job.scaling == Scaling::kQuantise ? kQuantisedTypes : kWideFloats);
  if (!IsHalfByte(dst.dtype) && !IsHalfByte(src.dtype)) return;
  if (job.sharing != Sharing::kGroup || job.hasOffset)
    routine.Refuse("takes 4-bit floats only per group, and with no offset");
}

}  // namespace

void Rescale(const Rescaling& job, const Operand& dst, const Operand& src, Coefficient scale,
             Coefficient offset, ScaledMatrix shape, Site site) {
  Routine routine({job.name, {}, kWrong, kNeverReuses, kWideFloats | DTypes{DType::kF8E8M0}}, {}, site);
  if (!routine.Runs()) return;
  CheckTypes(routine, job, dst, src);
  if (scale.tensor) routine.RequireAuxiliaryType(*scale.tensor);
  if (offset.tensor && job.hasOffset) routine.RequireAuxiliaryType(*offset.tensor);
  if (job.sharing == Sharing::kGroup && (!shape.groupSize || shape.groupSize % 32))
    routine.Refuse(Format("needs a groupSize that is a multiple of 32, not %u", shape.groupSize));
  if (job.sharing == Sharing::kTensor) shape = {1, shape.rows * shape.columns, 0};
  for (const Operand* matrix : {&dst, &src}) {
    if (shape.rows > 1) routine.RequireWholeBlocks("a row", shape.columns, matrix->dtype);
    routine.Uses(matrix == &dst ? "the destination" : "the source", As(DType::kU8, *matrix),
                 CeilDiv(uint64_t(shape.rows) * shape.columns * Bits(matrix->dtype), 8));
  }
  routine.RequireApart(dst, src);
  routine.PreferReservedUb();
  Rescaler rescaler(routine, job, shape);
  // Quantisation saturates, whatever CTRL says.
  bool& saturates = RegistersOf(routine.core).saturatesByCall;
  const bool before = std::exchange(saturates, saturates || job.scaling == Scaling::kQuantise);
  for (uint32_t row = 0; row < shape.rows; ++row) {
    InPieces(shape.columns, kPiece, [&](uint32_t column, uint32_t count) {
      rescaler.Run(dst, src, scale, offset, row, column, count);
    });
  }
  saturates = before;
}

}  // namespace ascendtile::library
