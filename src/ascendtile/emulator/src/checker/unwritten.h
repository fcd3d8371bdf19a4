// Follows bytes that nothing has written through the instructions that compute on them.
//
// Computing on padding is normal, so such bytes are reported only when they reach the scalar pipe or a
// tensor that the caller will read.
#pragma once

#include <optional>

#include "checker/intervals.h"
#include "checker/step.h"
#include "machine/findings.h"

namespace ascendtile {

// A bit for each byte of each region that holds a defined value; none where all do.
using WrittenGm = std::vector<Bitmap>;

class Unwritten {
 public:
  Unwritten(const Stream& stream, WrittenGm& gm, Findings& findings)
      : stream_(stream), gm_(gm), findings_(findings) {}
  void Start();

  // Before the instruction takes effect.
  void Follow(const Step& step);

 private:
  // The first instruction that read the unwritten bytes from which a value comes.
  struct Origin {
    Party reader;
    Space space;
    uint64_t tensor;  // Its address, or in GM its region.
    Span bytes;
  };
  // The bits of an access's memory, and the one for its address. Null if all its bytes are defined.
  struct Shadow {
    Bitmap* bits;
    uint64_t base;
  };

  Shadow ShadowOf(const Access& access);
  bool IsWritten(const Access& access, const Spans& spans);
  void MarkWritten(const Access& access, const Spans& spans);
  // Calls `visit(span)` for each stretch of the access that is not.
  template <typename Visit>
  void ForEachUnwritten(const Access& access, const Spans& spans, Visit visit);

  void Relay(const Step& step);
  void Spread(const Step& step);
  Origin OriginOf(const Step& step);
  bool Rehearse(const Step& step);
  void NoteFirstResult(const Step& rehearsal);
  void NoteChanges(const Step& rehearsal);
  void ListTainted(const Step& step, const Access& access, const Spans& spans, const uint8_t* changes);
  void Settle(const Step& step, const Access& access, const Spans& spans, const Origin& origin);
  Stretch StretchOf(const Origin& origin) const;
  void Report(const Step& step, const Access& access, Span bytes, const Origin& origin);

  const Stream& stream_;
  WrittenGm& gm_;
  Findings& findings_;
  Bitmap local_[kSpaceCount];
  Intervals<Origin> origins_[kSpaceCount];
  std::optional<Origin> relayed_;  // Set if the result that a library call is relaying is undefined.
  bool relayIsStored_ = true;      // So the next read belongs to another result.

  // For all the accesses of an instruction, one after another.
  std::vector<uint8_t> saved_, firstResult_, changes_;
  Spans tainted_;
};

}  // namespace ascendtile
