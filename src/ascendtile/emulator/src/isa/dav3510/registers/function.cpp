#include "isa/dav3510/registers/operation.h"

namespace ascendtile::registers {
namespace {

// A longer function is checked in pieces, which bounds its memory.
constexpr size_t kMaxSteps = 1 << 18;

constexpr Loss kUnsetRegister{ErrorKind::kUninitialised, "uses",
                              " a register that this vector function has not set",
                              "give the register a value first, in the same function"};
constexpr Loss kNeverStored{ErrorKind::kUninitialised, "leaves",
                            " in its UnalignRegForStore, and nothing stores them",
                            "call StoreUnAlignPost after the last store of each run of bytes"};

// A bit for each `Dataflow::Kind` that a `MemType` stands for.
uint8_t KindsOf(MemType type) {
  constexpr uint8_t kLoad = 1 << Dataflow::kLoad, kStore = 1 << Dataflow::kStore;
  constexpr uint8_t kScalarLoad = 1 << Dataflow::kScalarLoad, kScalarStore = 1 << Dataflow::kScalarStore;
  constexpr uint8_t kKinds[] = {kStore,      kLoad,          kScalarStore,
                                kScalarLoad, kLoad | kStore, kScalarLoad | kScalarStore};
  return kKinds[int(type)];
}

bool IsBarrier(MemType earlier, MemType later) {
  const auto isAll = [](MemType type) { return type >= MemType::VEC_ALL; };
  const auto isScalar = [](MemType type) { return KindsOf(type) >> Dataflow::kScalarLoad != 0; };
  const auto loads = [](MemType type) { return type == MemType::VEC_LOAD || type == MemType::SCALAR_LOAD; };
  return isAll(earlier) == isAll(later) && !(isScalar(earlier) && isScalar(later)) &&
         !(loads(earlier) && loads(later));
}

}  // namespace

void Function::Enter(Site site) {
  if (core.function == this) return void(++depth_);
  site_ = site.file ? core.Attribute(site) : core.lastSite();
  core.Drain(PIPE_V, site_);
  core.function = this;
  depth_ = 1;
  ub = core.Memory(Space::kUb), capacity = core.Capacity(Space::kUb);
  isFollowed = core.executionObserver();
  isObserved_ = isFollowed || core.issueObserver() || core.stream().checks.randomSchedule;
  heldBack.clear(), squeezed.clear();
  if (isObserved_) StartFlow();
  first_ = base_;
  lastScalar_ = kConstant;
}

void Function::StartFlow() {
  base_ += flow.steps.size() + 1;
  flow.Clear();
}

void Function::Leave() {
  if (--depth_) return;
  for (HeldBack& held : heldBack) Drop(held);
  core.function = nullptr;
  if (isObserved_) IssueRecords();
}

void Function::Drop(HeldBack& held) {
  for (const uint32_t move : held.moves) flow.moves[move].loss = &kNeverStored;
  held = {};
}

// The records change nothing. They give the function its place among the core's other work.
void Function::IssueRecords() {
  for (const Dataflow::Line& line : flow.lines) {
    if (!line.Accesses() && !core.issueObserver()) continue;
    Instruction record = core.Begin(line.name, PIPE_V, line.site);
    record.part = FunctionPart::kLine;
    record.size = line.count;
    record.execute = DoNothing;
    record.SetParams(line.calls);
    const uint64_t begin = line.extent.begin;
    // A pointer has no tensor that could hold it in, even where a generated kernel's accesses are so held.
    Operand place{begin, begin, 0, Space::kUb, line.calls.dtype};
    if (core.stream().checkLocalTensors) place.bytes = line.extent.size();
    if (line.Accesses()) core.Add(record, line.mode(), place, {line.extent.size()}, 1);
    core.Issue(record);
  }
  Instruction end = core.Begin("a vector function", PIPE_V, flow.lines.empty() ? site_ : flow.lines[0].site);
  end.part = FunctionPart::kEnd;
  end.execute = DoNothing;
  end.SetParams(&flow);
  core.Issue(end);
}

void Function::Count(const Caller& caller, RegisterWork work, DType dtype) {
  if (flow.steps.size() > kMaxSteps) {
    IssueRecords();
    core.Drain(PIPE_V, site_);
    StartFlow();
    for (HeldBack& held : heldBack) held.moves.clear();
  }
  const Site site = core.Attribute(caller.site);
  const auto matches = [&](const Dataflow::Line& line) {
    return line.site == site && line.name == caller.name && line.calls.dtype == dtype &&
           line.calls.work == work;
  };
  uint16_t& recent =
      recentLines_[(site.line + uintptr_t(caller.name) + 64 * int(dtype)) % std::size(recentLines_)];
  line_ = recent;
  if (line_ >= flow.lines.size() || !matches(flow.lines[line_])) {
    recent = line_ = std::find_if(flow.lines.begin(), flow.lines.end(), matches) - flow.lines.begin();
    if (line_ == flow.lines.size()) flow.lines.push_back({site, caller.name, {work, dtype}});
  }
  ++flow.lines[line_].count;
}

Source Function::Add(Dataflow::Kind kind, std::initializer_list<Use> uses) {
  const auto isUnset = [&](const Use& use) { return use.source != kConstant && use.source < first_; };
  const Source unset =
      std::any_of(uses.begin(), uses.end(), isUnset) ? Undefined(ByteSet::All(), kUnsetRegister) : kUnset;
  const uint32_t index = flow.steps.size();
  Dataflow::Step step{kind, line_, uint32_t(flow.edges.size()), 0};
  for (const Use& use : uses) {
    const Source source = isUnset(use) ? unset : use.source;
    if (source - base_ - 1 >= index - 1) continue;
    flow.edges.push_back({uint32_t(source - base_), use.width, use.map, use.to, use.from});
    step.lastLoad = std::max(step.lastLoad, flow.steps[source - base_].lastLoad);
  }
  if (kind == Dataflow::kCompute && step.firstEdge == flow.edges.size()) return kConstant;
  if (kind == Dataflow::kLoad || kind == Dataflow::kScalarLoad) step.lastLoad = index;
  flow.steps.push_back(step);
  return base_ + index;
}

Source Function::AddMove(Dataflow::Kind kind, const Dataflow::Move& move, std::initializer_list<Use> uses) {
  const Source value = Add(kind, uses);
  flow.steps.back().move = flow.moves.size();
  flow.moves.push_back(move);
  return value;
}

Source Function::Undefined(const ByteSet& bytes, const Loss& loss) {
  Dataflow::Move move{bytes};
  move.loss = &loss;
  return AddMove(Dataflow::kUndefined, move);
}

bool Function::TakeAccess(Mode mode, uintptr_t pointer, uint64_t bytes, Site site) {
  const uint64_t address = pointer - uintptr_t(ub);
  if (address >= capacity || bytes > capacity - address) return false;
  const bool stores = Writes(mode);
  if (!stores) core.NeedResults();
  Begin({"a raw pointer", site}, stores ? RegisterWork::kScalarStore : RegisterWork::kScalarLoad, DType::kU8);
  Touch({int64_t(address), int64_t(address + bytes)});
  for (uint64_t done = 0; isFollowed && done < bytes; done += kRegisterBytes) {
    const Dataflow::Move move{ByteSet::Prefix(bytes - done), uint32_t(address + done)};
    const Source value =
        AddMove(stores ? Dataflow::kScalarStore : Dataflow::kScalarLoad, move, {{lastScalar_, 1, {}, {}}});
    if (!stores) lastScalar_ = value;
  }
  return true;
}

bool EnterFunction(Site site) {
  Core& core = Core::Current();
  if (!core.Has(PIPE_V)) return false;
  if (!core.registerUnit) core.registerUnit = std::make_unique<Function>(core);
  if (core.function && core.function != core.registerUnit.get())
    Call("a vector function", PIPE_V, site.file ? site : core.lastSite())
        .Refuse("cannot start within a SIMT function");
  static_cast<Function&>(*core.registerUnit).Enter(site);
  return true;
}

void LeaveFunction() { static_cast<Function&>(*Core::Current().registerUnit).Leave(); }

void Barrier(const Caller& caller, MemType earlier, MemType later) {
  Operation op(caller, RegisterWork::kBarrier, DType::kOther);
  if (!IsBarrier(earlier, later)) op.Refuse("has no barrier between these two kinds of access");
  Dataflow::Move move{};
  move.earlier = KindsOf(earlier), move.later = KindsOf(later);
  if (op.isFollowed()) op.function.AddMove(Dataflow::kBarrier, move);
}

void ClearSqueezed(const Caller& caller, bool inFunction) {
  if (inFunction) Operation(caller, RegisterWork::kMask, DType::kOther).function.squeezed.clear();
  RegistersOf(Core::Current()).squeezedBytes = 0;
}

int64_t ReadSqueezed(Site site) {
  Call call("GetSpr", PIPE_S, site);
  call.Issue(sizeof(int64_t), DoNothing);
  return RegistersOf(call.core).squeezedBytes;
}

}  // namespace ascendtile::registers
