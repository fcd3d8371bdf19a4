// Fixpipe, the copy-out from L0C: the instruction, and the calls that set its registers and issue it.
#include "ascendtile/cube/fixpipe.h"

#include "ascendtile/cube/tables.h"
#include "isa/basic/cube/quantise.h"
#include "isa/basic/framework/steps.h"

namespace ascendtile {
namespace {

using AscendC::CO2Layout;
using AscendC::DataCopyCO12DstParams;
using AscendC::FixpipeParamsV220;

constexpr uint32_t kMaxCols = 4095, kMaxMatrixStride = 512;

// The accesses are the destination and the source, and then the ones whose indices are in the fields below.
struct CopyOut {
  RowConverter convert;
  uint64_t scale;
  Atomic atomic;
  uint16_t rows;
  bool relu, saturates, toRows;
  uint8_t narrowAccess = 0;  // The last 16 columns of bytes, if they have no partner to merge with.
  uint8_t scalesAccess = 0;
};

void Store(const CopyOut& copy, uint8_t* to, const uint8_t* from, size_t bytes) {
  if (copy.atomic.IsOn()) return StoreAtomically(copy.atomic, to, from, bytes);
  std::memcpy(to, from, bytes);
}

// Distributes a row over NZ's columns of fractals. Returns the rest of the row.
const uint8_t* StorePieces(const CopyOut& copy, const Access& dst, uint32_t row, const uint8_t* line) {
  const size_t bytes = dst.pattern.run / copy.rows;
  for (uint32_t at = 0; at < dst.pattern.axes[0].count; ++at, line += bytes)
    Store(copy, dst.At(at) + row * bytes, line, bytes);
  return line;
}

void Execute(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  const CopyOut& copy = instruction.Params<CopyOut>();
  Scales scales;
  if (copy.scalesAccess) {
    const Access& table = instruction.accesses[copy.scalesAccess];
    scales.Decode(table.host, table.pattern.run / sizeof(uint64_t));
  } else {
    scales.Decode(reinterpret_cast<const uint8_t*>(&copy.scale), 1);
  }
  alignas(64) uint8_t line[(kMaxCols + 1) * 4];
  const Axis panels = src.pattern.axes[0];
  for (uint32_t matrix = 0; matrix < src.pattern.axes[1].count; ++matrix) {
    for (uint32_t row = 0; row < copy.rows; ++row) {
      copy.convert(
          line,
          {src.At(0, matrix) + row * kPanelRowBytes, panels.stride, panels.count, copy.relu, copy.saturates},
          scales);
      if (copy.toRows) {
        Store(copy, dst.At(row, matrix), line, dst.pattern.run);
        continue;
      }
      const uint8_t* rest = StorePieces(copy, dst, row, line);
      if (copy.narrowAccess) StorePieces(copy, instruction.accesses[copy.narrowAccess], row, rest);
    }
  }
}

void Trace(const Instruction& instruction, const Result& result, Sources& sources) {
  const Access &dst = result.access, &src = instruction.accesses[1], &wide = instruction.accesses[0];
  const CopyOut& copy = instruction.Params<CopyOut>();
  const uint32_t size = Bytes(dst.operand.dtype);
  uint32_t row = result.i, col = result.index;
  if (!copy.toRows) {
    const uint32_t width = dst.pattern.run / size / copy.rows;
    const uint32_t skipped =
        &dst == &wide ? 0 : wide.pattern.axes[0].count * wide.pattern.run / size / copy.rows;
    row = result.index / width;
    col = skipped + result.i * width + result.index % width;
  }
  const uint8_t* sum =
      src.At(col / kPanelCols, result.j) + row * kPanelRowBytes + col % kPanelCols * sizeof(float);
  if (sources.Add(src, sum) && Reads(dst.mode))
    sources.Add(dst, dst.At(result.i, result.j) + result.index * size);
}

void CheckLayout(Call& call, const Operand& dst, const DataCopyCO12DstParams& params) {
  call.RequireRange("nSize", params.nSize, 0, kMaxCols);
  if (dst.space == Space::kL1 && Bits(dst.dtype) == 32)
    call.Refuse(Format("cannot write %s to L1", Name(dst.dtype)), "narrow it with quantPre, or write to GM");
  if (params.channelSplit && (dst.dtype != DType::kF32 || params.nz2ndEn || params.unitFlag))
    call.Refuse("splits channels only for float32 in NZ, without a unitFlag");
  if (params.nz2ndEn) {
    if (dst.space == Space::kL1) call.Refuse("writes only NZ to L1");
    return call.RequireRange("mSize", params.mSize, 0, 8192);
  }
  const int unit = params.channelSplit ? kPanelCols / 2 : kPanelCols;
  if (params.nSize % unit)
    call.Refuse(Format("needs an nSize that is a multiple of %d for NZ, not %d", unit, params.nSize));
  // A host array need not be aligned as an allocation on the chip is.
  if (dst.space == Space::kGm && (dst.address - dst.origin) % kBlockBytes)
    call.core.Fail(
        ErrorKind::kMisaligned,
        {call.record.site, Format("%s needs a 32-byte aligned GM address for NZ", call.record.name)});
}

// `count` of NZ's columns of fractals, each `width` elements wide.
void AddFractalColumns(Call& call, Mode mode, const Operand& dst, const DataCopyCO12DstParams& params,
                       uint32_t first, uint32_t count, uint32_t width) {
  const int64_t stride = int64_t(params.dstStride) * kBlockBytes;
  call.Add(mode, Advance(dst, first * stride), {params.mSize * width * Bytes(dst.dtype), {{count, stride}}});
}

void IssueCopyOut(const char* name, const Operand& dst, const Operand& src,
                  const DataCopyCO12DstParams& params, Site site) {
  Call call(opcodes::kFixpipe.Named(name), site);
  call.SelectForm("DataCopy with DataCopyCO12DstParams");  // Its row is Fixpipe's too.
  if (!call.Serves(Space::kL0C)) return;
  call.RequireIn(src, {Space::kL0C});
  const bool isAtHand = dst.space == Space::kUb && call.core.Has(Space::kUb);
  if (dst.space != Space::kGm && dst.space != Space::kL1 && !isAtHand) call.RefusePath(dst, src);
  const FixpipeRegisters& registers = RegistersOf(call.core).fixpipe;
  CopyOut copy{ConverterFor(call, dst.dtype, src.dtype, params.quantPre),
               registers.scale.value_or(0),
               dst.space == Space::kGm ? RegistersOf(call.core).atomic : Atomic{},
               params.mSize,
               params.reluPre != 0,
               RegistersOf(call.core).saturateFloats,
               params.nz2ndEn};
  CheckLayout(call, dst, params);
  call.RequireRange("reluPre", params.reluPre, 0, 1);
  SetUnitFlag(call, params.unitFlag);
  if (!params.nSize || !params.mSize) return;
  call.RequireRange("dstStride", params.dstStride, 1, UINT32_MAX);
  const uint32_t matrices = params.nz2ndEn ? registers.matrices : 1, size = Bytes(dst.dtype);
  if (!matrices) call.Refuse("has no ndNum for its ND output", "call SetFixpipeNz2ndFlag first");

  // NZ's fractals stay 16 columns wide, unless floats are split in two or bytes merged in pairs.
  const Mode mode = copy.atomic.IsOn() ? Mode::kAtomic : Mode::kWrite;
  const uint32_t width = params.channelSplit                      ? kPanelCols / 2
                         : size == 1 && params.nSize > kPanelCols ? 2 * kPanelCols
                                                                  : kPanelCols;
  if (params.nz2ndEn) {
    call.Add(
        mode, dst,
        {params.nSize * size,
         {{params.mSize, int64_t(params.dstStride) * size}, {matrices, registers.dstMatrixStride * size}}});
  } else {
    AddFractalColumns(call, mode, dst, params, 0, params.nSize / width, width);
  }
  call.Reads(src, {params.mSize * kPanelRowBytes,
                   {{uint32_t(CeilDiv(params.nSize, kPanelCols)), params.srcStride * kPanelRowBytes},
                    {matrices, registers.srcMatrixRows * kPanelRowBytes}}});
  if (!params.nz2ndEn && params.nSize % width) {
    copy.narrowAccess = call.record.accessCount;
    AddFractalColumns(call, mode, dst, params, params.nSize / width, 1, kPanelCols);
  }
  call.CheckRunsAreApart(call.record.accesses[0],
                         "give a dstStride, and a dstNdStride, of at least what each step writes");
  if (ScalesAll(params.quantPre) && !registers.scale)
    call.ReportInherited("the quantisation scale", "call SetFixpipePreQuantFlag first");
  if (ScalesColumns(params.quantPre)) {
    if (!registers.scalesAddress)
      call.ReportInherited("the address of the scales", "call SetFixPipeConfig first");
    call.RequireRange("nSize for column scales", params.nSize, 1, kMaxScaledCols);
    copy.scalesAccess = call.record.accessCount;
    call.Reads(RawOperand(Space::kFb, registers.scalesAddress.value_or(0), DType::kU64),
               {params.nSize * sizeof(uint64_t)});
  }
  call.record.trace = Trace;
  call.Issue(uint64_t(size) * params.nSize * params.mSize * matrices, Execute, copy);
}

// CANN stages the scales at the start of FB, in rounds of half its size if they do not all fit.
void CopyOutWithScales(const Operand& dst, const Operand& src, Operand scales, DataCopyCO12DstParams params,
                       Site site) {
  const uint32_t cols = params.nSize, step = cols > kMaxScaledCols ? kMaxScaledCols / 2 : kMaxScaledCols;
  const uint32_t unit = TableUnitBytes(Space::kFb);
  scales.bytes += unit - kBlockBytes;  // The copy rounds up, and that must not count as an overrun.
  RegistersOf(Core::Current()).fixpipe.scalesAddress = 0;
  for (uint32_t col = 0; col < cols; col += step) {
    params.nSize = std::min(step, cols - col);
    CopyToTable(RawOperand(Space::kFb, 0, DType::kU64), Advance(scales, col * sizeof(uint64_t)),
                {1, uint16_t(CeilDiv(params.nSize * sizeof(uint64_t), unit)), 0, 0}, site);
    AscendC::PipeBarrier<PIPE_FIX>(site);
    // CANN steps through NZ by panels, even where bytes are merged in pairs of them.
    const int64_t panel = col / kPanelCols;
    const int64_t offset = params.nz2ndEn ? col * Bytes(dst.dtype) : panel * params.dstStride * kBlockBytes;
    IssueCopyOut("Fixpipe", Advance(dst, offset), Advance(src, panel * params.srcStride * kPanelRowBytes),
                 params, site);
  }
}

void SetBatch(Call& call, uint16_t matrices, uint16_t srcStride, uint16_t dstStride) {
  if (matrices > 1) {
    call.RequireRange("srcNdStride", srcStride, 1, kMaxMatrixStride);
    call.RequireRange("dstNdStride", dstStride, 1, UINT16_MAX);
  }
  FixpipeRegisters& registers = RegistersOf(call.core).fixpipe;
  registers.matrices = matrices;
  registers.srcMatrixRows = srcStride * kFractalRows;
  registers.dstMatrixStride = dstStride;
}

}  // namespace

// To L1 the layout is always NZ, whatever was asked for.
void CopyOutResult(const Operand& dst, const Operand& src, const Operand* scales,
                   const FixpipeParamsV220& params, CO2Layout layout, Site site) {
  Call call(opcodes::kFixpipe, site);
  if (!call.Serves(Space::kL0C)) return;
  if (layout == CO2Layout::COLUMN_MAJOR) call.Refuse("cannot write columns on this chip");
  // Without a workspace, such a mode takes the scales that `SetFixPipeConfig` chose in FB.
  if (scales && !ScalesColumns(params.quantPre))
    call.Refuse("takes a cbufWorkspace only when quantPre is VDEQF16, VQF322B8_PRE or VREQ8");
  const bool toGm = dst.space == Space::kGm,
             toRows = dst.space != Space::kL1 && layout == CO2Layout::ROW_MAJOR;
  DataCopyCO12DstParams bare(params.nSize, params.mSize, params.dstStride, params.srcStride, params.quantPre,
                             params.reluEn, params.isChannelSplit, toRows);
  bare.unitFlag = params.unitFlag;
  if (toRows) SetBatch(call, params.ndNum, params.srcNdStride, params.dstNdStride);
  if (toRows && !params.ndNum) return;
  if (scales) {
    call.RequireIn(*scales, {Space::kL1});
    call.RequireAuxiliaryType(*scales);
    call.RequireRange("nSize", params.nSize, 0, kMaxCols);
    return CopyOutWithScales(dst, src, *scales, bare, site);
  }
  if (ScalesAll(params.quantPre)) RegistersOf(call.core).fixpipe.scale = params.deqScalar;
  if (toGm) AscendC::PipeBarrier<PIPE_FIX>(site);
  IssueCopyOut("Fixpipe", dst, src, bare, site);
}

// A burst is one panel, measured in blocks of the source. The source's gap counts fractals.
void CopyOutBursts(const Operand& dst, const Operand& src, const Operand* scales, const FixpipeBursts& params,
                   Site site) {
  const AscendC::Nz2NdParams& batch = params.nz2ndParams;
  Call call(opcodes::kFixpipe, site);
  if (batch.nz2ndEn) {
    call.RequireIn(dst, {Space::kGm});
    call.RequireRange("originalNSize", batch.originalNSize, 1, kMaxCols);
  }
  const uint32_t rows = params.burstLen * kBlockBytes / kPanelRowBytes;
  const FixpipeParamsV220 current(
      batch.nz2ndEn ? batch.originalNSize : params.cburstNum * kPanelCols, rows,
      RoundUp(rows, kFractalRows) + params.srcStride * kFractalRows,
      params.dstStride + (batch.nz2ndEn ? 0 : params.burstLen * Bytes(dst.dtype) / 4), params.reluEn,
      params.quantParams.quantPre, params.quantParams.deqScalar, batch.ndNum, batch.srcNdStride,
      batch.dstNdStride, params.unitFlag);
  CopyOutResult(dst, src, scales, current, batch.nz2ndEn ? CO2Layout::ROW_MAJOR : CO2Layout::NZ, site);
}

void CopyOutBare(const Operand& dst, const Operand& src, const DataCopyCO12DstParams& params, Site site) {
  IssueCopyOut("DataCopy", dst, src, params, site);
}

// A tensor in L0C is allowed, because kernels pass one when they only want `resetUnitFlags`.
void SelectScales(const Operand& table, bool resetUnitFlags, Site site) {
  Call call("SetFixPipeConfig", PIPE_FIX, site);
  if (!call.Serves(Space::kFb)) return;
  call.RequireIn(table, {Space::kFb, Space::kL0C});
  RegistersOf(call.core).fixpipe.scalesAddress = table.address;
  if (!resetUnitFlags) return;
  call.record.unitFlag = UnitFlag::kReset;
  call.Issue(0, DoNothing);
}

}  // namespace ascendtile

namespace AscendC {

void SetFixpipeNz2ndFlag(uint16_t ndNum, uint16_t srcNdStride, uint16_t dstNdStride, ascendtile::Site site) {
  ascendtile::Call call("SetFixpipeNz2ndFlag", PIPE_S, site);
  ascendtile::SetBatch(call, ndNum, srcNdStride, dstNdStride);
}

void SetFixpipePreQuantFlag(uint64_t config) {
  RegistersOf(ascendtile::Core::Current()).fixpipe.scale = config;
}

}  // namespace AscendC
