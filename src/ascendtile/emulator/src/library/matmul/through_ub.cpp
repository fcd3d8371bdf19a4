#include "library/matmul/through_ub.h"

#include "ascendtile/cube.h"
#include "ascendtile/vector.h"
#include "instructions/transpose.h"

namespace ascendtile::matmul {
namespace {

using AscendC::DeqScale;
using AscendC::FixpipeParamsV220;

// The workspace, which must have at least `bytes` bytes.
Operand Workspace(const Job& job, int64_t bytes, DType dtype, Site site) {
  if (job.workspace.space != Space::kUb)
    Refuse(site, "needs space in UB on this chip", "call SetLocalWorkspace first");
  if (bytes > job.workspace.bytes) {
    Call("Matmul", PIPE_S, site)
        .Fail(
            ErrorKind::kOverflow,
            Format("needs %ld bytes of its local workspace, which has %u", long(bytes), job.workspace.bytes),
            "give SetLocalWorkspace the ubSize of MatmulGetTmpBufSize");
  }
  return RawOperand(Space::kUb, job.workspace.address, dtype);
}

// How many pieces of `each` bytes the workspace takes at once.
int32_t Fitting(const Job& job, int64_t each, Site site) {
  Workspace(job, each, DType::kU8, site);
  return job.workspace.bytes / each;
}

void AwaitUsersOfUb(pipe_t next, Site site) {
  for (const pipe_t user : {PIPE_V, PIPE_MTE3})
    user == next ? Barrier(user, site) : Handshake(user, next, site);
}

// Loads rows of `bytes` bytes, each into whole blocks. CANN reads the last block whole and clears the rest,
// which stays within an allocation on the chip. The record has only the bytes that count.
void LoadRows(const Operand& ub, const Operand& gm, uint32_t rows, uint32_t bytes, int64_t pitch, Site site) {
  Call call("DataCopy", PIPE_MTE2, site);
  const uint64_t padded = RoundUp(bytes, kBlockBytes);
  call.Writes(ub, {padded, {{rows, int64_t(padded)}}});
  call.Reads(gm, {bytes, {{rows, pitch}}});
  call.Issue(rows * padded, [](const Instruction& self) {
    const uint64_t padded = self.accesses[0].pattern.run;
    ForEachRunPair(self, [=](uint8_t* to, const uint8_t* from, uint64_t bytes) {
      std::memcpy(to, from, bytes);
      std::memset(to + bytes, 0, padded - bytes);
    });
  });
}

// Copies `count` runs, whose starts are so many bytes apart.
void CopyStrided(const Operand& to, int64_t toStride, const Operand& from, int64_t fromStride, uint32_t count,
                 uint64_t bytes, Site site) {
  CopyPattern("DataCopy", to, {bytes, {{count, toStride}}}, from, {bytes, {{count, fromStride}}}, site);
}

// Rows that are whole blocks apart are copied a panel at a time, and others a row at a time.
void CopyPanels(const Tile& tile, const Operand& first, int64_t pitch, int32_t rows, int32_t panels,
                Site site) {
  const int64_t panelBytes = tile.pitch * kBlockBytes;
  const bool byPanel = pitch % kBlockBytes == 0 && rows > 1;
  for (int32_t at = 0; at < (byPanel ? panels : rows); ++at) {
    if (byPanel)
      CopyStrided(Advance(tile.first, at * panelBytes), kBlockBytes, Advance(first, at * kBlockBytes), pitch,
                  rows, kBlockBytes, site);
    else
      CopyStrided(Advance(tile.first, at * kBlockBytes), panelBytes, Advance(first, at * pitch), kBlockBytes,
                  panels, kBlockBytes, site);
  }
}

void ApplyAntiQuant(const Job& job, const Operand& halves, const Rectangle& piece, Site site) {
  const AntiQuant& by = job.antiQuant;
  constexpr uint32_t kWidth = kBlockBytes;
  const auto scale = [&](const Operand& values, uint32_t count, const uint64_t(&scalars)[2]) {
    for (const int step : {0, 1}) {
      Elementwise(step ? VectorOp::Muls : VectorOp::Adds, values, &values, nullptr, scalars[step],
                  ascendtile::Repeats(count), site);
      Barrier(PIPE_V, site);
    }
  };
  if (by.scaling == Scaling::kScalar) return scale(halves, piece.rows * kWidth, by.scalars);
  for (int32_t row = 0; job.transposed[kB] && row < piece.rows; ++row) {
    uint64_t scalars[2] = {};
    for (const int step : {0, 1}) ReadScalar(by.vectors[step], piece.row + row, &scalars[step], 16, site);
    scale(Skip(halves, row * kWidth), kWidth, scalars);
  }
  for (int step = 0; !job.transposed[kB] && step < 2; ++step) {
    const Operand vector = Skip(by.vectors[step], piece.col);
    Elementwise(step ? VectorOp::Mul : VectorOp::Add, halves, &halves, &vector, 0,
                {piece.cols, piece.rows, {1, 1, 1, 2, 2, 0}}, site);
    Barrier(PIPE_V, site);
  }
}

AscendC::DataCopyEnhancedParams EnhancedFor(const FixpipeParamsV220& params, Site site) {
  AscendC::DataCopyEnhancedParams enhanced;
  enhanced.blockMode = AscendC::BlockMode::BLOCK_MODE_MATRIX;
  enhanced.isRelu = params.reluEn, enhanced.deqValue = params.deqScalar;
  const QuantMode_t mode = params.quantPre;
  if (mode == DEQF16 || mode == VDEQF16)
    enhanced.deqScale = mode == DEQF16 ? DeqScale::DEQ16 : DeqScale::VDEQ16;
  else if (mode == REQ8 || mode == VREQ8)
    enhanced.deqScale = mode == REQ8 ? DeqScale::DEQ8 : DeqScale::VDEQ8;
  else if (mode != NoQuant && mode != F322F16)
    Refuse(site, "cannot quantise sums of float32 on this chip");
  return enhanced;
}

// Some columns of a block of C, and their form in UB: panels of NZ, which for bytes are pairs of L0C's.
struct Strip {
  Operand ub;
  int64_t panelBytes;
  int32_t first, cols;
};

void CopyOutStrip(const ResultBlock& block, const Strip& strip, AscendC::DataCopyEnhancedParams enhanced,
                  Site site) {
  const uint16_t down = Blocks(block.height, kFractalRows), panels = Blocks(strip.cols, kPanelCols);
  const Operand from = Skip(block.l0c, int64_t(strip.first) * down * kFractalRows);
  if (Bits(strip.ub.dtype) > 8) {
    const int64_t gap = strip.panelBytes - down * kFractalRows * kPanelCols * Bytes(strip.ub.dtype);
    return CopyEnhanced(strip.ub, from, {panels, down, 0, uint16_t(gap / kBlockBytes)}, enhanced, site);
  }
  for (int32_t panel = 0; panel < panels; ++panel, enhanced.deqTensorAddr += kPanelCols * sizeof(uint64_t)) {
    enhanced.sidStoreMode = panel % 2;
    CopyEnhanced(Advance(strip.ub, panel / 2 * strip.panelBytes),
                 Advance(from, panel * down * kResultFractalBytes), {1, down, 0, 0}, enhanced, site);
  }
}

// CANN stores a row's last elements in a block that it has filled up from GM. The record has only those
// elements.
void StoreRows(const Operand& to, int64_t pitch, const Strip& strip, int32_t rows, int32_t width, Site site) {
  const int64_t size = Bytes(to.dtype), run = width * size, whole = strip.cols / width,
                rest = strip.cols % width;
  for (int32_t row = 0; row < rows; ++row)
    CopyStrided(Advance(to, row * pitch), run, Advance(strip.ub, row * run), strip.panelBytes, whole, run,
                site);
  CopyStrided(Advance(to, whole * run), pitch, Advance(strip.ub, whole * strip.panelBytes), run, rows,
              rest * size, site);
}

}  // namespace

void CopyNdInBlocks(const Tile& tile, const Source& source, const Rectangle& piece, Site site) {
  const int64_t bits = Bits(source.tensor.dtype), bytes = CeilDiv(piece.cols * bits, 8);
  const Tile to{As(DType::kU8, tile.first), tile.pitch};
  const bool isInUb = source.tensor.space == Space::kUb;
  const int64_t pitch = isInUb ? RoundUp(source.pitch * bits / 8, kBlockBytes) : source.pitch * bits / 8;
  const Operand first = Advance(As(DType::kU8, source.tensor), piece.row * pitch + piece.col * bits / 8);
  const int32_t panels = isInUb ? CeilDiv(bytes, kBlockBytes) : bytes / kBlockBytes,
                rest = bytes - panels * kBlockBytes;
  CopyPanels(to, first, pitch, piece.rows, panels, site);
  for (int32_t row = 0, rows; rest > 0 && row < piece.rows; row += rows) {
    rows = std::min(Fitting(*source.job, kBlockBytes, site), piece.rows - row);
    const Operand ub = Workspace(*source.job, 0, DType::kU8, site);
    AwaitUsersOfUb(PIPE_MTE2, site);
    LoadRows(ub, Advance(first, row * pitch + panels * kBlockBytes), rows, rest, pitch, site);
    Handshake(PIPE_MTE2, PIPE_MTE3, site);
    CopyBlocks(to.At(row, panels * kBlockBytes).first, ub, {1, uint16_t(rows), 0, 0}, site);
    Handshake(PIPE_MTE3, PIPE_MTE2, site);
  }
}

// Each panel of bytes becomes two panels of halves.
void CopyDequantised(const Tile& tile, const Source& source, const Rectangle& piece, Site site) {
  const Job& job = *source.job;
  if (job.antiQuant.scaling == Scaling::kNone)
    Refuse(site, "has no scale for its int8 B", "call SetAntiQuantScalar or SetAntiQuantVector first");
  if (source.tensor.space != Space::kGm) Refuse(site, "takes an int8 B with a float16 A only from GM");
  const bool isNz = source.format == CubeFormat::NZ;
  const int32_t width = kBlockBytes,
                height = std::min<int32_t>(Fitting(job, 3 * kBlockBytes, site), kMaxRepeats);
  const Operand bytes = Workspace(job, 0, DType::kI8, site),
                halves = As(DType::kF16, Advance(bytes, height * kBlockBytes));
  Handshake(PIPE_MTE2, PIPE_S, site);
  Handshake(PIPE_V, PIPE_S, site);
  for (int32_t col = 0, cols; col < piece.cols; col += cols) {
    const int64_t left = piece.col + col;
    cols = std::min<int32_t>(isNz ? width - left % width : width, piece.cols - col);
    for (int32_t row = 0; row < piece.rows; row += height) {
      const Rectangle part{piece.row + row, left, std::min(height, piece.rows - row), cols};
      const int64_t offset =
          isNz ? (left / width * Padded(source.pitch, kFractalRows) + part.row) * width + left % width
               : part.row * source.pitch + left;
      AwaitUsersOfUb(PIPE_MTE2, site);
      LoadRows(bytes, Advance(source.tensor, offset), part.rows, cols, isNz ? width : source.pitch, site);
      Handshake(PIPE_MTE2, PIPE_V, site);
      Convert(halves, bytes, AscendC::RoundMode::CAST_NONE, ascendtile::Repeats(part.rows * width), site);
      Barrier(PIPE_V, site);
      ApplyAntiQuant(job, halves, part, site);
      Handshake(PIPE_V, PIPE_MTE3, site);
      CopyPanels(tile.At(row, col), halves, 2 * kBlockBytes, part.rows, Blocks(cols, kPanelCols), site);
    }
  }
  AscendC::ResetMask(site);
  Handshake(PIPE_MTE3, PIPE_MTE2, site);
}

void TransposeSquares(const Tile& tile, const Job& job, int32_t cols, Site site) {
  constexpr uint32_t kSquareBytes = kBlockBytes * kBlockBytes;
  const int32_t squares = Blocks(cols, kBlockBytes) * tile.pitch / kBlockBytes;
  const int32_t most = std::min(Fitting(job, kSquareBytes, site), 64);
  const Operand ub = Workspace(job, 0, tile.first.dtype, site);
  for (int32_t done = 0; done < squares; done += most) {
    const uint32_t count = std::min(most, squares - done);
    const Operand l1 = Advance(tile.first, done * kSquareBytes);
    AwaitUsersOfUb(PIPE_MTE2, site);
    Handshake(PIPE_MTE2, PIPE_MTE1, site);
    CopyBlocks(ub, l1, {1, uint16_t(count * kBlockBytes), 0, 0}, site);
    Handshake(PIPE_MTE1, PIPE_V, site);
    // One record stands for the four calls, each of a quarter of every square.
    Call call("TransDataTo5HD", PIPE_V, site);
    call.record.rate = VectorRate::kTwoPass;
    call.Writes(ub, {kSquareBytes, {{count, kSquareBytes}}});
    call.Reads(ub, {kSquareBytes, {{count, kSquareBytes}}});
    call.Issue(4 * count, [](const Instruction& self) {
      ForEachRunPair(self, [](uint8_t* to, const uint8_t* from, uint64_t) {
        alignas(64) uint8_t square[kSquareBytes];
        simd::Transpose<uint8_t, kBlockBytes, kBlockBytes>(square, from);
        std::memcpy(to, square, kSquareBytes);
      });
    });
    Handshake(PIPE_V, PIPE_MTE3, site);
    CopyBlocks(l1, ub, {1, uint16_t(count * kBlockBytes), 0, 0}, site);
  }
  Handshake(PIPE_MTE3, PIPE_MTE2, site);
}

void BroadcastBias(const Job& job, const ResultBlock& block, Site site) {
  Operand bias = Skip(job.bias, int64_t(block.col) * job.tiling.baseN);
  const int32_t down = Blocks(block.height, kFractalRows), across = Blocks(block.width, kPanelCols);
  const uint32_t size = Bytes(bias.dtype);
  if (bias.dtype != block.l0c.dtype && (bias.dtype != DType::kF16 || block.l0c.dtype != DType::kF32))
    Refuse(site, Format("cannot add a bias of %s to sums of %s", Name(bias.dtype), Name(block.l0c.dtype)));
  if (bias.space == Space::kL1) Refuse(site, "takes its bias only from GM or UB on this chip");
  if (bias.space == Space::kGm) {
    const Operand ub = Workspace(job, across * kPanelCols * size, bias.dtype, site);
    AwaitUsersOfUb(PIPE_MTE2, site);
    LoadRows(ub, bias, 1, block.width * size, 0, site);
    bias = ub;
  }
  Handshake(PIPE_MTE2, PIPE_V, site);
  Handshake(PIPE_M, PIPE_V, site);
  Barrier(PIPE_V, site);
  for (int32_t row = 0; row < down; ++row) {
    BroadcastRows(Advance(block.l0c, row * kResultFractalBytes),
                  RawOperand(Space::kUb, bias.address, bias.dtype), across, 1, 0, down - 1, site);
  }
  Handshake(PIPE_V, PIPE_M, site);
}

void StoreThroughUb(const Job& job, const ResultBlock& block, const Operand& to,
                    const FixpipeParamsV220& params, bool isNz, Site site) {
  AscendC::DataCopyEnhancedParams enhanced = EnhancedFor(params, site);
  const bool hasTable = params.quantPre == VDEQF16 || params.quantPre == VREQ8;
  const bool isDirect = isNz && to.space == Space::kUb;
  const int64_t size = Bytes(to.dtype), width = size == 1 ? 2 * kPanelCols : kPanelCols;
  const int64_t panelBytes = Padded(block.height, kFractalRows) * width * size;
  const int64_t tableBytes = hasTable * width * sizeof(uint64_t),
                each = (isDirect ? 0 : panelBytes) + tableBytes;
  const int64_t pitch = int64_t(params.dstStride) * (isNz ? kBlockBytes : size);
  if (to.space == Space::kL1) Refuse(site, "has no path from L0C to L1 on this chip");
  if (to.space == Space::kUb && pitch % kBlockBytes)
    Refuse(site, "needs the rows of a C in UB to fill whole blocks on this chip", "use ND_ALIGN");
  // CANN takes a whole block through at once. Here the scales may cut it into strips.
  if (!isDirect) Workspace(job, Padded(block.width, kPanelCols) * panelBytes / width, to.dtype, site);
  const int32_t panels =
      std::min<int64_t>(each ? Fitting(job, each, site) : INT32_MAX, Blocks(block.width, width));
  const Operand table = each ? Workspace(job, 0, DType::kU64, site) : Operand{};
  enhanced.deqTensorAddr = table.address;
  for (int32_t first = 0; first < block.width; first += panels * width) {
    const Operand place = Advance(to, isNz ? first / width * pitch : first * size);
    const Strip strip{isDirect ? place : As(to.dtype, Advance(table, panels * tableBytes)),
                      isDirect ? pitch : panelBytes, first,
                      int32_t(std::min<int64_t>(panels * width, block.width - first))};
    if (hasTable) {
      if (job.scales.space != Space::kGm) Refuse(site, "takes its scales only from GM on this chip");
      AwaitUsersOfUb(PIPE_MTE2, site);
      LoadRows(table, Skip(job.scales, int64_t(block.col) * job.tiling.baseN + first), 1,
               strip.cols * sizeof(uint64_t), 0, site);
      Handshake(PIPE_MTE2, PIPE_V, site);
    }
    AwaitUsersOfUb(PIPE_V, site);
    CopyOutStrip(block, strip, enhanced, site);
    if (isDirect) continue;
    to.space == Space::kGm ? Handshake(PIPE_V, PIPE_MTE3, site) : Barrier(PIPE_V, site);
    if (isNz)
      CopyStrided(place, pitch, strip.ub, panelBytes, Blocks(strip.cols, width), panelBytes, site);
    else
      StoreRows(place, pitch, strip, block.height, width, site);
  }
  if (to.space == Space::kGm) Handshake(PIPE_MTE3, PIPE_V, site);
}

}  // namespace ascendtile::matmul
