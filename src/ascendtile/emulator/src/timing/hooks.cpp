// The parts of `Launch` and `Core` that only a timed launch uses.
#include "machine/launch.h"
#include "timing/skipper.h"
#include "timing/timer.h"

namespace ascendtile {

Outcome Launch::RunTimed() {
  Timer timer(*this);
  std::optional<Skipper> skipper;
  std::optional<Undo> undo;
  timer_ = &timer;
  if (stream_.timing.mode == TimingMode::kSkip) skipper_ = &skipper.emplace(stream_);
  if (stream_.timing.mode == TimingMode::kUndo) undo_ = &undo.emplace(stream_);
  Outcome outcome = Run();
  outcome.timing = timer.Conclude();
  if (!outcome.timing.empty()) outcome.timingSummary = timer.Summarise();
  return outcome;
}

// Leaves what the timer could not finish to `Schedule`.
void Launch::ScheduleByTime(Blocks& resident) {
  Blocks spare;
  for (;;) {
    while (Admit(resident, spare)) timer_->Start(*resident.back());
    Block* const ended = resident.empty() ? nullptr : timer_->RunUntilBlockEnds();
    if (!ended) return;
    Retire(*ended);
    const auto at =
        std::find_if(resident.begin(), resident.end(), [&](auto& it) { return it.get() == ended; });
    spare.push_back(std::move(*at));
    resident.erase(at);
  }
}

void Core::SetTimer(CoreTimer* timer) {
  timer_ = timer;
  plain_ = false;
}

void Core::Time(const Instruction& instruction) {
  if (skips_ && !launch_->skipper()->Admit(*this, instruction)) NeedResults();
  if (Undo* undo = launch_->undo()) undo->Admit(instruction);
  if (timer_) timer_->Issue(instruction);
}

void Core::Yield() {
  progressed_ = true;
  Pause(State::kReady);
}

void Core::NeedResults() {
  if (!skips_) return;
  launch_->GiveUpSkipping();
  Abandon();
}

std::optional<int64_t> Core::ModelledNanoseconds() const {
  if (!timer_) return std::nullopt;
  return timer_->now().time() * 1000 / stream_->chip.megahertz;
}

Outcome RunLaunch(Stream stream, Launch::Shape shape, int32_t blocks, const Launch::Kernel& kernel) {
  if (stream.timing.mode == TimingMode::kOff) return Launch(stream, shape, blocks, kernel).Run();
  stream.threads = 1;
  stream.checks.randomSchedule = false;
  if (stream.timing.mode == TimingMode::kSkip) {
    stream.checks.level = CheckLevel::kOff;
    Outcome outcome = Launch(stream, shape, blocks, kernel).RunTimed();
    if (!outcome.neededResults) return outcome;
    stream.timing.mode = TimingMode::kUndo;
  }
  return Launch(stream, shape, blocks, kernel).RunTimed();
}

}  // namespace ascendtile
