// Copies between GM, UB and L1.
#include "ascendtile/framework/copy.h"

#include "ascendtile/cube/tables.h"
#include "ascendtile/framework/memory.h"
#include "instructions/losses.h"
#include "isa/basic/framework/steps.h"
#include "isa/basic/opcodes.h"

namespace ascendtile {
namespace {

constexpr int64_t kMaxRuns = 4095;
constexpr int64_t kMaxRunBytes = 2097151;
constexpr int64_t kMaxSliceRows = 1536;

// Returns whether the Matmul server will make this copy.
bool Relay(const CopyRequest& request, Site site) {
  Core& core = Core::Current();
  const auto relay = RegistersOf(core).matmul.relay;
  // CANN takes the direct path only in a kernel that has both vector cores.
  if (core.arch().HasPath(request.src.space, Space::kL1) && request.src.space == Space::kUb &&
      core.identity().subBlocks > 1)
    return false;
  if (relay) relay(request, site);
  return relay;
}

Pattern Rows(uint32_t count, uint64_t bytes, int64_t gap) { return {bytes, {{count, int64_t(bytes) + gap}}}; }

// In loop mode, a copy between GM and UB gets two more axes.
void AddLoops(Call& call, const Operand& dst, Pattern& to, const Operand& src, Pattern& from) {
  const Registers& registers = RegistersOf(call.core);
  const CopyLoops& loops = dst.space == Space::kGm ? registers.storeLoops : registers.loadLoops;
  if (!loops.IsOn() || dst.space == src.space || dst.space == Space::kL1) return;
  for (int loop : {0, 1}) {
    to.axes[loop + 1] = {loops.counts[loop], loops.dstStrides[loop]};
    from.axes[loop + 1] = {loops.counts[loop], loops.srcStrides[loop]};
  }
}

void IssueInLoops(Call& call, const Operand& dst, Pattern to, const Operand& src, Pattern from) {
  AddLoops(call, dst, to, src, from);
  IssueCopy(call, dst, to, src, from);
}

// The instruction itself moves plain bytes. A host array need not be aligned as an allocation on the chip is.
void CheckElementAlignment(Call& call) {
  const Access* gm = call.record.FindIn(Space::kGm);
  if (!gm || !((gm->operand.address - call.core.stream().regions[gm->region].begin) &
               (Bytes(gm->operand.dtype) - 1)))
    return;
  call.ReportIllegal(
      Severity::kLatent, "alignment",
      Format("needs a GM address that is aligned to its elements of %u bytes", Bytes(gm->operand.dtype)),
      "align the address, or copy the data as bytes");
}

void CheckExtParams(Call& call, const Operand& local, const ByteCopy& params, bool isCompact) {
  if (isCompact) call.RequireForm("DataCopyPad in compact mode");
  if (call.core.arch().hasCopyLoops) {
    constexpr int64_t kMaxGmGap = (int64_t(1) << 40) - 1;
    const bool loads = call.record.pipe == PIPE_MTE2;
    // The gaps mean nothing for a single run, and kernels then pass any value.
    if (params.blockCount > 1) {
      call.RequireRange(loads ? "srcStride" : "dstStride", loads ? params.srcStride : params.dstStride,
                        -int64_t(params.blockLen), kMaxGmGap);
      if (!isCompact)
        call.RequireRange(loads ? "dstStride" : "srcStride", loads ? params.dstStride : params.srcStride, 0,
                          UINT16_MAX);
    }
  }
  call.RequireRange("blockCount", params.blockCount, 0, kMaxRuns);
  call.RequireRange("blockLen", params.blockLen, 0, kMaxRunBytes);
  if (params.blockLen % Bytes(local.dtype)) {
    call.Refuse(Format("moves whole elements, and %u bytes are not whole %s elements", params.blockLen,
                       Name(local.dtype)));
  }
}

// The checker reads the `Padding`.
struct PaddedLoad {
  Padding padding;
  bool usesValue;  // If not, the padding repeats the row's first element.
};

// Each row fills whole blocks, or in compact mode all the rows together do. Padding that was given no value
// is arbitrary on the chip.
void ExecutePadded(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  const auto& [padding, usesValue] = instruction.Params<PaddedLoad>();
  const uint32_t size = Bytes(dst.operand.dtype),
                 joined = src.pattern.axes[0].count / dst.pattern.axes[0].count;
  const uint64_t left = padding.left * size, end = left + joined * src.pattern.run;
  for (uint32_t outer = 0; outer < dst.pattern.axes[2].count; ++outer) {
    for (uint32_t inner = 0; inner < dst.pattern.axes[1].count; ++inner) {
      for (uint32_t row = 0; row < dst.pattern.axes[0].count; ++row) {
        uint8_t* const to = dst.At(row, inner, outer);
        uint64_t value = padding.value;
        if (!usesValue) std::memcpy(&value, src.At(row, inner, outer), size);
        FillWith(to, left, value, size);
        for (uint32_t part = 0; part < joined; ++part)
          std::memcpy(to + left + part * src.pattern.run, src.At(row + part, inner, outer), src.pattern.run);
        FillWith(to + end, dst.pattern.run - end, value, size);
      }
    }
  }
}

// CANN rearranges the matrix in spare UB, and then copies it as it is.
void CopyUbToNz(Call& call, const Operand& dst, const Operand& src, const NdToNz& params, Site site) {
  const uint32_t pieces = CeilDiv(params.dValue * Bytes(src.dtype), kBlockBytes), rows = params.nValue;
  const AscendC::TBuffAddr spare = SpareUb(AscendC::TPosition::VECCALC, call.record.name, site);
  const Operand nz{spare.bufferAddr, spare.bufferAddr, spare.dataLen, Space::kUb, src.dtype};
  CopyPattern(call.record.name, nz, {kBlockBytes, {{rows, kBlockBytes}, {pieces, rows * kBlockBytes}}}, src,
              {kBlockBytes, {{rows, pieces * kBlockBytes}, {pieces, kBlockBytes}}}, site);
  Handshake(PIPE_V, PIPE_MTE3, site);
  const Pattern all{((pieces - 1) * params.dstNzC0Stride + (rows - 1) * params.dstNzNStride + 1) *
                    kBlockBytes};
  IssueCopy(call, dst, all, nz, all);
}

// The destination's axes are a row's pieces, the rows and the matrices; the source has the last two.
template <uint32_t pieceBytes>
void ExecuteNdToNz(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  const uint64_t whole = src.pattern.run / pieceBytes, tail = src.pattern.run % pieceBytes;
  const int64_t step = dst.pattern.axes[0].stride, ahead = 8 * src.pattern.axes[0].stride;
  for (uint32_t matrix = 0; matrix < src.pattern.axes[1].count; ++matrix) {
    for (uint32_t row = 0; row < src.pattern.axes[0].count; ++row) {
      const uint8_t* from = src.At(row, matrix);
      uint8_t* to = dst.At(0, row, matrix);
      for (uint64_t piece = 0; piece < whole; ++piece, from += pieceBytes, to += step) {
        __builtin_prefetch(from + ahead);  // Rows lie too far apart for the host's prefetcher.
        std::memcpy(to, from, pieceBytes);
      }
      if (!tail) continue;
      std::memset(to, 0, pieceBytes);
      std::memcpy(to, from, tail);
    }
  }
}

// The runs that one side of a sliced copy has in each of its rows, and where those rows start.
struct SliceRows {
  Pattern runs;
  std::vector<int64_t> offsets;
};

SliceRows PlanSlice(Call& call, const Slice& slice, uint32_t rank) {
  const AscendC::SliceInfo& inner = slice.axes[0];
  const int64_t size = Bytes(slice.tensor.dtype), run = int64_t(inner.burstLen) * kBlockBytes;
  const int64_t gap = inner.stride * size;
  call.RequireRange("burstLen", inner.burstLen, 1, UINT16_MAX);
  if (slice.tensor.space != Space::kGm && gap % kBlockBytes)
    call.Refuse("needs a stride of whole blocks in UB");
  if (!inner.shapeValue && !slice.shape && rank > 1)
    call.Refuse("needs the shape of each tensor", "give a shapeValue, or call SetShapeInfo");
  SliceRows rows{{}, {inner.startIndex * size}};
  int64_t step = size;
  for (uint32_t axis = 0; axis < rank; ++axis) {
    const AscendC::SliceInfo& info = slice.axes[axis];
    const int64_t extent = inner.shapeValue || !slice.shape ? info.shapeValue : slice.shape->shape[axis];
    call.RequireRange("endIndex", info.endIndex, info.startIndex, extent || axis ? extent : UINT32_MAX);
    const int64_t span = int64_t(info.endIndex) - info.startIndex + 1 + info.stride,
                  pitch = int64_t(info.stride) + 1;
    if (axis == 0) {
      rows.runs = Rows(span * size / (run + gap), run, gap);
    } else {
      call.RequireRange("burstLen on an outer axis", info.burstLen, 1, 1);
      call.RequireRange("number of rows", span / pitch * rows.offsets.size(), 1, kMaxSliceRows);
      std::vector<int64_t> outer;
      for (int64_t at = 0; at < span / pitch; ++at)
        for (int64_t offset : rows.offsets) outer.push_back(offset + (info.startIndex + at * pitch) * step);
      rows.offsets = std::move(outer);
    }
    step *= extent;
  }
  return rows;
}

}  // namespace

bool Route(Call& call, const Operand& dst, const Operand& src) {
  const auto isBuffer = [](const Operand& operand) {
    return operand.space == Space::kUb || operand.space == Space::kL1;
  };
  if (src.space == Space::kGm && isBuffer(dst)) {
    call.record.pipe = PIPE_MTE2;
    return call.Serves(dst.space);
  }
  const Arch& arch = call.core.arch();
  if (isBuffer(src) && dst.space == Space::kGm) {
    if (src.space == Space::kL1) call.RequireForm("DataCopy from L1 to GM");
    call.record.pipe = PIPE_MTE3;
  } else if (isBuffer(src) && isBuffer(dst) && arch.HasPath(src.space, dst.space)) {
    call.record.pipe = arch.PipeOf(src.space, dst.space);
    if (arch.IsUnified() && !call.core.Has(Space::kL1))
      call.Refuse("copies only to and from GM on a Vector Core", "within UB, move the data with Adds");
  } else if (src.space == Space::kUb && dst.space == Space::kL1) {
    call.Refuse("has no path from UB to L1 on this chip",
                "store to GM, and load from there on the cube core");
  } else {
    call.RefusePath(dst, src);
  }
  return call.Serves(src.space);
}

void IssueCopy(Call& call, const Operand& dst, Pattern to, const Operand& src, Pattern from, int subBlock) {
  const uint64_t plane = from.run * from.axes[0].count, planes = from.axes[1].count * from.axes[2].count;
  const uint64_t bytes = plane * planes;
  if (!bytes) return;
  if (planes == 1 && to.axes[0].stride == int64_t(to.run) && from.axes[0].stride == int64_t(from.run))
    to = from = {bytes};
  const Atomic atomic = RegistersOf(call.core).atomic;
  const bool isAtomic = atomic.IsOn() && dst.space == Space::kGm;
  if (call.core.Has(dst.space)) {
    call.Add(isAtomic ? Mode::kAtomic : Mode::kWrite, dst, to);
  } else {
    call.Reach(Mode::kWrite, dst, to, subBlock);
  }
  call.Reads(src, from);
  if (isAtomic) call.record.trace = TraceRuns;
  if (isAtomic) return call.Issue(bytes, CombineRuns, atomic);
  call.Issue(call.record.pipe == PIPE_V ? CeilDiv(bytes, kRepeatBytes) : bytes, CopyRuns);
}

uint32_t CopyRequest::SourceBytes() const {
  if (!fractals)
    return blocks.blockCount
               ? ((blocks.blockLen + blocks.srcStride) * blocks.blockCount - blocks.srcStride) * kBlockBytes
               : 0;
  if (!fractals->ndNum || !fractals->nValue) return 0;
  return ((fractals->ndNum - 1) * fractals->srcNdMatrixStride + (fractals->nValue - 1) * fractals->srcDValue +
          fractals->dValue) *
         Bytes(src.dtype);
}

void CopyRequest::Issue(Site site) const {
  fractals ? CopyNdToNz(dst, src, *fractals, site) : CopyBlocks(dst, src, blocks, site);
}

void CopyCount(const Operand& dst, const Operand& src, uint32_t count, Site site) {
  if (IsTable(dst.space)) return CopyToTable(dst, src, count, site);
  if (dst.space == Space::kL1 &&
      Relay({dst, src, {1, uint16_t(count / PerBlock(src.dtype)), 0, 0}, {}}, site))
    return;
  Call call("DataCopy", PIPE_MTE2, site);
  if (!Route(call, dst, src)) return;
  const uint64_t bytes = CeilDiv(uint64_t(count) * Bits(src.dtype), 8),
                 blocks = uint64_t(count) * Bits(src.dtype) / 8 / kBlockBytes;
  call.RequireRange("length in blocks", blocks, 0, UINT16_MAX);
  IssueInLoops(call, dst, {blocks * kBlockBytes}, src, {blocks * kBlockBytes});
  CheckElementAlignment(call);
  if (bytes % kBlockBytes == 0) return;
  const bool isAtomic = dst.space == Space::kGm && RegistersOf(call.core).atomic.IsOn();
  LoseTail(call, isAtomic ? Mode::kAtomic : Mode::kWrite, dst, src, blocks * kBlockBytes, bytes);
}

void CopyBlocks(const Operand& dst, const Operand& src, const AscendC::DataCopyParams& params, Site site) {
  if (IsTable(dst.space)) return CopyToTable(dst, src, params, site);
  if (dst.space == Space::kL1 && Relay({dst, src, params, {}}, site)) return;
  Call call("DataCopy", PIPE_MTE2, site);
  if (!Route(call, dst, src)) return;
  call.RequireRange("blockCount", params.blockCount, 0, kMaxRuns);
  const uint64_t bytes = params.blockLen * kBlockBytes;
  IssueInLoops(call, dst, Rows(params.blockCount, bytes, params.dstStride * kBlockBytes), src,
               Rows(params.blockCount, bytes, params.srcStride * kBlockBytes));
  CheckElementAlignment(call);
}

void LoadPadded(const Operand& dst, const Operand& src, const ByteCopy& params, Padding padding, Site site,
                AscendC::PaddingMode mode) {
  Call call("DataCopyPad", PIPE_MTE2, site);
  const bool isCompact = mode == AscendC::PaddingMode::Compact;
  if (isCompact) padding.left = padding.right = 0;
  if (dst.space == Space::kL1) call.RequireForm("DataCopyPad from GM to L1");
  call.RequireIn(dst, {Space::kUb, Space::kL1});
  if (!Route(call, dst, src)) return;
  call.RequireTypes(dst.dtype);
  CheckExtParams(call, dst, params, isCompact);
  const uint32_t size = Bytes(dst.dtype);
  call.RequireRange("leftPadding", padding.left, 0, kBlockBytes / size);
  call.RequireRange("rightPadding", padding.right, 0, kBlockBytes / size);
  if (size == 8 && padding.given && padding.value) call.Refuse("pads 64-bit elements only with 0");
  std::optional<uint64_t>& padRegister = RegistersOf(call.core).padValue;
  // Unless padding is asked for, the rest of the last block repeats the first element. The 950 takes `isPad`
  // alone as asking.
  const bool isAsked = padding.left || padding.right || (padding.given && call.core.arch().hasCopyLoops);
  if (padding.given) padRegister = padding.value;
  padding.given = padRegister.has_value();
  padding.value = padRegister.value_or(0);
  if (!params.blockCount || !params.blockLen) return;
  const uint64_t data = isCompact ? params.blockLen * params.blockCount : params.blockLen;
  const uint64_t padded = RoundUp(data + (padding.left + padding.right) * size, kBlockBytes);
  Pattern to = Rows(params.blockCount, padded, params.dstStride * kBlockBytes);
  Pattern from = Rows(params.blockCount, params.blockLen, params.srcStride);
  if (isCompact) to = padded == data ? Rows(params.blockCount, params.blockLen, 0) : Pattern{padded};
  AddLoops(call, dst, to, src, from);
  const uint64_t loops = from.axes[1].count * uint64_t(from.axes[2].count);
  if (padded == data || !loops) return IssueCopy(call, dst, to, src, from);
  call.Writes(dst, to);
  call.Reads(src, from);
  if (!padding.given && (padding.left || padding.right)) call.record.traits |= kPadsAtRandom;
  call.Issue(from.run * params.blockCount * loops, ExecutePadded,
             PaddedLoad{padding, isAsked && padding.given});
}

void StoreExact(const Operand& dst, const Operand& src, const ByteCopy& params, Site site,
                AscendC::PaddingMode mode) {
  Call call("DataCopyPad", PIPE_MTE3, site);
  const bool isCompact = mode == AscendC::PaddingMode::Compact;
  call.RequireIn(src, {Space::kUb});
  if (!Route(call, dst, src)) return;
  call.RequireTypes(src.dtype);
  CheckExtParams(call, src, params, isCompact);
  const int64_t gap =
      isCompact ? 0
                : RoundUp(params.blockLen, kBlockBytes) - params.blockLen + params.srcStride * kBlockBytes;
  IssueInLoops(call, dst, Rows(params.blockCount, params.blockLen, params.dstStride), src,
               Rows(params.blockCount, params.blockLen, gap));
}

void CopyPattern(const char* name, const Operand& dst, const Pattern& to, const Operand& src,
                 const Pattern& from, Site site) {
  Call call(name, PIPE_MTE2, site);
  if (Route(call, dst, src)) IssueCopy(call, dst, to, src, from);
}

void SetPadRegister(uint64_t value) { RegistersOf(Core::Current()).padValue = value; }

void CopyNdToNz(const Operand& dst, const Operand& src, const NdToNz& params, Site site) {
  if (dst.space == Space::kL1 && Relay({dst, src, {}, params}, site)) return;
  Call call(opcodes::kCopyNdToNz, site);
  call.SelectForm(dst.space == Space::kL1 ? "DataCopy from ND to NZ into L1"
                                          : "DataCopy from ND to NZ into UB");
  if (!Route(call, dst, src)) return;
  const bool isFromUb = src.space == Space::kUb && !call.core.Has(dst.space);
  if (src.space != Space::kGm && !isFromUb) call.RefusePath(dst, src);
  call.RequireType(src);
  call.RequireRange("ndNum", params.ndNum, 0, kMaxRuns);
  call.RequireRange("nValue", params.nValue, 0, 16384);
  if (!params.ndNum || !params.nValue || !params.dValue) return;
  if (dst.space == Space::kL1 && call.core.arch().copiesOnlyBlocks)
    return ConvertToNzInUb(dst, src, params, site);
  if (isFromUb) return CopyUbToNz(call, dst, src, params, site);
  const int64_t size = Bytes(src.dtype), bytes = params.dValue * size;
  // In UB, CANN lays floats out as the cube's results are, 16 to a row, but not on the 950.
  const bool wide = dst.space == Space::kUb && dst.dtype == DType::kF32 && !call.core.arch().hasCopyLoops;
  const uint32_t piece = wide ? 2 * kBlockBytes : kBlockBytes;
  call.RequireRange("dstNzC0Stride", params.dstNzC0Stride, bytes > piece, 16384);
  call.RequireRange("dstNzNStride", params.dstNzNStride, params.nValue > 1 ? piece / kBlockBytes : 0, 16384);
  call.Writes(dst, {piece,
                    {{uint32_t(CeilDiv(bytes, piece)), params.dstNzC0Stride * kBlockBytes},
                     {params.nValue, params.dstNzNStride * kBlockBytes},
                     {params.ndNum, params.dstNzMatrixStride * size}}});
  call.CheckRunsAreApart(
      call.record.accesses[0],
      "give a dstNzC0Stride, dstNzNStride and dstNzMatrixStride that keep the blocks apart");
  call.Reads(src, {uint64_t(bytes),
                   {{params.nValue, int64_t(params.srcDValue) * size},
                    {params.ndNum, int64_t(params.srcNdMatrixStride) * size}}});
  call.Issue(bytes * params.nValue * params.ndNum,
             wide ? ExecuteNdToNz<2 * kBlockBytes> : ExecuteNdToNz<kBlockBytes>);
}

void CopyNzToNd(const Operand& dst, const Operand& src, const AscendC::Nz2NdParamsFull& params, Site site) {
  Call call(opcodes::kCopyNzToNd, site);
  call.SelectForm("DataCopy from NZ to ND");
  call.RequireIn(src, {Space::kUb});
  if (!Route(call, dst, src)) return;
  const int64_t size = Bytes(src.dtype), run = kFractalRows * size;
  call.RequireType(src);
  call.RequireRange("ndNum", params.ndNum, 0, kMaxRuns);
  call.RequireRange("nValue", params.nValue, 1, 8192);
  call.RequireRange("dValue", params.dValue, 1, 8192);
  call.RequireRange("srcNdMatrixStride", params.srcNdMatrixStride, params.ndNum > 1, 512);
  call.RequireRange("srcNStride", params.srcNStride, 0, 4096);
  if (const uint32_t tail = params.dValue % kFractalRows) {
    if (!call.core.arch().hasCopyLoops)
      call.Refuse(Format("takes a dValue in multiples of 16, not %d", params.dValue));
    const int64_t whole = params.dValue / kFractalRows;
    CopyPattern(
        call.record.name, Advance(dst, whole * run),
        {uint64_t(tail * size),
         {{params.nValue, params.dstDStride * size}, {params.ndNum, params.dstNdMatrixStride * size}}},
        Advance(src, whole * params.srcNStride * run),
        {uint64_t(tail * size),
         {{params.nValue, run}, {params.ndNum, params.srcNdMatrixStride * kFractalRows * run}}},
        site);
  }
  IssueCopy(call, dst,
            {uint64_t(run),
             {{params.nValue, params.dstDStride * size},
              {params.dValue / kFractalRows, run},
              {params.ndNum, params.dstNdMatrixStride * size}}},
            src,
            {uint64_t(run),
             {{params.nValue, run},
              {params.dValue / kFractalRows, params.srcNStride * run},
              {params.ndNum, params.srcNdMatrixStride * kFractalRows * run}}});
  if (call.record.accessCount)
    call.CheckRunsAreApart(call.record.accesses[0],
                           "give a dstDStride and dstNdMatrixStride that keep the rows apart");
}

// CANN issues one copy for each row.
void CopySlices(const Slice& dst, const Slice& src, uint32_t rank, Site site) {
  Call check("DataCopy", PIPE_MTE2, site);
  check.SelectForm("DataCopy of slices");
  const bool loads = src.tensor.space == Space::kGm;
  check.RequireIn(loads ? dst.tensor : src.tensor, {Space::kUb});
  if (dst.tensor.space == src.tensor.space) check.RefusePath(dst.tensor, src.tensor);
  if (!Route(check, dst.tensor, src.tensor)) return;
  check.RequireRange("dimValue", rank, 1, K_MAX_SHAPE_DIM);
  const SliceRows from = PlanSlice(check, src, rank);
  SliceRows to = PlanSlice(check, dst, rank);
  if (to.runs.run != from.runs.run) check.Refuse("needs the same burstLen on both sides");
  if (to.offsets.size() < from.offsets.size())
    check.Refuse(Format("takes %zu rows, but has room for %zu", from.offsets.size(), to.offsets.size()));
  check.RequireRange("number of runs in a row", from.runs.axes[0].count, 0, kMaxRuns);
  to.runs.axes[0].count = from.runs.axes[0].count;
  for (size_t row = 0; row < from.offsets.size(); ++row) {
    Call call("DataCopy", check.record.pipe, site);
    IssueCopy(call, Advance(dst.tensor, to.offsets[row]), to.runs, Advance(src.tensor, from.offsets[row]),
              from.runs);
  }
}

}  // namespace ascendtile
