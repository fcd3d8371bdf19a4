#include "library/matmul/output.h"

#include "ascendtile/cube.h"
#include "ascendtile/cube/fixpipe_3510.h"
#include "ascendtile/framework/atomics.h"
#include "library/matmul/through_ub.h"

namespace ascendtile::matmul {
namespace {

using AscendC::FixpipeParamsV220;

QuantMode_t ModeFor(DType from, DType to, Scaling scaling, Site site) {
  const bool byColumn = scaling == Scaling::kVector;
  if (HasFullFixpipe(Core::Current()) && scaling != Scaling::kNone) {
    const QuantMode_t mode = from == DType::kI32    ? (to == DType::kBF16 ? QS322BF16_PRE : NoQuant)
                             : to == DType::kF32    ? QF322F32_PRE
                             : to == DType::kF16    ? QF322F16_PRE
                             : to == DType::kBF16   ? QF322BF16_PRE
                             : to == DType::kF8E4M3 ? QF322FP8_PRE
                             : to == DType::kHiF8   ? QF322HIF8_PRE
                                                    : NoQuant;
    if (mode != NoQuant) return QuantMode_t(mode + byColumn);
  }
  if (from == to) return NoQuant;
  if (from == DType::kF32 && Bits(to) == 16) return to == DType::kBF16 ? F322BF16 : F322F16;
  if (scaling == Scaling::kNone) {
    Refuse(site, Format("needs a scale to turn its sums of %s into %s", Name(from), Name(to)),
           "call SetQuantScalar or SetQuantVector first");
  }
  if (from == DType::kF32) return byColumn ? VQF322B8_PRE : QF322B8_PRE;
  return Bits(to) == 8 ? (byColumn ? VREQ8 : REQ8) : (byColumn ? VDEQF16 : DEQF16);
}

int64_t RowsOfC(const Description& description, const TCubeTiling& tiling) {
  if (description.c.layout == LayoutMode::SBNGD) return int64_t(tiling.CLayoutInfoB) * tiling.CLayoutInfoS1;
  if (description.c.layout == LayoutMode::BSNGD) return tiling.CLayoutInfoS1;
  return description.config.isEnableChannelSplit || !HasFixpipe() ? Padded(tiling.M, kFractalRows) : tiling.M;
}

// Sets the sizes and strides of the copy, and returns the block's offset in elements.
int64_t Place(const Description& description, const Job& job, const ResultBlock& block, bool sequential,
              FixpipeParamsV220& params) {
  const int64_t row = int64_t(block.row) * job.tiling.baseM, col = int64_t(block.col) * job.tiling.baseN;
  params.mSize = block.height, params.nSize = block.width;
  params.srcStride = Padded(block.height, kFractalRows);
  if (description.c.format == CubeFormat::COLUMN_MAJOR) {
    params.dstStride = sequential ? block.height : job.tiling.M;
    return sequential ? 0 : col * params.dstStride + row;
  }
  if (description.c.format != CubeFormat::NZ) {
    // In UB, the 310P gives a narrow block the rows of a whole one.
    const bool keepsBase = description.c.space == Space::kUb && !HasFixpipe();
    params.dstStride = !sequential ? PitchOfC(description, job) : keepsBase ? job.tiling.baseN : block.width;
    return sequential ? 0 : row * params.dstStride + col;
  }
  const int32_t size = Bytes(description.c.dtype);
  params.isChannelSplit = description.config.isEnableChannelSplit;
  const int32_t width = params.isChannelSplit ? kPanelCols / 2 : size == 1 ? 2 * kPanelCols : kPanelCols;
  const int64_t rows = sequential ? params.srcStride : RowsOfC(description, job.tiling);
  params.nSize = Padded(block.width, std::min<int32_t>(width, kPanelCols));
  params.dstStride = HasFullFixpipe(Core::Current()) ? rows * width : rows * width * size / kBlockBytes;
  return sequential ? 0 : col * rows + row * width;
}

Operand StageScales(const Job& job, const ResultBlock& block, uint32_t address, Site site) {
  const Operand scales = Skip(job.scales, int64_t(block.col) * job.tiling.baseN);
  if (scales.space == Space::kL1) return RawOperand(Space::kL1, scales.address, DType::kU64);
  const Operand l1 = RawOperand(Space::kL1, address, DType::kU64);
  Handshake(PIPE_FIX, PIPE_MTE2, site);
  CopyRowToL1(l1, scales, block.width, site);
  Handshake(PIPE_MTE2, PIPE_FIX, site);
  return l1;
}

void CallBack(const Description& description, const Job& job, const ResultBlock& block, const Operand& to,
              const FixpipeParamsV220& copy, const Operand& scales) {
  AscendC::DataCopyOutParams params;
  params.quantMode = copy.quantPre > F322BF16 ? copy.quantPre : NoQuant;
  params.cBurstNum = Blocks(block.width, kPanelCols);
  params.burstLen = block.height * kPanelRowBytes / kBlockBytes;
  params.dstStride = copy.dstStride;
  params.oriNSize = description.c.format == CubeFormat::NZ ? 0 : block.width;
  params.enUnitFlag = block.hasUnitFlags;
  params.quantScalar = job.scale;
  params.curM = block.row, params.curN = block.col;
  params.cbufWorkspaceAddr = scales.address;
  const AscendC::LocalTensor<int8_t> l0c(AscendC::TPosition::CO1, block.l0c.address,
                                         params.cBurstNum * copy.srcStride * kPanelRowBytes);
  description.store(reinterpret_cast<const void*>(to.address), l0c, &params, job.userInfo, job.userData);
}

// Each vector core gets half of the block's rows or columns. Fixpipe writes both at once unless it converts.
void StoreHalves(bool byRows, const Operand& to, const Operand& l0c, const Operand* scales, ResultCopy copy,
                 AscendC::FixpipeConfig config, Site site) {
  const AscendC::Nz2DnParams one(1, 0, 0, 1);
  if (copy.quantPre == NoQuant && !copy.reluEn) {
    copy.dualDstCtl = byRows ? 1 : 2;
    return CopyOutResult(to, l0c, scales, copy, one, config, site);
  }
  const uint32_t half = (byRows ? copy.mSize : copy.nSize) /= 2;
  copy.subBlockId = false;
  CopyOutResult(to, l0c, scales, copy, one, config, site);
  copy.subBlockId = true;
  const Operand rest = scales ? Skip(*scales, byRows ? 0 : half) : Operand{};
  if (scales) Barrier(PIPE_FIX, site);
  CopyOutResult(to, Advance(l0c, (byRows ? half : half / kPanelCols * copy.srcStride) * kPanelRowBytes),
                scales ? &rest : nullptr, copy, one, config, site);
}

// The 950's copy, which can write columns, and reach UB.
void StoreWithLayout(const Description& description, const Job& job, const ResultBlock& block,
                     const Destination& c, Operand to, const Operand* scales, const FixpipeParamsV220& params,
                     Site site) {
  using AscendC::CO2Layout;
  const CubeFormat format = description.c.format;
  const AscendC::FixpipeConfig config(format == CubeFormat::NZ             ? CO2Layout::NZ
                                      : format == CubeFormat::COLUMN_MAJOR ? CO2Layout::COLUMN_MAJOR
                                                                           : CO2Layout::ROW_MAJOR,
                                      to.space == Space::kUb);
  ResultCopy copy{params.nSize,     params.mSize,  params.srcStride,      params.dstStride, params.quantPre,
                  params.deqScalar, params.reluEn, params.isChannelSplit, params.unitFlag,  0,
                  c.subBlock != 0};
  if (config.isToUB && format == CubeFormat::ND_ALIGN) {
    copy.nSize = AlignedRow(description.c, copy.nSize);
    if (c.sequential) copy.dstStride = copy.nSize;
  }
  if (!SplitsResult(description))
    return CopyOutResult(to, block.l0c, scales, copy, {1, 0, 0, 1}, config, site);
  const bool byRows = description.policy == AscendC::PolicyType::MATMUL_SPLIT_M,
             isNz = format == CubeFormat::NZ;
  (byRows ? copy.mSize : copy.nSize) = byRows ? Padded(copy.mSize, 2) : Padded(copy.nSize, 2 * kPanelCols);
  if (byRows == isNz) copy.dstStride = c.sequential && !isNz ? copy.nSize / 2 : copy.dstStride / 2;
  if (!c.sequential) {
    const int64_t row = block.row * job.tiling.baseM >> byRows, col = block.col * job.tiling.baseN >> !byRows;
    to = Skip(c.tensor,
              isNz ? col / kPanelCols * copy.dstStride + row * kPanelCols : row * copy.dstStride + col);
  }
  StoreHalves(byRows, to, block.l0c, scales, copy, config, site);
}

}  // namespace

int64_t AlignedRow(const MatrixType& c, int64_t length) {
  return c.format == CubeFormat::ND_ALIGN ? Padded(length, PerBlock(c.dtype)) : length;
}

int64_t PitchOfC(const Description& description, const Job& job) {
  const TCubeTiling& tiling = job.tiling;
  const int64_t heads =
      int64_t(tiling.CLayoutInfoN) * tiling.CLayoutInfoG * AlignedRow(description.c, tiling.CLayoutInfoS2);
  if (description.c.layout == LayoutMode::BSNGD) return heads;
  if (description.c.layout == LayoutMode::SBNGD) return heads * tiling.CLayoutInfoB;
  return AlignedRow(description.c, job.pitchOfC ? job.pitchOfC : tiling.N);
}

void StoreResult(const Description& description, const Job& job, const ResultBlock& block,
                 const Destination& c, uint32_t scalesAddress, Site site) {
  FixpipeParamsV220 params;
  const Operand to = Skip(c.tensor, Place(description, job, block, c.sequential, params));
  params.quantPre = ModeFor(block.l0c.dtype, to.dtype, job.scaling, site);
  params.deqScalar = job.scale;
  params.reluEn = description.config.enableRelu;
  params.unitFlag = block.hasUnitFlags ? uint8_t(UnitFlag::kFlip) : 0;
  const bool hasScales = params.quantPre > F322BF16 && job.scaling == Scaling::kVector && HasFixpipe();
  const Operand scales = hasScales ? StageScales(job, block, scalesAddress, site) : Operand{};

  const bool isAtomic = c.atomic && to.space == Space::kGm;
  if (c.atomic > 3) Refuse(site, Format("takes an enAtomic of 0 to 3, not %d", c.atomic));
  if (isAtomic) EnableAtomics(AtomicOperation(c.atomic - 1), to.dtype, site);
  const bool isNz = description.c.format == CubeFormat::NZ;
  // No event joins Fixpipe and the vector pipe, so they meet through the copy engines.
  const bool meetsVector = to.space == Space::kUb && Core::Current().Has(PIPE_V);
  if (!HasFixpipe()) {
    StoreThroughUb(job, block, to, params, isNz, site);
  } else if (description.store && to.space == Space::kGm) {
    CallBack(description, job, block, to, params, scales);
  } else if (HasFullFixpipe(Core::Current())) {
    StoreWithLayout(description, job, block, c, to, hasScales ? &scales : nullptr, params, site);
  } else {
    if (meetsVector) Handshake(PIPE_V, PIPE_MTE2, site), Handshake(PIPE_MTE2, PIPE_FIX, site);
    CopyOutResult(to, block.l0c, hasScales ? &scales : nullptr, params,
                  isNz ? AscendC::CO2Layout::NZ : AscendC::CO2Layout::ROW_MAJOR, site);
    if (meetsVector) Handshake(PIPE_FIX, PIPE_MTE3, site), Handshake(PIPE_MTE3, PIPE_V, site);
  }
  if (isAtomic) DisableAtomics();
}

}  // namespace ascendtile::matmul
