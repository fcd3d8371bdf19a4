#include "cann/host/settings.h"

#include <sched.h>

#include <cctype>
#include <cstdlib>
#include <cstring>

#include "cann/host/reporting.h"

extern "C" __attribute__((weak, visibility("hidden"))) const ascendtile::BuildRecord* ascendtile_build();

namespace ascendtile {
namespace {

std::string Lowered(const char* text) {
  std::string lowered;
  for (; text && *text; ++text) {
    if (!std::isspace(uint8_t(*text))) lowered += char(std::tolower(uint8_t(*text)));
  }
  return lowered;
}

[[noreturn]] void Refuse(const char* variable, const std::string& allowed) {
  Abort({ErrorKind::kConfig,
         {{}, Format("%s is '%s'", variable, std::getenv(variable))},
         {},
         "set it to " + allowed});
}

uint64_t Read(const variables::Number& variable) {
  const std::string text = Lowered(std::getenv(variable.name));
  if (text.empty()) return variable.unset;
  const bool isDecimal = text.size() < 20 && text.find_first_not_of("0123456789") == std::string::npos;
  const uint64_t value = std::strtoull(text.c_str(), nullptr, 10);
  if (isDecimal && variable.low <= value && value <= variable.high) return value;
  Refuse(variable.name, std::to_string(variable.low) + " to " + std::to_string(variable.high));
}

// The position of the variable's value among its words; `otherwise` if it is unset and has no default.
int Read(const variables::Choice& variable, int otherwise = 0) {
  std::string text = Lowered(std::getenv(variable.name)), known;
  if (text.empty()) text = variable.unset;
  if (text.empty()) return otherwise;
  for (const char* const& word : variable.words) {
    if (text == word) return &word - variable.words.begin();
    known += (known.empty() ? "one of " : ", ") + std::string(word);
  }
  Refuse(variable.name, known);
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
  if (!build)
    Abort({ErrorKind::kUnsupported, {{}, "only a program built by `ascendtile cc` can ask about the chip"}});
  const std::string wanted = Lowered(std::getenv(variables::kChip.name));
  if (wanted.empty()) return build->chips[0];
  std::string known;
  bool hasOneArch = true;
  for (const NamedChip* chip = build->chips; chip != build->chips + build->chipCount; ++chip) {
    if (std::strstr(chip->spellings, (" " + wanted + " ").c_str())) return *chip;
    known += (known.empty() ? "one of " : ", ") + std::string(chip->name);
    hasOneArch &= chip->chip.arch == build->chips[0].chip.arch;
  }
  if (hasOneArch) {
    Abort({ErrorKind::kConfig,
           {{},
            Format("%s is '%s', and this program was built for %s", variables::kChip.name,
                   std::getenv(variables::kChip.name), kArchs[build->chips[0].chip.arch].name)},
           {},
           "build it with that chip's --npu-soc, or set the variable to " + known});
  }
  Refuse(variables::kChip.name, known);
}

Stream StreamFromEnvironment(bool autoSync) {
  Stream stream{};
  stream.chip = CurrentChip().chip;
  stream.threads = Read(variables::kThreads);
  if (!stream.threads) stream.threads = CpuCount();
  stream.checks.level = CheckLevel(Read(variables::kCheck));
  stream.checks.autoSync = Read(variables::kCceAutoSync, autoSync);
  stream.checks.randomSchedule = Read(variables::kSchedule);
  stream.checks.numerics = Read(variables::kNumerics);
  stream.checks.seed = Read(variables::kSeed);
  stream.checks.pad = Read(variables::kPad);
  stream.timing.mode = TimingMode(Read(variables::kProfile));
  stream.timing.isWarm = Read(variables::kProfileWarm);
  stream.locatesDumps = true;
  return stream;
}

bool WantsTrace() { return Read(variables::kProfileTrace); }
bool WantsRecording() { return Read(variables::kProfileRecord); }

}  // namespace ascendtile
