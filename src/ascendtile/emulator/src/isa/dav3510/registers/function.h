// Runs a core's vector functions.
//
// A function starts once the vector pipe has done its earlier work, and its calls then take effect at once.
// If the launch is observed, they are noted in a `Dataflow`, and the function's records are issued at its
// end.
#pragma once

#include "ascendtile/registers/runtime.h"
#include "isa/basic/registers.h"
#include "machine/dataflow.h"

namespace ascendtile::registers {

// The source of a value that comes from no load, and is defined.
constexpr Source kConstant = 1;

// How a result depends on one operand. See `Dataflow::Edge`.
struct Use {
  Source source;
  uint32_t width;
  ByteSet to, from;
  const ByteMap* map = nullptr;
};

class Function final : public RunningFunction {
 public:
  // The bytes that an unaligned store has left in its `Carry`.
  struct HeldBack {
    uint32_t end = 0;
    std::vector<uint32_t> moves = {};
  };

  explicit Function(Core& core) : core(core) {}
  void Enter(Site site);
  void Leave();
  bool TakeAccess(Mode mode, uintptr_t address, uint64_t bytes, Site site) override;

  // Counts a call. The steps that follow belong to it.
  void Begin(const Caller& caller, RegisterWork work, DType dtype) {
    if (isObserved_) Count(caller, work, dtype);
    if (core.IsCancelled()) core.Abandon();
  }

  // These four are called only if `isFollowed`. Each returns the new value.
  Source Derive(std::initializer_list<Use> uses) { return Add(Dataflow::kCompute, uses); }
  Source AddMove(Dataflow::Kind kind, const Dataflow::Move& move, std::initializer_list<Use> uses = {});
  Source Undefined(const ByteSet& bytes, const Loss& loss);
  // A scalar operand may come from the function's last scalar load.
  Source Scalar() const { return lastScalar_; }

  // Notes that the call touches these bytes of UB.
  void Touch(Span bytes) {
    if (!isObserved_) return;
    Span& extent = flow.lines[line_].extent;
    extent = {std::min(extent.begin, bytes.begin), std::max(extent.end, bytes.end)};
  }
  // Gives up bytes that no call has stored from their `Carry`.
  void Drop(HeldBack& held);

  Core& core;
  uint8_t* ub = nullptr;
  uint32_t capacity = 0;
  bool isFollowed = false;  // Whether the checker wants the steps.
  Dataflow flow;
  std::vector<HeldBack> heldBack;  // By `Carry::store`, from 1.
  std::deque<Span> squeezed;       // Where the results of `Squeeze` go that have not been stored yet.

 private:
  void Count(const Caller& caller, RegisterWork work, DType dtype);
  Source Add(Dataflow::Kind kind, std::initializer_list<Use> uses);
  void IssueRecords();
  void StartFlow();

  Site site_{};
  int depth_ = 0;
  bool isObserved_ = false;
  uint32_t line_ = 0;
  uint16_t recentLines_[256] = {};
  // A value's source is `base_` plus its step. Sources below `first_` are of earlier functions.
  Source first_ = 0, base_ = kConstant, lastScalar_ = kConstant;
};

}  // namespace ascendtile::registers
