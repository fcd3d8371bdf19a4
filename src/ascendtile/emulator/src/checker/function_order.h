// Finds the loads and stores of one vector function that need a `LocalMemBar` between them.
//
// Two of them are ordered by a barrier, by using the same register, or by a store's value coming from a load.
// Loads are taken to start in order, so such a store also follows the loads before that one.
#pragma once

#include "checker/step.h"
#include "machine/bitmap.h"
#include "machine/dataflow.h"

namespace ascendtile {

class FunctionOrder {
 public:
  explicit FunctionOrder(Findings& findings) : findings_(findings) {}

  void Start(const Core& core, const Dataflow& flow);
  void AddBarrier(uint32_t step, const Dataflow::Move& barrier);
  // `spans` are the bytes that matter of a load or store, and `origin` is the address of their tensor.
  void AddAccess(uint32_t step, const Spans& spans, uint32_t origin);

 private:
  struct Past {
    uint32_t step, origin;
    Span extent;
    size_t firstSpan, endSpan;
  };

  // Compares the access with those of an earlier kind that came after the step `ordered`.
  void Compare(const Past& later, int kind, uint32_t ordered);
  std::optional<Span> Overlap(const Past& first, const Past& second) const;
  void AddFinding(const Past& earlier, const Past& later, Span bytes);

  Findings& findings_;
  const Core* core_ = nullptr;
  const Dataflow* flow_ = nullptr;
  // These three are by kind of access.
  std::vector<Past> past_[Dataflow::kAccessKinds];
  Bitmap touched_[Dataflow::kAccessKinds];
  // The last barrier between an earlier kind and a later one.
  uint32_t barriers_[Dataflow::kAccessKinds][Dataflow::kAccessKinds];
  std::vector<uint32_t> storesBefore_;  // For the step of a load: the step up to which stores precede it.
  Spans spans_;
};

}  // namespace ascendtile
