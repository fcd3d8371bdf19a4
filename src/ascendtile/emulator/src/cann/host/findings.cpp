// What a whole program does with the checker's findings. `device/checking.py` does the same for Python.
#include <fcntl.h>
#include <regex.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <set>
#include <utility>

#include "cann/host/reporting.h"
#include "text/json.h"

namespace ascendtile {
namespace {

// Appends a line to the file that `device/finding_log.py` describes.
bool Log(const char* field, const Json& value, bool isLaunch = true) {
  const char* path = std::getenv(variables::kFindingLog.name);
  const int file = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (file < 0) return false;
  const std::string line =
      Json::Object({{"version", 1}, {"launches", int(isLaunch)}, {field, value}}).text() + "\n";
  const bool written = write(file, line.data(), line.size()) == ssize_t(line.size());
  close(file);
  return written;
}

std::vector<Site> LinesOf(const Report& report) {
  std::vector<Site> sites;
  if (report.cause.site.file) sites.push_back(report.cause.site);
  for (const Remark& note : report.notes) {
    if (note.site.file) sites.push_back(note.site);
  }
  return sites;
}

regex_t Compile(const char* pattern, int flags = 0) {
  regex_t compiled;
  regcomp(&compiled, pattern, REG_EXTENDED | flags);
  return compiled;
}

// The words in the brackets of each `ascendtile: allow[...]` on the line.
std::set<std::string> AllowedKinds(Site site) {
  static const regex_t comment = Compile(kAllowComment);
  const std::string line = SourceLine(site);
  std::set<std::string> kinds;
  regmatch_t found[2];
  for (const char* rest = line.c_str(); !regexec(&comment, rest, 2, found, 0); rest += found[0].rm_eo) {
    std::string word;
    for (const char c : std::string(rest + found[1].rm_so, rest + found[1].rm_eo) + ",") {
      if (c == ',') {
        kinds.insert(std::exchange(word, {}));
      } else if (!std::isspace(uint8_t(c))) {
        word += c;
      }
    }
  }
  return kinds;
}

// Whether the line has a comment that was meant to allow something, but is malformed or names no finding.
bool IsMisspelt(Site site) {
  static const regex_t attempt = Compile(kMeantToAllow, REG_ICASE);
  std::set<std::string> kinds = AllowedKinds(site);
  if (kinds.empty()) return !regexec(&attempt, SourceLine(site).c_str(), 0, nullptr, 0);
  for (const ErrorKind kind : kAllowableKinds) kinds.erase(Name(kind));
  return !kinds.empty();
}

bool IsAllowed(const Report& report) {
  const std::vector<Site> sites = LinesOf(report);
  return std::any_of(sites.begin(), sites.end(),
                     [&](Site site) { return AllowedKinds(site).count(Name(report.kind)); });
}

bool IsNew(const Report& report) {
  static std::mutex mutex;
  static std::set<std::set<std::string>> shown;
  std::set<std::string> key{Name(report.kind) + (" " + report.topic)};
  for (const Site site : LinesOf(report)) key.insert(Format("%s:%d", site.file, site.line));
  const std::lock_guard lock(mutex);
  return shown.insert(key).second;
}

// Adds the notes that Python adds to what it reads from the log.
Report Annotated(Report report) {
  std::set<int> lines;
  for (const Site site : LinesOf(report)) {
    if (!IsMisspelt(site) || !lines.insert(site.line).second) continue;
    report.notes.push_back(
        {{},
         Format("the comment on line %d allows nothing here; write `ascendtile: allow[%s]`", site.line,
                Name(report.kind))});
  }
  if (report.count > 1) report.notes.push_back({{}, "seen " + Times(report.count)});
  return report;
}

}  // namespace

void ShowFindings(const std::vector<Report>& findings, CheckLevel level, bool isLaunch) {
  if (Log("reports", ToJson(findings), isLaunch)) return;

  const Report* raised = nullptr;
  for (const Report& report : findings) {
    if (!raised && Raises(level, report.severity) && !IsAllowed(report)) {
      raised = &report;
    } else if (IsNew(report) && !IsAllowed(report)) {
      Warn(Annotated(report));
    }
  }
  if (raised) Raise(Annotated(*raised));
}

bool LogFault(const Report& fault) { return Log("fault", ToJson(fault)); }

}  // namespace ascendtile
