// A set of small integers that is worked on a range at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "machine/pages.h"

namespace ascendtile {

// Every range is half-open and not empty. A large bitmap costs nothing until it is touched.
class Bitmap {
 public:
  Bitmap() = default;
  // Several threads may use a `shared` bitmap at once, even on the same range if their kernel races. A shared
  // bitmap cannot be cleared.
  explicit Bitmap(uint64_t bits, bool shared = false)
      : storage_(MakeZeroed<uint64_t>(bits / 64 + 1)), words_(storage_.get()), shared_(shared) {}
  // A shared bitmap whose words belong to the caller.
  static Bitmap Borrow(uint64_t* words) {
    Bitmap bitmap;
    bitmap.words_ = words, bitmap.shared_ = true;
    return bitmap;
  }
  uint64_t* words() const { return words_; }
  explicit operator bool() const { return bool(words_); }

  bool All(uint64_t begin, uint64_t end) const { return !Differs(begin, end, ~uint64_t(0)); }
  bool Any(uint64_t begin, uint64_t end) const { return Differs(begin, end, 0); }

  // The first position from `begin` on that holds `value`, or else `end`.
  uint64_t Find(uint64_t begin, uint64_t end, bool value) const {
    for (uint64_t at = begin; at < end; at = (at / 64 + 1) * 64) {
      const uint64_t hits = (value ? Word(at / 64) : ~Word(at / 64)) & From(at);
      if (hits) return std::min(end, at / 64 * 64 + __builtin_ctzll(hits));
    }
    return end;
  }

  void Assign(uint64_t begin, uint64_t end, bool value) {
    const uint64_t first = begin / 64, last = (end - 1) / 64;
    if (!shared_) low_ = std::min(low_, first), high_ = std::max(high_, last + 1);
    if (first == last) return AssignBits(first, From(begin) & Before(end), value);
    AssignBits(first, From(begin), value);
    Fill(first + 1, last, value ? ~uint64_t(0) : 0);
    AssignBits(last, Before(end), value);
  }

  bool IsUntouched() const { return !high_; }
  void Clear() {
    if (high_) std::memset(&words_[low_], 0, (high_ - low_) * 8);
    low_ = UINT64_MAX, high_ = 0;
  }

 private:
  static uint64_t From(uint64_t begin) { return ~uint64_t(0) << begin % 64; }
  static uint64_t Before(uint64_t end) { return ~uint64_t(0) >> -end % 64; }

  uint64_t Word(uint64_t index) const { return __atomic_load_n(&words_[index], __ATOMIC_RELAXED); }

  void Fill(uint64_t begin, uint64_t end, uint64_t word) {
    if (shared_) {
      for (uint64_t at = begin; at < end; ++at) __atomic_store_n(&words_[at], word, __ATOMIC_RELAXED);
    } else if (begin < end) {
      std::memset(&words_[begin], uint8_t(word), (end - begin) * 8);
    }
  }

  bool Differs(uint64_t begin, uint64_t end, uint64_t fill) const {
    const uint64_t first = begin / 64, last = (end - 1) / 64;
    if (first == last) return (Word(first) ^ fill) & From(begin) & Before(end);
    uint64_t found = ((Word(first) ^ fill) & From(begin)) | ((Word(last) ^ fill) & Before(end));
    uint64_t at = first + 1;
    if (!shared_ && at + 4 <= last) {
      // Clang drops `aligned` from a `using`.
      typedef uint64_t Words __attribute__((vector_size(32), aligned(8), may_alias));
      Words wide = {};
      for (; at + 4 <= last; at += 4) wide |= *reinterpret_cast<const Words*>(&words_[at]) ^ fill;
      found |= wide[0] | wide[1] | wide[2] | wide[3];
    }
    for (; at < last; ++at) found |= Word(at) ^ fill;
    return found;
  }

  void AssignBits(uint64_t index, uint64_t mask, bool value) {
    uint64_t& word = words_[index];
    if (!~mask) {
      __atomic_store_n(&word, value ? mask : 0, __ATOMIC_RELAXED);
    } else if (!shared_) {
      word = value ? word | mask : word & ~mask;
    } else if (value) {
      __atomic_fetch_or(&word, mask, __ATOMIC_RELAXED);
    } else {
      __atomic_fetch_and(&word, ~mask, __ATOMIC_RELAXED);
    }
  }

  Zeroed<uint64_t> storage_;
  uint64_t* words_ = nullptr;
  uint64_t low_ = UINT64_MAX, high_ = 0;  // The words that have been assigned to.
  bool shared_ = false;
};

}  // namespace ascendtile
