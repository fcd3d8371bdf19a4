// The elements' offsets are partitioned by one bit after another, from the lowest.
#include "library/radix_sort.h"

#include "ascendtile/library/dav3510/sort.h"
#include "isa/basic/vector/shuffle.h"

namespace ascendtile::library {

RadixSorter::RadixSorter(Routine& routine, uint32_t count)
    : count_(count),
      offsets_(routine.Take(DType::kI32, count)),
      laterOffsets_(routine.Take(DType::kI32, count)),
      isLater_(routine.Take(DType::kU8, DivCeil(count, 8))),
      isNegative_(routine.Take(DType::kU8, DivCeil(count, 8))) {}

void RadixSorter::Partition() const {
  const Operand bits = As(DType::kU32, isLater_);
  const auto keep = [&](const Operand& dst) {
    return uint32_t(ascendtile::Compact(dst, offsets_, &bits, 0, true, count_, {1, 1, 8, 8}, kPinned));
  };
  const uint32_t later = keep(laterOffsets_);
  if (!later || later == count_) return;
  Apply(VectorOp::Not, isLater_, isLater_, DivCeil(count_, 8));
  CopyAlongAxes(At(offsets_, keep(offsets_)), laterOffsets_, {{later, 1, 1}}, kPinned);
}

void RadixSorter::Sort(const Operand& sorted, const Operand& src, bool descends) {
  const uint32_t width = Bits(src.dtype), listBytes = DivCeil(count_, 8);
  const bool isFloat = !IsInteger(src.dtype);
  const Operand words = As(IntegerOf(width, true), sorted);
  const auto testSigns = [&](const Operand& list, const Operand& values) {
    CompareLanes("Compares", &list, values, nullptr, 0, AscendC::CMPMODE::LT, Repeats(count_), kPinned);
  };
  elementBytes_ = Bytes(src.dtype);
  Enumerate(offsets_, 0, count_);
  Apply(VectorOp::Muls, offsets_, offsets_, elementBytes_, count_);
  for (uint32_t bit = 0; bit < width; ++bit) {
    const bool isSign = bit + 1 == width && (isFloat || IsSigned(src.dtype));
    Gather(sorted, src, offsets_, count_);
    if (isFloat || isSign) testSigns(isSign ? isLater_ : isNegative_, sorted);
    if (!isSign) {
      Apply(VectorOp::ShiftLeft, words, words, width - 1 - bit, count_);
      testSigns(isLater_, words);
      // Among negative floats, the larger magnitude comes first.
      if (isFloat) Apply(VectorOp::Xor, isLater_, isLater_, isNegative_, listBytes);
    }
    if (isSign != descends) Apply(VectorOp::Not, isLater_, isLater_, listBytes);
    Partition();
  }
  Gather(sorted, src, offsets_, count_);
}

void RadixSorter::StoreIndices(const Operand& dst, const Operand* labels, uint32_t count) const {
  Apply(VectorOp::ShiftRight, offsets_, offsets_, __builtin_ctz(elementBytes_), count);
  if (labels) Apply(VectorOp::Muls, offsets_, offsets_, Bytes(labels->dtype), count);
  if (labels && dst.address % kBlockBytes == 0) return Gather(dst, *labels, offsets_, count);
  if (labels) Gather(laterOffsets_, *labels, offsets_, count);
  CopyAlongAxes(dst, labels ? laterOffsets_ : offsets_, {{count, 1, 1}}, kPinned);
}

void SortValues(const Sorting& job, uint32_t count, Temporary temporary, Site site) {
  constexpr DTypes kIndexTypes = {DType::kU32, DType::kI32, DType::kU64, DType::kI64};
  Routine routine({"Sort", opcodes::kRealTypes, kWrong, kNeverReuses, kIndexTypes}, temporary, site);
  if (!routine.Runs() || !count) return;
  routine.RequireType(job.src);
  routine.Uses("the destination", job.values, count);
  routine.Uses("the source", job.src, count);
  routine.RequireApart(job.values, job.src);
  if (job.srcIndices) routine.Uses("the source's indices", *job.srcIndices, count);
  if (job.indices) {
    routine.RequireAuxiliaryType(*job.indices);
    routine.Uses("the indices", *job.indices, count);
    routine.RequireApart(*job.indices, job.values);
    if (job.srcIndices) routine.RequireApart(*job.indices, *job.srcIndices);
  }
  RadixSorter sorter(routine, count);
  sorter.Sort(job.values, job.src, job.descends);
  if (job.indices) sorter.StoreIndices(*job.indices, job.srcIndices, count);
}

}  // namespace ascendtile::library
