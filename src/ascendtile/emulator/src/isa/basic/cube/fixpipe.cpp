// Fixpipe, the copy-out from L0C: the instruction, and the calls that set its registers and issue it.
#include "ascendtile/cube/fixpipe_3510.h"
#include "ascendtile/cube/tables.h"
#include "isa/basic/cube/quantise.h"
#include "isa/basic/framework/steps.h"

namespace ascendtile {
namespace {

using AscendC::CO2Layout;
using AscendC::DataCopyCO12DstParams;
using AscendC::FixpipeParamsV220;

constexpr uint32_t kMaxCols = 4095, kMaxMatrixStride = 512;

// How a result is shared between the two vector cores. The values are those of `dualDstCtl`.
enum class Split : uint8_t { kNone, kRows, kColumns };

// The instruction's own parameters. Its scales and its batch are in registers.
struct Transfer {
  uint16_t cols, rows, srcStride;
  int64_t dstPitch;  // In bytes: between rows, between columns, or between NZ's columns of fractals.
  CO2Layout layout;
  QuantMode_t quantPre;
  uint8_t relu, unitFlag;
  bool splitsChannels;
  Split split = Split::kNone;
  uint8_t subBlock = 0;
  uint16_t rowStep = 1;  // From one row of the source to the next.
};

// The accesses are the destination and the source, and then the ones whose indices are in the fields below.
struct CopyOut {
  RowConverter convert;
  uint64_t scale;
  Atomic atomic;
  uint16_t rows, cols;  // Of what one destination gets.
  uint16_t rowStep;
  CO2Layout layout;
  Split split;
  bool relu, saturates, keepsNan, shifts;
  uint8_t narrowAccess = 0;  // The last 16 columns of bytes, if they have no partner to merge with.
  uint8_t secondAccess = 0;  // The second vector core's half.
  uint8_t scalesAccess = 0;
};

void Store(const CopyOut& copy, uint8_t* to, const uint8_t* from, size_t bytes) {
  if (copy.atomic.IsOn()) return StoreAtomically(copy.atomic, to, from, bytes);
  std::memcpy(to, from, bytes);
}

// Distributes a row over NZ's columns of fractals, or over plain columns. Returns the rest of the row.
const uint8_t* StorePieces(const CopyOut& copy, const Access& dst, uint32_t matrix, uint32_t row,
                           const uint8_t* line) {
  const size_t bytes = dst.pattern.run / copy.rows;
  for (uint32_t at = 0; at < dst.pattern.axes[0].count; ++at, line += bytes)
    Store(copy, dst.At(at, matrix) + row * bytes, line, bytes);
  return line;
}

const uint8_t* StoreRow(const CopyOut& copy, const Access& dst, uint32_t matrix, uint32_t row,
                        const uint8_t* line) {
  if (copy.layout != CO2Layout::ROW_MAJOR) return StorePieces(copy, dst, matrix, row, line);
  Store(copy, dst.At(row, matrix), line, dst.pattern.run);
  return line + dst.pattern.run;
}

void Execute(const Instruction& instruction) {
  const Access* const accesses = instruction.accesses;
  const Access& src = accesses[1];
  const CopyOut& copy = instruction.Params<CopyOut>();
  Scales scales;
  if (copy.scalesAccess) {
    const Access& table = accesses[copy.scalesAccess];
    scales.Decode(table.host, table.pattern.run / sizeof(uint64_t), copy.shifts);
  } else {
    scales.Decode(reinterpret_cast<const uint8_t*>(&copy.scale), 1, copy.shifts);
  }
  alignas(64) uint8_t line[(kMaxCols + 1) * 4];
  const Axis panels = src.pattern.axes[0];
  const uint32_t rows = copy.rows * (copy.split == Split::kRows ? 2 : 1);
  const int restAccess = copy.split == Split::kColumns ? copy.secondAccess : copy.narrowAccess;
  for (uint32_t matrix = 0; matrix < src.pattern.axes[1].count; ++matrix) {
    for (uint32_t row = 0; row < rows; ++row) {
      const uint8_t* const first = src.At(0, matrix) + row * copy.rowStep * kPanelRowBytes;
      copy.convert(line, {first, panels.stride, panels.count, copy.relu, copy.saturates, copy.keepsNan},
                   scales);
      if (row >= copy.rows) {
        StoreRow(copy, accesses[copy.secondAccess], matrix, row - copy.rows, line);
        continue;
      }
      const uint8_t* rest = StoreRow(copy, accesses[0], matrix, row, line);
      if (restAccess) StoreRow(copy, accesses[restAccess], matrix, row, rest);
    }
  }
}

void Trace(const Instruction& instruction, const Result& result, Sources& sources) {
  const Access &dst = result.access, &src = instruction.accesses[1], &first = instruction.accesses[0];
  const CopyOut& copy = instruction.Params<CopyOut>();
  const uint32_t size = Bytes(dst.operand.dtype);
  uint32_t row = result.i, col = result.index;
  if (copy.layout != CO2Layout::ROW_MAJOR) {
    const uint32_t width = dst.pattern.run / size / copy.rows;
    row = result.index / width;
    col = result.i * width + result.index % width;
  }
  if (&dst != &first && copy.split == Split::kRows) {
    row += copy.rows;
  } else if (&dst != &first) {
    col += copy.narrowAccess ? copy.cols - kPanelCols : copy.cols;
  }
  const uint8_t* sum = src.At(col / kPanelCols, result.j) + row * copy.rowStep * kPanelRowBytes +
                       col % kPanelCols * sizeof(float);
  if (sources.Add(src, sum) && Reads(dst.mode))
    sources.Add(dst, dst.At(result.i, result.j) + result.index * size);
}

void CheckLayout(Call& call, const Operand& dst, const Transfer& transfer) {
  const bool isNz = transfer.layout == CO2Layout::NZ, isFull = HasFullFixpipe(call.core);
  call.RequireRange("nSize", transfer.cols, 0, kMaxCols);
  if (dst.space == Space::kL1 && Bits(dst.dtype) == 32 && !isFull)
    call.Refuse(Format("cannot write %s to L1", Name(dst.dtype)), "narrow it with quantPre, or write to GM");
  if (transfer.splitsChannels && (dst.dtype != DType::kF32 || !isNz || transfer.unitFlag))
    call.Refuse("splits channels only for float32 in NZ, without a unitFlag");
  if (transfer.rowStep != 1 && transfer.unitFlag)
    call.Refuse("takes a unitFlag only with a srcNzC0Stride of 1");
  if (!isNz) {
    if (isFull) return;
    if (dst.space == Space::kL1) call.Refuse("writes only NZ to L1");
    return call.RequireRange("mSize", transfer.rows, 0, 8192);
  }
  const int unit = transfer.splitsChannels ? kPanelCols / 2 : kPanelCols;
  if (transfer.cols % unit)
    call.Refuse(Format("needs an nSize that is a multiple of %d for NZ, not %d", unit, transfer.cols));
  // A host array need not be aligned as an allocation on the chip is.
  if (dst.space == Space::kGm && (dst.address - dst.origin) % kBlockBytes)
    call.core.Fail(
        ErrorKind::kMisaligned,
        {call.record.site, Format("%s needs a 32-byte aligned GM address for NZ", call.record.name)});
}

void CheckSplit(Call& call, const Transfer& transfer) {
  call.RequireRange("dualDstCtl", int(transfer.split), 0, 2);
  if (transfer.split == Split::kNone) return;
  if (transfer.layout == CO2Layout::COLUMN_MAJOR || transfer.quantPre != NoQuant || transfer.relu) {
    call.Refuse("cannot convert, apply ReLU or write columns while it writes to both vector cores",
                "call it once for each, with subBlockId");
  }
  const bool byRows = transfer.split == Split::kRows;
  const int size = byRows ? transfer.rows : transfer.cols, unit = byRows ? 2 : 2 * kPanelCols;
  if (size % unit) {
    call.Refuse(Format("needs an %s that is a multiple of %d to share it between the vector cores, not %d",
                       byRows ? "mSize" : "nSize", unit, size));
  }
}

// NZ's fractals stay 16 columns wide, unless floats are split in two or bytes merged in pairs.
uint32_t FractalCols(const Operand& dst, const Transfer& transfer) {
  return transfer.splitsChannels                               ? kPanelCols / 2
         : Bytes(dst.dtype) == 1 && transfer.cols > kPanelCols ? 2 * kPanelCols
                                                               : kPanelCols;
}

// The bytes that one destination gets, but for a narrow last column of fractals.
Pattern PatternOf(const Operand& dst, const Transfer& transfer, const CopyOut& copy, Axis matrices) {
  const uint32_t size = Bytes(dst.dtype);
  if (transfer.layout == CO2Layout::ROW_MAJOR)
    return {copy.cols * size, {{copy.rows, transfer.dstPitch}, matrices}};
  const uint32_t width = transfer.layout == CO2Layout::NZ ? FractalCols(dst, transfer) : 1;
  return {copy.rows * width * size, {{copy.cols / width, transfer.dstPitch}, matrices}};
}

void AddScales(Call& call, const Transfer& transfer, CopyOut& copy) {
  const FixpipeRegisters& registers = RegistersOf(call.core).fixpipe;
  if (ScalesAll(transfer.quantPre) && !registers.scale)
    call.ReportInherited("the quantisation scale", "call SetFixpipePreQuantFlag first");
  if (!ScalesColumns(transfer.quantPre)) return;
  if (!registers.scalesAddress)
    call.ReportInherited("the address of the scales", "call SetFixPipeConfig first");
  call.RequireRange("nSize for column scales", transfer.cols, 1, ScaledCols(call.core));
  copy.scalesAccess = call.record.accessCount;
  call.Reads(RawOperand(Space::kFb, registers.scalesAddress.value_or(0), DType::kU64),
             {transfer.cols * sizeof(uint64_t)});
}

void IssueCopyOut(const char* name, const Operand& dst, const Operand& src, const Transfer& transfer,
                  Site site) {
  Call call(opcodes::kFixpipe.Named(name), site);
  call.SelectForm("DataCopy with DataCopyCO12DstParams");  // Its row is Fixpipe's too.
  if (!call.Serves(Space::kL0C)) return;
  call.RequireIn(src, {Space::kL0C});
  const Arch& arch = call.core.arch();
  if (dst.space != Space::kL1 && arch.PipeOf(Space::kL0C, dst.space) != PIPE_FIX) call.RefusePath(dst, src);
  const Registers& registers = RegistersOf(call.core);
  CopyOut copy{ConverterFor(call, dst.dtype, src.dtype, transfer.quantPre),
               registers.fixpipe.scale.value_or(0),
               dst.space == Space::kGm ? registers.atomic : Atomic{},
               uint16_t(transfer.rows / (transfer.split == Split::kRows ? 2 : 1)),
               uint16_t(transfer.cols / (transfer.split == Split::kColumns ? 2 : 1)),
               transfer.rowStep,
               transfer.layout,
               transfer.split,
               transfer.relu != 0,
               registers.saturateFloats,
               !registers.saturateFloat8Nans,
               arch.scalesShift};
  CheckLayout(call, dst, transfer);
  CheckSplit(call, transfer);
  call.RequireRange("reluPre", transfer.relu, 0, 1);
  SetUnitFlag(call, transfer.unitFlag);
  if (!transfer.cols || !transfer.rows) return;
  if (!transfer.dstPitch) call.RequireRange("dstStride", 0, 1, UINT32_MAX);
  const bool isNz = transfer.layout == CO2Layout::NZ;
  const uint32_t matrices = isNz ? 1 : registers.fixpipe.matrices, size = Bytes(dst.dtype);
  if (!matrices) call.Refuse("has no ndNum for its ND output", "call SetFixpipeNz2ndFlag first");

  const Mode mode = copy.atomic.IsOn() ? Mode::kAtomic : Mode::kWrite;
  const Pattern to = PatternOf(
      dst, transfer, copy, isNz ? Axis{} : Axis{matrices, int64_t(registers.fixpipe.dstMatrixStride) * size});
  call.Reach(mode, dst, to, transfer.split == Split::kNone ? transfer.subBlock : 0);
  Pattern from{transfer.rows * kPanelRowBytes,
               {{uint32_t(CeilDiv(transfer.cols, kPanelCols)), transfer.srcStride * kPanelRowBytes},
                {matrices, registers.fixpipe.srcMatrixRows * kPanelRowBytes}}};
  if (transfer.rowStep != 1)
    from.run = kPanelRowBytes, from.axes[2] = {transfer.rows, transfer.rowStep * kPanelRowBytes};
  call.Reads(src, from);
  if (transfer.split != Split::kNone) {
    copy.secondAccess = call.record.accessCount;
    call.Reach(mode, dst, to, 1);
  } else if (isNz && transfer.cols % FractalCols(dst, transfer)) {
    copy.narrowAccess = call.record.accessCount;
    call.Reach(mode, Advance(dst, to.axes[0].count * transfer.dstPitch),
               {transfer.rows * kPanelCols * size, {{1, transfer.dstPitch}}}, transfer.subBlock);
  }
  call.CheckRunsAreApart(call.record.accesses[0],
                         "give a dstStride, and a dstNdStride, of at least what each step writes");
  AddScales(call, transfer, copy);
  call.record.trace = Trace;
  call.Issue(uint64_t(size) * transfer.cols * transfer.rows * matrices, Execute, copy);
}

// Where a column of the result goes. The A2's CANN steps through NZ by panels, even where bytes are merged in
// pairs of them.
int64_t OffsetOfColumn(const Operand& dst, const Transfer& transfer, uint32_t col) {
  if (transfer.layout == CO2Layout::ROW_MAJOR) return col * Bytes(dst.dtype);
  if (transfer.layout == CO2Layout::COLUMN_MAJOR) return col * transfer.dstPitch;
  return col / (HasFullFixpipe(Core::Current()) ? FractalCols(dst, transfer) : kPanelCols) *
         transfer.dstPitch;
}

// CANN stages the scales at the start of FB, in rounds of half its size if they do not all fit.
void CopyOutWithScales(const Operand& dst, const Operand& src, Operand scales, const Transfer& whole,
                       Site site) {
  Core& core = Core::Current();
  const uint32_t room = ScaledCols(core), step = whole.cols > room ? room / 2 : room;
  const uint32_t unit = TableUnitBytes(Space::kFb);
  scales.bytes += unit - kBlockBytes;  // The copy rounds up, and that must not count as an overrun.
  RegistersOf(core).fixpipe.scalesAddress = 0;
  for (uint32_t col = 0; col < whole.cols; col += step) {
    Transfer part = whole;
    part.cols = std::min(step, whole.cols - col);
    if (col && HasFullFixpipe(core)) AscendC::PipeBarrier<PIPE_FIX>(site);
    CopyToTable(RawOperand(Space::kFb, 0, DType::kU64), Advance(scales, col * sizeof(uint64_t)),
                {1, uint16_t(CeilDiv(part.cols * sizeof(uint64_t), unit)), 0, 0}, site);
    AscendC::PipeBarrier<PIPE_FIX>(site);
    IssueCopyOut("Fixpipe", Advance(dst, OffsetOfColumn(dst, whole, col)),
                 Advance(src, col / kPanelCols * whole.srcStride * kPanelRowBytes), part, site);
  }
}

// The source's stride counts fractals, or on the 950 rows.
void SetBatch(Call& call, uint16_t matrices, uint16_t srcStride, uint32_t dstStride) {
  const bool countsRows = HasFullFixpipe(call.core);
  if (matrices > 1 && !countsRows) {
    call.RequireRange("srcNdStride", srcStride, 1, kMaxMatrixStride);
    call.RequireRange("dstNdStride", dstStride, 1, UINT16_MAX);
  }
  FixpipeRegisters& registers = RegistersOf(call.core).fixpipe;
  registers.matrices = matrices;
  registers.srcMatrixRows = srcStride * (countsRows ? 1 : kFractalRows);
  registers.dstMatrixStride = dstStride;
}

// What `Fixpipe` does around the instruction, once the batch is set.
void CopyOutWhole(Call& call, const Operand& dst, const Operand& src, const Operand* scales,
                  const Transfer& transfer, uint64_t scale, Site site) {
  // Without a workspace, such a mode takes the scales that `SetFixPipeConfig` chose in FB.
  if (scales && !ScalesColumns(transfer.quantPre))
    call.Refuse(
        "takes a cbufWorkspace only when quantPre is a mode with a scale for each column, such as VDEQF16");
  if (transfer.layout != CO2Layout::NZ && !RegistersOf(call.core).fixpipe.matrices) return;
  if (scales) {
    call.RequireIn(*scales, {Space::kL1});
    call.RequireAuxiliaryType(*scales);
    call.RequireRange("nSize", transfer.cols, 0, kMaxCols);
    return CopyOutWithScales(dst, src, *scales, transfer, site);
  }
  if (ScalesAll(transfer.quantPre)) RegistersOf(call.core).fixpipe.scale = scale;
  if (dst.space == Space::kGm || HasFullFixpipe(call.core)) AscendC::PipeBarrier<PIPE_FIX>(site);
  IssueCopyOut("Fixpipe", dst, src, transfer, site);
}

Transfer TransferOf(const Operand& dst, const DataCopyCO12DstParams& params) {
  return {params.nSize,
          params.mSize,
          params.srcStride,
          int64_t(params.dstStride) * (params.nz2ndEn ? Bytes(dst.dtype) : kBlockBytes),
          params.nz2ndEn ? CO2Layout::ROW_MAJOR : CO2Layout::NZ,
          params.quantPre,
          params.reluPre,
          params.unitFlag,
          params.channelSplit};
}

}  // namespace

void CopyOutResult(const Operand& dst, const Operand& src, const Operand* scales, const ResultCopy& params,
                   const AscendC::Nz2DnParams& batch, AscendC::FixpipeConfig config, Site site) {
  Call call(opcodes::kFixpipe, site);
  call.RequireForm("Fixpipe with FixpipeParamsArch3510");
  if (!call.Serves(Space::kL0C)) return;
  if (dst.space != Space::kGm && config.isToUB != (dst.space == Space::kUb)) {
    call.Refuse(
        Format("has a config for %s, and a destination in %s", config.isToUB ? "UB" : "L1", Name(dst.space)),
        "set the FixpipeConfig's isToUB for a destination in UB, and only then");
  }
  // Only a store to GM splits channels, and only one to UB has two destinations.
  const Transfer transfer{params.nSize,
                          params.mSize,
                          params.srcStride,
                          int64_t(params.dstStride) * Bytes(dst.dtype),
                          config.format,
                          params.quantPre,
                          params.reluEn,
                          params.unitFlag,
                          params.isChannelSplit && dst.space == Space::kGm,
                          dst.space == Space::kUb ? Split(params.dualDstCtl) : Split::kNone,
                          params.subBlockId,
                          batch.srcNzC0Stride};
  if (config.format != CO2Layout::NZ)
    SetBatch(call, batch.dnNum, batch.srcNzMatrixStride, batch.dstDnMatrixStride);
  CopyOutWhole(call, dst, src, scales, transfer, params.deqScalar, site);
}

void CopyOutResult(const Operand& dst, const Operand& src, const Operand* scales,
                   const FixpipeParamsV220& params, AscendC::FixpipeConfig config, Site site) {
  Call call(opcodes::kFixpipe, site);
  if (!call.Serves(Space::kL0C)) return;
  if (config.format == CO2Layout::COLUMN_MAJOR)
    call.Refuse("cannot write columns with these parameters", "on the 950, use FixpipeParamsArch3510");
  if (HasFullFixpipe(call.core)) {
    const ResultCopy same{params.nSize,     params.mSize,          params.srcStride,
                          params.dstStride, params.quantPre,       params.deqScalar,
                          params.reluEn,    params.isChannelSplit, params.unitFlag};
    return CopyOutResult(dst, src, scales, same, {params.ndNum, params.srcNdStride, params.dstNdStride, 1},
                         config, site);
  }
  // To L1 the layout is always NZ, whatever was asked for.
  const bool toRows = dst.space != Space::kL1 && config.format == CO2Layout::ROW_MAJOR;
  DataCopyCO12DstParams bare(params.nSize, params.mSize, params.dstStride, params.srcStride, params.quantPre,
                             params.reluEn, params.isChannelSplit, toRows);
  bare.unitFlag = params.unitFlag;
  if (toRows) SetBatch(call, params.ndNum, params.srcNdStride, params.dstNdStride);
  CopyOutWhole(call, dst, src, scales, TransferOf(dst, bare), params.deqScalar, site);
}

// A burst is one panel, measured in blocks of the source. The source's gap counts fractals.
void CopyOutBursts(const Operand& dst, const Operand& src, const Operand* scales, const FixpipeBursts& params,
                   Site site) {
  const BurstBatch& batch = params.nz2ndParams;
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
  IssueCopyOut("DataCopy", dst, src, TransferOf(dst, params), site);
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

void SetFixpipeNz2ndFlag(uint16_t ndNum, uint16_t srcNdStride, uint32_t dstNdStride, ascendtile::Site site) {
  ascendtile::Call call("SetFixpipeNz2ndFlag", PIPE_S, site);
  ascendtile::SetBatch(call, ndNum, srcNdStride, dstNdStride);
}

void SetFixpipePreQuantFlag(uint64_t config) {
  RegistersOf(ascendtile::Core::Current()).fixpipe.scale = config;
}

}  // namespace AscendC
