// Each call converts a run of elements to a working type, scales and shifts it, and converts it again.
#include "ascendtile/library/quantisation.h"

#include "isa/dav2201/framework/steps.h"
#include "library/routine.h"

namespace ascendtile::library {
namespace {

Operand Skip(const Operand& tensor, uint64_t elements) {
  return Advance(tensor, elements * Bits(tensor.dtype) / 8);
}

// Multiplies or adds: by a scalar, or by the elements of a tensor from `first` on.
struct ScaleOrShift {
  bool multiplies;
  Coefficient by;
  uint32_t first = 0;
};

class Converter {
 public:
  // A destination of the working type serves as the working space, if no coefficient must be converted.
  Converter(Routine& routine, DType working, const Operand& dst, const Coefficient& scale, uint32_t longest)
      : working_(working),
        inPlace_(dst.dtype == working && (!scale.tensor || scale.tensor->dtype == working)),
        chunk_(longest) {
    constexpr uint32_t kUnit = 64;  // A block of the narrowest type.
    if (inPlace_) return;
    chunk_ = kUnit * routine.Fit(kUnit * Bytes(working) * 2, DivCeil(longest, kUnit));
    work_ = routine.Take(working, chunk_);
    spare_ = routine.Take(working, chunk_);
  }

  void Run(const Operand& dst, const Operand& src, uint32_t total,
           std::initializer_list<ScaleOrShift> steps) const {
    for (uint32_t start = 0; start < total; start += chunk_) {
      const uint32_t count = std::min(chunk_, total - start);
      const Operand work = inPlace_ ? At(dst, start) : work_;
      Load(work, Skip(src, start), count);
      for (const ScaleOrShift& step : steps) Combine(work, step, start, count);
      Move(At(dst, start), work, count);
    }
  }

 private:
  // Narrow integers can be cast only to half.
  void Load(const Operand& work, const Operand& src, uint32_t count) const {
    if (Bits(src.dtype) > 8) return Move(work, src, count);
    const Operand halves = working_ == DType::kF16 ? work : As(DType::kF16, spare_);
    Cast(halves, src, RoundMode::CAST_NONE, count);
    Move(work, halves, count);
  }

  void Combine(const Operand& work, const ScaleOrShift& step, uint32_t start, uint32_t count) const {
    if (!step.by.tensor)
      return Apply(step.multiplies ? VectorOp::Muls : VectorOp::Adds, work, work, step.by.scalar, count);
    const Operand values = At(*step.by.tensor, step.first + start);
    // A scale of 64 bits has a float in its lower half.
    if (values.dtype == DType::kU64)
      Compact(spare_, As(DType::kF32, values), Pick::kEven, 2 * count);
    else if (values.dtype != working_)
      Move(spare_, values, count);
    Apply(step.multiplies ? VectorOp::Mul : VectorOp::Add, work, work,
          values.dtype == working_ ? values : spare_, count);
  }

  DType working_;
  bool inPlace_;
  uint32_t chunk_;
  Operand work_, spare_;
};

void UsesIfTensor(Routine& routine, const char* role, const Coefficient& coefficient, uint64_t count) {
  if (coefficient.tensor) routine.Uses(role, *coefficient.tensor, count);
}

Coefficient ElementOf(const Coefficient& coefficient, uint32_t index) {
  if (!coefficient.tensor) return coefficient;
  if (coefficient.tensor->dtype == DType::kF16)
    return TensorOf<half>(*coefficient.tensor).GetValue(index, kPinned);
  return TensorOf<bfloat16_t>(*coefficient.tensor).GetValue(index, kPinned);
}

}  // namespace

// Only halves can be cast to 8 bits, and CANN does the arithmetic in half too.
void Quantise(const Operand& dst, const Operand& src, Coefficient scale, Coefficient offset, uint32_t count,
              Temporary temporary, Site site) {
  Routine routine({"AscendQuant", kFloatTypes}, temporary, site);
  if (!routine.Runs() || !count) return;
  routine.RequireType(src);
  const uint32_t channels = scale.tensor ? scale.count : count;
  if (scale.tensor && (!channels || channels % kBlockBytes || count % channels))
    routine.Refuse(
        Format("needs a multiple of 32 scales that divides its %u elements, not %u", count, channels));
  if (offset.tensor && offset.count != channels)
    routine.Refuse(Format("has %u scales but %u offsets", channels, offset.count));
  routine.Uses("the destination", dst, count);
  routine.Uses("the source", src, count);
  UsesIfTensor(routine, "the scales", scale, channels);
  UsesIfTensor(routine, "the offsets", offset, channels);
  const Converter converter(routine, DType::kF16, dst, scale, channels);
  for (uint32_t start = 0; start < count; start += channels)
    converter.Run(At(dst, start), At(src, start), channels, {{true, scale}, {false, offset}});
}

void Dequantise(const Operand& dst, const Operand& src, Coefficient scale, AscendC::DequantParams shape,
                AscendC::DeQuantMode mode, Temporary temporary, Site site) {
  constexpr DTypes kScaleTypes = {DType::kU64, DType::kBF16, DType::kF32};
  Routine routine({"AscendDequant", kFloatTypes | DTypes{DType::kBF16}, kAllowed, kNeverReuses, kScaleTypes},
                  temporary, site);
  if (!routine.Runs() || !shape.m) return;
  routine.RequireType(dst);
  if (scale.tensor) routine.RequireAuxiliaryType(*scale.tensor);
  if ((dst.dtype == DType::kF16) != (scale.tensor && scale.tensor->dtype == DType::kU64))
    routine.Refuse("gives half from scales of uint64_t, and only from those");
  routine.RequireRange("calCount", shape.calCount, 1, shape.n);
  routine.RequireWholeBlocks("a row", shape.n, src.dtype);
  if (mode == AscendC::DeQuantMode::DEQUANT_WITH_SINGLE_ROW && shape.m == 1 &&
      shape.calCount % PerBlock(dst.dtype) == 0 && shape.n % shape.calCount == 0)
    shape = {shape.n / shape.calCount, shape.calCount, shape.calCount};
  const uint32_t pitch = AlignUp(shape.n, PerBlock(dst.dtype));
  routine.Uses("the destination", dst, uint64_t(shape.m - 1) * pitch + shape.calCount);
  routine.Uses("the source", src, uint64_t(shape.m - 1) * shape.n + shape.calCount);
  UsesIfTensor(routine, "the scales", scale, shape.calCount);
  routine.RequireApart(dst, src);
  const Converter converter(routine, DType::kF32, dst, scale, shape.calCount);
  for (uint32_t row = 0; row < shape.m; ++row)
    converter.Run(At(dst, row * pitch), At(src, row * shape.n), shape.calCount, {{true, scale}});
}

void ExpandWeights(const Operand& dst, const Weights& src, Coefficient scale, Coefficient offset,
                   Temporary temporary, Site site) {
  constexpr DTypes kWeightTypes = {DType::kI8, DType::kI4};
  Routine routine({"AscendAntiQuant", {DType::kF16, DType::kBF16}, kAllowed, kNeverReuses, kWeightTypes},
                  temporary, site);
  if (!routine.Runs() || !src.count) return;
  routine.RequireAuxiliaryType(src.values);
  routine.RequireType(dst);
  if (!src.depth || src.count % src.depth)
    routine.Refuse(Format("cannot cut its %u elements by a k of %u", src.count, src.depth));
  const uint32_t channels = src.count / src.depth;
  const uint32_t groups = src.groups ? src.groups : std::max(scale.count / channels, 1u);
  if (scale.tensor && src.depth % groups)
    routine.Refuse(Format("cannot cut a k of %u into %u groups", src.depth, groups),
                   "pass the scale's shape in shapeInfo");
  const uint32_t group = src.depth / groups;
  // The elements that lie together, and share either a scalar or a row of coefficients.
  const uint32_t run = !scale.tensor ? src.count : src.isTransposed ? group : channels;
  if (run * Bits(src.values.dtype) % (8 * kBlockBytes))
    routine.Refuse(Format("needs each run of its source to fill whole blocks, and %u elements do not", run));
  routine.Uses("the destination", dst, src.count);
  routine.Uses("the source", As(DType::kU8, src.values), src.count * Bits(src.values.dtype) / 8);
  UsesIfTensor(routine, "the scales", scale, uint64_t(groups) * channels);
  UsesIfTensor(routine, "the offsets", offset, uint64_t(groups) * channels);
  routine.RequireApart(dst, src.values);

  const Converter converter(routine, dst.dtype == DType::kF16 ? DType::kF16 : DType::kF32, dst, scale, run);
  if (scale.tensor && src.isTransposed) Handshake(PIPE_V, PIPE_S, kPinned);
  for (uint32_t index = 0; index < src.count / run; ++index) {
    const Operand to = At(dst, index * run), from = Skip(src.values, index * run);
    if (src.isTransposed) {
      converter.Run(to, from, run, {{false, ElementOf(offset, index)}, {true, ElementOf(scale, index)}});
    } else {
      const uint32_t first = index ? index / group * channels : 0;
      converter.Run(to, from, run, {{false, offset, first}, {true, scale, first}});
    }
  }
}

}  // namespace ascendtile::library
