// Checks a vector function from its dataflow.
//
// A loaded byte counts as read only if it has a part in a store. The other checks are then given those bytes
// and the stored ones, and undefined bytes are followed through the registers.
#pragma once

#include "checker/byte_flow.h"
#include "checker/function_order.h"
#include "checker/local_races.h"
#include "checker/overruns.h"
#include "checker/unwritten.h"

namespace ascendtile {

class VectorFunctions {
 public:
  // The checks of the core that ran the function.
  struct Checks {
    LocalRaces& races;
    Unwritten& unwritten;
    Overruns& overruns;
  };

  explicit VectorFunctions(Findings& findings) : order_(findings) {}
  // `end` is the step of the function's `FunctionPart::kEnd` record.
  void Check(const ExecutionStep& end, const Checks& checks);

 private:
  // The undefined bytes of a value. They are kept only where they matter.
  struct Taint {
    ByteSet bytes;
    uint32_t origin;  // In `origins_`.
  };
  // A line's accesses, as one instruction whose spans are addresses in UB.
  struct Summary {
    Instruction record;
    Spans spans;
  };

  void FindNeededBytes();
  void Propagate(uint32_t step);
  void FollowAccess(uint32_t step);
  void FollowLoad(uint32_t step, const ExecutionStep& load);
  void FollowStore(uint32_t step, const ExecutionStep& store);
  void SetTaint(uint32_t step, const ByteSet& bytes, const Unwritten::Origin& origin);
  void FindRaces();
  ExecutionStep StepOf(const Instruction& record, const Spans& spans) const;

  const ExecutionStep* end_ = nullptr;
  const Checks* checks_ = nullptr;
  const Dataflow* flow_ = nullptr;
  ByteFlow bytes_;
  FunctionOrder order_;
  std::vector<ByteSet> needed_;  // By step.
  std::vector<Taint> taints_;    // By step; empty until a value has one.
  std::vector<Unwritten::Origin> origins_;
  std::vector<Summary> summaries_;  // By line.
  Spans spans_, tainted_;
};

}  // namespace ascendtile
