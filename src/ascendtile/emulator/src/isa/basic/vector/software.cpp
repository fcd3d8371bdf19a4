// Calls that other chips have as one instruction, and that CANN builds in its scratch on the 310P.
#include "ascendtile/vector.h"
#include "isa/basic/framework/steps.h"
#include "isa/basic/vector/lanes.h"

namespace ascendtile {
namespace {

// A matrix is converted in pieces that are this many bytes wide, and have as many rows as one has elements.
constexpr uint32_t kPieceBytes = 64;

// Rows are loaded in whole blocks, so one that ends within a block is read past its end.
void LoadPiece(const Operand& ub, const Operand& src, uint16_t rows, uint32_t bytes, uint32_t pitch,
               Site site) {
  const uint16_t blocks = CeilDiv(bytes, kBlockBytes);
  if (bytes % kBlockBytes == 0 && pitch % kBlockBytes == 0 && pitch >= bytes)
    return CopyBlocks(ub, src, {rows, blocks, uint16_t(pitch / kBlockBytes - blocks), 0}, site);
  for (uint32_t row = 0; row < rows; ++row)
    CopyBlocks(Advance(ub, row * blocks * kBlockBytes), Advance(src, row * pitch), {1, blocks, 0, 0}, site);
}

// Zeroes the rest of each row's last block. The vector unit has no lanes for single bytes.
void ClearTails(const Operand& ub, uint16_t rows, uint32_t bytes, Site site) {
  const uint16_t blocks = CeilDiv(bytes, kBlockBytes);
  const uint32_t lanes = kBlockBytes / sizeof(int16_t), used = CeilDiv(bytes % kBlockBytes, sizeof(int16_t));
  if (!used || used == lanes) return;
  Elementwise(VectorOp::Duplicate, Advance(ub, (blocks - 1) * kBlockBytes), nullptr, nullptr, 0,
              {{Mask::kBits, LowBits(lanes) & ~LowBits(used)}, rows, 1, 1, blocks, 0}, site);
  Barrier(PIPE_V, site);
}

void ConvertPiece(const Operand& dst, uint32_t panelBytes, const Operand& src, uint16_t rows, uint32_t bytes,
                  uint32_t pitch, Site site) {
  const Operand nd = LibraryScratch(DType::kI16), nz = Advance(nd, nd.bytes / 2);
  const uint16_t blocks = CeilDiv(bytes, kBlockBytes);
  Handshake(PIPE_MTE3, PIPE_MTE2, site);
  LoadPiece(nd, src, rows, bytes, pitch, site);
  Handshake(PIPE_MTE2, PIPE_V, site);
  ClearTails(nd, rows, bytes, site);
  for (uint32_t panel = 0; panel < blocks; ++panel) {
    const Operand from = Advance(nd, panel * kBlockBytes);
    Elementwise(VectorOp::Adds, Advance(nz, panel * rows * kBlockBytes), &from, nullptr, 0,
                {kBlockBytes / sizeof(int16_t), rows, 1, 1, 1, blocks}, site);
  }
  Handshake(PIPE_V, PIPE_MTE3, site);
  for (uint32_t panel = 0; panel < blocks; ++panel)
    CopyBlocks(Advance(dst, panel * panelBytes), Advance(nz, panel * rows * kBlockBytes), {1, rows, 0, 0},
               site);
}

}  // namespace

void ConvertToNzInUb(const Operand& dst, const Operand& src, const AscendC::Nd2NzParams& params, Site site) {
  const CallerScope caller(site);
  if (params.nValue > 1 && params.dstNzNStride != 1) {
    Call("DataCopy", PIPE_MTE2, site)
        .ReportIllegal(Severity::kUndefined, "dstNzNStride", "takes every dstNzNStride for 1 on this chip",
                       "copy each row by itself");
  }
  const uint32_t size = Bytes(src.dtype), height = kPieceBytes / size, bytes = params.dValue * size;
  const uint32_t pitch = params.srcDValue * size, panelBytes = params.dstNzC0Stride * kBlockBytes;
  for (int64_t matrix = 0; matrix < params.ndNum; ++matrix) {
    const Operand to = Advance(dst, matrix * params.dstNzMatrixStride * size),
                  from = Advance(src, matrix * params.srcNdMatrixStride * size);
    for (uint32_t row = 0; row < params.nValue; row += height) {
      for (uint32_t at = 0; at < bytes; at += kPieceBytes) {
        ConvertPiece(Advance(to, row * kBlockBytes + at / kBlockBytes * panelBytes), panelBytes,
                     Advance(from, int64_t(row) * pitch + at), std::min(height, params.nValue - row),
                     std::min(kPieceBytes, bytes - at), pitch, site);
      }
    }
  }
  Handshake(PIPE_MTE3, PIPE_MTE2, site);
}

// CANN transposes each repeat through the scratch. One record stands for the transposes, and a fill for what
// they leave there.
void BroadcastInSoftware(const Operand& dst, const Operand& src, RepeatCount repeats,
                         const AscendC::BrcbRepeatParams& params, Site site) {
  BroadcastToBlocks(dst, src, repeats, params, site);
  const CallerScope caller(site);
  const bool isWide = Bits(dst.dtype) == 32;
  const Operand scratch = Advance(LibraryScratch(DType::kI16), isWide ? 0 : 1024);
  const int32_t lanes = params.dstBlkStride > 1 ? 0 : (isWide ? 1 : 3) * kMaxLanes;
  Elementwise(VectorOp::Duplicate, scratch, nullptr, nullptr, 0, Repeats(lanes), site);
  Barrier(PIPE_V, site);
}

}  // namespace ascendtile
