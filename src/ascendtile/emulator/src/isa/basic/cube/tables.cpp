#include "ascendtile/cube/tables.h"

#include "instructions/losses.h"
#include "instructions/simd.h"

namespace ascendtile {
namespace {

Call BeginCopy(const Operand& dst, Site site) {
  return {"DataCopy", dst.space == Space::kBt ? PIPE_MTE1 : PIPE_FIX, site};
}

template <typename From>
void ExecuteWidening(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  for (uint32_t at = 0; at < src.pattern.axes[0].count; ++at)
    simd::ConvertFloats<float, From>(dst.At(at), src.At(at), src.pattern.run / sizeof(From));
}

}  // namespace

uint32_t TableUnitBytes(Space space) {
  return space == Space::kBt ? Core::Current().arch().biasUnitBytes : 128;
}

// The length counts the source. A copy that widens halves writes twice as many bytes.
void CopyToTable(const Operand& dst, const Operand& src, const AscendC::DataCopyParams& params, Site site) {
  const bool isBias = dst.space == Space::kBt;
  Call call = BeginCopy(dst, site);
  if (src.space != Space::kL1 || !IsTable(dst.space)) call.RefusePath(dst, src);
  if (!call.Serves(dst.space)) return;
  const bool widens =
      isBias && Bits(src.dtype) == 16 && call.TakesInForm("DataCopy into BT", {src.dtype, dst.dtype});
  const bool fits = isBias ? dst.dtype == DType::kF32 || dst.dtype == DType::kI32 : dst.dtype == DType::kU64;
  if (!fits || (src.dtype != dst.dtype && !widens)) {
    call.Refuse(Format("cannot copy %s to %s in %s", Name(src.dtype), Name(dst.dtype), Name(dst.space)),
                isBias ? "BT holds int32, or float32 from float32 or float16" : "FB holds uint64");
  }
  call.RequireRange("blockCount", params.blockCount, 0, 4095);
  if (!params.blockCount || !params.blockLen) return;
  const int64_t unit = TableUnitBytes(dst.space), read = params.blockLen * unit, written = read << widens;
  if (written % 64)
    call.ReportIllegal(Severity::kLatent, "length", "writes BT in units of 64 bytes",
                       "give it an even blockLen");
  call.Writes(dst, {uint64_t(written), {{params.blockCount, written + params.dstStride * unit}}});
  call.Reads(src, {uint64_t(read), {{params.blockCount, read + params.srcStride * kBlockBytes}}});
  if (widens) call.record.trace = TraceRuns;
  const auto widen = src.dtype == DType::kF16 ? ExecuteWidening<half> : ExecuteWidening<bfloat16_t>;
  call.Issue(read * params.blockCount, widens ? widen : CopyRuns);
}

// The count is rounded down to whole units.
void CopyToTable(const Operand& dst, const Operand& src, uint32_t count, Site site) {
  const uint64_t units = uint64_t(count) * Bytes(src.dtype) / TableUnitBytes(dst.space);
  CopyToTable(dst, src, {1, uint16_t(std::min<uint64_t>(units, UINT16_MAX)), 0, 0}, site);
  Call call = BeginCopy(dst, site);
  if (!call.core.Has(dst.space)) return;
  constexpr static Loss kRoundedDown{ErrorKind::kIllegal, "leaves out",
                                     ", since the chip rounds its count down to whole units of the table",
                                     "round the count and the buffers up, to 64 bytes for BT and 128 for FB"};
  const uint64_t moved = units * TableUnitBytes(dst.space) / Bytes(src.dtype) * Bytes(dst.dtype);
  const uint64_t end =
      std::min<uint64_t>(count * Bytes(dst.dtype), call.core.Capacity(dst.space) - dst.address);
  if (moved < end) Lose(call, kRoundedDown, Advance(dst, moved), {end - moved});
}

}  // namespace ascendtile
