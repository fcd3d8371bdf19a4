// Operands are widened to float a slice of K at a time, then multiplied in registers.
//
// The cube multiplies a pair of fractals in one step, and adds that to L0C. So an element sums a fractal's
// products first, in the order of K. Its bits depend neither on the tiles nor on the host's vector width.
#include "instructions/minifloats.h"
#include "instructions/transpose.h"
#include "isa/basic/cube/common.h"

namespace ascendtile {
namespace {

using simd::Floats;
using simd::Ints;
using simd::kLanes;
using simd::LoadRaw;
using simd::StoreRaw;
using simd::Words;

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

// A depth, and how much of it is summed before it is added to C.
struct Depth {
  int all, step;
};

// Adds to, or with `clear` sets, `rows` rows of each panel of C.
template <int rows, int panels>
void MultiplyTile(float* c, size_t panelStride, const float* a, const float* b, Depth depth, bool clear) {
  constexpr int kPerPanel = kPanelCols / kLanes, kVectors = panels * kPerPanel;
  const auto at = [&](int row, int v) {
    return c + v / kPerPanel * panelStride + row * kPanelCols + v % kPerPanel * kLanes;
  };
  for (int first = 0; first < depth.all; first += depth.step, clear = false) {
    Floats sums[rows][kVectors];
#pragma GCC unroll 32
    for (int i = 0; i < rows * kVectors; ++i) sums[i / kVectors][i % kVectors] = Floats{};
    const int end = std::min(first + depth.step, depth.all);
#pragma GCC unroll 4
    for (int k = first; k < end; ++k) {
      Floats across[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        across[v] = LoadRaw<Floats>(b + (v / kPerPanel * kDepth + k) * kPanelCols + v % kPerPanel * kLanes);
      }
#pragma GCC unroll 32
      for (int i = 0; i < rows * kVectors; ++i) {
        sums[i / kVectors][i % kVectors] += simd::Splat(a[i / kVectors * kPitch + k]) * across[i % kVectors];
      }
    }
#pragma GCC unroll 32
    for (int i = 0; i < rows * kVectors; ++i) {
      float* to = at(i / kVectors, i % kVectors);
      const Floats sum = sums[i / kVectors][i % kVectors];
      StoreRaw(to, clear ? sum : LoadRaw<Floats>(to) + sum);
    }
  }
}

template <int panels>
void MultiplyBand(float* c, size_t panelStride, const Workspace& work, int rows, Depth depth, bool clear) {
  constexpr int kSmallRows = std::min(kTileRows, 4);
  int row = 0;
  const auto run = [&](auto multiply, int step) {
    multiply(c + row * kPanelCols, panelStride, work.a[row], work.b[0][0], depth, clear);
    row += step;
  };
  // Two small tiles are quicker than a full tile and a few single rows.
  while (rows - row >= kTileRows && rows - row != 2 * kSmallRows)
    run(MultiplyTile<kTileRows, panels>, kTileRows);
  while (rows - row >= kSmallRows) run(MultiplyTile<kSmallRows, panels>, kSmallRows);
  while (row < rows) run(MultiplyTile<1, panels>, 1);
}

struct Nibble;  // Stands for int4 below.

template <typename T>
constexpr int kBits = 8 * sizeof(T);
template <>
constexpr int kBits<Nibble> = 4;

// Element `index` of each word.
template <typename T>
Floats Unpack(Words words, int index) {
  if constexpr (std::is_same_v<T, float>) {
    return Floats(words);
  } else if constexpr (std::is_same_v<T, bfloat16_t>) {
    return Floats(index ? words & 0xffff0000 : words << 16);
  } else if constexpr (std::is_same_v<T, half>) {
    const auto halves = __builtin_convertvector(words >> 16 * index, simd::Shorts);
    return simd::Element<half>::Load(&halves);
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    return __builtin_convertvector(Ints(words >> 8 * index & 0xff), Floats);
  } else {
    return __builtin_convertvector(Ints(words << (32 - kBits<T> * (index + 1))) >> (32 - kBits<T>), Floats);
  }
}

// Widens one 32-byte block.
template <typename T>
void WidenBlock(float* to, const uint8_t* from) {
  if constexpr (kBits<T> == 32) {
    std::memcpy(to, from, kBlockBytes);
  } else if constexpr (kBits<T> == 16) {
    simd::ConvertFloats<float, T>(reinterpret_cast<uint8_t*>(to), from, kBlockBytes / 2);
  } else {
    int8_t bytes[kBlockBytes];  // A copy, so that the compiler knows it apart from `to` and vectorises.
    std::memcpy(bytes, from, kBlockBytes);
    for (uint32_t at = 0; at < kBlockBytes; ++at) {
      if constexpr (kBits<T> == 8) {
        to[at] = T(bytes[at]);
      } else {
        to[2 * at] = int8_t(bytes[at] << 4) >> 4;
        to[2 * at + 1] = bytes[at] >> 4;
      }
    }
  }
}

// The part of the product that the workspace holds.
struct Slice {
  int firstRow, rows, firstK, depth;
};

template <typename T>
void WidenA(Workspace& work, const Instruction& instruction, Slice slice) {
  constexpr int kWidth = kBlockBytes * 8 / kBits<T>;
  const size_t step = instruction.Params<Product>().stepOfA;
  for (int row = 0; row < slice.rows; ++row) {
    const int m = slice.firstRow + row;
    const uint8_t* from = instruction.accesses[1].At(m / kFractalRows) + m % kFractalRows * kBlockBytes +
                          slice.firstK / kWidth * step;
    for (int k = 0; k < slice.depth; k += kWidth, from += step) WidenBlock<T>(&work.a[row][k], from);
  }
}

using Panel = float (*)[kPanelCols];

// B is Zn: a fractal has eight words for each column. Transposing the words serves every element type.
template <typename T>
void WidenB(Panel to, const Instruction& instruction, int panel, Slice slice) {
  constexpr int kPerWord = 32 / kBits<T>, kWidth = 8 * kPerWord;
  for (int k = 0; k < slice.depth; k += kWidth) {
    alignas(64) uint32_t words[8 * kPanelCols];
    simd::Transpose<uint32_t, kPanelCols, 8>(
        words, instruction.accesses[2].At((slice.firstK + k) / kWidth) + panel * kFractalBytes);
#pragma GCC unroll 8
    for (uint32_t at = 0; at < 8 * kPanelCols; at += kLanes) {
#pragma GCC unroll 8
      for (int index = 0; index < kPerWord; ++index) {
        StoreRaw(&to[k + at / kPanelCols * kPerWord + index][at % kPanelCols],
                 Unpack<T>(LoadRaw<Words>(words + at), index));
      }
    }
  }
}

// Each pair of weights stands for four rows. The first weight's index counts from row 0, and the second
// weight's from row 1.
void WidenSparseB(Panel to, const Instruction& instruction, int panel, Slice slice) {
  constexpr int kWidth = 2 * kBlockBytes;
  const Access& b = instruction.accesses[2];
  for (int k = 0; k < slice.depth; k += kWidth) {
    const uint8_t* weights = b.At((slice.firstK + k) / kWidth) + panel * kFractalBytes;
    const uint8_t* indices =
        b.host + instruction.Params<Product>().indexOffset + (weights - b.host) / kWeightsPerIndexByte;
    std::memset(to[k], 0, kWidth * sizeof(*to));
    for (uint32_t at = 0; at < kFractalBytes; ++at) {
      const int index = indices[at / kWeightsPerIndexByte] >> at % kWeightsPerIndexByte * 2;
      to[k + at % kBlockBytes / 2 * 4 + (index + at % 2) % 4][at / kBlockBytes] += int8_t(weights[at]);
    }
  }
}

// The values of one block of minifloats, times their scales.
class MinifloatBlock {
 public:
  const int width;

  MinifloatBlock(const Instruction& instruction, int operand)
      : width(PerBlock(instruction.accesses[operand].operand.dtype)),
        product_(instruction.Params<Product>()),
        scales_(instruction.accesses[instruction.accessCount - 3 + operand]),
        values_(MinifloatValues(instruction.accesses[operand].operand.dtype)),
        isRow_(operand == 1 && product_.isVector) {}

  // `line` is the block's row of A or column of B. Its elements are written `step` floats apart.
  void Widen(float* to, int step, const uint8_t* block, int line, int k) const {
    for (int first = 0; first < width; first += kScaledDepth) {
      const float scale = ScaleOf(line, k + first);
      for (int at = first; at < first + int(kScaledDepth); ++at)
        to[at * step] = scale * values_[width == kBlockBytes ? block[at] : block[at / 2] >> at % 2 * 4 & 15];
    }
  }

 private:
  float ScaleOf(int line, int k) const {
    if (!product_.isScaled) return 1;
    const int group = k / kScaledDepth;
    return powers_[isRow_ ? scales_.host[group]
                          : scales_.At(line / kFractalRows)[group / 2 * kBlockBytes +
                                                            line % kFractalRows * 2 + group % 2]];
  }

  const Product& product_;
  const Access& scales_;
  const float *const values_, *const powers_ = MinifloatValues(DType::kF8E8M0);
  const bool isRow_;
};

void WidenMinifloatA(Workspace& work, const Instruction& instruction, Slice slice) {
  const MinifloatBlock block(instruction, 1);
  const size_t step = instruction.Params<Product>().stepOfA;
  for (int row = 0; row < slice.rows; ++row) {
    const int m = slice.firstRow + row;
    const uint8_t* from = instruction.accesses[1].At(m / kFractalRows) + m % kFractalRows * kBlockBytes +
                          slice.firstK / block.width * step;
    for (int k = 0; k < slice.depth; k += block.width, from += step)
      block.Widen(&work.a[row][k], 1, from, m, slice.firstK + k);
  }
}

void WidenMinifloatB(Panel to, const Instruction& instruction, int panel, Slice slice) {
  const MinifloatBlock block(instruction, 2);
  for (int k = 0; k < slice.depth; k += block.width) {
    const uint8_t* fractal =
        instruction.accesses[2].At((slice.firstK + k) / block.width) + panel * kFractalBytes;
    for (uint32_t col = 0; col < kPanelCols; ++col)
      block.Widen(&to[k][col], kPanelCols, fractal + col * kBlockBytes, panel * kPanelCols + col,
                  slice.firstK + k);
  }
}

struct Widener {
  void (*a)(Workspace&, const Instruction&, Slice);
  void (*b)(Panel, const Instruction&, int panel, Slice);
};

Widener WidenerFor(const Instruction& instruction) {
  if (IsMinifloat(instruction.accesses[1].operand.dtype)) return {WidenMinifloatA, WidenMinifloatB};
  switch (instruction.accesses[1].operand.dtype) {
    case DType::kF16:
      return {WidenA<half>, WidenB<half>};
    case DType::kBF16:
      return {WidenA<bfloat16_t>, WidenB<bfloat16_t>};
    case DType::kI8:
      return {WidenA<int8_t>, instruction.Params<Product>().indexOffset ? WidenSparseB : WidenB<int8_t>};
    case DType::kU8:
      return {WidenA<uint8_t>,
              instruction.accesses[2].operand.dtype == DType::kU8 ? WidenB<uint8_t> : WidenB<int8_t>};
    case DType::kI4:
      return {WidenA<Nibble>, WidenB<Nibble>};
    default:
      return {WidenA<float>, WidenB<float>};
  }
}

// HF32 has a float's exponent and 11 bits of its fraction. Values after `count` may be rounded too, up to a
// whole host vector.
void RoundToHf32(float* values, int count, Hf32 mode) {
  if (mode == Hf32::kOff) return;
  for (int at = 0; at < count; at += kLanes) {
    const Words bits = LoadRaw<Words>(values + at), up = (bits >> 12 | uint32_t(mode == Hf32::kTiesAway)) & 1;
    StoreRaw(values + at, Floats(bits) != Floats(bits) ? bits : (bits + 0x7ff + up) & ~0xfffu);
  }
}

void AddSaturating(uint8_t* c, const float* partial, int count, bool clear) {
  for (int at = 0; at < count; at += kLanes, c += sizeof(Ints)) {
    const Ints before = clear ? Ints{} : LoadRaw<Ints>(c);
    const Ints added = __builtin_convertvector(LoadRaw<Floats>(partial + at), Ints), sum = before + added;
    StoreRaw(c, ((before ^ sum) & (added ^ sum)) < 0 ? (before >> 31) ^ INT32_MAX : sum);
  }
}

template <int panels>
void MultiplyPanels(Workspace& work, const Instruction& instruction, Widener widen, int panel, Slice slice) {
  const Access& c = instruction.accesses[0];
  const Product& product = instruction.Params<Product>();
  const bool clear = product.start == Start::kZero && slice.firstK == 0;
  for (int at = 0; at < panels; ++at) {
    widen.b(work.b[at], instruction, panel + at, slice);
    RoundToHf32(work.b[at][0], slice.depth * kPanelCols, product.hf32);
  }
  const auto rowsOf = [&](int at) { return c.At(panel + at) + slice.firstRow * kPanelRowBytes; };
  if (c.operand.dtype == DType::kF32) {
    const Depth depth{slice.depth, int(PerBlock(instruction.accesses[1].operand.dtype))};
    return MultiplyBand<panels>(reinterpret_cast<float*>(rowsOf(0)), c.pattern.axes[0].stride / sizeof(float),
                                work, slice.rows, depth, clear);
  }
  MultiplyBand<panels>(work.partial[0][0], kBandRows * kPanelCols, work, slice.rows, {slice.depth, kDepth},
                       true);
  for (int at = 0; at < panels; ++at)
    AddSaturating(rowsOf(at), work.partial[at][0], slice.rows * kPanelCols, clear);
}

void BroadcastBias(const Access& c, const Access& bias, uint32_t rows) {
  for (uint32_t panel = 0; panel < c.pattern.axes[0].count; ++panel) {
    uint8_t values[kPanelRowBytes] = {};
    const uint64_t offset = panel * kPanelRowBytes;
    std::memcpy(values, bias.host + offset, std::min<uint64_t>(kPanelRowBytes, bias.pattern.run - offset));
    for (uint32_t row = 0; row < rows; ++row)
      std::memcpy(c.At(panel) + row * kPanelRowBytes, values, kPanelRowBytes);
  }
}

void SaturateResult(const Access& c, uint32_t rows) {
  for (uint32_t panel = 0; panel < c.pattern.axes[0].count; ++panel) {
    for (uint8_t* at = c.At(panel); at < c.At(panel) + rows * kPanelRowBytes; at += sizeof(Floats))
      StoreRaw(at, simd::Saturate(LoadRaw<Floats>(at), __FLT_MAX__));
  }
}

}  // namespace

void ExecuteProduct(const Instruction& instruction) {
  Workspace work;
  const Product& product = instruction.Params<Product>();
  const Widener widen = WidenerFor(instruction);
  const int m = product.m, k = product.k, panels = CeilDiv(product.n, kPanelCols);
  if (product.start == Start::kBias) BroadcastBias(instruction.accesses[0], instruction.accesses[3], m);
  for (int firstRow = 0; firstRow < m; firstRow += kBandRows) {
    for (int firstK = 0; firstK < k; firstK += kDepth) {
      const Slice slice{firstRow, std::min(kBandRows, m - firstRow), firstK, std::min(kDepth, k - firstK)};
      widen.a(work, instruction, slice);
      for (int row = 0; row < slice.rows; ++row) RoundToHf32(work.a[row], slice.depth, product.hf32);
      int panel = 0;
      for (; panel + kTilePanels <= panels; panel += kTilePanels)
        MultiplyPanels<kTilePanels>(work, instruction, widen, panel, slice);
      if (panel < panels) MultiplyPanels<1>(work, instruction, widen, panel, slice);
    }
  }
  if (product.saturates) SaturateResult(instruction.accesses[0], m);
}

}  // namespace ascendtile
