// The last value that was given to each byte of an on-chip memory.
//
// Kernels cut a tile into rows and then overwrite it whole, over and over. A sorted array of small pieces
// does that without allocating, and takes all the spans of an access in one pass.
#pragma once

#include "machine/spans.h"

namespace ascendtile {

template <typename Value>
class SpanMap {
 public:
  void Clear() { pieces_.clear(), values_.clear(); }

  // Calls `visit(begin, end, value)` for each part of the spans that has a value.
  template <typename Visit>
  void ForEach(uint64_t base, const Spans& spans, Visit visit) const {
    size_t at = 0;
    for (const Span span : spans) {
      const uint32_t begin = base + span.begin, end = base + span.end;
      at = FirstAfter(begin, at);
      for (size_t it = at; it < pieces_.size() && pieces_[it].begin < end; ++it)
        visit(std::max(begin, pieces_[it].begin), std::min(end, pieces_[it].end), values_[pieces_[it].value]);
    }
  }

  void Assign(uint64_t base, const Spans& spans, const Value& value) {
    if (values_.size() > 2 * pieces_.size() + 64) Compact();
    values_.push_back(value);
    const auto descends = [](Span a, Span b) { return b.begin < a.end; };
    for (auto first = spans.begin(); first != spans.end();) {
      auto last = std::adjacent_find(first, spans.end(), descends);
      last += last != spans.end();
      Overlay(base, &*first, &*first + (last - first));
      first = last;
    }
  }

 private:
  struct Piece {
    uint32_t begin, end, value;
  };

  // The first piece that ends after `address`. It is usually at the hint, or just after it.
  size_t FirstAfter(uint32_t address, size_t hint) const {
    for (size_t at = hint; at < std::min(hint + 3, pieces_.size()); ++at) {
      if (pieces_[at].end > address && (!at || pieces_[at - 1].end <= address)) return at;
    }
    const auto before = [&](const Piece& piece) { return piece.end <= address; };
    return std::partition_point(pieces_.begin(), pieces_.end(), before) - pieces_.begin();
  }

  // Gives the newest value to spans that ascend and do not overlap.
  void Overlay(uint64_t base, const Span* span, const Span* last) {
    const uint32_t value = values_.size() - 1;
    const size_t first = hint_ = FirstAfter(base + span->begin, hint_);
    size_t at = first;
    for (scratch_.clear(); span != last; ++span) {
      const uint32_t begin = base + span->begin, end = base + span->end;
      for (; at < pieces_.size() && pieces_[at].begin < begin; ++at) {
        scratch_.push_back({pieces_[at].begin, std::min(pieces_[at].end, begin), pieces_[at].value});
        if (pieces_[at].end > begin) break;
      }
      scratch_.push_back({begin, end, value});
      while (at < pieces_.size() && pieces_[at].end <= end) ++at;
      if (at < pieces_.size()) pieces_[at].begin = std::max(pieces_[at].begin, end);
    }
    const size_t replaced = at - first;
    if (scratch_.size() > replaced) {
      pieces_.insert(pieces_.begin() + at, scratch_.size() - replaced, Piece{});
    } else {
      pieces_.erase(pieces_.begin() + first + scratch_.size(), pieces_.begin() + at);
    }
    std::copy(scratch_.begin(), scratch_.end(), pieces_.begin() + first);
  }

  // Drops the values that no byte has any more.
  void Compact() {
    spare_.clear();
    for (Piece& piece : pieces_) {
      spare_.push_back(values_[piece.value]);
      piece.value = spare_.size() - 1;
    }
    values_.swap(spare_);
  }

  std::vector<Piece> pieces_, scratch_;
  std::vector<Value> values_, spare_;
  size_t hint_ = 0;
};

}  // namespace ascendtile
