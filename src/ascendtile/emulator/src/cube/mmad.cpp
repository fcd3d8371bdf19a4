// The matrix unit. Operands are widened to float a slice of K at a time, then multiplied in registers.
//
// Every element sums its products in the order of K, so the bits do not depend on the host's vectors.
#include "ascendtile/cube/matrix.h"
#include "instructions/call.h"
#include "instructions/simd.h"

namespace ascendtile {
namespace {

using simd::Floats;
using simd::kLanes;

constexpr int kPanelCols = 16;       // A column of L0C's fractals: its rows follow one another.
constexpr int kDepth = 128;          // Also keeps int8 sums exact in float.
constexpr int kPitch = kDepth + 16;  // Of widened A; the excess spreads its rows over the cache's sets.
constexpr int kBandRows = 256;

// The tile of C that stays in registers.
#if ASCENDTILE_VECTOR_BYTES == 64
constexpr int kTileRows = 12, kTilePanels = 2;
#elif ASCENDTILE_VECTOR_BYTES == 32
constexpr int kTileRows = 6, kTilePanels = 1;
#elif defined(__aarch64__)
constexpr int kTileRows = 4, kTilePanels = 1;
#else
constexpr int kTileRows = 2, kTilePanels = 1;
#endif

struct Workspace {
  alignas(64) float a[kBandRows][kPitch];
  alignas(64) float b[kTilePanels][kDepth][kPanelCols];
  alignas(64) float partial[kTilePanels][kBandRows][kPanelCols];  // For integer results.
};

struct Shape {
  uint32_t m, n, k;
  bool clear;
};

// Adds to, or with `clear` sets, `rows` rows of each panel of C.
template <int rows, int panels>
void MultiplyTile(float* c, size_t panelStride, const float* a, const float* b, int depth, bool clear) {
  constexpr int kPerPanel = kPanelCols / kLanes, kVectors = panels * kPerPanel;
  const auto at = [&](int row, int v) {
    return c + v / kPerPanel * panelStride + row * kPanelCols + v % kPerPanel * kLanes;
  };
  Floats sums[rows][kVectors];
#pragma GCC unroll 32
  for (int i = 0; i < rows * kVectors; ++i) {
    sums[i / kVectors][i % kVectors] =
        clear ? Floats{} : simd::LoadRaw<Floats>(at(i / kVectors, i % kVectors));
  }
#pragma GCC unroll 4
  for (int k = 0; k < depth; ++k) {
    Floats across[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      across[v] =
          simd::LoadRaw<Floats>(b + (v / kPerPanel * kDepth + k) * kPanelCols + v % kPerPanel * kLanes);
    }
#pragma GCC unroll 32
    for (int i = 0; i < rows * kVectors; ++i) {
      sums[i / kVectors][i % kVectors] += simd::Splat(a[i / kVectors * kPitch + k]) * across[i % kVectors];
    }
  }
#pragma GCC unroll 32
  for (int i = 0; i < rows * kVectors; ++i)
    simd::StoreRaw(at(i / kVectors, i % kVectors), sums[i / kVectors][i % kVectors]);
}

template <int panels>
void MultiplyBand(float* c, size_t panelStride, const Workspace& work, int rows, int depth, bool clear) {
  constexpr int kSmallRows = std::min(kTileRows, 4);
  int row = 0;
  const auto run = [&](auto multiply, int step) {
    multiply(c + row * kPanelCols, panelStride, work.a[row], work.b[0][0], depth, clear);
    row += step;
  };
  // Two small tiles are quicker than a full one and a sliver.
  while (rows - row >= kTileRows && rows - row != 2 * kSmallRows)
    run(MultiplyTile<kTileRows, panels>, kTileRows);
  while (rows - row >= kSmallRows) run(MultiplyTile<kSmallRows, panels>, kSmallRows);
  while (row < rows) run(MultiplyTile<1, panels>, 1);
}

// Widens one 32-byte block.
template <typename T>
void Widen(float* to, const uint8_t* from) {
  if constexpr (sizeof(T) == 2) {
    simd::ConvertFloats<float, T>(reinterpret_cast<uint8_t*>(to), from, kBlockBytes / 2);
  } else {
    for (size_t at = 0; at < kBlockBytes / sizeof(T); ++at) to[at] = simd::LoadRaw<T>(from + at * sizeof(T));
  }
}

// A is Zz, except that a single row is a plain vector.
template <typename T>
void WidenA(Workspace& work, const Access& a, bool isVector, int firstRow, int rows, int firstK, int depth) {
  constexpr int kWidth = kBlockBytes / sizeof(T);
  const size_t step = isVector ? kBlockBytes : kFractalBytes;
  for (int row = 0; row < rows; ++row) {
    const int m = firstRow + row;
    const uint8_t* from = a.At(m / kFractalRows) + m % kFractalRows * kBlockBytes + firstK / kWidth * step;
    for (int k = 0; k < depth; k += kWidth, from += step) Widen<T>(&work.a[row][k], from);
  }
}

// B is Zn: within a fractal, each column's elements are together.
template <typename T>
void WidenB(float (*to)[kPanelCols], const Access& b, int panel, int firstK, int depth) {
  constexpr int kWidth = kBlockBytes / sizeof(T);
  for (int k = 0; k < depth; k += kWidth) {
    const uint8_t* fractal = b.At((firstK + k) / kWidth) + panel * kFractalBytes;
    if constexpr (sizeof(T) == 2) {
      alignas(64) uint8_t rows[kFractalBytes];
      simd::TransposeFractal(rows, fractal);
      simd::ConvertFloats<float, T>(reinterpret_cast<uint8_t*>(to[k]), rows, kFractalBytes / 2);
    } else {
      for (int row = 0; row < kWidth; ++row)
        for (int col = 0; col < kPanelCols; ++col)
          to[k + row][col] = simd::LoadRaw<T>(fractal + col * kBlockBytes + row * sizeof(T));
    }
  }
}

void AddSaturating(int32_t* c, const float* partial, int count, bool clear) {
  for (int at = 0; at < count; ++at) {
    c[at] = std::clamp<int64_t>(int64_t(clear ? 0 : c[at]) + int32_t(partial[at]), INT32_MIN, INT32_MAX);
  }
}

template <typename T, int panels>
void MultiplyPanels(Workspace& work, const Instruction& instruction, int panel, int firstRow, int rows,
                    int firstK, int depth) {
  const Access& c = instruction.accesses[0];
  const bool clear = instruction.Params<Shape>().clear && firstK == 0;
  for (int at = 0; at < panels; ++at)
    WidenB<T>(work.b[at], instruction.accesses[2], panel + at, firstK, depth);
  if constexpr (std::is_integral_v<T>) {
    MultiplyBand<panels>(work.partial[0][0], kBandRows * kPanelCols, work, rows, depth, true);
    for (int at = 0; at < panels; ++at) {
      AddSaturating(reinterpret_cast<int32_t*>(c.At(panel + at)) + firstRow * kPanelCols, work.partial[at][0],
                    rows * kPanelCols, clear);
    }
  } else {
    float* first = reinterpret_cast<float*>(c.At(panel)) + firstRow * kPanelCols;
    MultiplyBand<panels>(first, c.pattern.axes[0].stride / sizeof(float), work, rows, depth, clear);
  }
}

template <typename T>
void Execute(const Instruction& instruction) {
  Workspace work;
  const Shape shape = instruction.Params<Shape>();
  const int panels = CeilDiv(shape.n, kPanelCols);
  for (uint32_t firstRow = 0; firstRow < shape.m; firstRow += kBandRows) {
    for (uint32_t firstK = 0; firstK < shape.k; firstK += kDepth) {
      const int rows = std::min<int>(kBandRows, shape.m - firstRow),
                depth = std::min<int>(kDepth, shape.k - firstK);
      WidenA<T>(work, instruction.accesses[1], shape.m == 1, firstRow, rows, firstK, depth);
      int panel = 0;
      for (; panel + kTilePanels <= panels; panel += kTilePanels) {
        MultiplyPanels<T, kTilePanels>(work, instruction, panel, firstRow, rows, firstK, depth);
      }
      if (panel < panels) MultiplyPanels<T, 1>(work, instruction, panel, firstRow, rows, firstK, depth);
    }
  }
}

Instruction::Executor ExecutorFor(Call& call, const Operand& c, const Operand& a, const Operand& b) {
  if (a.dtype == b.dtype && c.dtype == DType::kF32) {
    if (a.dtype == DType::kF16) return Execute<half>;
    if (a.dtype == DType::kBF16) return Execute<bfloat16_t>;
    if (a.dtype == DType::kF32) return Execute<float>;
  }
  if (a.dtype == DType::kI8 && b.dtype == DType::kI8 && c.dtype == DType::kI32) return Execute<int8_t>;
  call.Refuse(
      Format("cannot multiply %s by %s into %s on this chip", Name(a.dtype), Name(b.dtype), Name(c.dtype)));
}

}  // namespace

void MultiplyMatrices(const Operand& c, const Operand& a, const Operand& b, const AscendC::MmadParams& params,
                      Site site) {
  Call call("Mmad", PIPE_M, site);
  if (!call.Serves(Space::kL0C)) return;
  call.RequireIn(c, {Space::kL0C});
  call.RequireIn(a, {Space::kL0A});
  call.RequireIn(b, {Space::kL0B});
  call.RequireRange("m", params.m, 0, 4095);
  call.RequireRange("n", params.n, 0, 4095);
  call.RequireRange("k", params.k, 0, 4095);
  const Instruction::Executor execute = ExecutorFor(call, c, a, b);
  if (!params.m || !params.n || !params.k) return;

  const uint32_t width = kBlockBytes * 8 / Bits(a.dtype);
  const uint32_t down = CeilDiv(params.m, kFractalRows), across = CeilDiv(params.n, kPanelCols),
                 deep = CeilDiv(params.k, width);
  const int64_t pitch =
      (params.kDirectionAlign ? RoundUp(params.k, std::max(width, 16u)) / width : deep) * kFractalBytes;
  const uint32_t panelBytes = down * kFractalRows * kPanelCols * sizeof(float);
  const bool clear = params.cmatrixInitVal && !params.isBias;
  call.Add(clear ? Mode::kWrite : Mode::kUpdate, c, {panelBytes, {{across, panelBytes}}}, 1024);
  call.Reads(a, params.m == 1 ? Pattern{deep * kBlockBytes} : Pattern{deep * kFractalBytes, {{down, pitch}}});
  call.Reads(b, {across * kFractalBytes, {{deep, across * kFractalBytes}}});
  call.Issue(uint64_t(down) * across * deep, execute, Shape{params.m, params.n, params.k, clear});
}

}  // namespace ascendtile
