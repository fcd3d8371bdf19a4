// Follows NaNs and overflows through the instructions of one core.
//
// An element that is not finite has the tag of its origin. One with no tag is meant: it comes from a
// constant, or from an infinity in an input. Tags follow the values, so one that is selected away, left in
// padding or absorbed, as in 1 / inf, is never reported.
#pragma once

#include "machine/tracing.h"
#include "values/scalar_flow.h"
#include "values/step.h"

namespace ascendtile {

class Numerics {
 public:
  // The shadows of a block's on-chip memories, by core. Each is made when it is first needed.
  using Shadows = std::unique_ptr<Shadow>[kCoresPerBlock][kSpaceCount];

  Numerics(const Stream& stream, Origins& origins, Shadows& shadows)
      : stream_(stream), origins_(origins), shadows_(shadows) {}

  void Start(int core);
  ScalarFlow& scalars() { return scalars_; }
  // Call these on either side of the instruction's effect.
  void Before(const ValueStep& step);
  void After(const ValueStep& step);

 private:
  class Tracing;
  struct Tagged {
    int access;
    int64_t offset;
    Tag tag;
  };

  Shadow& ShadowOf(const Access& access);
  void ListTaggedSources(const ValueStep& step);
  Tag TagOfInput(const ValueStep& step, const Access& access, int64_t offset);
  void FollowMove(const ValueStep& step);
  void SaveOverwrittenSources(const ValueStep& step);
  void FollowArithmetic(const ValueStep& step, const Access& access);
  void FollowRegister(const ValueStep& step);
  void FollowScalar(const ValueStep& step);
  void Commit(const ValueStep& step);

  const Stream& stream_;
  Origins& origins_;
  Shadows& shadows_;
  ScalarFlow scalars_;

  std::vector<Tagged> sources_, results_;
  // Where each source can still be read once the instruction has run.
  const uint8_t* earlier_[Instruction::kMaxAccesses];
  std::vector<uint8_t> copies_[Instruction::kMaxAccesses], saved_, baseline_;
  std::vector<Tag> moved_;
};

}  // namespace ascendtile
