// Copies between GM, UB and L1.
#include "ascendtile/framework/copy.h"

#include "instructions/call.h"

namespace ascendtile {
namespace {

constexpr int64_t kMaxRuns = 4095;
constexpr int64_t kMaxRunBytes = 2097151;

// Picks the pipe for a block copy. Returns whether this core has the path.
bool Route(Call& call, const Operand& dst, const Operand& src) {
  const auto isBuffer = [](const Operand& operand) {
    return operand.space == Space::kUb || operand.space == Space::kL1;
  };
  if (src.space == Space::kGm && isBuffer(dst)) {
    call.record.pipe = PIPE_MTE2;
    return call.Serves(dst.space);
  }
  if (isBuffer(src) && dst.space == Space::kGm) {
    call.record.pipe = PIPE_MTE3;
  } else if (src.space == Space::kUb && dst.space == Space::kUb) {
    call.record.pipe = PIPE_V;
  } else {
    call.RefusePath(dst, src);
  }
  return call.Serves(src.space);
}

Pattern Rows(uint32_t count, uint64_t bytes, uint64_t gap) {
  return {bytes, {{count, int64_t(bytes + gap)}}};
}

void IssueCopy(Call& call, const Operand& dst, Pattern to, const Operand& src, Pattern from) {
  const uint64_t bytes = from.run * from.axes[0].count;
  if (!bytes) return;
  if (to.axes[0].stride == int64_t(to.run) && from.axes[0].stride == int64_t(from.run)) to = from = {bytes};
  call.Writes(dst, to);
  call.Reads(src, from);
  call.Issue(call.record.pipe == PIPE_V ? CeilDiv(bytes, kRepeatBytes) : bytes, CopyRuns);
}

void CheckExtParams(Call& call, const Operand& local, const AscendC::DataCopyExtParams& params) {
  call.RequireRange("blockCount", params.blockCount, 0, kMaxRuns);
  call.RequireRange("blockLen", params.blockLen, 0, kMaxRunBytes);
  if (params.blockLen % Bytes(local.dtype)) {
    call.Refuse(Format("moves whole elements, and %u bytes are not whole %s elements", params.blockLen,
                       Name(local.dtype)));
  }
}

// Each row fills whole blocks. Unless padding is asked for, the rest of the last one repeats the row's
// first element.
void ExecutePadded(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  const Padding& padding = instruction.Params<Padding>();
  const uint32_t size = Bytes(dst.operand.dtype);
  const uint64_t left = padding.left * size, end = left + src.pattern.run;
  for (uint32_t row = 0; row < src.pattern.axes[0].count; ++row) {
    uint64_t value = padding.value;
    if (!padding.given || !(padding.left || padding.right)) std::memcpy(&value, src.At(row), size);
    FillWith(dst.At(row), left, value, size);
    std::memcpy(dst.At(row) + left, src.At(row), src.pattern.run);
    FillWith(dst.At(row) + end, dst.pattern.run - end, value, size);
  }
}

// The destination's axes are a row's blocks, the rows and the matrices; the source has the last two.
void ExecuteNdToNz(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  const uint64_t whole = src.pattern.run / kBlockBytes, tail = src.pattern.run % kBlockBytes;
  const int64_t step = dst.pattern.axes[0].stride, ahead = 8 * src.pattern.axes[0].stride;
  for (uint32_t matrix = 0; matrix < src.pattern.axes[1].count; ++matrix) {
    for (uint32_t row = 0; row < src.pattern.axes[0].count; ++row) {
      const uint8_t* from = src.At(row, matrix);
      uint8_t* to = dst.At(0, row, matrix);
      for (uint64_t block = 0; block < whole; ++block, from += kBlockBytes, to += step) {
        __builtin_prefetch(from + ahead);  // Rows lie too far apart for the host to foresee them.
        std::memcpy(to, from, kBlockBytes);
      }
      if (!tail) continue;
      std::memset(to, 0, kBlockBytes);
      std::memcpy(to, from, tail);
    }
  }
}

}  // namespace

void CopyCount(const Operand& dst, const Operand& src, uint32_t count, Site site) {
  Call call("DataCopy", PIPE_MTE2, site);
  if (!Route(call, dst, src)) return;
  const uint64_t blocks =
      uint64_t(count) * Bits(src.dtype) / 8 / kBlockBytes;  // A part of a block is dropped.
  call.RequireRange("length in blocks", blocks, 0, UINT16_MAX);
  IssueCopy(call, dst, {blocks * kBlockBytes}, src, {blocks * kBlockBytes});
}

void CopyBlocks(const Operand& dst, const Operand& src, const AscendC::DataCopyParams& params, Site site) {
  Call call("DataCopy", PIPE_MTE2, site);
  if (!Route(call, dst, src)) return;
  call.RequireRange("blockCount", params.blockCount, 0, kMaxRuns);
  const uint64_t bytes = params.blockLen * kBlockBytes;
  IssueCopy(call, dst, Rows(params.blockCount, bytes, params.dstStride * kBlockBytes), src,
            Rows(params.blockCount, bytes, params.srcStride * kBlockBytes));
}

void LoadPadded(const Operand& dst, const Operand& src, const AscendC::DataCopyExtParams& params,
                Padding padding, Site site) {
  Call call("DataCopyPad", PIPE_MTE2, site);
  if (!Route(call, dst, src)) return;
  CheckExtParams(call, dst, params);
  const uint32_t size = Bytes(dst.dtype);
  call.RequireRange("leftPadding", padding.left, 0, kBlockBytes / size);
  call.RequireRange("rightPadding", padding.right, 0, kBlockBytes / size);
  if (size == 8 && padding.given && padding.value) call.Refuse("pads 64-bit elements only with 0");
  if (!params.blockCount || !params.blockLen) return;
  const uint64_t padded = RoundUp(params.blockLen + (padding.left + padding.right) * size, kBlockBytes);
  const Pattern to = Rows(params.blockCount, padded, uint64_t(params.dstStride) * kBlockBytes);
  const Pattern from = Rows(params.blockCount, params.blockLen, params.srcStride);
  if (padded == params.blockLen) return IssueCopy(call, dst, to, src, from);
  call.Writes(dst, to);
  call.Reads(src, from);
  call.Issue(from.run * params.blockCount, ExecutePadded, padding);
}

void StoreExact(const Operand& dst, const Operand& src, const AscendC::DataCopyExtParams& params, Site site) {
  Call call("DataCopyPad", PIPE_MTE3, site);
  call.RequireIn(src, {Space::kUb});
  if (!Route(call, dst, src)) return;
  CheckExtParams(call, src, params);
  const uint64_t gap =
      RoundUp(params.blockLen, kBlockBytes) - params.blockLen + uint64_t(params.srcStride) * kBlockBytes;
  IssueCopy(call, dst, Rows(params.blockCount, params.blockLen, params.dstStride), src,
            Rows(params.blockCount, params.blockLen, gap));
}

void CopyNdToNz(const Operand& dst, const Operand& src, const AscendC::Nd2NzParams& params, Site site) {
  Call call("DataCopy", PIPE_MTE2, site);
  if (!Route(call, dst, src)) return;
  call.RequireRange("ndNum", params.ndNum, 0, kMaxRuns);
  call.RequireRange("nValue", params.nValue, 0, 16384);
  if (!params.ndNum || !params.nValue || !params.dValue) return;
  const int64_t size = Bytes(src.dtype), bytes = params.dValue * size;
  call.RequireRange("dstNzC0Stride", params.dstNzC0Stride, bytes > kBlockBytes, 16384);
  call.RequireRange("dstNzNStride", params.dstNzNStride, params.nValue > 1, 16384);
  call.Writes(dst, {kBlockBytes,
                    {{uint32_t(CeilDiv(bytes, kBlockBytes)), params.dstNzC0Stride * kBlockBytes},
                     {params.nValue, params.dstNzNStride * kBlockBytes},
                     {params.ndNum, params.dstNzMatrixStride * size}}});
  call.Reads(src,
             {uint64_t(bytes),
              {{params.nValue, params.srcDValue * size}, {params.ndNum, params.srcNdMatrixStride * size}}});
  call.Issue(bytes * params.nValue * params.ndNum, ExecuteNdToNz);
}

}  // namespace ascendtile
