// Welford's method: each lane keeps a mean and a sum of squared deviations, and the lanes are merged last.
#include "ascendtile/library/normalisation.h"
#include "library/rows.h"

namespace ascendtile::library {
namespace {

// Leaves the sum times `factor` in `dst`, and overwrites `values`.
void Total(const Operand& dst, const Operand& values, uint32_t count, double factor) {
  const Rows row{values, count};
  ReduceRows(ReduceType::SUM, dst, row, 1, count, row);
  Apply(VectorOp::Muls, dst, dst, factor, 1);
}

void UsesBoth(Routine& routine, Moments out, uint32_t outCount, Moments in, uint32_t inCount) {
  routine.Uses("the new mean", out.mean, outCount);
  routine.Uses("the new variance", out.variance, outCount);
  routine.Uses("the mean", in.mean, inCount);
  routine.Uses("the variance", in.variance, inCount);
}

}  // namespace

void UpdateMoments(Moments out, Moments in, const Operand& x, const AscendC::WelfordUpdateParam& para,
                   bool copiesRest, Temporary temporary, Site site) {
  constexpr uint32_t kUnit = 16;
  Routine routine(
      {"WelfordUpdate", kFloatTypes | DTypes{DType::kBF16}, kAllowed, kNeverReuses, {DType::kF32}}, temporary,
      site);
  if (!routine.Runs()) return;
  routine.RequireType(x);
  routine.RequireAuxiliaryType(in.mean);
  routine.RequireRange("rnLength", para.rnLength, 1, 1);
  routine.RequireRange("abComputeLength", para.abComputeLength, 1, para.abLength);
  routine.RequireWholeBlocks("abLength", para.abLength, x.dtype);
  const uint32_t total = para.abComputeLength, copied = copiesRest ? para.abLength : total;
  UsesBoth(routine, out, copied, in, copied);
  routine.Uses("the source", x, total);
  // The moments may be updated where they are: that is what `isInplace` is for.
  for (const Operand* moment : {&out.mean, &out.variance}) routine.CheckApart(*moment, x);
  const uint32_t chunk = kUnit * routine.Fit(2 * kUnit * sizeof(float), DivCeil(total, kUnit));
  const Operand before = routine.Take(DType::kF32, chunk), after = routine.Take(DType::kF32, chunk);
  Move(out.mean, in.mean, copied);
  Move(out.variance, in.variance, copied);
  for (uint32_t start = 0; start < total; start += chunk) {
    const uint32_t count = std::min(chunk, total - start);
    const Operand mean = At(out.mean, start), variance = At(out.variance, start);
    Move(after, At(x, start), count);
    Apply(VectorOp::Sub, before, after, mean, count);
    if (!IsOnRegisters()) {
      Apply(VectorOp::Axpy, mean, before, para.nRec, count);
      Apply(VectorOp::Sub, after, after, mean, count);
      Apply(VectorOp::MulAddDst, variance, before, after, count);
      continue;
    }
    // CANN rounds each product on the 950 too, where those two instructions would not.
    Apply(VectorOp::Muls, after, before, para.nRec, count);
    Apply(VectorOp::Add, mean, mean, after, count);
    Move(after, At(x, start), count);
    Apply(VectorOp::Sub, after, after, mean, count);
    Apply(VectorOp::Mul, after, after, before, count);
    Apply(VectorOp::Add, variance, variance, after, count);
  }
}

void MergeMoments(Moments out, Moments in, const Operand* counts, const AscendC::WelfordFinalizePara& para,
                  bool corrected, Temporary temporary, Site site) {
  Routine routine({"WelfordFinalize", {DType::kF32}, kForbidden}, temporary, site);
  if (!routine.Runs()) return;
  const uint32_t lanes = para.abLength;
  routine.RequireRange("abLength", lanes, 1, AscendC::TOTAL_UB_SIZE);
  routine.RequireWholeBlocks("abLength", lanes, DType::kF32);
  UsesBoth(routine, out, 1, in, lanes);
  if (counts) routine.Uses("the counts", *counts, lanes);
  routine.CheckApartOrInPlace(out.variance, in.variance);
  for (const Operand* moment : {&in.mean, &in.variance}) routine.CheckApart(out.mean, *moment);
  const bool isEven = !counts && !para.tailCountLength;
  if (!counts && !isEven && uint64_t(para.headCountLength) + para.tailCountLength != lanes)
    routine.Refuse("needs headCountLength and tailCountLength to add up to abLength");
  const Operand weights = routine.Take(DType::kF32, lanes), work = routine.Take(DType::kF32, lanes);
  const Operand mean = routine.Take(DType::kF32, 1);
  if (counts) Move(weights, *counts, lanes);
  if (!counts) Fill(weights, isEven ? para.rnLength : para.tailCount, lanes);
  if (!counts && !isEven) Fill(weights, para.headCount, para.headCountLength);

  if (isEven) {
    Move(work, in.mean, lanes);
  } else {
    Apply(VectorOp::Mul, work, in.mean, weights, lanes);
  }
  Total(out.mean, work, lanes, isEven ? para.abRec : para.rRec);
  FillBlocksWith(mean, out.mean, 1);
  ApplyPerRow(VectorOp::Sub, {work, lanes}, {in.mean, lanes}, mean, 1, lanes);
  Apply(VectorOp::Mul, work, work, work, lanes);
  Apply(VectorOp::Mul, work, work, weights, lanes);
  Apply(VectorOp::Add, work, work, in.variance, lanes);
  Total(out.variance, work, lanes, corrected ? para.rRecWithCorrection : para.rRec);
}

}  // namespace ascendtile::library
