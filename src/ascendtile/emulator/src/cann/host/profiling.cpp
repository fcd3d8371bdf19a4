#include "cann/host/profiling.h"

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <mutex>

#include "cann/host/reporting.h"
#include "cann/host/settings.h"
#include "text/json.h"

namespace ascendtile {
namespace {

void SayResultsAreNotReal() {
  std::fputs("ascendtile: The results are not real: a fast profile (--fast) leaves them not computed.\n",
             stderr);
}

}  // namespace

// `profile/store.py` names its files in the same way, so that their order is that of the launches.
ProgramProfile::ProgramProfile(Stream& stream, const char* folder, bool traces, bool records) {
  static std::once_flag said;
  if (stream.timing.mode == TimingMode::kSkip) std::call_once(said, SayResultsAreNotReal);
  if (stream.timing.mode == TimingMode::kOff || !folder || !*folder) return;
  std::error_code ignored;  // It shows when the record is written.
  std::filesystem::create_directories(folder, ignored);
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  stem_ = Format("%s/launch-%020lld-%d", folder,
                 static_cast<long long>(std::chrono::nanoseconds(now).count()), int(getpid()));
  tracePath_ = stem_ + ".events";
  if (traces) stream.timing.tracePath = tracePath_.c_str();
  recordingPath_ = stem_ + ".recording";
  if (records) stream.timing.recordingPath = recordingPath_.c_str();
}

void ProgramProfile::Publish(const Outcome& outcome, Site site) const {
  if (outcome.timing.empty()) return;
  const char* chip = CurrentChip().name;
  if (stem_.empty()) {
    std::fflush(stdout);
    std::fprintf(stderr, "%s:%d: %s for %s: %s", site.file ? site.file : "", site.line,
                 CurrentChip().chip.hasTimes ? "predicted" : "counted", chip, outcome.timingSummary.c_str());
    return;
  }
  const std::string path = stem_ + ".json",
                    text = "{\"chip\":" + Quote(chip) + "," + outcome.timing.substr(1);
  std::FILE* file = std::fopen(path.c_str(), "w");
  const bool written = file && std::fputs(text.c_str(), file) >= 0;
  if (file && !std::fclose(file) && written) return;
  Abort({ErrorKind::kConfig,
         {{}, Format("cannot write %s: %s", path.c_str(), std::strerror(errno))},
         {},
         "set ASCENDTILE_PROFILE_DIR to a folder that can be written"});
}

}  // namespace ascendtile
