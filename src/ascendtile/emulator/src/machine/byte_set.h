// Some of the 256 bytes of a vector register.
#pragma once

#include "machine/instruction.h"

namespace ascendtile {

struct ByteSet {
  static constexpr uint32_t kSize = 256, kWords = kSize / 64;

  static ByteSet All() { return ~ByteSet{}; }
  static ByteSet Prefix(uint64_t bytes) {
    return Make([&](uint32_t word) { return bytes > 64 * word ? LowBits(bytes - 64 * word) : 0; });
  }
  // The first byte of each lane. A width is a power of two.
  static ByteSet Firsts(uint32_t width) {
    static constexpr uint64_t kPatterns[] = {~0ull,
                                             0x5555555555555555,
                                             0x1111111111111111,
                                             0x0101010101010101,
                                             0x0001000100010001,
                                             0x0000000100000001};
    if (width == kSize) return {{1}};
    const uint64_t pattern = kPatterns[__builtin_ctz(width)];
    return {{pattern, pattern, pattern, pattern}};
  }
  template <typename Word>
  static ByteSet Make(Word word) {
    return {{word(0), word(1), word(2), word(3)}};
  }

  ByteSet operator&(const ByteSet& other) const {
    return Make([&](int at) { return words[at] & other.words[at]; });
  }
  ByteSet operator|(const ByteSet& other) const {
    return Make([&](int at) { return words[at] | other.words[at]; });
  }
  ByteSet operator^(const ByteSet& other) const {
    return Make([&](int at) { return words[at] ^ other.words[at]; });
  }
  ByteSet operator~() const {
    return Make([&](int at) { return ~words[at]; });
  }
  // Shifts move bytes within their lanes, so none crosses from one word to the next.
  ByteSet operator<<(uint32_t bytes) const {
    return Make([&](int at) { return words[at] << bytes; });
  }
  ByteSet operator>>(uint32_t bytes) const {
    return Make([&](int at) { return words[at] >> bytes; });
  }
  ByteSet& operator|=(const ByteSet& other) { return *this = *this | other; }
  bool operator==(const ByteSet& other) const { return !(*this ^ other).Any(); }

  bool operator[](uint32_t byte) const { return words[byte / 64] >> byte % 64 & 1; }
  void Add(uint32_t byte) { words[byte / 64] |= uint64_t(1) << byte % 64; }
  bool Any() const { return words[0] | words[1] | words[2] | words[3]; }
  bool IsAll() const { return !(~*this).Any(); }

  // The first byte from `begin` on that is in the set, or else `kSize`.
  uint32_t Next(uint32_t begin) const {
    for (uint32_t at = begin; at < kSize; at = (at / 64 + 1) * 64) {
      if (const uint64_t rest = words[at / 64] >> at % 64) return at + __builtin_ctzll(rest);
    }
    return kSize;
  }
  // One past the last byte.
  uint32_t End() const {
    for (uint32_t at = kWords; at--;) {
      if (words[at]) return 64 * at + 64 - __builtin_clzll(words[at]);
    }
    return 0;
  }

  // The whole of each lane whose first byte is in the set. The width is at most 32.
  ByteSet Lanes(uint32_t width) const {
    const ByteSet firsts = *this & Firsts(width);
    return Make([&](int at) { return firsts.words[at] * LowBits(width); });
  }
  // The whole of each lane that has any byte in the set. The width is at most 32, or else `kSize`.
  ByteSet Spread(uint32_t width) const {
    if (width == kSize) return Any() ? All() : ByteSet{};
    ByteSet folded = *this;
    for (uint32_t step = 1; step < width; step *= 2) folded |= folded >> step;
    return folded.Lanes(width);
  }

  // Calls `visit(begin, end)` for each run of bytes.
  template <typename Visit>
  void ForEachRun(Visit visit) const {
    for (uint32_t begin = Next(0); begin < kSize;) {
      const uint32_t end = (~*this).Next(begin);
      visit(begin, end);
      begin = Next(end);
    }
  }

  uint64_t words[kWords];
};

}  // namespace ascendtile
