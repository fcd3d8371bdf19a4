// The copies that only the 950 has. Loop mode itself is a part of the plain copies, in `copy.cpp`.
#include "ascendtile/framework/strided_copies.h"

#include <cinttypes>

#include "instructions/call.h"
#include "isa/basic/framework/steps.h"

namespace ascendtile {
namespace {

constexpr int64_t kMaxLoop = (1 << 21) - 1, kMaxGmStride = (int64_t(1) << 40) - 1;

CopyLoops& LoopsOf(Call& call, AscendC::DataCopyMVType direction) {
  Registers& registers = RegistersOf(call.core);
  return direction == AscendC::DataCopyMVType::OUT_TO_UB ? registers.loadLoops : registers.storeLoops;
}

// A part of a copy along several axes that is all data or all padding. Everything counts bytes.
struct Box {
  struct Side {
    uint32_t count;
    int64_t dstStride, srcStride;
  };

  Operand dst, src;
  uint64_t run;
  Side sides[kMaxCopyAxes];
  int rank = 0;
  const uint64_t* fill = nullptr;

  // Joins the axis to the run or to the axis before it, if it continues that in both memories.
  void Add(Side side) {
    if (side.count == 1) return;
    const auto continues = [&](int64_t dstReach, int64_t srcReach) {
      return side.dstStride == dstReach && (fill || side.srcStride == srcReach);
    };
    if (!rank && continues(run, run)) return void(run *= side.count);
    if (rank) {
      Side& last = sides[rank - 1];
      if (continues(last.count * last.dstStride, last.count * last.srcStride))
        return void(last.count *= side.count);
    }
    sides[rank++] = side;
  }
};

void ExecuteFill(const Instruction& instruction) {
  const Access& dst = instruction.accesses[0];
  ForEachRun(instruction, dst, [&](int64_t offset, uint64_t bytes) {
    FillWith(dst.host + offset, bytes, instruction.Params<uint64_t>(), Bytes(dst.operand.dtype));
  });
}

// A record has three axes, so a box with more takes a record for each step along its shortest ones.
void IssueBox(Box box, Site site) {
  if (box.rank > 3) {
    Box::Side* const end = box.sides + box.rank--;
    Box::Side* const shortest =
        std::min_element(box.sides, end, [](auto& a, auto& b) { return a.count < b.count; });
    const Box::Side outer = *shortest;
    std::copy(shortest + 1, end, shortest);
    for (uint32_t step = 0; step < outer.count; ++step) {
      IssueBox(box, site);
      box.dst.address += outer.dstStride, box.src.address += outer.srcStride;
    }
    return;
  }
  Pattern to{box.run}, from{box.run};
  uint64_t bytes = box.run;
  for (int at = 0; at < box.rank; ++at) {
    const Box::Side side = box.sides[at];
    to.axes[at] = {side.count, side.dstStride}, from.axes[at] = {side.count, side.srcStride};
    bytes *= side.count;
  }
  Call call("DataCopy", PIPE_MTE2, site);
  call.Add(Mode::kWrite, box.dst, to, 1);
  if (box.fill) return call.Issue(bytes, ExecuteFill, *box.fill);
  call.Reads(box.src, from);
  call.Issue(bytes, CopyRuns);
}

// `parts` has a digit in base 3 for each axis: 0 for its data, 1 for its left padding and 2 for its right.
void IssuePart(Box box, const CopyAxis* axes, int rank, uint32_t parts, Site site) {
  const int64_t size = box.run;
  for (const CopyAxis* axis = axes; axis != axes + rank; ++axis, parts /= 3) {
    const int part = parts % 3;
    const uint32_t counts[] = {axis->size, axis->left, axis->right};
    const uint32_t starts[] = {axis->left, 0, axis->left + axis->size};
    if (!counts[part]) return;
    const int64_t dstStride = axis->dstStride * size, srcStride = axis->srcStride * size;
    box.dst.address += starts[part] * dstStride;
    if (part == 2) box.src.address += (axis->size - 1) * srcStride;
    box.Add({counts[part], dstStride, part ? 0 : srcStride});
  }
  IssueBox(box, site);
}

// Where the elements of one matrix are, in bytes. A piece is the part of a row that lies in one fractal.
struct Fractals {
  uint32_t rows, cols, pieceCols;
  int64_t srcRow, srcCol, dstRow, dstPiece;
};

// The last axis of each access is the matrices.
template <typename T>
void ExecuteToFractals(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  const Fractals& shape = instruction.Params<Fractals>();
  ForEachRun(instruction, dst,
             [&](int64_t offset, uint64_t bytes) { std::memset(dst.host + offset, 0, bytes); });
  for (uint32_t matrix = 0; matrix < dst.pattern.axes[2].count; ++matrix) {
    for (uint32_t col = 0; col < shape.cols; ++col) {
      const uint8_t* from = src.At(0, 0, matrix) + col * shape.srcCol;
      uint8_t* to =
          dst.At(0, 0, matrix) + col / shape.pieceCols * shape.dstPiece + col % shape.pieceCols * sizeof(T);
      for (uint32_t row = 0; row < shape.rows; ++row, from += shape.srcRow, to += shape.dstRow)
        std::memcpy(to, from, sizeof(T));
    }
  }
}

}  // namespace

void CopyAxes(const Operand& dst, const Operand& src, const CopyAxis* axes, int rank,
              const uint64_t* padValue, Site site) {
  Call call("DataCopy", PIPE_MTE2, site);
  call.SelectForm("DataCopy of several axes");
  call.RequireIn(dst, {Space::kUb});
  if (!Route(call, dst, src)) return;
  uint32_t parts = 1;
  bool pads = false;
  for (const CopyAxis* axis = axes; axis != axes + rank; ++axis, parts *= 3) {
    call.RequireRange("loopSize", axis->size, 0, (1 << 20) - 1);
    if (!axis->size) return;
    pads |= axis->left || axis->right;
    if (axis->size + axis->left + axis->right == 1) continue;
    call.RequireRange("loopDstStride", axis->dstStride, 0, (1 << 20) - 1);
    call.RequireRange("loopSrcStride", axis->srcStride, 0, kMaxGmStride);
  }
  if (pads && Bytes(dst.dtype) == 8 && (!padValue || *padValue))
    call.Refuse("pads 64-bit elements only with 0");
  call.Writes(dst, {Bytes(dst.dtype)});  // Only the start of the destination must be aligned.
  for (uint32_t part = 0; part < (pads ? parts : 1); ++part)
    IssuePart({dst, src, Bytes(dst.dtype), {}, 0, part ? padValue : nullptr}, axes, rank, part, site);
}

void CopyToFractals(const Operand& dst, const Operand& src, const NdToNz& params, bool isTransposed,
                    bool smallC0, Site site) {
  constexpr uint32_t kSmallCols = 4;
  Call call("DataCopy", PIPE_MTE2, site);
  call.SelectForm(isTransposed ? "DataCopy from DN to NZ" : "DataCopy from ND to NZ into L1");
  call.RequireIn(dst, {Space::kL1});
  if (!Route(call, dst, src)) return;
  const int64_t size = Bytes(src.dtype), pitch = params.srcDValue * size;
  call.RequireTypes(src.dtype, size <= 4);
  call.RequireRange("number of matrices", params.ndNum, 0, 4095);
  call.RequireRange("nValue", params.nValue, 0, 16384);
  call.RequireRange("dValue", params.dValue, 0, smallC0 ? kSmallCols : kMaxLoop);
  if (!params.ndNum || !params.nValue || !params.dValue) return;
  Fractals shape{params.nValue,
                 params.dValue,
                 uint32_t(kBlockBytes / size),
                 pitch,
                 size,
                 params.dstNzNStride * kBlockBytes,
                 params.dstNzC0Stride * kBlockBytes};
  Pattern to{kBlockBytes,
             {{uint32_t(CeilDiv(shape.cols, shape.pieceCols)), shape.dstPiece}, {shape.rows, shape.dstRow}}};
  Pattern from{uint64_t(shape.cols * size), {{shape.rows, pitch}}};
  if (smallC0) {
    shape.dstRow = kSmallCols * size;
    to = {RoundUp(shape.rows * shape.dstRow, kBlockBytes)};
  }
  if (isTransposed) {
    std::swap(shape.srcRow, shape.srcCol);
    from = {uint64_t(shape.rows * size), {{shape.cols, pitch}}};
  }
  to.axes[2] = {params.ndNum, params.dstNzMatrixStride * size / kBlockBytes * kBlockBytes};
  from.axes[2] = {params.ndNum, int64_t(params.srcNdMatrixStride) * size};
  call.CheckRunsAreApart(
      call.Writes(dst, to),
      "give a dstNzC0Stride, dstNzNStride and dstNzMatrixStride that keep the blocks apart");
  call.Reads(src, from);
  const Instruction::Executor execute = size == 1   ? ExecuteToFractals<uint8_t>
                                        : size == 2 ? ExecuteToFractals<uint16_t>
                                                    : ExecuteToFractals<uint32_t>;
  call.Issue(size * shape.rows * shape.cols * params.ndNum, execute, shape);
}

void CopyToVectorCore(const Operand& dst, const Operand& src, const AscendC::DataCopyParams& params,
                      int subBlock, Site site) {
  Call call("DataCopyL1ToUB", PIPE_MTE1, site);
  call.RequireIn(src, {Space::kL1});
  call.RequireIn(dst, {Space::kUb});
  if (!Route(call, dst, src)) return;
  call.RequireRange("subBlockId", subBlock, 0, kVectorsPerBlock - 1);
  call.RequireRange("blockCount", params.blockCount, 0, 4095);
  const auto rows = [&](uint32_t gap) {
    return Pattern{params.blockLen * kBlockBytes,
                   {{params.blockCount, (params.blockLen + gap) * kBlockBytes}}};
  };
  IssueCopy(call, dst, rows(params.dstStride), src, rows(params.srcStride), subBlock);
}

}  // namespace ascendtile

namespace AscendC {

using namespace ascendtile;

void SetLoopModePara(const LoopModeParams& params, DataCopyMVType direction, Site site) {
  Call call("SetLoopModePara", PIPE_S, site);
  const CopyLoops loops{{params.loop1Size, params.loop2Size},
                        {int64_t(params.loop1SrcStride), int64_t(params.loop2SrcStride)},
                        {int64_t(params.loop1DstStride), int64_t(params.loop2DstStride)},
                        call.record.site};
  const bool loads = direction == DataCopyMVType::OUT_TO_UB;
  for (int loop : {0, 1}) {
    call.RequireRange("loop size", loops.counts[loop], 0, kMaxLoop);
    if (loops.counts[loop] < 2) continue;
    const int64_t inUb = (loads ? loops.dstStrides : loops.srcStrides)[loop];
    call.RequireRange("stride in UB", inUb, 0, kMaxLoop);
    call.RequireRange("stride in GM", (loads ? loops.srcStrides : loops.dstStrides)[loop], 0, kMaxGmStride);
    if (inUb % kBlockBytes)
      call.Fail(ErrorKind::kMisaligned,
                Format("needs strides of whole blocks in UB, not of %" PRId64 " bytes", inUb));
  }
  LoopsOf(call, direction) = loops;
}

void ResetLoopModePara(DataCopyMVType direction, Site site) {
  Call call("ResetLoopModePara", PIPE_S, site);
  LoopsOf(call, direction) = {};
}

}  // namespace AscendC
