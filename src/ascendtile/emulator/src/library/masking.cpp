// DropOut, and Select by a mask that has a whole element for each of the source's.
#include "ascendtile/library/filters.h"
#include "library/rows.h"

namespace ascendtile::library {
namespace {

// A selection takes its scalar from the compare register.
void SelectScalar(const Operand& block, double scalar) {
  Fill(block, scalar, PerBlock(block.dtype));
  LoadCompareRegister(block, kPinned);
  VectorBarrier();
}

// Keeps each element whose bit is set. The others become the scalar.
void SelectByBits(const Operand& dst, const Operand& src, const Operand& bits, uint32_t count) {
  SelectLanes({dst, &bits, src, nullptr, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE}, Repeats(count), kPinned);
  VectorBarrier();
}

// Turns a mask into bits, by comparing it with 0 as floats, and selects by those.
class Chooser {
 public:
  static DType RealFor(DType mask) { return Bytes(mask) == 4 ? DType::kF32 : DType::kF16; }
  // Comparisons take whole repeats.
  static uint32_t BytesNeeded(DType mask, uint32_t count) {
    return DivCeil(count, PerRepeat(RealFor(mask))) * kRepeatBytes + AlignUp(DivCeil(count, 8), kBlockBytes);
  }

  Chooser(Routine& routine, const Masking& job, uint32_t longest, float scalar, bool keepsSet)
      : keeps_(keepsSet ? AscendC::CMPMODE::NE : AscendC::CMPMODE::EQ) {
    const DType real = RealFor(job.mask.dtype);
    const uint32_t lanes = PerRepeat(real);
    routine.Fit(BytesNeeded(job.mask.dtype, lanes), 1);
    chunk_ = std::min(DivCeil(longest, lanes), kMaxRepeats) * lanes;
    while (BytesNeeded(job.mask.dtype, chunk_) > routine.Room()) chunk_ -= lanes;
    reals_ = routine.Take(real, chunk_);
    bits_ = routine.Take(DType::kU8, chunk_ / 8);
    SelectScalar(As(job.src.dtype, bits_), scalar);
  }

  void Run(const Operand& dst, const Operand& src, const Operand& mask, uint32_t total) const {
    const uint32_t size = Bytes(mask.dtype);
    const Operand integers = As(size == 4 ? DType::kI32 : size == 2 ? DType::kI16 : DType::kU8, mask);
    InPieces(total, chunk_, [&](uint32_t start, uint32_t count) {
      Move(reals_, At(integers, start), count);
      CompareLanes("Compares", &bits_, reals_, nullptr, 0, keeps_,
                   Repeats(AlignUp(count, PerRepeat(reals_.dtype))), kPinned);
      VectorBarrier();
      SelectByBits(At(dst, start), At(src, start), bits_, count);
    });
  }

 private:
  AscendC::CMPMODE keeps_;
  uint32_t chunk_;
  Operand reals_, bits_;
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
  // Padded rows of the mask are closed up first, as many at a time as fit.
  const uint32_t rowBytes = columns * Bytes(job.mask.dtype), room = routine.Room();
  uint32_t batch = rows;
  while (batch > 1 &&
         AlignUp(batch * rowBytes, kBlockBytes) + Chooser::BytesNeeded(job.mask.dtype, batch * columns) >
             room)
    batch = DivCeil(batch, 2);
  const Operand closed = routine.Take(job.mask.dtype, batch > 1 ? batch * columns : 0);
  const Chooser chooser(routine, job, batch * columns, scalar, keepsSet);
  const Rows dst{job.dst, columns}, src{job.src, columns}, mask{job.mask, maskColumns};
  InPieces(rows, batch, [&](uint32_t row, uint32_t count) {
    if (count > 1) {
      Compact(As(DType::kU16, closed), As(DType::kU16, mask.At(row)), Pick::kAll, rowBytes / 2,
              {1, uint16_t(count), uint16_t(mask.PitchInBlocks()), 0});
    }
    chooser.Run(dst.At(row), src.At(row), count > 1 ? closed : mask.At(row), count * src.pitch);
  });
}

void SelectZeros(Routine& routine) { SelectScalar(routine.Take(DType::kU16, PerBlock(DType::kU16)), 0); }

void DropByBits(Routine& routine, const Masking& job) {
  const auto [rows, columns, maskColumns] = Check(routine, job, 8);
  SelectZeros(routine);
  for (uint32_t row = 0; row < rows; ++row)
    SelectByBits(At(job.dst, row * columns), At(job.src, row * columns), At(job.mask, row * maskColumns),
                 columns);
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
  Routine routine({"DropOut", kFloatTypes | DTypes{DType::kBF16}}, temporary, site);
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
