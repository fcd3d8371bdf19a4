// A comparison leaves a bit for each element in temporary space, and a selection turns the bits into values.
#include "ascendtile/library/dav3510/logic.h"

#include <cmath>

#include "ascendtile/vector/scalar_operands.h"
#include "library/rows.h"

namespace ascendtile::library {
namespace {

using AscendC::CMPMODE;
using AscendC::SELMODE;

constexpr DTypes kTruthTypes = opcodes::kRealTypes | DTypes{DType::kBool};
// So many elements of any dtype, and two lists of their bits, fit in the reserved UB.
constexpr uint32_t kChunk = 768;

// An elementwise call on registers, which has no temporary buffer of the kernel's.
class ChunkedRoutine : public Routine {
 public:
  ChunkedRoutine(const RoutineSpec& spec, const Operand& dst, uint32_t count, Site site)
      : Routine(spec, {}, site), dst_(dst), count_(Runs() ? count : 0) {
    if (!count_) return;
    Uses("the destination", dst, count);
    PreferReservedUb();
    for (Operand& list : bits) list = Take(DType::kU8, kChunk / 8);
    values_ = Take(DType::kU64, kChunk);
  }

  void Reads(const Operand& src) {
    if (!count_) return;
    Uses("the source", src, count_);
    if (src.address != dst_.address || Bits(src.dtype) < Bits(dst_.dtype)) RequireApart(dst_, src);
  }
  void Reads(const Source& src) {
    if (src.tensor && !src.isElement) Reads(*src.tensor);
  }

  // Moves to the first chunk, or to the next. Returns false after the last.
  bool Next() {
    first_ += size;
    return (size = std::min(kChunk, count_ - first_));
  }
  Operand Own(const Operand& tensor) const { return At(tensor, first_); }
  Operand Spare(DType dtype) const { return As(dtype, values_); }
  // A scalar is spread over the spare values.
  Operand Own(const Source& src) const {
    if (src.tensor && !src.isElement) return Own(*src.tensor);
    const Operand copies = Spare(src.dtype);
    Elementwise(VectorOp::Duplicate, copies, {copies, {src.bits, src.tensor}}, Repeats(size), kPinned);
    return copies;
  }

  void Compare(const Operand& list, const Operand& src, CMPMODE mode, double value) const {
    CompareLanes("Compares", &list, src, nullptr, Encode(src.dtype, value), mode, Repeats(size), kPinned);
  }
  void Join(VectorOp op) const {
    Elementwise(op, bits[0], &bits[0], op == VectorOp::Not ? nullptr : &bits[1], 0, Repeats(DivCeil(size, 8)),
                kPinned);
  }
  // Writes 1 where the first list has a bit, and 0 elsewhere.
  void StoreTruths() const {
    const Operand ones = Spare(dst_.dtype);
    Fill(ones, 1, size);
    SelectWithScalar(Own(dst_), bits[0], {ones, {}}, SELMODE::VSEL_TENSOR_SCALAR_MODE, Repeats(size),
                     kPinned);
  }

  Operand bits[2];
  uint32_t size = 0;

 private:
  const Operand& dst_;
  const uint32_t count_;
  uint32_t first_ = 0;
  Operand values_;
};

void RequireSameType(Routine& routine, const Operand& dst, const Source& src) {
  if (src.dtype != dst.dtype)
    routine.Refuse(Format("cannot write %s from %s", Name(dst.dtype), Name(src.dtype)));
}

}  // namespace

void CombineBits(const char* name, VectorOp op, const Operand& dst, const Operand& src0, const Operand* src1,
                 uint32_t count, Site site) {
  ChunkedRoutine routine({name, opcodes::kIntegerTypes}, dst, count, site);
  routine.RequireType(dst);
  routine.Reads(src0);
  if (src1) routine.Reads(*src1);
  Elementwise(op, dst, &src0, src1, 0, Repeats(count), kPinned);
}

void CombineTruths(const char* name, VectorOp op, const Operand& dst, Source src0, const Source* src1,
                   uint32_t count, Site site) {
  ChunkedRoutine routine({name, kTruthTypes, kAllowed, kNeverReuses, {DType::kBool}}, dst, count, site);
  routine.RequireType(As(src0.dtype, dst));
  routine.RequireAuxiliaryType(dst);
  routine.Reads(src0);
  if (src1) routine.Reads(*src1);
  while (routine.Next()) {
    routine.Compare(routine.bits[0], routine.Own(src0), CMPMODE::NE, 0);
    if (src1) routine.Compare(routine.bits[1], routine.Own(*src1), CMPMODE::NE, 0);
    routine.Join(op);
    routine.StoreTruths();
  }
}

void TestProperty(Property property, const Operand& dst, const Operand& src, uint32_t count, Site site) {
  static constexpr const char* kNames[] = {"IsNan", "IsInf", "IsFinite"};
  const DTypes dtypes = property == Property::kIsFinite ? kFloatTypes | DTypes{DType::kBF16} : kFloatTypes;
  ChunkedRoutine routine({kNames[int(property)], dtypes}, dst, count, site);
  routine.RequireType(src);
  routine.RequireType(dst, dtypes | DTypes{DType::kBool});
  routine.Reads(src);
  while (routine.Next()) {
    const Operand values = routine.Own(src);
    if (property == Property::kIsNan) {
      routine.Compare(routine.bits[0], values, CMPMODE::LE, INFINITY);
      routine.Join(VectorOp::Not);
    } else {
      const bool isInf = property == Property::kIsInf;
      routine.Compare(routine.bits[0], values, isInf ? CMPMODE::EQ : CMPMODE::LT, INFINITY);
      routine.Compare(routine.bits[1], values, isInf ? CMPMODE::EQ : CMPMODE::GT, -INFINITY);
      routine.Join(isInf ? VectorOp::Or : VectorOp::And);
    }
    routine.StoreTruths();
  }
}

void ChooseByTruth(const Operand& dst, Source ifTrue, Source ifFalse, const Operand& condition,
                   uint32_t count, Site site) {
  ChunkedRoutine routine({"Where", kTruthTypes, kAllowed, kNeverReuses, {DType::kBool}}, dst, count, site);
  routine.RequireType(dst);
  routine.RequireAuxiliaryType(condition);
  routine.Reads(condition);
  for (const Source& src : {ifTrue, ifFalse}) RequireSameType(routine, dst, src), routine.Reads(src);
  while (routine.Next()) {
    routine.Compare(routine.bits[0], routine.Own(condition), CMPMODE::NE, 0);
    const Operand first = routine.Own(ifTrue), second = ifFalse.tensor ? routine.Own(ifFalse) : first;
    SelectWithScalar(routine.Own(dst), routine.bits[0],
                     {first, {ifFalse.bits, ifFalse.tensor ? &second : nullptr}},
                     ifFalse.tensor ? SELMODE::VSEL_TENSOR_TENSOR_MODE : SELMODE::VSEL_TENSOR_SCALAR_MODE,
                     Repeats(routine.size), kPinned);
  }
}

void ClampBetween(const Operand& dst, const Operand& src, Source low, Source high, uint32_t count,
                  Site site) {
  ChunkedRoutine routine({"Clamp", opcodes::kRealTypes}, dst, count, site);
  routine.RequireType(dst);
  routine.Reads(src);
  for (const Source& limit : {low, high}) RequireSameType(routine, dst, limit), routine.Reads(limit);
  const auto bound = [&](VectorOp byTensor, VectorOp byScalar, const Operand& to, const Operand& from,
                         Source limit) {
    if (limit.tensor) return Apply(byTensor, to, from, routine.Own(limit), routine.size);
    Elementwise(byScalar, to, &from, nullptr, limit.bits, Repeats(routine.size), kPinned);
  };
  while (routine.Next()) {
    bound(VectorOp::Max, VectorOp::Maxs, routine.Spare(dst.dtype), routine.Own(src), low);
    bound(VectorOp::Min, VectorOp::Mins, routine.Own(dst), routine.Spare(dst.dtype), high);
  }
}

void MultiplyAndAdd(const Operand& dst, const Operand& src0, const Operand& src1, const Operand& src2,
                    uint32_t count, Site site) {
  ChunkedRoutine routine({"Fma", kFloatTypes}, dst, count, site);
  routine.RequireType(dst);
  for (const Operand* src : {&src0, &src1, &src2}) routine.Reads(*src);
  while (routine.Next()) {
    const Operand sums = routine.Spare(dst.dtype);
    Move(sums, routine.Own(src2), routine.size);
    Apply(VectorOp::MulAddDst, sums, routine.Own(src0), routine.Own(src1), routine.size);
    Move(routine.Own(dst), sums, routine.size);
  }
}

}  // namespace ascendtile::library
