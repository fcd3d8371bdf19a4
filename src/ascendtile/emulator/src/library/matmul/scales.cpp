#include "library/matmul/scales.h"

#include "ascendtile/cube/microscaling.h"
#include "ascendtile/framework/strided_copies.h"
#include "library/matmul/moves.h"

namespace ascendtile::matmul {

// `mxTypePara` has a byte for each input: how many of the matrix's own copies one of its scales spans.
bool ScaleInput::Begin(const Job& job, uint32_t address, Site site) {
  const TCubeTiling& tiling = job.tiling;
  const char name = "AB"[side_];
  source_ = As(DType::kU16, job.mxScales[side_]);
  if (source_.space == Space::kGm && !source_.origin)
    Refuse(site, Format("has no scales for %c", name), Format("call SetTensorScale%c first", name));
  if (tiling.baseK % kScaleBlockDepth)
    Refuse(site, Format("needs a baseK that is a multiple of 64 for MX, not %d", tiling.baseK));
  const bool isA = side_ == kA;
  runsAlongK_ = job.scalesTransposed[side_] != isA;
  length_ = isA ? tiling.singleCoreM : tiling.singleCoreN, base_ = isA ? tiling.baseM : tiling.baseN;
  k_ = tiling.singleCoreK, baseK_ = tiling.baseK;
  allOuter_ = isA ? tiling.M : tiling.N, allPairs_ = Blocks(isA ? tiling.Ka : tiling.Kb, kScaleBlockDepth);

  const MatmulConfig& config = description_->config;
  const bool isMultiLoad = config.doMultiDataLoad || config.doSpecialMDL;
  const int32_t stepK = isMultiLoad ? std::max(isA ? tiling.stepKa : tiling.stepKb, 1) : 1;
  const int32_t factor =
      isMultiLoad && tiling.mxTypePara > 0 ? std::max(tiling.mxTypePara >> 8 * side_ & 0x7f, 1) : 1;
  span_ = std::min<int64_t>(stepK * factor, Blocks(k_, baseK_));
  const auto before = std::tuple(address_, bufferBytes_, buffers_);
  address_ = address;
  bufferBytes_ = Blocks(base_, kFractalRows) * Pairs(0, span_) * kBlockBytes;
  buffers_ = !IsStaged() ? 0 : (isA ? tiling.depthA1 : tiling.depthB1) >= 2 * stepK ? 2 : 1;
  if (current_ >= buffers_) current_ = 0;
  Forget();
  return before != std::tuple(address_, bufferBytes_, buffers_);
}

void ScaleInput::Copy(const Operand& l1, int32_t outer, int32_t k, Site site) const {
  const uint16_t pairs = Pairs(k, span_);
  const uint32_t lines = LengthOf(length_, base_, outer);
  const int64_t line = int64_t(outer) * base_, pair = int64_t(k) * baseK_ / kScaleBlockDepth;
  switch (description_->inputs[side_].scaleFormat) {
    case CubeFormat::VECTOR:
      return CopyRowToL1(l1, Skip(source_, pair), pairs, site);
    case CubeFormat::NZ:
      return CopyRuns(l1, pairs, Advance(source_, (line / kFractalRows * allPairs_ + pair) * kBlockBytes),
                      allPairs_, Blocks(lines, kFractalRows), pairs, site);
    default:
      const int64_t pitch = runsAlongK_ ? allPairs_ : allOuter_;
      const Operand from = Skip(source_, runsAlongK_ ? line * pitch + pair : pair * pitch + line);
      CopyToFractals(l1, from, {1, pairs, lines, 0, uint64_t(pitch), pairs, 1, 0}, runsAlongK_, false, site);
  }
}

bool ScaleInput::Fetch(int32_t outer, int32_t k, Site site) {
  const auto holds = [&](int buffer) {
    return held_[buffer].outer == outer && held_[buffer].span == k / span_;
  };
  if (!IsStaged() || holds(current_)) return false;
  Release(GuardOf(current_), {PIPE_MTE1, PIPE_MTE2}, site);
  current_ = (current_ + 1) % buffers_;
  if (holds(current_)) return false;
  Await(GuardOf(current_), site);
  held_[current_] = {outer, k / span_};
  Copy(RawOperand(Space::kL1, address_ + current_ * bufferBytes_, DType::kU16), outer, k / span_ * span_,
       site);
  return true;
}

void ScaleInput::LoadToL0(const Operand& matrix, int32_t outer, int32_t k, Site site) const {
  const int32_t first = IsStaged() ? k / span_ * span_ : 0;
  const uint8_t pairs = Pairs(k, 1), rows = Blocks(LengthOf(length_, base_, outer), kFractalRows);
  const uint16_t row = IsStaged() ? 0 : outer * base_ / kFractalRows,
                 pair = (k - first) * baseK_ / kScaleBlockDepth;
  const Operand l1 = RawOperand(Space::kL1, IsStaged() ? address_ + current_ * bufferBytes_ : source_.address,
                                DType::kF8E8M0);
  if (description_->inputs[side_].scaleFormat != CubeFormat::VECTOR) {
    const uint16_t pitch = IsStaged() ? Pairs(first, span_) : Blocks(k_, kScaleBlockDepth);
    return LoadScales(matrix, l1, {row, pair, rows, pairs, pitch, pairs}, site);
  }
  // A block of a vector's scales holds 16 pairs.
  if (pair % kFractalRows) Refuse(site, "needs a baseK that is a multiple of 1,024 for a vector's scales");
  const uint8_t blocks = Blocks(pairs, kFractalRows);
  LoadScales(matrix, l1, {0, uint16_t(pair / kFractalRows), 1, blocks, blocks, blocks}, site);
}

}  // namespace ascendtile::matmul
