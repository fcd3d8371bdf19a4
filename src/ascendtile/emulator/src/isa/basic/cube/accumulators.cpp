// The 310P's ways into and out of L0C, which lead through the vector unit and UB.
#include "ascendtile/cube/accumulators.h"

#include "instructions/rounding.h"
#include "instructions/simd.h"
#include "isa/basic/cube/common.h"
#include "isa/basic/framework/steps.h"

namespace ascendtile {
namespace {

using AscendC::BlockMode;
using AscendC::DataCopyEnhancedParams;
using AscendC::DataCopyParams;
using AscendC::DeqScale;
using simd::LoadRaw;
using simd::StoreRaw;

constexpr uint32_t kFractalElements = kFractalRows * kPanelCols;
constexpr uint64_t kSignedBit = uint64_t(1) << 46, kReluBit = uint64_t(1) << 47;

// The axes of the destination and of the source are the rows of a burst, and then the bursts. A third access
// has a row of scales for each burst.
struct Transfer {
  DeqScale mode = DeqScale::DEQ_NONE;
  uint64_t scale = 0;
  bool relu = false;
};

bool HasTable(DeqScale mode) {
  return mode == DeqScale::VDEQ || mode == DeqScale::VDEQ8 || mode == DeqScale::VDEQ16;
}
bool HasHalfScales(DeqScale mode) { return mode == DeqScale::DEQ || mode == DeqScale::VDEQ; }
uint32_t ScaleBytes(DeqScale mode) { return HasHalfScales(mode) ? sizeof(half) : sizeof(uint64_t); }

// A scale word has the fields of Fixpipe's, but its factor is a whole float.
int32_t Shifted(int32_t sum, uint64_t word) {
  return std::clamp<int32_t>(sum >> ((word >> 32 & 15) + 1), INT16_MIN, INT16_MAX);
}
float Scaled(int32_t sum, uint64_t word) {
  return float(word >> 36 & 1 ? Shifted(sum, word) : sum) * BitCast<float>(uint32_t(word));
}
uint8_t ToByte(float value, uint64_t word) {
  const int32_t whole = std::clamp(RoundToInteger<int32_t>(value, AscendC::RoundMode::CAST_RINT), -256, 255);
  const int32_t lowest = word & kSignedBit ? INT8_MIN : 0;
  return std::clamp<int32_t>(whole + (int64_t(word << 18) >> 55), lowest, lowest + 255);
}

void ConvertSum(uint8_t* to, DType toType, const uint8_t* from, DType fromType, const Transfer& transfer) {
  const uint64_t word = transfer.scale;
  float value;
  if (fromType == DType::kF16 || fromType == DType::kF32) {
    value = fromType == DType::kF16 ? float(LoadRaw<half>(from)) : LoadRaw<float>(from);
  } else {
    const int32_t sum = LoadRaw<int32_t>(from), least = transfer.relu ? 0 : INT32_MIN;
    if (toType == fromType) return StoreRaw(to, std::max(sum, least));
    if (toType == DType::kI16) return StoreRaw(to, int16_t(std::max(Shifted(sum, word), least)));
    value = HasHalfScales(transfer.mode) ? float(sum) : Scaled(sum, word);
  }
  if (HasHalfScales(transfer.mode)) value *= float(LoadRaw<half>(&word));
  if (transfer.relu && value < 0) value = 0;
  if (toType == DType::kF32) return StoreRaw(to, value);
  if (toType == DType::kF16) return StoreRaw(to, half(simd::Saturate(simd::Splat(value), 65504)[0]));
  *to = ToByte(value, word);
}

void Execute(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  Transfer transfer = instruction.Params<Transfer>();
  const DType to = dst.operand.dtype, from = src.operand.dtype;
  if (to == from && transfer.mode == DeqScale::DEQ_NONE && !transfer.relu) return CopyRuns(instruction);
  const uint32_t scaleBytes = ScaleBytes(transfer.mode);
  for (uint32_t burst = 0; burst < src.pattern.axes[1].count; ++burst) {
    for (uint32_t row = 0; row < src.pattern.axes[0].count; ++row) {
      for (uint32_t col = 0; col < kPanelCols; ++col) {
        if (HasTable(transfer.mode))
          std::memcpy(&transfer.scale, instruction.accesses[2].At(burst) + col * scaleBytes, scaleBytes);
        ConvertSum(dst.At(row, burst) + col * Bytes(to), to, src.At(row, burst) + col * Bytes(from), from,
                   transfer);
      }
    }
  }
}

void CheckConversion(Call& call, DType to, DType from, DeqScale mode) {
  const auto require = [&](std::initializer_list<DeqScale> modes, const char* names) {
    if (std::find(modes.begin(), modes.end(), mode) != modes.end()) return;
    call.Refuse(Format("cannot convert %s to %s with this deqScale", Name(from), Name(to)),
                Format("set deqScale to %s", names));
  };
  using D = DeqScale;
  if (from == DType::kF16 && to == from) return require({D::DEQ_NONE, D::DEQ}, "DEQ_NONE or DEQ");
  if (to == from || from != DType::kI32) return require({D::DEQ_NONE}, "DEQ_NONE");
  if (to == DType::kF16) return require({D::DEQ, D::VDEQ, D::DEQ16, D::VDEQ16}, "DEQ, VDEQ, DEQ16 or VDEQ16");
  if (to == DType::kI16) return require({D::DEQ16, D::VDEQ16}, "DEQ16 or VDEQ16");
  require({D::DEQ8, D::VDEQ8}, "DEQ8 or VDEQ8");
}

// In L0C, a burst is whole fractals, or the first row of each.
Pattern InL0c(DType dtype, const DataCopyParams& params, uint32_t gap, uint32_t rowsPerFractal) {
  const int64_t row = kPanelCols * Bytes(dtype), fractal = kFractalRows * row;
  return {uint64_t(row),
          {{params.blockLen * rowsPerFractal, fractal / rowsPerFractal},
           {params.blockCount, (params.blockLen + gap) * fractal}}};
}

Pattern InUb(DType dtype, uint32_t pitch, uint32_t rows, uint32_t bursts, uint32_t gap) {
  return {kPanelCols * Bytes(dtype),
          {{rows, pitch}, {bursts, int64_t(RoundUp(rows * pitch, kBlockBytes) + gap * kBlockBytes)}}};
}

// Bytes go to the first half of each block, to the second half, or side by side.
void AddResult(Call& call, const Operand& dst, uint32_t rows, const DataCopyParams& params,
               uint8_t storeMode) {
  const uint32_t row = kPanelCols * Bytes(dst.dtype);
  if (row < kBlockBytes) call.RequireRange("sidStoreMode", storeMode, 0, 2);
  const bool fillsHalves = row < kBlockBytes && storeMode < 2;
  if (dst.address % kBlockBytes) call.Writes(dst, {1});  // Raises `misaligned`.
  call.Add(Mode::kWrite, Advance(dst, fillsHalves * storeMode * row),
           InUb(dst.dtype, fillsHalves ? kBlockBytes : row, rows, params.blockCount, params.dstStride),
           std::min<uint32_t>(row, kBlockBytes));
}

void IssueTransfer(Call& call, const Transfer& transfer) {
  const Access &dst = call.record.accesses[0], &src = call.record.accesses[1];
  if (dst.operand.dtype != src.operand.dtype || transfer.mode != DeqScale::DEQ_NONE || transfer.relu)
    call.record.trace = TraceRuns;
  const uint64_t rows =
      uint64_t(dst.pattern.axes[0].count) * dst.pattern.axes[1].count * dst.pattern.axes[2].count;
  call.Issue(CeilDiv(rows * std::max(dst.pattern.run, src.pattern.run), kRepeatBytes), Execute, transfer);
}

void CopyOut(Call& call, const Operand& dst, const Operand& src, const DataCopyParams& params,
             const DataCopyEnhancedParams& enhanced, uint32_t rowsPerFractal) {
  const DeqScale mode = enhanced.deqScale;
  AddResult(call, dst, params.blockLen * rowsPerFractal, params, enhanced.sidStoreMode);
  call.Add(Mode::kRead, src, InL0c(src.dtype, params, params.srcStride, rowsPerFractal),
           kFractalElements * Bytes(src.dtype));
  const bool hasWord = mode == DeqScale::DEQ8 || mode == DeqScale::DEQ16;
  const uint64_t word = enhanced.deqValue | (hasWord && dst.dtype == DType::kI8 ? kSignedBit : 0);
  if (HasTable(mode)) {
    const uint32_t bytes = kPanelCols * ScaleBytes(mode);
    call.Reads(
        RawOperand(Space::kUb, enhanced.deqTensorAddr, HasHalfScales(mode) ? DType::kF16 : DType::kU64),
        {bytes, {{params.blockCount, bytes}}});
  }
  // CANN passes the scale, or the table's address, in the register that `SetDeqScale` sets.
  if (mode != DeqScale::DEQ_NONE) {
    RegistersOf(call.core).dequant = HasTable(mode) ? enhanced.deqTensorAddr / kBlockBytes : word;
    Handshake(PIPE_S, PIPE_V, call.record.site);
  }
  const bool relu = enhanced.isRelu && mode != DeqScale::DEQ && src.dtype != DType::kU32;
  IssueTransfer(call, {mode, word, relu || (hasWord && word & kReluBit)});
}

}  // namespace

void CopyEnhanced(const Operand& dst, const Operand& src, const DataCopyParams& params,
                  const DataCopyEnhancedParams& enhanced, Site site) {
  Call call("DataCopy", PIPE_V, site);
  const bool copiesOut = src.space == Space::kL0C;
  if (!copiesOut && dst.space != Space::kL0C) {
    if (dst.dtype != src.dtype) call.Refuse("converts with DataCopyEnhancedParams only to and from L0C");
    return CopyBlocks(dst, src, params, site);
  }
  call.SelectForm(copiesOut ? "DataCopy from L0C to UB" : "DataCopy from UB to L0C");
  if (!call.Serves(Space::kL0C)) return;
  if (call.core.arch().PipeOf(src.space, dst.space) != PIPE_V) call.RefusePath(dst, src);
  call.RequireTypes({src.dtype, dst.dtype});
  if (copiesOut) CheckConversion(call, dst.dtype, src.dtype, enhanced.deqScale);
  const bool isMatrix = enhanced.blockMode == BlockMode::BLOCK_MODE_MATRIX;
  if (!isMatrix && enhanced.blockMode != BlockMode::BLOCK_MODE_VECTOR)
    call.Refuse("needs a blockMode of BLOCK_MODE_MATRIX or BLOCK_MODE_VECTOR for L0C");
  call.RequireRange("blockCount", params.blockCount, 0, 4095);
  if (!params.blockCount || !params.blockLen) return;
  const uint32_t rowsPerFractal = isMatrix ? kFractalRows : 1;
  if (copiesOut) return CopyOut(call, dst, src, params, enhanced, rowsPerFractal);
  call.Add(Mode::kWrite, dst, InL0c(dst.dtype, params, params.dstStride, rowsPerFractal),
           kFractalElements * Bytes(dst.dtype));
  call.Reads(src, InUb(src.dtype, kPanelCols * Bytes(src.dtype), params.blockLen * rowsPerFractal,
                       params.blockCount, params.srcStride));
  IssueTransfer(call, {});
}

// The axes are a fractal's rows, the fractals of a burst, and the bursts.
void BroadcastRows(const Operand& dst, const Operand& src, int32_t bursts, uint8_t length, uint8_t srcGap,
                   uint8_t dstGap, Site site) {
  Call call("BroadCastVecToMM", PIPE_V, site);
  if (!call.Serves(Space::kL0C)) return;
  call.RequireIn(dst, {Space::kL0C});
  call.RequireIn(src, {Space::kUb});
  call.RequireTypes({src.dtype, dst.dtype});
  call.RequireRange("blockCount", bursts, 1, UINT8_MAX);
  call.RequireRange("blockLen", length, 1, UINT8_MAX);
  const int64_t to = kPanelCols * Bytes(dst.dtype), from = kPanelCols * Bytes(src.dtype),
                fractal = kFractalRows * to;
  const uint32_t count = bursts;
  call.Add(Mode::kWrite, dst,
           {uint64_t(to), {{kFractalRows, to}, {length, fractal}, {count, (length + dstGap) * fractal}}},
           fractal);
  call.Reads(src, {uint64_t(from),
                   {{kFractalRows, 0}, {length, from}, {count, length * from + srcGap * kBlockBytes}}});
  const auto widen = [](const Instruction& self) {
    ForEachRunPair(self, [](uint8_t* wide, const uint8_t* narrow, uint64_t) {
      simd::ConvertFloats<float, half>(wide, narrow, kPanelCols);
    });
  };
  if (to != from) call.record.trace = TraceRuns;
  call.Issue(count * length * fractal / kRepeatBytes, to == from ? CopyRuns : +widen);
}

}  // namespace ascendtile
