// Follows bytes that nothing has written through the instructions that compute on them.
//
// Computing on padding is normal, so such bytes are reported only when they reach the scalar pipe or a
// tensor that the caller will read.
#pragma once

#include <optional>

#include "checker/intervals.h"
#include "checker/taint_probe.h"
#include "machine/findings.h"
#include "machine/loss.h"

namespace ascendtile {

// `sequel` says where the lost bytes were used.
Report DescribeLoss(const Loss& loss, const Party& call, const ByteRange& bytes, Remark sequel);

// Follows the instructions of one core.
class Unwritten {
 public:
  // The first instruction that read the unwritten bytes from which a value comes.
  struct Origin {
    Party reader;
    Space space;
    uint64_t tensor;  // The tensor's address, or in GM the index of its region.
    Span bytes;
    enum Cause : uint8_t { kUnwritten, kPadding, kUnsetMask, kRegister } cause = kUnwritten;
    const Loss* loss = nullptr;  // Set if the instruction lost the bytes, and did not read them.
    const Loss* flaw = nullptr;  // For `kRegister`: why the instruction's register has no value.
  };

  // What the cores of a block share, since one may read what another has written.
  struct Memories {
    Memories(const Stream& stream, WrittenGm& gm) : written(stream, gm) {}
    void Clear();

    WrittenBytes written;
    Intervals<Origin> origins[kCoresPerBlock][kSpaceCount];
  };

  Unwritten(const Stream& stream, Memories& memories, Findings& findings)
      : stream_(stream), findings_(findings), memories_(memories), written_(memories.written) {}
  void Start();

  // Call this before the instruction takes effect.
  void Follow(const ExecutionStep& step);

  // Makes bytes of a loss's first access undefined.
  void Lose(const ExecutionStep& step, const Spans& spans, const Loss& loss);
  // Like `Lose`, but leaves out the bytes that are undefined already, since those have an earlier cause.
  void LoseWritten(const ExecutionStep& step, const Spans& spans, const Loss& loss);
  // How much of a run is left without the padding at its end, which nothing was ever meant to write.
  uint32_t DataBytes(const Access& access);

  // The rest is for code that follows the bytes by itself.
  WrittenBytes& written() { return written_; }
  // Of the first undefined byte that the step reads.
  Origin OriginOf(const ExecutionStep& step);
  // Makes bytes undefined, which have been computed from those of `origin`.
  void Spoil(const Access& access, const Spans& spans, const Origin& origin);
  // Reports that undefined bytes have reached the scalar pipe or GM.
  void AddFinding(const ExecutionStep& step, const Access& access, Span bytes, const Origin& origin);

 private:
  struct Register {
    LaneMask undefined{};
    std::optional<Origin> origin;  // None if the kernel has not set it.
  };
  Register& RegisterOf(PipeRegister which) { return registers_[int(which)]; }
  Intervals<Origin>& OriginsOf(const Access& access) {
    return memories_.origins[access.holder][int(access.operand.space)];
  }
  void Define(const ExecutionStep& step);
  void MarkPadding(const ExecutionStep& step);
  void Relay(const ExecutionStep& step);
  void Propagate(const ExecutionStep& step);
  Origin Locate(const ExecutionStep& step, const Access& access, Span bytes) const;
  void Settle(const ExecutionStep& step, const Access& access, const Spans& spans, const Origin& origin);
  bool AwaitsFetch(const Access& access, const Origin& origin) const;
  ByteRange RangeOf(const Origin& origin) const;
  Report Describe(const ExecutionStep& step, Remark cause, const Origin& origin) const;

  const Stream& stream_;
  Findings& findings_;
  Memories& memories_;
  WrittenBytes& written_;
  TaintProbe probe_;
  Register registers_[kPipeRegisters];
  std::optional<Origin> relayed_;  // Set if the result that a library call is relaying is undefined.
  bool relayIsStored_ = true;      // If so, the next read belongs to another result.

  Spans tainted_;
};

}  // namespace ascendtile
