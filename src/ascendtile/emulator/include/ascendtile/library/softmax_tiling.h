// Softmax's tiling structs. They cut a matrix into batches of rows, for hosts and kernels alike.
#pragma once

#include <stdint.h>

// clang-format off
#define ASCENDTILE_SOFTMAX_FIELDS(X) \
  X(srcM) X(srcK) X(srcSize) X(outMaxM) X(outMaxK) X(outMaxSize) X(splitM) X(splitK) X(splitSize) \
  X(reduceM) X(reduceK) X(reduceSize) X(rangeM) X(tailM) X(tailSplitSize) X(tailReduceSize)
// clang-format on

namespace AscendC::tiling {

#define ASCENDTILE_FIELD(name) uint32_t name = 0;
struct alignas(8) SoftMaxTiling {
  ASCENDTILE_SOFTMAX_FIELDS(ASCENDTILE_FIELD)
};
struct alignas(8) LogSoftMaxTiling {
  ASCENDTILE_SOFTMAX_FIELDS(ASCENDTILE_FIELD)
};
#undef ASCENDTILE_FIELD

}  // namespace AscendC::tiling

using AscendC::tiling::LogSoftMaxTiling;
using AscendC::tiling::SoftMaxTiling;

namespace ascendtile::library {

// The blocks of temporary space that each row needs for its maximum, its sum and the like.
constexpr uint32_t kSoftmaxStatistics = 4;

// The bytes for the results of a row's repeats, if it has several.
constexpr uint32_t PartialBytes(uint32_t columns, uint32_t elementBytes) {
  const uint32_t repeats = (columns * elementBytes + 255) / 256;
  return repeats > 1 ? (repeats * elementBytes + 31) / 32 * 32 : 0;
}

// The temporary bytes for one row, of which there are `copies` in float.
constexpr uint32_t SoftmaxRowBytes(uint32_t columns, uint32_t copies = 1) {
  return copies * ((columns + 7) / 8 * 32) + PartialBytes(columns, 4) + kSoftmaxStatistics * 32;
}

constexpr SoftMaxTiling PlanSoftmax(uint32_t rows, uint32_t columns, uint32_t statisticBytes,
                                    uint32_t temporaryBytes, uint32_t copies = 1) {
  const uint32_t fitting = temporaryBytes / SoftmaxRowBytes(columns, copies);
  uint32_t batch = fitting < rows ? fitting : rows;
  if (batch < rows && batch > 8) batch -= batch % 8;
  if (!batch) batch = 1;
  const uint32_t lanes = statisticBytes ? 32 / statisticBytes : 0, tail = rows % batch;
  // clang-format off
  return {rows, columns, rows * columns,   rows, lanes, rows * lanes,
          batch, columns, batch * columns, batch, lanes, batch * lanes,
          rows / batch, tail, tail * columns, tail * lanes};
  // clang-format on
}

}  // namespace ascendtile::library
