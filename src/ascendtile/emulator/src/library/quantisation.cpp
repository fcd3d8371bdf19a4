// Each call converts a run of elements to a working type, scales and shifts it, and converts it again. Where
// the temporary space allows, it works on many rows at once.
#include "ascendtile/library/quantisation.h"

#include "isa/basic/framework/steps.h"
#include "library/rows.h"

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
  bool isOmitted = false;
};

bool NeedsConverting(const Coefficient& coefficient, DType working) {
  return coefficient.tensor && coefficient.tensor->dtype != working;
}

void ConvertCoefficients(const Operand& dst, const Operand& values, uint32_t count) {
  if (values.dtype != DType::kU64) return Move(dst, values, count);
  // A scale of 64 bits has a float in its lower half.
  Compact(dst, As(DType::kF32, values), Pick::kEven, 2 * count);
}

// Works on one run of elements at a time, in chunks.
class Converter {
 public:
  // A destination of the working type serves as the working space, if no coefficient must be converted.
  Converter(Routine& routine, DType working, const Operand& dst, const Operand& src, const Coefficient& scale,
            uint32_t longest)
      : working_(working),
        inPlace_(dst.dtype == working && !NeedsConverting(scale, working)),
        chunk_(longest) {
    constexpr uint32_t kUnit = 64;  // A block of the narrowest type.
    if (inPlace_) return;
    const bool needsSpare = NeedsConverting(scale, working) || Bits(src.dtype) <= 8;
    chunk_ = kUnit * routine.Fit(kUnit * Bytes(working) * (1 + needsSpare), DivCeil(longest, kUnit));
    work_ = routine.Take(working, chunk_);
    if (needsSpare) spare_ = routine.Take(working, chunk_);
  }

  void Run(const Operand& dst, const Operand& src, uint32_t total,
           std::initializer_list<ScaleOrShift> steps) const {
    for (uint32_t start = 0; start < total; start += chunk_) {
      const uint32_t count = std::min(chunk_, total - start);
      const Operand work = inPlace_ ? At(dst, start) : work_;
      Operand from = Load(work, Skip(src, start), count);
      for (const ScaleOrShift& step : steps) {
        if (step.isOmitted) continue;
        Combine(work, from, step, start, count);
        from = work;
      }
      Move(At(dst, start), work, count);
    }
  }

 private:
  // Returns where the elements are in the working type. Narrow integers can be cast only to half.
  Operand Load(const Operand& work, const Operand& src, uint32_t count) const {
    if (src.dtype == working_) return src;
    const bool byHalf = Bits(src.dtype) <= 8;
    const Operand halves = working_ == DType::kF16 ? work : As(DType::kF16, spare_);
    if (byHalf) Cast(halves, src, RoundMode::CAST_NONE, count);
    Move(work, byHalf ? halves : src, count);
    return work;
  }

  void Combine(const Operand& work, const Operand& from, const ScaleOrShift& step, uint32_t start,
               uint32_t count) const {
    if (!step.by.tensor)
      return Apply(step.multiplies ? VectorOp::Muls : VectorOp::Adds, work, from, step.by.scalar, count);
    const Operand values = At(*step.by.tensor, step.first + start);
    if (values.dtype != working_) ConvertCoefficients(spare_, values, count);
    Apply(step.multiplies ? VectorOp::Mul : VectorOp::Add, work, from,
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

// Points a coefficient at `copy`, which it fills with its halves.
void Narrow(Routine& routine, Coefficient& coefficient, Operand& copy) {
  if (!coefficient.tensor) return;
  copy = routine.Take(DType::kF16, coefficient.count);
  Move(copy, *coefficient.tensor, coefficient.count);
  coefficient.tensor = &copy;
}

// Returns false unless the scales and a row fit the temporary space.
bool DequantiseInBatches(Routine& routine, const Rows& dst, const Rows& src, const Coefficient& scale,
                         uint32_t rows, uint32_t columns) {
  const uint32_t scaleBytes = AlignUp(columns, kFloatsPerBlock) * sizeof(float),
                 rowBytes = src.pitch * sizeof(float);
  if (routine.UnsharedRoom() < scaleBytes + rowBytes) return false;
  const Operand scales = routine.Take(DType::kF32, columns);
  const uint32_t batch = std::min(routine.UnsharedRoom() / rowBytes, rows);
  const Rows work{routine.Take(DType::kF32, batch * src.pitch), src.pitch};
  if (scale.tensor)
    ConvertCoefficients(scales, *scale.tensor, columns);
  else
    Fill(scales, scale.scalar, columns);
  InPieces(rows, batch, [&](uint32_t row, uint32_t count) {
    MoveMatrix(work, src.From(row), count, columns);
    ApplyPerColumn(VectorOp::Mul, work, work, scales, count, columns, Walk::kDown);
    MoveMatrix(dst.From(row), work, count, columns);
  });
  return true;
}

// Weights that lie in their destination as halves, and are shifted and scaled a strip of columns at a time.
// Each row has its own coefficients, or else each column has.
class WeightStrips {
 public:
  static uint32_t BytesNeeded(DType dtype, uint32_t rows, uint32_t columns, bool byRow) {
    const uint32_t count = byRow ? rows : columns, blocks = byRow ? 2 * rows * kBlockBytes : 0;
    if (dtype == DType::kF16) return blocks;
    return blocks + 2 * AlignUp(count, kFloatsPerBlock) * sizeof(float) + rows * kRepeatBytes;
  }

  WeightStrips(Routine& routine, DType dtype, uint32_t rows, uint32_t columns, bool byRow)
      : working_(dtype == DType::kF16 ? dtype : DType::kF32), rows_(rows), columns_(columns), byRow_(byRow) {
    const bool widens = dtype != working_;
    for (Room* room : {&offsets_, &scales_}) {
      room->values = routine.Take(working_, !widens ? 0 : byRow ? rows : columns);
      room->blocks = routine.Take(working_, byRow ? rows * PerBlock(working_) : 0);
    }
    strip_ = {routine.Take(working_, widens ? rows * PerRepeat(working_) : 0), PerRepeat(working_)};
  }

  void Run(const Operand& dst, const Operand* offset, const Operand& scale) const {
    const Operand offsets = offset ? Prepare(offsets_, *offset) : Operand{}, scales = Prepare(scales_, scale);
    const Rows halves{As(DType::kF16, dst), columns_}, results{dst, columns_};
    const bool widens = dst.dtype != working_;
    InPieces(columns_, PerRepeat(working_), [&](uint32_t column, uint32_t width) {
      const Rows work = widens ? strip_ : halves.From(0, column);
      const auto combine = [&](VectorOp op, const Operand& values) {
        if (byRow_) return ApplyPerRow(op, work, work, values, rows_, width, Walk::kDown);
        ApplyPerColumn(op, work, work, At(values, column), rows_, width, Walk::kDown);
      };
      if (widens) MoveRows(work, halves.From(0, column), rows_, width);
      if (offset) combine(VectorOp::Add, offsets);
      combine(VectorOp::Mul, scales);
      if (widens) MoveRows(results.From(0, column), work, rows_, width);
    });
  }

 private:
  struct Room {
    Operand values, blocks;
  };

  Operand Prepare(const Room& room, const Operand& given) const {
    const Operand values = given.dtype == working_ ? given : room.values;
    Move(values, given, byRow_ ? rows_ : columns_);
    if (!byRow_) return values;
    FillBlocksWith(room.blocks, values, rows_);
    return room.blocks;
  }

  DType working_;
  uint32_t rows_, columns_;
  bool byRow_;
  Room offsets_, scales_;
  Rows strip_;
};

// For coefficients in tensors. Each run of weights is a row. Returns false if the temporary space is too
// small.
bool ExpandInStrips(Routine& routine, const Operand& dst, const Weights& src, const Operand& scale,
                    const Operand* offset, uint32_t run, uint32_t groups) {
  const uint32_t parts = src.isTransposed ? 1 : groups, rows = src.count / run / parts;
  const uint32_t bytes = WeightStrips::BytesNeeded(dst.dtype, rows, run, src.isTransposed);
  if (bytes && routine.UnsharedRoom() < bytes) return false;
  const WeightStrips strips(routine, dst.dtype, rows, run, src.isTransposed);
  Cast(As(DType::kF16, dst), src.values, RoundMode::CAST_NONE, src.count);
  for (uint32_t part = 0; part < parts; ++part) {
    const Operand offsets = offset ? At(*offset, part * run) : Operand{};
    strips.Run(At(dst, part * rows * run), offset ? &offsets : nullptr, At(scale, part * run));
  }
  return true;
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
  // The coefficients are converted once for all rows, if they fit beside one.
  Operand scales, offsets;
  if (NeedsConverting(scale, DType::kF16) && routine.Room() >= 3 * AlignUp(channels, 64) * sizeof(half)) {
    Narrow(routine, scale, scales);
    Narrow(routine, offset, offsets);
  }
  const Converter converter(routine, DType::kF16, dst, src, scale, channels);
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
  if (DequantiseInBatches(routine, {dst, pitch}, {src, shape.n}, scale, shape.m, shape.calCount)) return;
  const Converter converter(routine, DType::kF32, dst, src, scale, shape.calCount);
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

  // Without offsets, CANN takes untransposed weights a row at a time.
  if (scale.tensor && (offset.tensor || src.isTransposed) &&
      ExpandInStrips(routine, dst, src, *scale.tensor, offset.tensor, run, groups))
    return;
  const DType working = dst.dtype == DType::kF16 ? DType::kF16 : DType::kF32;
  const Converter converter(routine, working, dst, src.values, scale, run);
  const bool lacksOffset = !offset.tensor && !offset.scalar;
  if (scale.tensor && src.isTransposed) Handshake(PIPE_V, PIPE_S, kPinned);
  for (uint32_t index = 0; index < src.count / run; ++index) {
    const Operand to = At(dst, index * run), from = Skip(src.values, index * run);
    if (src.isTransposed) {
      converter.Run(to, from, run,
                    {{false, ElementOf(offset, index), 0, lacksOffset}, {true, ElementOf(scale, index)}});
    } else {
      const uint32_t first = index ? index / group * channels : 0;
      converter.Run(to, from, run, {{false, offset, first, lacksOffset}, {true, scale, first}});
    }
  }
}

}  // namespace ascendtile::library
