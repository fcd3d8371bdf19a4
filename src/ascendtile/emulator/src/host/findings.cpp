#include "host/findings.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <set>

#include "host/reporting.h"
#include "text/json.h"

namespace ascendtile {
namespace {

// Appends a line to the file that `runtime/finding_log.py` describes.
bool Log(const char* field, const Json& value) {
  const char* path = std::getenv("ASCENDTILE_FINDING_LOG");
  const int file = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (file < 0) return false;
  const std::string line = Json::Object({{"version", 1}, {field, value}}).text() + "\n";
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

// Whether the line has `ascendtile: allow[...]` with this kind among those in the brackets.
bool Allows(Site site, const std::string& kind) {
  std::string line = SourceLine(site);
  line.erase(std::remove_if(line.begin(), line.end(), [](char c) { return c == ' ' || c == '\t'; }),
             line.end());
  const std::string opening = "ascendtile:allow[";
  for (size_t at = 0; (at = line.find(opening, at)) != std::string::npos;) {
    at += opening.size();
    const size_t end = line.find(']', at);
    if (end == std::string::npos) break;
    if (("," + line.substr(at, end - at) + ",").find("," + kind + ",") != std::string::npos) return true;
  }
  return false;
}

bool IsAllowed(const Report& report) {
  const std::vector<Site> sites = LinesOf(report);
  return std::any_of(sites.begin(), sites.end(), [&](Site site) { return Allows(site, report.kind); });
}

bool IsNew(const Report& report) {
  static std::mutex mutex;
  static std::set<std::set<std::string>> shown;
  std::set<std::string> key{report.kind + (" " + report.topic)};
  for (const Site site : LinesOf(report)) key.insert(Format("%s:%d", site.file, site.line));
  const std::lock_guard lock(mutex);
  return shown.insert(key).second;
}

Report WithCount(Report report) {
  if (report.count > 1) report.notes.push_back({{}, "seen " + Times(report.count)});
  return report;
}

}  // namespace

void ShowFindings(const std::vector<Report>& findings, bool strict) {
  if (Log("reports", ToJson(findings))) return;

  const Report* raised = nullptr;
  for (const Report& report : findings) {
    if (strict && !raised && report.isHazard && !IsAllowed(report)) {
      raised = &report;
    } else if (IsNew(report) && !IsAllowed(report)) {
      Warn(WithCount(report));
    }
  }
  if (raised) Raise(WithCount(*raised));
}

bool LogFault(const Report& fault) { return Log("fault", ToJson(fault)); }

}  // namespace ascendtile
