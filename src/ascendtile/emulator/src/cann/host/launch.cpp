// Starts a kernel: for Python on the stream that it made, and for a program on one made here.
#include <cstring>

#include "cann/host/memory.h"
#include "cann/host/profiling.h"
#include "cann/host/python.h"
#include "cann/host/reporting.h"
#include "cann/host/settings.h"
#include "cann/host/streams.h"
#include "checker/checker.h"
#include "instructions/support.h"
#include "isa/basic/framework/tiling.h"
#include "isa/basic/registers.h"
#include "machine/escape.h"
#include "machine/launch.h"
#include "text/json.h"
#include "tikicpulib.h"
#include "timing/counter.h"
#include "timing/timer.h"
#include "values/watcher.h"

namespace ascendtile {
namespace {

// The cores of a block, if the architecture has kernels of this type.
std::optional<BlockShape> ShapeOf(KernelMetaType type, const Arch& arch) {
  constexpr int kSeparate[][kCoreKindCount] = {{0, 1}, {1, 0}, {0, 1}, {1, 0}, {1, 1}, {1, 2}};
  if (arch.IsUnified()) {
    // Sources that serve several chips declare the types of separate cores, which mean nothing here.
    const bool isKnown =
        type <= KERNEL_TYPE_AICORE || (type == KERNEL_TYPE_MIX_VECTOR_CORE && arch.kinds[1].perBlock);
    return isKnown ? std::optional(BlockShape{&arch, {1, 0}}) : std::nullopt;
  }
  if (type >= std::size(kSeparate)) return std::nullopt;
  return BlockShape{&arch, {kSeparate[type][0], kSeparate[type][1]}};
}

// The AI Cores take the first blocks: one each, or their share of a grid that exceeds the chip.
int32_t BlocksOnVectorCores(KernelMetaType type, int64_t blocks, const Chip& chip) {
  if (type != KERNEL_TYPE_MIX_VECTOR_CORE || blocks <= chip.cubeCores) return 0;
  const int64_t share = CeilDiv(blocks * chip.cubeCores, chip.cubeCores + chip.vectorCores);
  return blocks - std::max<int64_t>(share, chip.cubeCores);
}

thread_local KernelTraits described;
std::atomic<KernelMetaType> chosenType = KERNEL_TYPE_MAX;

KernelTraits Enquire(const KernelCall& call) {
  described = {KERNEL_TYPE_AIV_ONLY, false, true, false, ""};
  // The CPU debugger also runs plain functions, which do not describe themselves. Those stop at their first
  // device call.
  std::jmp_buf escape;
  escapeFromDeviceCall = call.stream == kWaitedFor ? &escape : nullptr;
  if (!setjmp(escape)) call.body(call.context);
  escapeFromDeviceCall = nullptr;
  KernelTraits traits = described;
  if (!traits.declared && chosenType != KERNEL_TYPE_MAX) traits.type = chosenType;
  return traits;
}

Outcome Refusal(const KernelCall& call, std::string cause) {
  Outcome outcome;
  outcome.fault = Report{ErrorKind::kIllegal, {call.site, std::move(cause)}};
  return outcome;
}

void RunBodyOfThisCore(void* context) {
  const KernelCall& call = *static_cast<const KernelCall*>(context);
  (call.cubeBody && Core::Current().Has(PIPE_M) ? call.cubeBody : call.body)(call.context);
}

// Where the runtime is linked into the same image, it comes first, and the build's record marks its end.
AddressRange CodeOf(const KernelCall& call) {
  AddressRange code = ImageOf(uintptr_t(call.body));
  if (code.Holds(EndOfRuntime())) code.begin = EndOfRuntime();
  return code;
}

// Gives the launch the observers that its stream asks for: the checker, a watcher of values, and the
// timing model.
Outcome RunOnce(const Stream& stream, const Launch::Kernel& kernel) {
  Launch launch(stream, kernel);
  Observers observers;
  std::optional<LaunchChecker> checker;
  std::optional<LaunchWatcher> watcher;
  const bool isChecked = stream.checks.level != CheckLevel::kOff;
  if (isChecked || stream.probeCount) {
    checker.emplace(stream, kernel.shape);
    if (stream.checks.numerics || stream.probeCount) watcher.emplace(stream);
    observers.makeExecutionObserver = [&](Findings& findings) -> ExecutionObserver& {
      ExecutionObserver& observer = checker->AddBlockChecker(findings);
      return watcher ? watcher->AddBlockWatcher(observer) : observer;
    };
  }
  std::unique_ptr<Timer> timer;
  std::unique_ptr<Counter> counter;
  if (stream.timing.mode != TimingMode::kOff) {
    if (stream.chip.hasTimes) {
      observers.scheduler = (timer = std::make_unique<Timer>(launch)).get();
    } else {
      observers.scheduler = (counter = std::make_unique<Counter>(launch)).get();
    }
  }

  Outcome outcome = launch.Run(std::move(observers));
  if (!outcome.interrupted) {
    outcome.findings = checker ? checker->Conclude(launch.TakeFindings()) : launch.TakeFindings().Take();
    if (checker && IsProgram()) outcome.footprint = checker->MakeFootprint();
    if (checker && !isChecked) outcome.findings.clear();
    if (watcher && !outcome.fault) {
      for (Report& report : watcher->Conclude(kernel.site)) outcome.findings.push_back(std::move(report));
    }
  }
  if (timer) timer->Conclude(outcome);
  if (counter) counter->Conclude(outcome);
  return outcome;
}

Outcome RunObserved(Stream stream, const Launch::Kernel& kernel);

// A rehearsal, which changes nothing in GM, fills L2 for the launch.
Outcome RunWarm(Stream stream, const Launch::Kernel& kernel) {
  std::vector<uint64_t> lines(kL2FirstLine + stream.chip.costs.l2Bytes / kLineBytes);
  lines[kL2Room] = lines.size() - kL2FirstLine;
  stream.timing.l2Lines = lines.data();
  Stream rehearsal = stream;
  rehearsal.timing = {TimingMode::kSkip, nullptr, nullptr, lines.data(), true};
  const Outcome outcome = RunObserved(rehearsal, kernel);
  return outcome.interrupted ? outcome : RunObserved(stream, kernel);
}

Outcome RunObserved(Stream stream, const Launch::Kernel& kernel) {
  if (stream.timing.mode != TimingMode::kOff) {
    if (stream.chip.hasTimes && stream.timing.isWarm && !stream.timing.l2Lines)
      return RunWarm(stream, kernel);
    stream.threads = 1;
    stream.checks.randomSchedule = false;
  }
  if (stream.timing.mode == TimingMode::kSkip) {
    stream.checks.level = CheckLevel::kOff;
    stream.probeCount = 0;
    Outcome outcome = RunOnce(stream, kernel);
    if (!outcome.neededResults) return outcome;
    stream.timing.mode = TimingMode::kUndo;
  }
  return RunOnce(stream, kernel);
}

// The stream's regions, and then the kernel's `__gm__` variables. Several files may list the same variable.
std::vector<Region> RegionsOf(const Stream& stream, const KernelCall& call) {
  std::vector<Region> regions(stream.regions, stream.regions + stream.regionCount);
  for (const GmVariable& it : call.gmVariables) {
    const auto isSame = [&](const Region& region) { return region.begin == it.address; };
    if (std::none_of(regions.begin(), regions.end(), isSame))
      regions.push_back(
          {it.address, it.bytes, it.name, bool(it.isWritable), Contents::kGiven, nullptr, nullptr, 0, 0});
  }
  return regions;
}

Outcome Run(Stream stream, const KernelCall& call, const KernelTraits& traits) {
  stream.chip.bytes[int(Space::kUb)] += call.releasedUbBytes;
  if (call.blocks < 1 || call.blocks > kMaxBlocks) {
    return Refusal(call, Format("a launch has 1 to %d blocks, not %lld", int(kMaxBlocks),
                                static_cast<long long>(call.blocks)));
  }
  const Arch& arch = ArchOf(stream.chip);
  if (call.arch != arch.number)
    return Refusal(call,
                   Format("this kernel was built for dav-%d, and the chip is a %s", call.arch, arch.name));
  const std::optional<BlockShape> shape = ShapeOf(traits.type, arch);
  if (!shape) return Refusal(call, Format("this kernel's type is not one that %s has", arch.name));
  if (traits.perCore && shape->FirstKind().Has(PIPE_M) && !call.cubeBody) {
    return Refusal(call,
                   "this kernel is built once for each kind of core, so the file that launches it "
                   "must be given to the same `ascendtile cc` command");
  }
  CallFinder::Forget();
  std::vector<Region> regions = RegionsOf(stream, call);
  stream.regions = regions.data();
  stream.regionCount = regions.size();
  return RunObserved(stream, {RunBodyOfThisCore, const_cast<KernelCall*>(&call), call.site, CodeOf(call),
                              *shape, int32_t(call.blocks), kBasicSet, FailIfDangling, call.locals,
                              BlocksOnVectorCores(traits.type, call.blocks, stream.chip)});
}

void RunForPython(const KernelCall& call, const KernelTraits& traits) {
  Stream& stream = *static_cast<Stream*>(call.stream);
  const Outcome outcome = Run(stream, call, traits);
  if (!outcome.IsEmpty()) stream.outcome = strdup(ToJson(outcome).text().c_str());
}

// The program's own stream is never read: it may be null, or another runtime's.
void RunForProgram(const KernelCall& call, const KernelTraits& traits) {
  if (python::IsRaising() || HasDeviceFailed()) return;
  const std::vector<HostRange> memory = GlobalMemory(call, traits.parameters);
  std::vector<Region> regions;
  for (const HostRange& range : memory) {
    regions.push_back({range.begin, range.bytes, range.name.c_str(), range.writable,
                       range.written ? Contents::kAllocated : Contents::kGiven,
                       range.written ? range.written->words() : nullptr, nullptr, 0, range.slack});
  }
  Stream stream = StreamFromEnvironment(traits.autoSync);
  stream.stopOnInterrupt = python::HandlesInterrupt();
  stream.regions = regions.data();
  stream.regionCount = regions.size();
  const ProgramProfile profile(stream, std::getenv(variables::kProfileDir.name), WantsTrace(),
                               WantsRecording());
  Outcome outcome = Run(stream, call, traits);
  if (outcome.interrupted) return python::Interrupt();
  KeepUntilFetched(outcome.findings, stream.checks.level);
  if (stream.checks.level == CheckLevel::kOff || stream.timing.mode == TimingMode::kSkip) ForgetUnwritten();
  profile.Publish(outcome, call.site);
  // A race between streams comes first, since it may be the cause of the rest.
  streams::Submit(call.stream, "a kernel", call.site, outcome.footprint);
  Publish(outcome, stream.checks.level);
}

}  // namespace

bool Describe(const KernelTraits& traits) {
  if (Core::Running()) return false;
  described = traits;
  return true;
}

void StartKernel(const KernelCall& call) {
  if (Core* core = Core::Running())
    core->Fail(ErrorKind::kIllegal, {call.site, "only the host can launch a kernel"});
  (ThisBuild() ? RunForProgram : RunForPython)(call, Enquire(call));
}

}  // namespace ascendtile

void AscendC::SetKernelMode(KernelMode mode) {
  constexpr KernelMetaType kTypes[] = {KERNEL_TYPE_MIX_AIC_1_2, KERNEL_TYPE_AIC_ONLY, KERNEL_TYPE_AIV_ONLY,
                                       KERNEL_TYPE_MIX_AIC_1_1};
  ascendtile::chosenType = kTypes[int(mode)];
}
