// One core: its memories, registers and pipes, and the fibre that runs its scalar code.
#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <memory>
#include <utility>

#include "machine/auto_sync.h"
#include "machine/core_locals.h"
#include "machine/fibre.h"
#include "machine/mutexes.h"
#include "machine/observers.h"
#include "machine/random_scheduler.h"
#include "machine/report.h"
#include "machine/unit_flags.h"

namespace ascendtile {

class Launch;

// What the machine needs from an instruction set, whose registers it keeps without knowing them.
struct InstructionSet {
  // Constructs the registers, by `Core::RegistersAs`, as a kernel finds them at its start.
  void (*resetRegisters)(Core&);
  // Adds findings about what a kernel has left in them. It is called only if execution is observed.
  void (*checkRegistersAtEnd)(Core&);
};

// Ranges of UB that some pipes must not read or write.
struct Watchpoints {
  struct Range {
    uint32_t begin = 0, end = 0;
    uint8_t readers = 0, writers = 0;  // A bit for each pipe.
  };
  uint8_t enabled = 0;  // A bit for each range.
  Range ranges[4];
};

// Kernel code that runs on the vector unit, and not on the scalar pipe.
class RunningFunction {
 public:
  virtual ~RunningFunction() = default;
  // The code is about to load or store through a plain pointer. Returns false to leave the access to the
  // scalar pipe.
  virtual bool TakeAccess(Mode mode, uintptr_t address, uint64_t bytes, Site site) = 0;
};

class Core {
 public:
  enum class State : uint8_t { kReady, kWaiting, kPolling, kDone };

  // The chip's print buffer is finite too; this keeps a runaway loop from filling the host.
  static constexpr size_t kOutputLimit = 16 << 20;

  Core(const CoreKind& kind, const Chip& chip);

  // The core whose fibre this thread is running; null in host code.
  static Core* Running() { return running_; }
  static Core& Current() { return running_ ? *running_ : AbortOutsideKernel(); }

  void Start(Launch& launch, Block& block, CoreIdentity identity);
  // Lasts until the next `Start`.
  void SetIssueObserver(IssueObserver& observer);
  // Runs the core until it ends or must wait. Returns whether it made progress.
  bool Resume();
  // Lets other cores run. Call it on the core's own fibre.
  void Yield();
  State state() const { return state_; }
  // Whether it waits for a message, which is seldom the cause of a deadlock.
  bool IsIdleServer() const {
    return state_ == State::kWaiting && Has(PIPE_M) && awaited_->kind == Kind::kWaitCrossFlag &&
           IsMessageLine(awaited_->flag.id);
  }
  // Why the core cannot go on.
  Report DescribeStall() const;
  // What the kernel has printed.
  std::string TakeOutput() { return std::exchange(output_, {}); }
  // Whether a fault in an earlier block, or Ctrl-C, has made this core's work needless.
  bool IsCancelled() const { return identity_.block > lastLiveBlock_->load(std::memory_order_relaxed); }
  // Leaves the fibre for good. Safe in a signal handler.
  [[noreturn]] void Abandon(int signal = 0);

  // Begins a record, at the line that the user should be shown.
  Instruction Begin(const char* name, pipe_t pipe, Site site, Kind kind = Kind::kWork) {
    Instruction record(name, pipe, Attribute(site), kind);
    record.callerScope = pinned_.file ? callerScope_ : 0;
    record.isInOrder = pipe == PIPE_V && arch().ordersVectorWork;
    return record;
  }
  // Checks an operand's alignment and bounds, and adds it to the record.
  Access& Add(Instruction& instruction, Mode mode, const Operand& operand, const Pattern& pattern,
              uint32_t alignment, bool masked = false);
  // The same, for an operand in a memory of `holder`, which may be another core of the block.
  Access& AddIn(const Core& holder, Instruction& instruction, Mode mode, const Operand& operand,
                const Pattern& pattern, uint32_t alignment);
  // The core whose memory an instruction of this core reaches: this one if it has the memory, and otherwise
  // that of the other kind with this sub-block index. Raises a fault if the launch has no such core.
  const Core& HolderOf(const Instruction& instruction, Space space, int subBlock);
  // The core that keeps this one's SSBuf, and how much of it this one may use. The cores of a mixed kernel
  // share all of it, and others have a part each.
  std::pair<const Core&, uint32_t> Mailbox() const;
  // Runs the instruction now if its pipe is free, and otherwise queues it.
  void Issue(const Instruction& instruction);

  // Tells the issue observer of the library's own scalar work.
  void NoteChore(const char* name, Chore chore, Site site, uint16_t traits = 0) {
    if (issueObserver_) IssueChore(name, chore, site, traits);
  }
  // Passes the record of a `Loss` to the execution observer, in its pipe's order. It takes no time.
  void IssueLoss(const Instruction& record) { Dispatch(record); }
  // Gives the instruction its effect.
  void Apply(const Instruction& instruction);
  // Waits until the line of `wait`, or its twin from the other vector core, is set. Returns that line's id,
  // and leaves it set.
  int AwaitEitherLine(Instruction wait);
  // Only runs the instruction's executor, on data that may be garbage. Returns false in place of a fault.
  bool TryExecute(const Instruction& instruction);

  // Call this before reading a core's memory other than through a record. If the launch is skipping the
  // arithmetic, it stops the launch.
  void NeedResults();
  // The time since the launch began, if the issue observer keeps it.
  std::optional<int64_t> Nanoseconds() const { return issueObserver_ ? issueObserver_->Now() : std::nullopt; }

  // Lets other cores run until the pipe has done all that was issued to it. The chip's scalar pipe does not
  // wait here, so no observer is told.
  void Drain(pipe_t pipe, Site site);
  // Whether the launch leaves out all but the scalar work.
  bool skips() const { return skips_; }
  // Whether the pipe has done all that was issued to it, so that its results can be read now.
  bool IsIdle(pipe_t pipe);

  // Whether this core has the unit. In a mixed kernel, CANN turns a call for the other kind of core
  // into nothing, so an instruction must do nothing where this is false.
  bool Has(pipe_t pipe) const { return kind_.Has(pipe); }
  bool Has(Space space) const { return space == Space::kGm || memory_[int(space)]; }
  uint32_t Capacity(Space space) const { return stream_->chip.bytes[int(space)]; }
  // Where the host keeps an on-chip memory; null if this core lacks it.
  uint8_t* Memory(Space space) const { return memory_[int(space)]; }
  bool IsInLocal(uintptr_t address) const { return locals_.Holds(address); }
  bool IsOnStack(uintptr_t address) const { return fibre_.Holds(address); }
  // Like `Has`, but raises a fault if no core of the launch could do the work.
  bool Serves(const Instruction& instruction, Space space) {
    return Has(space) || RefuseIfAlone(instruction, space);
  }

  // Lets other cores run if this one keeps reading the same value from GM.
  void NoteGmRead(uint64_t address, uint64_t value, Site site);

  [[noreturn]] void Fail(ErrorKind fault, Remark cause, std::string remedy = {});
  // Adds a finding, with a note that names this core. `topic` must last as long as the launch.
  void AddFinding(const char* topic, Report report, Site other = {}) const;

  Site lastSite() const { return lastSite_; }
  Site Attribute(Site site) { return lastSite_ = pinned_.file ? pinned_ : site; }
  Site Pin(Site site);
  void Print(const std::string& text);
  std::string Label() const { return Name(identity_); }
  const Arch& arch() const { return ArchOf(stream_->chip); }
  const CoreKind& kind() const { return kind_; }
  const CoreIdentity& identity() const { return identity_; }
  const Stream& stream() const { return *stream_; }
  Launch& launch() const { return *launch_; }
  Block& block() const { return *block_; }
  // Each is null if the launch has none.
  ExecutionObserver* executionObserver() const { return executionObserver_; }
  IssueObserver* issueObserver() const { return issueObserver_; }

  // The registers of the launch's instruction set.
  template <typename Registers>
  Registers& RegistersAs() {
    static_assert(sizeof(Registers) <= sizeof(registers_) && std::is_trivially_destructible_v<Registers>);
    return *reinterpret_cast<Registers*>(registers_);
  }
  Mutexes& mutexes() { return mutexes_; }
  LaneMask& ValueOf(PipeRegister which) { return pipeRegisters_[int(which)]; }

  Watchpoints watchpoints;
  bool isInLibrary = false;             // Whether its calls are the steps of one of CANN's own.
  RunningFunction* function = nullptr;  // Set while a vector function runs.
  // What runs this core's functions on registers. The first of those makes it.
  std::unique_ptr<RunningFunction> registerUnit;
  std::unique_ptr<RunningFunction> threadUnit;  // The same, for SIMT functions.

 private:
  struct Queued {
    explicit Queued(const Instruction& instruction) : instruction(instruction) {}
    Instruction instruction;
    IssueNote note;
  };
  struct FlagCount {
    uint32_t sets, waits;
  };

  [[noreturn]] static Core& AbortOutsideKernel();
  static void Main();

  Access& Place(const Core& holder, Instruction& instruction, Mode mode, const Operand& operand,
                const Pattern& pattern, uint32_t alignment, bool masked);
  void CheckLocal(const Core& holder, const Instruction& instruction, Access& access, Span extent);
  void CheckGlobal(Instruction& instruction, Access& access, Span extent);
  void UseTailPadding(Instruction& instruction, const Access& access, Span extent, const Region& region);
  [[noreturn]] void FailOutside(const Instruction& instruction, const Access& access, Span extent,
                                uint64_t begin, uint64_t bytes, const std::string& name);
  bool RefuseIfAlone(const Instruction& instruction, Space space);

  void IssueChore(const char* name, Chore chore, Site site, uint16_t traits);
  void IssueBelowGap(const Instruction& instruction);
  void IssueSlowly(const Instruction& instruction);
  void AddImplicitSync(const Instruction& instruction);
  void Dispatch(const Instruction& instruction);
  bool IsBlocked(const Instruction& instruction) const;
  bool CanRun(int pipe) const {
    return !queues_[pipe].empty() && !IsBlocked(queues_[pipe].front().instruction);
  }
  FlagCount CountOf(Flag flag) const { return flags_[flag.source][flag.target][flag.id]; }
  void Execute(const Instruction& instruction, IssueNote* note);
  void RunQueued(int pipe, size_t position);
  void RunQueues();
  template <typename IsHeld>
  void WaitWhile(const Instruction& awaited, IsHeld isHeld);
  void Wait(const Instruction& instruction);
  void WaitForRoom(Site site);
  bool RunAtRandom();
  size_t Overtaker(const std::deque<Queued>& queue);
  void MaybePause();

  void WatchLoad(const Instruction& instruction);
  bool HasProgressed();
  const Instruction& RootOfStall() const;
  Remark DescribeWait(const Instruction& stuck) const;
  void DescribeUntaken(Flag wanted, std::vector<Remark>& remarks) const;

  void Pause(State state);
  void Finish();
  void StopIfCancelled() {
    if (IsCancelled()) Abandon();
  }

  static inline thread_local Core* running_ __attribute__((tls_model("initial-exec"))) = nullptr;

  Launch* launch_ = nullptr;
  Block* block_ = nullptr;
  const Stream* stream_ = nullptr;
  const std::atomic<int64_t>* lastLiveBlock_ = nullptr;
  CoreIdentity identity_{};
  State state_ = State::kDone;
  bool progressed_ = false;
  bool random_ = false, throwsFaults_ = false;
  bool plain_ = true;  // No observer is attached, and nothing reorders or redirects the instructions.
  IssueObserver* issueObserver_ = nullptr;
  ExecutionObserver* executionObserver_ = nullptr;
  bool skips_ = false;  // Only scalar work takes effect.
  int signal_ = 0;
  Site pinned_{}, lastSite_{};
  uint8_t callerScope_ = 0;

  const CoreKind& kind_;
  uint8_t* memory_[kSpaceCount] = {};
  alignas(std::max_align_t) unsigned char registers_[1280];
  LaneMask pipeRegisters_[kPipeRegisters];
  Pages storage_;
  Fibre fibre_;
  CoreLocals locals_;

  std::deque<Queued> queues_[kPipeCount];
  uint32_t queued_ = 0;
  FlagCount flags_[kPipeCount][kPipeCount][kFlagIds + 1];
  UnitFlags unitFlags_;
  Mutexes mutexes_;
  std::optional<AutoSync> autoSync_;  // Only on a core that has a vector pipe.
  RandomScheduler randomScheduler_;
  const Instruction* awaited_ = nullptr;
  std::string output_;

  struct {
    uint64_t address = 0, value = 0, fingerprint = 0, ubContents = 0;
    uint32_t repeats = 0, misses = 0;
  } poll_{};
};

}  // namespace ascendtile
