#include "checker/ordering.h"

namespace ascendtile {
namespace {

constexpr uint32_t kCounterLimit = 15;
// These bound the memory of an endless loop. The second counts grid clocks that the log of GM does not use.
constexpr size_t kRoundsKept = 1 << 10, kSpareGridClocks = 1 << 12;

bool IsScalar(Agent agent) { return kAgentTable.scalars >> agent & 1; }

}  // namespace

void GridOrdering::Arrive(const CoreKind& kind, int id, uint32_t round, const GridClock& known) {
  const std::lock_guard lock(mutex_);
  Rounds& rounds = rounds_[{kind.index, id}];
  const uint32_t at = rounds.PositionOf(round);
  if (rounds.known.size() == at) rounds.known.emplace_back();
  rounds.known[at] = rounds.known[at].Joined(known);
  if (rounds.known.size() > kRoundsKept) rounds.known.pop_front(), ++rounds.first;
}

GridClock GridOrdering::Round(const CoreKind& kind, int id, uint32_t round) {
  const std::lock_guard lock(mutex_);
  const Rounds& rounds = rounds_[{kind.index, id}];
  const uint32_t at = rounds.PositionOf(round);
  return at < rounds.known.size() ? rounds.known[at] : GridClock();
}

void Ordering::Start(int32_t block) {
  block_ = block;
  stamp_ = 0;
  std::fill_n(clocks_, kAgents, Clock{});
  std::fill_n(epochs_, kAgents, 0);
  std::fill_n(open_, kAgents, false);
  std::fill_n(serials_, kCoresPerBlock, 0);
  std::fill_n(latestGridClock_, kCoresPerBlock, 0);
  for (auto& table : flags_) {
    for (Sets& sets : table.values()) sets.clear();
  }
  counters_.clear();
  mutexes_.clear();
  units_.clear();
}

void Ordering::Issue(int core, pipe_t pipe, IssueClock& issued) {
  issued.serial = ++serials_[core];
  if (pipe == PIPE_S) return;
  const Agent scalar = AgentOf(core, PIPE_S);
  open_[scalar] = false;
  issued.issuer = clocks_[scalar];
}

Agent Ordering::Begin(int core, const Instruction& instruction, const IssueClock& issued) {
  const Agent agent = AgentOf(core, instruction.pipe);
  if (!IsScalar(agent)) clocks_[agent].Join(issued.issuer);
  return agent;
}

uint32_t Ordering::Open(Agent agent) {
  if (open_[agent]) return epochs_[agent];
  open_[agent] = true;
  ++epochs_[agent];
  if (IsScalar(agent)) clocks_[agent].at[agent] = epochs_[agent];
  return epochs_[agent];
}

Clock Ordering::Release(Agent agent) {
  open_[agent] = false;
  Clock clock = clocks_[agent];
  clock.at[IsScalar(agent) ? Clock::kScalarStores : agent] = epochs_[agent];
  return clock;
}

// Orders the agent after the work of `pipes` consecutive agents, starting with itself.
void Ordering::AwaitPipes(Agent agent, int pipes) {
  Clock clock = clocks_[agent];
  for (Agent other = agent + 1; other < agent + pipes; ++other) clock.Join(clocks_[other]);
  clocks_[agent] = clock;
  for (Agent other = agent; other < agent + pipes; ++other) {
    open_[other] = false;
    clocks_[agent].at[IsScalar(other) ? Clock::kScalarStores : other] = epochs_[other];
  }
}

void Ordering::Synchronise(Agent agent, const Instruction& instruction) {
  const int core = CoreIndex(agent);
  if (instruction.kind == Kind::kBarrier)
    return AwaitPipes(agent, instruction.pipe == PIPE_ALL ? AgentsOfCore(core) : 1);
  if (instruction.kind >= Kind::kLock) return UseMutex(agent, instruction);
  Sets& sets = flags_[core][instruction.flag];
  if (instruction.kind == Kind::kSetFlag) return sets.push_back(Release(agent));
  clocks_[agent].Join(sets.front());
  sets.pop_front();
}

// A lock does not wait for its own pipe's work.
void Ordering::UseMutex(Agent agent, const Instruction& instruction) {
  Unlocks& unlocks = mutexes_[CoreIndex(agent) * kMutexIds + instruction.flag.id];
  if (instruction.kind == Kind::kUnlock) {
    unlocks.clocks[instruction.pipe] = Release(agent);
    unlocks.pipes |= 1 << instruction.pipe;
    return;
  }
  for (uint32_t others = unlocks.pipes & ~(1 << instruction.pipe); others; others &= others - 1)
    clocks_[agent].Join(unlocks.clocks[__builtin_ctz(others)]);
}

void Ordering::AwaitScalarStores(int core) {
  const Agent scalar = AgentOf(core, PIPE_S);
  clocks_[scalar] = Release(scalar);
}

void Ordering::AwaitUnits(Agent agent, const Instruction& instruction) {
  const Units units = UnitsOf(instruction);
  for (size_t unit = 0; unit < units_.size(); ++unit) {
    if (units[unit]) clocks_[agent].Join(units_[unit]);
  }
}

void Ordering::FlipUnits(Agent agent, const Instruction& instruction) {
  const Units units = UnitsOf(instruction);
  const Clock clock = Release(agent);
  units_.resize(units.size());
  for (size_t unit = 0; unit < units.size(); ++unit) {
    if (units[unit]) units_[unit] = clock;
  }
}

// The sixteenth set fits in the counter only if it is ordered after the first wait, the seventeenth after the
// second, and so on.
bool Ordering::HasRoom(Counter& counter, const Clock& clock) {
  if (++counter.sets <= kCounterLimit) return true;
  if (counter.waits.empty()) {
    --counter.sets;
    return false;
  }
  const Wait wait = counter.waits.front();
  counter.waits.pop_front();
  return clock.at[wait.agent] >= wait.epoch;
}

bool Ordering::Deliver(int core, int id, const Signal& signal) {
  Counter& counter = CounterOf(core, id);
  counter.delivered.push_back(signal);
  return HasRoom(counter, signal.clock);
}

// The flag arrives once every core of the sender's kind has set it.
bool Ordering::DeliverPart(int core, int id, int sender, const Signal& signal) {
  const CoreKind& kind = shape_.KindOf(sender);
  if (shape_.Of(kind) == 1) return Deliver(core, id, signal);
  BoundedQueue<Signal>* const partial = CounterOf(core, id).partial;
  BoundedQueue<Signal>*const first = partial + CoreIndex(kind, 0), *const last = first + shape_.Of(kind);
  partial[sender].push_back(signal);
  if (std::any_of(first, last, [](const BoundedQueue<Signal>& sets) { return sets.empty(); })) return true;
  Signal all{};
  for (BoundedQueue<Signal>* sets = first; sets != last; ++sets) {
    all.clock.Join(sets->front().clock);
    all.gridClock = all.gridClock.Joined(sets->front().gridClock);
    sets->pop_front();
  }
  return Deliver(core, id, all);
}

bool Ordering::SetCrossFlag(Agent agent, Flag flag) {
  const int core = CoreIndex(agent);
  const Clock clock = Release(agent);
  const Signal signal{clock, GridClockOf(clock)};
  if (flag.mode == kAcrossGrid) {
    Counter& counter = CounterOf(core, flag.id);
    grid_.Arrive(shape_.KindOf(core), flag.id, counter.gridSets++, signal.gridClock.Joined({block_, clock}));
    return HasRoom(counter, clock);
  }
  const CoreKind& kind = shape_.KindOf(core);
  if (flag.mode == kOnLine) {
    const int receiver = CoreIndex(PartnerOf(kind), EndOfLine(flag.id, PartnerOf(kind)));
    if (IsPairFlag(flag.id)) return Deliver(receiver, flag.id, signal);
    CounterOf(receiver, flag.id).delivered.push_back(signal);
    return true;
  }
  if (flag.mode == kWithinKind && kind.perBlock == 1) return true;
  const CoreKind& receivers = flag.mode == kWithinKind ? kind : PartnerOf(kind);
  // A core that is the only one of its kind counts these sets even if the launch does not use it.
  const int count = receivers.perBlock == 1 ? 1 : shape_.Of(receivers);
  bool fits = true;
  for (int to = 0; to < count; ++to) fits &= DeliverPart(CoreIndex(receivers, to), flag.id, core, signal);
  return fits;
}

void Ordering::WaitCrossFlag(Agent agent, int id) {
  const int core = CoreIndex(agent);
  Counter& counter = CounterOf(core, id);
  open_[agent] = false;
  counter.waits.push_back({agent, Open(agent)});
  if (counter.delivered.empty())
    return Acquire(agent, grid_.Round(shape_.KindOf(core), id, counter.gridWaits++));
  Acquire(agent, counter.delivered.front().clock);
  Acquire(agent, counter.delivered.front().gridClock);
  counter.delivered.pop_front();
}

void Ordering::Acquire(Agent agent, const GridClock& known) {
  if (known == GridClock()) return;
  if (const Clock* own = known.Find(block_)) Acquire(agent, *own);
  uint32_t& latest = latestGridClock_[CoreIndex(agent)];
  GridClock joined = gridClocks_[latest].Joined(known);
  if (!(joined == gridClocks_[latest])) {
    if (latest < keptGridClocks_ + kSpareGridClocks) {
      latest = gridClocks_.size();
      gridClocks_.emplace_back();
    }
    gridClocks_[latest] = std::move(joined);
    stamp_ = grid_.NextStamp();
  }
  clocks_[agent].at[Clock::kGridClock] = latest;
}

}  // namespace ascendtile
