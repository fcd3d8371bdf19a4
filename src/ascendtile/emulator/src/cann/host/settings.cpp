#include "cann/host/settings.h"

#include <sched.h>

#include <cctype>
#include <cstdlib>

#include "cann/host/reporting.h"

extern "C" __attribute__((weak, visibility("hidden"))) const ascendtile::BuildRecord* ascendtile_build();

namespace ascendtile {
namespace {

constexpr uint64_t kMaxThreads = 1024, kMaxPad = 1 << 30;

std::string Lowered(const char* text) {
  std::string lowered;
  for (; text && *text; ++text) {
    if (!std::isspace(uint8_t(*text))) lowered += char(std::tolower(uint8_t(*text)));
  }
  return lowered;
}

[[noreturn]] void Refuse(const char* variable, const std::string& allowed) {
  Abort({"config", {{}, Format("%s is '%s'", variable, std::getenv(variable))}, {}, "set it to " + allowed});
}

uint64_t Number(const char* variable, uint64_t low, uint64_t high, uint64_t otherwise) {
  const std::string text = Lowered(std::getenv(variable));
  if (text.empty()) return otherwise;
  const bool isDecimal = text.size() < 20 && text.find_first_not_of("0123456789") == std::string::npos;
  const uint64_t value = std::strtoull(text.c_str(), nullptr, 10);
  if (isDecimal && low <= value && value <= high) return value;
  Refuse(variable, std::to_string(low) + " to " + std::to_string(high));
}

// The position of the variable's value among the words.
int Choice(const char* variable, std::initializer_list<const char*> words, int otherwise) {
  const std::string text = Lowered(std::getenv(variable));
  if (text.empty()) return otherwise;
  std::string known;
  for (const char* const& word : words) {
    if (text == word) return &word - words.begin();
    known += (known.empty() ? "one of " : ", ") + std::string(word);
  }
  Refuse(variable, known);
}

uint64_t CpuCount() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof(cpus), &cpus) ? 1 : CPU_COUNT(&cpus);
}

}  // namespace

const BuildRecord* ThisBuild() { return ascendtile_build ? ascendtile_build() : nullptr; }

uintptr_t EndOfRuntime() { return uintptr_t(ascendtile_build); }

const NamedChip& CurrentChip() {
  const BuildRecord* build = ThisBuild();
  if (!build) Abort({"unsupported", {{}, "only a program built by `ascendtile cc` can ask about the chip"}});
  const std::string wanted = Lowered(std::getenv("ASCENDTILE_CHIP"));
  if (wanted.empty()) return build->chips[0];
  std::string known;
  for (const NamedChip* chip = build->chips; chip != build->chips + build->chipCount; ++chip) {
    const std::string name = Lowered(chip->name);
    if (name == wanted || name == "ascend" + wanted || Lowered(chip->platform) == wanted) return *chip;
    known += (known.empty() ? "one of " : ", ") + std::string(chip->name);
  }
  Refuse("ASCENDTILE_CHIP", known);
}

Stream StreamFromEnvironment(bool autoSync) {
  Stream stream{};
  stream.chip = CurrentChip().chip;
  stream.threads = Number("ASCENDTILE_THREADS", 1, kMaxThreads, CpuCount());
  stream.checks.level = CheckLevel(
      Choice("ASCENDTILE_CHECK", {"off", "warn", "undefined", "error"}, int(CheckLevel::kUndefined)));
  stream.checks.autoSync = Choice("ASCENDTILE_CCE_AUTO_SYNC", {"off", "on"}, autoSync);
  stream.checks.randomSchedule = Choice("ASCENDTILE_SCHEDULE", {"ordered", "random"}, 0);
  stream.checks.seed = Number("ASCENDTILE_SEED", 0, INT64_MAX, 0);
  stream.checks.pad = Number("ASCENDTILE_PAD", 0, kMaxPad, 0);
  stream.timing.mode = TimingMode(Choice("ASCENDTILE_PROFILE", {"0", "1", "fast"}, 0));
  return stream;
}

bool WantsTrace() { return Choice("ASCENDTILE_PROFILE_TRACE", {"0", "1"}, 0); }

}  // namespace ascendtile
