// A tag for each byte of a memory. Nearly all are 0, and cost neither memory nor time.
#pragma once

#include <atomic>

#include "machine/pages.h"
#include "machine/spans.h"

namespace ascendtile {

// The number of an `Origin`, or 0 for none. An element's tag is on its last byte, which has a float's sign.
using Tag = uint32_t;

class Shadow {
 public:
  Shadow(uint64_t begin, uint64_t bytes)
      : begin_(begin), bytes_(bytes), tags_(MakeZeroed<Tag>(bytes + 1)), inUse_(bytes / kPageBytes + 1) {}

  Tag At(uint64_t address) const { return tags_[address - begin_]; }
  void Set(uint64_t address, Tag tag) {
    tags_[address - begin_] = tag;
    inUse_[(address - begin_) / kPageBytes].store(true, std::memory_order_relaxed);
    isUsed_.store(true, std::memory_order_relaxed);
  }

  // `span` counts from `address`.
  void Clear(uint64_t address, Span span) {
    ForEachPiece(address, span, [&](uint64_t at, uint64_t end) {
      std::fill(&tags_[at], &tags_[end], 0);
      if (end - at == kPageBytes) inUse_[at / kPageBytes].store(false, std::memory_order_relaxed);
    });
  }
  void Clear() {
    Clear(begin_, {0, int64_t(bytes_)});
    isUsed_ = false;
  }

  // Calls `visit(offset, tag)` for each tag in the span.
  template <typename Visit>
  void ForEach(uint64_t address, Span span, Visit visit) {
    ForEachPiece(address, span, [&](uint64_t at, uint64_t end) {
      for (; at < end; ++at) {
        if (tags_[at]) visit(int64_t(begin_ + at - address), tags_[at]);
      }
    });
  }

 private:
  static constexpr uint64_t kPageBytes = 256;

  // Visits the part of the span that lies in each page that may have tags.
  template <typename Visit>
  void ForEachPiece(uint64_t address, Span span, Visit visit) {
    if (!isUsed_.load(std::memory_order_relaxed)) return;
    const uint64_t end = std::min(address - begin_ + span.end, bytes_);
    for (uint64_t at = address - begin_ + span.begin, next; at < end; at = next) {
      next = std::min(end, (at / kPageBytes + 1) * kPageBytes);
      if (inUse_[at / kPageBytes].load(std::memory_order_relaxed)) visit(at, next);
    }
  }

  uint64_t begin_, bytes_;
  Zeroed<Tag> tags_;
  std::vector<std::atomic<bool>> inUse_;
  std::atomic<bool> isUsed_ = false;
};

}  // namespace ascendtile
