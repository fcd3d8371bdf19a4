#include "cann/host/findings.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <set>

#include "cann/host/reporting.h"
#include "text/json.h"

namespace ascendtile {
namespace {

// Appends a line to the file that `runtime/finding_log.py` describes.
bool Log(const char* field, const Json& value, bool isLaunch = true) {
  const char* path = std::getenv("ASCENDTILE_FINDING_LOG");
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

std::string WithoutBlanks(std::string text) {
  text.erase(std::remove_if(text.begin(), text.end(), [](char c) { return c == ' ' || c == '\t'; }),
             text.end());
  return text;
}

// The words in the brackets of each `ascendtile: allow[...]` on the line.
std::set<std::string> AllowedKinds(Site site) {
  const std::string line = WithoutBlanks(SourceLine(site)), opening = "ascendtile:allow[";
  std::set<std::string> kinds;
  for (size_t at = 0; (at = line.find(opening, at)) != std::string::npos;) {
    at += opening.size();
    const size_t end = line.find(']', at);
    while (end != std::string::npos && at <= end) {
      const size_t stop = line.find_first_of(",]", at);
      kinds.insert(line.substr(at, stop - at));
      at = stop + 1;
    }
  }
  return kinds;
}

// Whether the line has a comment for us that is not well formed, or names what is no finding's kind.
bool IsMisspelt(Site site) {
  const std::string line = WithoutBlanks(SourceLine(site));
  const size_t comment = std::min(line.find("//"), line.find("/*"));
  const size_t word = line.find("ascendtile:", comment);
  if (word == std::string::npos || word == line.find("ascendtile::", comment)) return false;
  const std::set<std::string> known{"flag", "illegal", "out-of-bounds", "race", "uninitialised"},
      kinds = AllowedKinds(site);
  return kinds.empty() || !std::includes(known.begin(), known.end(), kinds.begin(), kinds.end());
}

bool IsAllowed(const Report& report) {
  const std::vector<Site> sites = LinesOf(report);
  return std::any_of(sites.begin(), sites.end(),
                     [&](Site site) { return AllowedKinds(site).count(report.kind); });
}

bool IsNew(const Report& report) {
  static std::mutex mutex;
  static std::set<std::set<std::string>> shown;
  std::set<std::string> key{report.kind + (" " + report.topic)};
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
                report.kind)});
  }
  if (report.count > 1) report.notes.push_back({{}, "seen " + Times(report.count)});
  return report;
}

bool Raises(CheckLevel level, Severity severity) {
  return level == CheckLevel::kError ? severity != Severity::kWarning
                                     : level == CheckLevel::kUndefined && severity == Severity::kUndefined;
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
