#include "library/matmul/moves.h"

#include "ascendtile/cube.h"
#include "library/matmul/through_ub.h"

namespace ascendtile::matmul {
namespace {

constexpr int32_t kMaxRepeats = UINT8_MAX;

// Copies have no form for elements of 4 bits, so they move pairs of them as bytes.
Operand Copyable(const Operand& tensor) { return IsHalfByte(tensor.dtype) ? As(DType::kI8, tensor) : tensor; }

void CopyNd(const Tile& tile, const Source& source, const Rectangle& piece, const Repeats& repeats,
            Site site) {
  const int packed = IsHalfByte(source.tensor.dtype) ? 2 : 1;
  const Operand from = Copyable(Skip(source.tensor, piece.row * source.pitch + piece.col)),
                to = Copyable(tile.first);
  const int64_t pitch = source.pitch / packed;
  const uint16_t cols = CeilDiv(piece.cols, packed), panel = tile.pitch;
  if (packed == 2 && source.pitch % 2 && piece.rows > 1)
    Refuse(site, Format("needs rows of %s to have an even length", Name(source.tensor.dtype)));
  if (pitch <= UINT16_MAX || piece.rows == 1 || Core::Current().arch().hasCopyLoops) {
    return CopyNdToNz(
        to, from,
        {uint16_t(repeats.count), uint16_t(piece.rows), cols, uint16_t(repeats.sourceStride / packed),
         uint64_t(pitch), panel, 1, uint16_t(repeats.tileStride / packed)},
        site);
  }
  if (!source.allowsLongRows)
    Refuse(site, Format("has rows of %ld elements, and one copy can step over 65535", long(pitch)),
           "set intrinsicsCheck in its MatmulConfig");
  for (int32_t row = 0; row < piece.rows; ++row)
    CopyNdToNz(Advance(to, row * kBlockBytes), Skip(from, row * pitch), {1, 1, cols, 0, cols, panel, 1, 0},
               site);
}

void CopyNz(const Tile& tile, const Source& source, const Rectangle& piece, Site site) {
  const int32_t width = FractalWidth(Bits(source.tensor.dtype));
  const int64_t pitch = Padded(source.pitch, kFractalRows);
  const Operand from = Advance(source.tensor, (piece.col / width * pitch + piece.row) * kBlockBytes);
  CopyRuns(Copyable(tile.first), tile.pitch, Copyable(from), pitch, Blocks(piece.cols, width),
           Padded(piece.rows, kFractalRows), site);
}

// From UB, or by the 310P's copies of whole blocks.
void CopyWithinCore(const Tile& tile, const Source& source, const Rectangle& piece, Site site) {
  const bool isInUb = source.tensor.space == Space::kUb;
  if (isInUb) Handshake(PIPE_V, PIPE_MTE3, site), Handshake(PIPE_MTE2, PIPE_MTE3, site);
  if (tile.first.dtype != source.tensor.dtype)
    CopyDequantised(tile, source, piece, site);
  else if (source.format == CubeFormat::NZ)
    CopyNz(tile, source, piece, site);
  else
    CopyNdInBlocks(tile, source, piece, site);
  if (isInUb) Handshake(PIPE_MTE3, PIPE_MTE2, site);
  if (!HasFixpipe() && source.kIsRows && Bits(tile.first.dtype) == 8)
    TransposeSquares(tile, *source.job, piece.cols, site);
}

// Loads `count` fractals, with strides in fractals.
void LoadRun(const Operand& to, int32_t toStride, const Operand& from, int32_t fromStride, int32_t count,
             Site site, bool transposes = false) {
  for (int32_t done = 0; done < count; done += kMaxRepeats) {
    const uint8_t repeats = std::min(count - done, kMaxRepeats);
    LoadFractals(Advance(to, done * toStride * kFractalBytes),
                 Advance(from, done * fromStride * kFractalBytes),
                 {0, repeats, uint16_t(fromStride), 0, uint16_t(toStride - 1), transposes, 0}, site);
  }
}

// The 310P's load of a block whose rows run along K. Halves are transposed by the load, and bytes have been
// already, in squares of two fractals. The strides are those of L0, in fractals.
void LoadByColumns(const Operand& to, int32_t outerStride, int32_t kStride, const Tile& tile, int32_t length,
                   int32_t k, Site site) {
  const int32_t width = FractalWidth(Bits(to.dtype)), perSquare = width / kFractalRows;
  for (int32_t at = 0; at < Blocks(length, kFractalRows); ++at) {
    const Tile first = tile.At(at % perSquare * kFractalRows, at / perSquare * width);
    LoadRun(Advance(to, at * outerStride * kFractalBytes), kStride, first.first, perSquare, Blocks(k, width),
            site, perSquare == 1);
  }
}

// Load3D reads the tile as an image of one line, through a filter of one pixel.
void LoadAsImage(const Operand& to, const Tile& tile, int32_t rows, int32_t cols, bool transposes,
                 Site site) {
  static constexpr uint8_t kNoPadding[4] = {};
  const bool isB = to.space == Space::kL0B;
  const int32_t width = FractalWidth(Bits(to.dtype));
  ImageWindow window;
  window.channelSize = window.kExtension = Padded(cols, width);
  window.mExtension = Padded(rows, isB ? width : kFractalRows);
  window.enTranspose = transposes;
  window.fMatrixCtrl = isB;
  AscendC::SetFmatrix(1, tile.pitch, kNoPadding, AscendC::FmatrixMode(isB), site);
  LoadIm2col(to, tile.first, window, site);
}

}  // namespace

void CopyRuns(const Operand& to, int64_t toStride, const Operand& from, int64_t fromStride, int32_t count,
              int32_t blocks, Site site) {
  const int64_t gap = fromStride - blocks;
  if (gap >= 0 && gap < UINT16_MAX)
    return CopyBlocks(to, from,
                      {uint16_t(count), uint16_t(blocks), uint16_t(gap), uint16_t(toStride - blocks)}, site);
  for (int32_t at = 0; at < count; ++at)
    CopyBlocks(Advance(to, at * toStride * kBlockBytes), Advance(from, at * fromStride * kBlockBytes),
               {1, uint16_t(blocks), 0, 0}, site);
}

void CopyToL1(const Tile& tile, const Source& source, const Rectangle& piece, Site site,
              const Repeats& repeats) {
  const bool isNd = source.format != CubeFormat::NZ;
  const bool stridesFit = std::max({repeats.sourceStride, repeats.tileStride, source.pitch}) < UINT16_MAX;
  const Arch& arch = Core::Current().arch();
  const bool isWithinCore = arch.copiesOnlyBlocks || (arch.IsUnified() && source.tensor.space == Space::kUb);
  if (isNd && repeats.count > 1 && stridesFit && !isWithinCore)
    return CopyNd(tile, source, piece, repeats, site);
  for (int32_t at = 0; at < repeats.count; ++at) {
    const Tile to{Skip(tile.first, at * repeats.tileStride), tile.pitch};
    Source from = source;
    from.tensor = Skip(source.tensor, at * repeats.sourceStride);
    if (isWithinCore)
      CopyWithinCore(to, from, piece, site);
    else
      isNd ? CopyNd(to, from, piece, {}, site) : CopyNz(to, from, piece, site);
  }
}

void CopyRowToL1(const Operand& l1, const Operand& gm, int32_t count, Site site) {
  const DType dtype = Bits(gm.dtype) == 64 ? DType::kU32 : gm.dtype;
  const int32_t cols = count * Bits(gm.dtype) / Bits(dtype);
  CopyToL1({As(dtype, l1), 1}, {As(dtype, gm), CubeFormat::ND, cols, false}, {0, 0, 1, cols}, site);
}

void CopyIndicesToL1(const Operand& l1, const Operand& gm, int64_t rowsInGm, const Rectangle& weights,
                     Site site) {
  const int64_t pitch = Padded(rowsInGm, kFractalRows);
  const int32_t blocks = Padded(weights.rows, kFractalRows) / kWeightsPerIndexByte;
  CopyRuns(l1, blocks, Advance(gm, (weights.col / kBlockBytes * pitch + weights.row) * kIndexRowBytes),
           pitch / kWeightsPerIndexByte, Blocks(weights.cols, kBlockBytes), blocks, site);
}

void ClearTailOfK(const Tile& tile, const Source& source, const Rectangle& piece, Site site) {
  const int32_t width = FractalWidth(Bits(tile.first.dtype));
  const int32_t k = source.kIsRows ? piece.rows : piece.cols, end = Padded(k, kScaleBlockDepth);
  const int32_t first = Padded(k, !source.kIsRows                   ? width
                                  : source.format == CubeFormat::NZ ? kFractalRows
                                                                    : 1);
  if (first == end) return;
  if (!source.kIsRows) return FillMatrix(As(DType::kU16, tile.At(0, first).first), 1, tile.pitch, 0, 0, site);
  FillMatrix(As(DType::kU16, tile.At(first, 0).first), Blocks(piece.cols, width), end - first,
             tile.pitch - (end - first), 0, site);
}

void LoadAsNz(const Operand& to, const Tile& tile, int32_t length, int32_t k, bool kIsRows, Site site) {
  const int32_t width = FractalWidth(Bits(to.dtype)), side = std::max<int32_t>(width, kFractalRows);
  const uint16_t down = Blocks(length, kFractalRows), pitch = tile.pitch / kFractalRows;
  if (!kIsRows)
    return LoadRectangle(to, tile.first, {0, 0, down, uint16_t(Blocks(k, width)), pitch, down, false, 0},
                         site);
  const uint16_t perSquare = side / kFractalRows, deep = Padded(k, side) / kFractalRows,
                 panels = Padded(length, side) / width;
  if (down % perSquare == 0)
    return LoadRectangle(to, tile.first, {0, 0, deep, panels, pitch, down, true, 0}, site);
  // The last square of a column spills into the next column, which then overwrites it.
  for (uint32_t row = 0; row < deep; row += perSquare) {
    if (row) Barrier(PIPE_MTE1, site);
    LoadRectangle(Advance(to, row / perSquare * down * kFractalBytes), tile.first,
                  {row, 0, perSquare, panels, pitch, down, true, 0}, site);
  }
}

void LoadA(uint32_t address, const Tile& tile, int32_t m, int32_t k, bool transposed, bool sparse,
           Site site) {
  const DType dtype = tile.first.dtype;
  const Operand to = RawOperand(Space::kL0A, address, dtype);
  const int32_t width = FractalWidth(Bits(dtype));
  if (transposed && !HasFixpipe()) return LoadByColumns(to, Blocks(k, width), 1, tile, m, k, site);
  if (Bits(dtype) >= 16 || (!transposed && !sparse))
    return LoadAsImage(to, tile, transposed ? k : m, transposed ? m : k, transposed, site);
  // Against sparse weights, a row of fractals has an even length.
  const int32_t deep = Blocks(k, width), pitch = sparse ? Padded(deep, 2) : deep;
  for (int32_t row = 0; row < m; row += transposed ? width : kFractalRows) {
    const Operand rowStart = Advance(to, row / kFractalRows * pitch * kFractalBytes);
    if (transposed)
      LoadSquares(rowStart, tile.At(0, row).first, {0, uint8_t(deep), 1, 0, uint16_t(pitch - 1)}, site);
    else
      LoadRun(rowStart, 1, tile.At(row, 0).first, tile.pitch / kFractalRows, deep, site);
  }
}

void LoadVector(uint32_t address, const Operand& l1, int32_t k, Site site) {
  LoadRun(RawOperand(Space::kL0A, address, l1.dtype), 1, l1, 1,
          Blocks(int64_t(k) * Bits(l1.dtype), 8 * kFractalBytes), site);
}

void LoadB(uint32_t address, const Tile& tile, int32_t n, int32_t k, bool transposed, Site site) {
  const DType dtype = tile.first.dtype;
  const Operand to = RawOperand(Space::kL0B, address, dtype);
  if (!transposed && !HasFixpipe()) return LoadByColumns(to, 1, Blocks(n, kFractalRows), tile, n, k, site);
  if (Bits(dtype) >= 16 && !transposed) return LoadAsImage(to, tile, k, n, false, site);
  const int32_t width = FractalWidth(Bits(dtype)), across = Blocks(n, kFractalRows), deep = Blocks(k, width);
  if (transposed && tile.pitch == across * int32_t(kFractalRows))
    return LoadRun(to, 1, tile.first, 1, across * deep, site);
  const int32_t perSquare = width / kFractalRows;
  for (int32_t row = 0; row < deep; ++row) {
    const Operand rowStart = Advance(to, row * across * kFractalBytes);
    if (transposed) {
      LoadRun(rowStart, 1, tile.At(0, row * width).first, 1, across, site);
      continue;
    }
    // The last square of a row can spill into the next row, which then overwrites it.
    if (row && across % perSquare) Barrier(PIPE_MTE1, site);
    LoadSquares(rowStart, tile.At(row * width, 0).first,
                {0, uint8_t(Blocks(n, width)), uint16_t(tile.pitch / width), uint16_t(perSquare - 1), 0},
                site);
  }
}

void LoadSparseB(uint32_t address, const Tile& tile, const Operand& indices, int32_t n, int32_t k,
                 Site site) {
  const int32_t across = Blocks(n, kFractalRows);
  for (int32_t row = 0; row < Blocks(k, 2 * kBlockBytes); ++row) {
    LoadSparse(RawOperand(Space::kL0B, address + row * across * kFractalBytes, DType::kI8),
               tile.At(0, row * kBlockBytes).first, Advance(indices, row * tile.pitch * kIndexRowBytes),
               {0, uint8_t(across), 0, 0, 0, false, 0}, site);
  }
}

}  // namespace ascendtile::matmul
