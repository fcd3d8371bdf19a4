// Transposing small matrices with the host's shuffles.
#pragma once

#include <utility>

#include "instructions/simd.h"

namespace ascendtile::simd {

template <size_t half, typename V, size_t... lane>
inline V InterleaveLanes(V a, V b, std::index_sequence<lane...>) {
  constexpr size_t kCount = sizeof...(lane);
  return ASCENDTILE_SHUFFLE(a, b, (half * kCount / 2 + lane / 2 + lane % 2 * kCount)...);
}

// The first or second half of a[0], b[0], a[1], b[1], ...
template <size_t half, typename V>
inline V Interleave(V a, V b) {
  return InterleaveLanes<half>(a, b, std::make_index_sequence<sizeof(V) / sizeof(a[0])>());
}

// A perfect shuffle rotates the bits of every element's index by one, so log2(rows) of them transpose.
template <typename T, int rows, int cols>
inline void Transpose(void* to, const void* from) {
  // Every host interleaves 16 bytes in one step, but wider vectors only by whole words.
  using V = Vector<T, sizeof(T) == 4 ? kLanes : 16 / sizeof(T)>;
  constexpr int kCount = rows * cols * sizeof(T) / sizeof(V);
  V values[kCount], mixed[kCount];
#pragma GCC unroll 16
  for (int i = 0; i < kCount; ++i) values[i] = LoadRaw<V>(static_cast<const uint8_t*>(from) + i * sizeof(V));
#pragma GCC unroll 6
  for (int round = 1; round < rows; round *= 2) {
#pragma GCC unroll 16
    for (int i = 0; i < kCount / 2; ++i) {
      mixed[2 * i] = Interleave<0>(values[i], values[i + kCount / 2]);
      mixed[2 * i + 1] = Interleave<1>(values[i], values[i + kCount / 2]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) values[i] = mixed[i];
  }
  std::memcpy(to, values, sizeof(values));
}

// Transposes one fractal of 16 by 16 two-byte elements.
inline void TransposeFractal(uint8_t* to, const uint8_t* from) {
  using Row = Vector<uint16_t, 8>;
  for (int quarter = 0; quarter < 4; ++quarter) {
    const int down = quarter / 2, across = quarter % 2;
    Row rows[8], mixed[8];
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) rows[i] = LoadRaw<Row>(from + (down * 8 + i) * 32 + across * 16);
    // Three perfect shuffles of eight rows are their transpose.
#pragma GCC unroll 3
    for (int round = 0; round < 3; ++round) {
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        mixed[2 * i] = Interleave<0>(rows[i], rows[i + 4]);
        mixed[2 * i + 1] = Interleave<1>(rows[i], rows[i + 4]);
      }
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) rows[i] = mixed[i];
    }
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) StoreRaw(to + (across * 8 + i) * 32 + down * 16, rows[i]);
  }
}

}  // namespace ascendtile::simd
