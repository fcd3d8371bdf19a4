// Decides which bytes of a `Loss` matter, and hands them to the check of undefined values.
//
// The tail that a copy drops may be moved by another instruction, before it or after. On the chip's own
// memories a later write simply defines the bytes again. In GM any core may write them, so tails in GM are
// checked when the launch has ended.
#pragma once

#include "checker/gm_log.h"
#include "checker/unwritten.h"

namespace ascendtile {

// Bytes of GM that a store left out.
struct DroppedTail {
  uint64_t address;
  uint32_t bytes, region;
  Party copy;
  const Loss* loss;
};

// Follows one core.
class LostBytes {
 public:
  void Start() { std::fill(std::begin(smallWrites_), std::end(smallWrites_), SmallWrite{}); }

  // Call this for every instruction except a loss's record.
  void Watch(const Instruction& instruction) {
    const Access& dst = instruction.accesses[0];
    if (!instruction.accessCount || dst.pattern.run > kBlockBytes || !Writes(dst.mode) || dst.masked) return;
    smallWrites_[next_++ % kKept] = {dst.host, dst.host + dst.pattern.run};
  }
  void Add(const ExecutionStep& step, Unwritten& unwritten, std::vector<DroppedTail>& tails);

 private:
  // Enough for a tail that is moved a byte at a time.
  static constexpr uint32_t kKept = kBlockBytes;
  struct SmallWrite {
    const uint8_t *begin, *end;
  };
  bool WasMovedFirst(const Access& dst, const Access& src) const;

  SmallWrite smallWrites_[kKept] = {};
  uint32_t next_ = 0;
  Spans lost_;
};

// Reports the tails that nothing else stored.
void FindLostTails(std::vector<DroppedTail> tails, const std::vector<const GmLog*>& logs,
                   const Stream& stream, Findings& findings);

}  // namespace ascendtile
