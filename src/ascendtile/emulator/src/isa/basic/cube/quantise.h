// What Fixpipe does to the values that pass through it: ReLU, scaling and narrowing.
#pragma once

#include "ascendtile/cube/fixpipe.h"
#include "isa/basic/cube/common.h"

namespace ascendtile {

constexpr uint32_t kMaxScaledCols = 512;
// How many columns' scales one instruction can take from FB.
inline uint32_t ScaledCols(const Core& core) {
  return std::min<uint32_t>(core.Capacity(Space::kFb) / sizeof(uint64_t), kMaxScaledCols);
}

// The fields of each column's 64-bit scale word.
struct Scales {
  // Takes one word for all the columns, or one for each.
  void Decode(const uint8_t* words, uint32_t count, bool shifts);

  uint32_t colMask;  // Takes a column to its place below.
  alignas(64) float factor[kMaxScaledCols];
  alignas(64) int32_t shift[kMaxScaledCols];  // If not 0, shifts an integer into 16 bits.
  alignas(64) int32_t offset[kMaxScaledCols];
  alignas(64) int32_t lowest[kMaxScaledCols];  // The lowest byte value: 0 or -128.
};

// One row of L0C, which lies in pieces of 16 columns.
struct ResultRow {
  const uint8_t* first;
  int64_t panelStride;
  uint32_t panels;
  bool relu, saturates, keepsNan;
};

// Converts whole panels, into consecutive elements.
using RowConverter = void (*)(uint8_t* to, ResultRow row, const Scales& scales);

// Refuses a mode that does not go with the types.
RowConverter ConverterFor(Call& call, DType to, DType from, QuantMode_t mode);

// From `DEQF16` on, the modes come in pairs: with one scale, and with one for each column.
inline bool ScalesColumns(QuantMode_t mode) { return mode >= DEQF16 && (mode - DEQF16) % 2; }
inline bool ScalesAll(QuantMode_t mode) { return mode >= DEQF16 && !ScalesColumns(mode); }

}  // namespace ascendtile
