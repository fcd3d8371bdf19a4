// The steps that every Ascend C call takes: check its parameters, describe its accesses, issue.
#pragma once

#include "ascendtile/framework/sync.h"
#include "instructions/opcode.h"
#include "instructions/support.h"
#include "machine/core.h"
#include "machine/tracing.h"

namespace ascendtile {

// While it lives, a core's calls are the steps of one of CANN's own, which has been checked against the table
// of what each product has. The steps are not, since CANN's may be others.
class LibraryScope {
 public:
  LibraryScope() : core_(Core::Current()), outer_(std::exchange(core_.isInLibrary, true)) {}
  ~LibraryScope() { core_.isInLibrary = outer_; }
  LibraryScope(const LibraryScope&) = delete;

 private:
  Core& core_;
  bool outer_;
};

// Making one refuses a call that this product lacks.
class Call {
 public:
  Call(const Opcode& opcode, Site site, Level level = Level::kBasic)
      : Call(opcode.name, opcode.pipe, site, Kind::kWork, level) {
    record.rate = opcode.rate;
    dtypes_ = opcode.dtypes;
    auxiliaryDTypes_ = opcode.auxiliaryDTypes;
  }
  // For a call that has no dtypes to check, and runs at its pipe's plain rate.
  Call(const char* name, pipe_t pipe, Site site, Kind kind = Kind::kWork, Level level = Level::kBasic)
      : core(Core::Current()),
        record(core.Begin(name, pipe, site, kind)),
        product_(kProductOfCore[core.stream().chip.arch][core.kind().index]) {
    SelectForm(name, level);
  }

  // For a call whose forms differ between products. `form` is a name in `hardware/calls.py`.
  void SelectForm(const char* form, Level level = Level::kBasic) {
    row_ = core.isInLibrary ? kCalls : &CallFinder::Find(form, level);
    if (!row_->on[product_].Any()) RefuseForm();
  }
  // For a feature of a call that only some products have. The call's own row stays in force.
  void RequireForm(const char* form) {
    const CallSupport* const own = row_;
    SelectForm(form);
    row_ = own;
  }
  // Whether this product takes these dtypes in this call.
  bool Takes(Signature signature) const { return row_ == kCalls || row_->on[product_].Has(signature); }
  bool TakesInForm(const char* form, Signature signature) const {
    return CallFinder::Find(form, Level::kBasic).on[product_].Has(signature);
  }
  // The end of a refusal, which names the products that take these dtypes.
  std::string OnThisChip(Signature signature) const {
    return ascendtile::OnThisChip(*row_, product_, &signature);
  }

  // Whether this core does the work: false where a call is meant for the other kind of core.
  bool Serves(Space space) { return core.Serves(record, space); }

  // Raises a fault, with the call's name in front of the text.
  [[noreturn]] __attribute__((cold)) void Fail(ErrorKind fault, std::string text, std::string remedy = {});
  [[noreturn]] __attribute__((cold)) void Refuse(std::string text, std::string remedy = {}) {
    Fail(ErrorKind::kIllegal, std::move(text), std::move(remedy));
  }

  // Reports a call that the chip runs, but not in a way that the caller can have intended.
  __attribute__((cold)) void ReportHazard(ErrorKind kind, const char* topic, const std::string& text,
                                          const char* remedy, Severity severity = Severity::kUndefined);
  // Reports what Huawei's manual forbids.
  void ReportIllegal(Severity severity, const char* topic, const std::string& text, const char* remedy) {
    ReportHazard(ErrorKind::kIllegal, topic, text, remedy, severity);
  }
  // Reports the use of a register that still holds what an earlier kernel left in it.
  __attribute__((cold)) void ReportInherited(const char* what, const char* remedy);
  // Reports a destination whose own runs overlap, since the chip writes them in any order.
  void CheckRunsAreApart(const Access& dst, const char* remedy);

  void RequireRange(const char* parameter, int64_t value, int64_t low, int64_t high) {
    if (value < low || value > high) RefuseRange(parameter, value, low, high);
  }

  void RequireIn(const Operand& operand, std::initializer_list<Space> spaces) {
    if (std::find(spaces.begin(), spaces.end(), operand.space) == spaces.end())
      RefuseSpace(operand, *spaces.begin());
  }

  // The product must take these dtypes. `isEmulated` says whether the caller can compute with them.
  void RequireTypes(Signature signature, bool isEmulated = true) {
    if (!isEmulated || !Takes(signature)) RefuseTypes(signature);
  }
  void RequireType(const Operand& operand) { RequireTypes(operand.dtype, dtypes_.Has(operand.dtype)); }
  void RequireAuxiliaryType(const Operand& operand) { RequireType(operand, auxiliaryDTypes_); }
  // For an operand whose dtypes depend on another operand's.
  void RequireType(const Operand& operand, DTypes dtypes) {
    if (!dtypes.Has(operand.dtype)) RefuseType(operand.dtype);
  }

  [[noreturn]] __attribute__((cold)) void RefuseTypes(Signature signature);
  // For an operand that the table does not describe.
  [[noreturn]] void RefuseType(DType dtype);
  [[noreturn]] void RefuseOverlap() {
    Refuse("cannot write over its source", "give it a destination of its own");
  }
  [[noreturn]] void RefusePath(const Operand& dst, const Operand& src);

  // If `alignment` is 0, the alignment of the operand's memory applies.
  Access& Add(Mode mode, const Operand& operand, const Pattern& pattern, uint32_t alignment = 0) {
    if (!kCalls[0].on[product_].Has(operand.dtype)) RefuseTypes(operand.dtype);
    return core.Add(record, mode, operand, pattern, alignment ? alignment : AlignmentOf(operand.space));
  }
  // For an operand that may be in the memory of another core, as `Core::HolderOf` finds it.
  Access& Reach(Mode mode, const Operand& operand, const Pattern& pattern, int subBlock = 0) {
    const Core& holder = core.HolderOf(record, operand.space, subBlock);
    return core.AddIn(holder, record, mode, operand, pattern, AlignmentOf(operand.space));
  }
  Access& Reads(const Operand& operand, const Pattern& pattern) { return Add(Mode::kRead, operand, pattern); }
  Access& Writes(const Operand& operand, const Pattern& pattern) {
    return Add(Mode::kWrite, operand, pattern);
  }

  void Issue(uint64_t size, Instruction::Executor execute) {
    record.size = size;
    record.execute = execute;
    if (core.watchpoints.enabled) CheckWatches();
    core.Issue(record);
  }

  template <typename Params>
  void Issue(uint64_t size, Instruction::Executor execute, const Params& params) {
    record.SetParams(params);
    Issue(size, execute);
  }

  Core& core;
  Instruction record;

 private:
  static uint32_t AlignmentOf(Space space) {
    static constexpr uint16_t kAlignment[kSpaceCount] = {1, 32, 32, 512, 512, 64, 64, 128, 32, 32, 1};
    return kAlignment[int(space)];
  }
  // Faults if the record touches UB that `CheckLocalMemoryIA` is watching.
  void CheckWatches();
  [[noreturn]] void RefuseRange(const char* parameter, int64_t value, int64_t low, int64_t high);
  [[noreturn]] void RefuseSpace(const Operand& operand, Space wanted);
  [[noreturn]] __attribute__((cold)) void RefuseForm();

  uint8_t product_;
  const CallSupport* row_;
  DTypes dtypes_ = {}, auxiliaryDTypes_ = {};
};

inline Operand Advance(Operand operand, int64_t bytes) {
  operand.address += bytes;
  return operand;
}

inline Operand As(DType dtype, Operand operand) {
  operand.dtype = dtype;
  return operand;
}

// A scalar as the register of an instruction on `dtype` holds it.
uint64_t Encode(DType dtype, double value);

// Fills `bytes` bytes with copies of a `size`-byte value.
void FillWith(uint8_t* dst, size_t bytes, uint64_t value, uint32_t size);

// Calls `visit(to, from, bytes)` for each run of access 1 and the same run of access 0.
template <typename Visit>
void ForEachRunPair(const Instruction& instruction, Visit visit) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  const Axis* axes = src.pattern.axes;
  for (uint32_t k = 0; k < axes[2].count; ++k)
    for (uint32_t j = 0; j < axes[1].count; ++j)
      for (uint32_t i = 0; i < axes[0].count; ++i) visit(dst.At(i, j, k), src.At(i, j, k), src.pattern.run);
}

inline void DoNothing(const Instruction&) {}
// The executor of a plain copy: each run of access 1 goes to the same run of access 0.
void CopyRuns(const Instruction& instruction);

}  // namespace ascendtile
