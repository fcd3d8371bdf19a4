#include "checker/host.h"

#include <charconv>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <set>

namespace ascendtile {
namespace {

class Environment {
 public:
  // The position of the variable's value among the words.
  int Choice(const char* name, std::vector<std::string> words, int fallback) {
    const std::string value = Read(name);
    const auto found = std::find(words.begin(), words.end(), value);
    if (found != words.end()) return found - words.begin();
    std::string list;
    for (const std::string& word : words) list += (list.empty() ? "one of " : ", ") + word;
    if (!value.empty()) Refuse(name, value, list);
    return fallback;
  }

  uint64_t Number(const char* name, uint64_t limit) {
    const std::string value = Read(name);
    uint64_t number = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    if (value.empty() || (error == std::errc() && !*end && number <= limit)) return number;
    Refuse(name, value, "0 to " + std::to_string(limit));
    return 0;
  }

  std::optional<Report> problem;

 private:
  static std::string Read(const char* name) {
    std::string value = std::getenv(name) ? std::getenv(name) : "";
    value.erase(value.find_last_not_of(" \t") + 1).erase(0, value.find_first_not_of(" \t"));
    for (char& c : value) c = std::tolower(static_cast<unsigned char>(c));
    return value;
  }

  void Refuse(const char* name, const std::string& value, const std::string& allowed) {
    problem = {"config", {{}, Format("%s is '%s'", name, value.c_str())}, {}, "set it to " + allowed};
  }
};

std::string SourceLine(Site site) {
  std::ifstream file(site.file ? site.file : "");
  std::string line;
  for (int number = 0; number < site.line; ++number) {
    if (!std::getline(file, line)) return "";
  }
  return line;
}

// Whether the line has `ascendtile: allow[...]` with this kind among those in the brackets.
bool Allows(Site site, const std::string& kind) {
  std::string line = SourceLine(site);
  line.erase(std::remove_if(line.begin(), line.end(), [](char c) { return c == ' ' || c == '\t'; }), line.end());
  const std::string opening = "ascendtile:allow[";
  for (size_t at = 0; (at = line.find(opening, at)) != std::string::npos;) {
    at += opening.size();
    const size_t end = line.find(']', at);
    if (end != std::string::npos && ("," + line.substr(at, end - at) + ",").find("," + kind + ",") != std::string::npos)
      return true;
  }
  return false;
}

}  // namespace

std::optional<Report> ReadCheckSettings(CheckSettings& settings) {
  Environment environment;
  settings.level = CheckLevel(environment.Choice("ASCENDTILE_CHECK", {"off", "warn", "error"}, int(CheckLevel::kWarn)));
  settings.autoSync = environment.Choice("ASCENDTILE_CCE_AUTO_SYNC", {"off", "on"}, settings.autoSync);
  settings.randomSchedule = environment.Choice("ASCENDTILE_SCHEDULE", {"ordered", "random"}, 0);
  settings.pad = environment.Number("ASCENDTILE_PAD", 1 << 30);
  settings.seed = environment.Number("ASCENDTILE_SEED", UINT64_MAX);
  return environment.problem;
}

std::vector<Report> FindingsToShow(const Outcome& outcome) {
  static std::mutex mutex;
  static std::set<std::set<std::string>> shown;
  const std::lock_guard lock(mutex);
  std::vector<Report> reports;
  for (Report report : outcome.findings) {
    std::vector<Site> sites{report.cause.site};
    for (const Remark& note : report.notes) {
      if (note.site.file) sites.push_back(note.site);
    }
    std::set<std::string> key{report.kind, report.parties.empty() ? report.remedy : ""};
    for (const Site site : sites) key.insert(Format("%s:%d", site.file ? site.file : "", site.line));
    if (!shown.insert(key).second) continue;
    if (std::any_of(sites.begin(), sites.end(), [&](Site site) { return Allows(site, report.kind); })) continue;
    if (report.count > 1) report.notes.push_back({{}, "seen " + Times(report.count)});
    reports.push_back(std::move(report));
  }
  return reports;
}

}  // namespace ascendtile
