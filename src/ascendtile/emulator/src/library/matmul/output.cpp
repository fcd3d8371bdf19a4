#include "library/matmul/output.h"

#include "ascendtile/cube.h"
#include "ascendtile/framework/atomics.h"
#include "library/matmul/through_ub.h"

namespace ascendtile::matmul {
namespace {

using AscendC::FixpipeParamsV220;

QuantMode_t ModeFor(DType from, DType to, Scaling scaling, Site site) {
  if (from == to) return NoQuant;
  if (from == DType::kF32 && Bits(to) == 16) return to == DType::kBF16 ? F322BF16 : F322F16;
  if (scaling == Scaling::kNone) {
    Refuse(site, Format("needs a scale to turn its sums of %s into %s", Name(from), Name(to)),
           "call SetQuantScalar or SetQuantVector first");
  }
  const bool byColumn = scaling == Scaling::kVector;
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
  params.dstStride = rows * width * size / kBlockBytes;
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
  } else {
    if (meetsVector) Handshake(PIPE_V, PIPE_MTE2, site), Handshake(PIPE_MTE2, PIPE_FIX, site);
    CopyOutResult(to, block.l0c, hasScales ? &scales : nullptr, params,
                  isNz ? AscendC::CO2Layout::NZ : AscendC::CO2Layout::ROW_MAJOR, site);
    if (meetsVector) Handshake(PIPE_FIX, PIPE_MTE3, site), Handshake(PIPE_MTE3, PIPE_V, site);
  }
  if (isAtomic) DisableAtomics();
}

}  // namespace ascendtile::matmul
