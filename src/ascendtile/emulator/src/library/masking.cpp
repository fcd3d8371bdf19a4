// DropOut, and Select by a mask that has a whole element for each of the source's.
#include "ascendtile/library/filters.h"
#include "library/routine.h"

namespace ascendtile::library {
namespace {

// Chooses with words of all ones or all zeros, so that an infinity or NaN that is dropped leaves no trace.
class Chooser {
 public:
  Chooser(Routine& routine, DType dtype, uint32_t longest) : dtype_(dtype) {
    constexpr uint32_t kUnit = kBlockBytes;  // Of a mask of bytes.
    chunk_ = kUnit * routine.Fit(2 * kUnit * sizeof(float), DivCeil(longest, kUnit));
    first_ = routine.Take(DType::kF32, chunk_);
    second_ = routine.Take(DType::kF32, chunk_);
  }

  void Run(const Operand& dst, const Operand& src, const Operand& mask, uint32_t total, float scalar,
           bool keepsSet) const {
    const Operand kept = As(DType::kU16, second_), filler = As(DType::kU16, first_);
    for (uint32_t start = 0; start < total; start += chunk_) {
      const uint32_t count = std::min(chunk_, total - start), words = count * Bytes(dtype_) / 2;
      const Operand to = As(DType::kU16, At(dst, start));
      Widen(At(mask, start), count);
      if (!keepsSet) Apply(VectorOp::Not, kept, kept, words);
      Apply(VectorOp::And, to, As(DType::kU16, At(src, start)), kept, words);
      Apply(VectorOp::Not, kept, kept, words);
      Fill(As(dtype_, first_), scalar, count);
      Apply(VectorOp::And, filler, filler, kept, words);
      Apply(VectorOp::Or, to, to, filler, words);
    }
  }

 private:
  // Leaves -1 in `second_` for each element that is not 0, as integers of the data's width.
  void Widen(const Operand& mask, uint32_t count) const {
    const uint32_t size = Bytes(mask.dtype);
    const Operand real = As(size == 4 ? DType::kF32 : DType::kF16, first_), wide = As(dtype_, second_);
    Move(real, As(size == 4 ? DType::kI32 : size == 2 ? DType::kI16 : DType::kU8, mask), count);
    Apply(VectorOp::Abs, real, real, count);
    Apply(VectorOp::Mins, real, real, 1.0, count);
    Apply(VectorOp::Muls, real, real, -1.0, count);
    Move(wide, real, count);
    Cast(As(dtype_ == DType::kF32 ? DType::kI32 : DType::kI16, wide), wide, RoundMode::CAST_RINT, count);
  }

  DType dtype_;
  uint32_t chunk_;
  Operand first_, second_;
};

// Returns the shape, as one row if the mask has no padding. An element of the mask covers `reach` of the
// source.
AscendC::DropOutShapeInfo Check(Routine& routine, const Masking& job, uint32_t reach) {
  const auto [rows, columns, maskColumns] = job.shape;
  routine.RequireType(job.src);
  routine.RequireRange("firstAxis", rows, 1, AscendC::TOTAL_UB_SIZE);
  routine.RequireRange("srcLastAxis", columns, 1, uint64_t(maskColumns) * reach);
  routine.Uses("the destination", job.dst, uint64_t(rows) * columns);
  routine.Uses("the source", job.src, uint64_t(rows) * columns);
  routine.Uses("the mask", job.mask, uint64_t(rows) * maskColumns);
  if (job.dst.address != job.src.address) routine.RequireApart(job.dst, job.src);
  if (rows == 1 || columns == maskColumns * reach) return {1, rows * columns, rows * maskColumns};
  routine.RequireWholeBlocks("a row", columns, job.src.dtype);
  routine.RequireWholeBlocks("a row of the mask", maskColumns, job.mask.dtype);
  return job.shape;
}

void Replace(Routine& routine, const Masking& job, float scalar, bool keepsSet) {
  const auto [rows, columns, maskColumns] = Check(routine, job, 1);
  const Chooser chooser(routine, job.src.dtype, columns);
  for (uint32_t row = 0; row < rows; ++row) {
    chooser.Run(At(job.dst, row * columns), At(job.src, row * columns), At(job.mask, row * maskColumns),
                columns, scalar, keepsSet);
  }
}

// A selection takes its scalar from the compare register.
void SelectZeros(Routine& routine) {
  const Operand zeros = routine.Take(DType::kU16, PerBlock(DType::kU16));
  Fill(zeros, 0, PerBlock(zeros.dtype));
  LoadCompareRegister(zeros, kPinned);
  VectorBarrier();
}

void DropByBits(Routine& routine, const Masking& job) {
  const auto [rows, columns, maskColumns] = Check(routine, job, 8);
  SelectZeros(routine);
  for (uint32_t row = 0; row < rows; ++row) {
    const Operand dst = At(job.dst, row * columns), src = At(job.src, row * columns),
                  bits = At(job.mask, row * maskColumns);
    SelectLanes({dst, &bits, src, nullptr, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE}, Repeats(columns),
                kPinned);
    VectorBarrier();
  }
}

}  // namespace

void ReplaceByMask(const Masking& job, float scalar, bool keepsSet, Temporary temporary, Site site) {
  constexpr DTypes kMaskTypes = kByteTypes | kWordTypes | DTypes{DType::kBool};
  Routine routine({"Select", kFloatTypes, kAllowed, kNeverReuses, kMaskTypes}, temporary, site);
  if (!routine.Runs()) return;
  routine.RequireAuxiliaryType(job.mask);
  Replace(routine, job, scalar, keepsSet);
}

void PrepareToDrop(Temporary temporary, Site site) {
  Routine routine({"DropOutBitModeInit", {}}, temporary, site);
  if (routine.Runs()) SelectZeros(routine);
}

void DropByMask(const Masking& job, float keptShare, uint32_t mode, Temporary temporary, Site site) {
  Routine routine({"DropOut", kFloatTypes}, temporary, site);
  if (!routine.Runs()) return;
  routine.RequireRange("dropOutMode", mode, 0, AscendC::DROPOUT_MODE_BIT_MISALIGN);
  if (!(keptShare > 0 && keptShare <= 1))
    routine.Refuse(Format("needs a keepProb above 0 and at most 1, not %g", keptShare));
  const bool byBits =
      mode ? mode >= AscendC::DROPOUT_MODE_BIT_ALIGN : job.shape.maskLastAxis < job.shape.srcLastAxis;
  if (byBits) {
    DropByBits(routine, job);
  } else {
    Replace(routine, job, 0, true);
  }
  Apply(VectorOp::Muls, job.dst, job.dst, 1 / keptShare, job.shape.firstAxis * job.shape.srcLastAxis);
}

}  // namespace ascendtile::library
