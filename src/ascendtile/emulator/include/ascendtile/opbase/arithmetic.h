// The integer arithmetic of tiling functions. As in CANN, nothing here fails on a divisor of 0.
#pragma once

#include <stdint.h>
#include <string.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

namespace ascendtile::operators {

template <typename T>
using IfInteger = std::enable_if_t<std::is_integral_v<T>, T>;

}  // namespace ascendtile::operators

namespace Ops::Base {

// Despite its name, this rounds toward zero.
template <typename T>
ascendtile::operators::IfInteger<T> FloorDiv(T value, T divisor) {
  return divisor ? value / divisor : value;
}

template <typename T>
ascendtile::operators::IfInteger<T> CeilDiv(T value, T divisor) {
  if (!divisor) return value;
  return value / divisor + (value % divisor != 0 && (value > 0) == (divisor > 0));
}

template <typename T>
ascendtile::operators::IfInteger<T> FloorAlign(T value, T unit) {
  return unit ? value - value % unit : 0;
}

// Saturates.
template <typename T>
ascendtile::operators::IfInteger<T> CeilAlign(T value, T unit) {
  T aligned;
  return __builtin_mul_overflow(CeilDiv(value, unit), unit, &aligned) ? std::numeric_limits<T>::max()
                                                                      : aligned;
}

template <typename T>
std::enable_if_t<std::is_floating_point_v<T>, bool> IsFloatEqual(T first, T second) {
  return first == second || std::abs(first - second) <= std::numeric_limits<T>::epsilon();
}

// The largest power of two that is at most `value`, or 1.
inline uint64_t LastPow2(uint64_t value) { return uint64_t(1) << (63 - __builtin_clzll(value | 1)); }

// MurmurHash3, in 32 bits. As in CANN, the bytes after the last whole word are taken from the start.
inline uint32_t MurmurHash(const void* data, uint32_t bytes, uint32_t seed = 271828) {
  const auto rotate = [](uint32_t word, int bits) { return word << bits | word >> (32 - bits); };
  const auto scrambled = [&](uint32_t at, uint32_t count) {
    uint32_t word = 0;
    memcpy(&word, static_cast<const char*>(data) + at, count);
    return rotate(word * 0xcc9e2d51, 15) * 0x1b873593;
  };
  uint32_t hash = seed;
  for (uint32_t at = 0; at + 4 <= bytes; at += 4) hash = rotate(hash ^ scrambled(at, 4), 13) * 5 + 0xe6546b64;
  hash ^= scrambled(0, bytes % 4) ^ bytes;
  hash = (hash ^ hash >> 16) * 0x85ebca6b;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35;
  return hash ^ hash >> 16;
}

// A length as pieces of one size, and a last piece.
struct SplitResult {
  int32_t splitCount = 0;
  int64_t splitFactor = 0, splitTailFactor = 0;
};

inline bool SplitIntoEqualByParts(int64_t length, int32_t parts, SplitResult& split) {
  if (length <= 0 || parts <= 0) return false;
  const int64_t piece = CeilDiv<int64_t>(length, parts), count = CeilDiv(length, piece);
  split = {int32_t(count), piece, length - (count - 1) * piece};
  return true;
}

// A length that fits one piece has only a last piece.
inline bool SplitIntoEqualByFactor(int64_t length, int32_t piece, SplitResult& split) {
  if (length <= 0 || piece <= 0) return false;
  const int64_t count = CeilDiv<int64_t>(length, piece);
  split = {int32_t(count), count > 1 ? piece : 0, length - (count - 1) * piece};
  return true;
}

}  // namespace Ops::Base
