// Which bytes hold a defined value, as the cores of one block see them.
#pragma once

#include "machine/bitmap.h"
#include "machine/spans.h"

namespace ascendtile {

// A bit for each byte of each region that holds a defined value. A region that is wholly defined has no
// bitmap.
using WrittenGm = std::vector<Bitmap>;

class WrittenBytes {
 public:
  WrittenBytes(const Stream& stream, WrittenGm& gm) : stream_(stream), gm_(gm) {}

  // Forgets what the block's own memories held.
  void Clear() {
    for (auto& ofCore : local_) {
      for (Bitmap& bits : ofCore) bits.Clear();
    }
  }

  bool All(const Access& access, const Spans& spans) {
    const Shadow shadow = ShadowOf(access);
    return !shadow.bits || std::all_of(spans.begin(), spans.end(), [&](Span span) {
      return shadow.bits->All(shadow.base + span.begin, shadow.base + span.end);
    });
  }

  void Assign(const Access& access, const Spans& spans, bool written) {
    const Shadow shadow = ShadowOf(access);
    if (!shadow.bits) return;
    for (const Span span : spans)
      shadow.bits->Assign(shadow.base + span.begin, shadow.base + span.end, written);
  }

  // Calls `visit(span)` for each span of the access that is not written.
  template <typename Visit>
  void ForEachGap(const Access& access, const Spans& spans, Visit visit) {
    const Shadow shadow = ShadowOf(access);
    if (!shadow.bits) return;
    for (const Span span : spans) {
      const uint64_t end = shadow.base + span.end;
      for (uint64_t at = shadow.base + span.begin; (at = shadow.bits->Find(at, end, false)) < end;) {
        const uint64_t stop = shadow.bits->Find(at, end, true);
        visit(Span{int64_t(at - shadow.base), int64_t(stop - shadow.base)});
        at = stop;
      }
    }
  }

 private:
  // The bitmap of an access's memory, and the position of the access's address in it. The bitmap is null if
  // all of that memory is defined.
  struct Shadow {
    Bitmap* bits;
    uint64_t base;
  };

  Shadow ShadowOf(const Access& access) {
    if (access.operand.space == Space::kGm) {
      Bitmap& bits = gm_[access.region];
      return {bits ? &bits : nullptr, access.operand.address - stream_.regions[access.region].begin};
    }
    Bitmap& bits = local_[access.holder][int(access.operand.space)];
    if (!bits) bits = Bitmap(StoredBytes(stream_.chip, access.operand.space));
    return {&bits, access.operand.address};
  }

  const Stream& stream_;
  WrittenGm& gm_;
  Bitmap local_[kCoresPerBlock][kSpaceCount];
};

}  // namespace ascendtile
