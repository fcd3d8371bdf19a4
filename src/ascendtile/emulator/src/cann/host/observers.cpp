#include "cann/host/observers.h"

#include "checker/footprints.h"
#include "timing/timer.h"

namespace ascendtile {
namespace {

Outcome RunOnce(const Stream& stream, const Launch::Kernel& kernel, bool wantsFootprint) {
  Launch launch(stream, kernel);
  Observers observers;
  std::optional<LaunchChecker> checker;
  if (stream.checks.level != CheckLevel::kOff) {
    checker.emplace(stream, kernel.shape);
    observers.makeExecutionObserver = [&](Findings& findings) -> ExecutionObserver& {
      return checker->AddBlockChecker(findings);
    };
  }
  std::unique_ptr<Timer> timer;
  if (stream.timing.mode != TimingMode::kOff) timer = std::make_unique<Timer>(launch);
  observers.scheduler = timer.get();

  Outcome outcome = launch.Run(std::move(observers));
  if (!outcome.interrupted) {
    outcome.findings = checker ? checker->Conclude(launch.TakeFindings()) : launch.TakeFindings().Take();
    if (checker && wantsFootprint) outcome.footprint = FootprintOf(*checker);
  }
  if (timer) timer->Conclude(outcome);
  return outcome;
}

}  // namespace

Outcome RunObserved(Stream stream, const Launch::Kernel& kernel, bool wantsFootprint) {
  if (stream.timing.mode != TimingMode::kOff) {
    stream.threads = 1;
    stream.checks.randomSchedule = false;
  }
  if (stream.timing.mode == TimingMode::kSkip) {
    stream.checks.level = CheckLevel::kOff;
    Outcome outcome = RunOnce(stream, kernel, wantsFootprint);
    if (!outcome.neededResults) return outcome;
    stream.timing.mode = TimingMode::kUndo;
  }
  return RunOnce(stream, kernel, wantsFootprint);
}

}  // namespace ascendtile
