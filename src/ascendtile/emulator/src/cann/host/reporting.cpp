#include "cann/host/reporting.h"

#include <cstdio>
#include <cstdlib>

#include "cann/host/python.h"
#include "cann/host/settings.h"
#include "machine/names.h"

namespace ascendtile {
namespace {

std::string NameTensor(const Remark& remark) {
  constexpr std::string_view kSlot = "{tensor}", kElement = "{element}";
  std::string text = remark.text;
  if (const size_t at = text.find(kElement); remark.tensor && at != std::string::npos) {
    const uint64_t index = (remark.tensor->address - remark.tensor->origin) / Bytes(remark.tensor->dtype);
    text.replace(at, kElement.size(), "element " + std::to_string(index) + " of {tensor}");
  }
  const size_t at = text.find(kSlot);
  if (!remark.tensor || at == std::string::npos) return text;
  if (remark.tensor->space == Space::kGm) return text.replace(at, kSlot.size(), "its GM tensor");
  const unsigned long long origin = remark.tensor->origin;
  return text.replace(at, kSlot.size(),
                      Format("the %s tensor at address %llu", Name(remark.tensor->space), origin));
}

std::string Render(const Remark& remark, const std::string& label) {
  const std::string message = label + ": " + NameTensor(remark) + "\n";
  if (!remark.site.file) return message;
  const std::string source = SourceLine(remark.site);
  return Format("%s:%d: ", remark.site.file, remark.site.line) + message +
         (source.empty() ? "" : "    " + source + "\n");
}

// The lines after the cause.
std::string RenderDetails(const Report& report) {
  std::string text;
  for (const Remark& note : report.notes) text += Render(note, "note");
  return report.remedy.empty() ? text : text + "remedy: " + report.remedy + "\n";
}

void Print(const Report& report, const char* severity) {
  const std::string text =
      Render(report.cause, Format("%s[%s]", severity, Name(report.kind))) + RenderDetails(report);
  std::fflush(stdout);
  std::fputs(text.c_str(), stderr);
}

}  // namespace

std::string SourceLine(Site site) {
  std::FILE* file = site.file ? std::fopen(site.file, "r") : nullptr;
  if (!file) return {};
  std::string text;
  for (int line = 1, c; line <= site.line && (c = std::fgetc(file)) != EOF; line += c == '\n') {
    if (line == site.line) text += char(c);
  }
  std::fclose(file);
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  return text.erase(0, text.find_first_not_of(" \t"));
}

void Warn(const Report& report) { Print(report, "warning"); }

void Abort(const Report& report) {
  if (!LogFault(report)) Print(report, "error");
  std::exit(1);
}

void Raise(const Report& report) {
  std::string text = NameTensor(report.cause) + "\n" + RenderDetails(report);
  text.pop_back();
  if (!python::Raise(Name(report.kind), text, report.cause.site)) Abort(report);
}

void Publish(const Outcome& outcome, CheckLevel level) {
  std::fwrite(outcome.output.data(), 1, outcome.output.size(), stdout);
  if (!outcome.output.empty()) std::fflush(stdout);
  ShowFindings(outcome.findings, outcome.fault ? CheckLevel::kWarn : level);
  if (!outcome.fault) return;
  // A library does not own the exit status, so its fault could pass unseen.
  if (ThisBuild()->isLibrary) return Raise(*outcome.fault);
  if (!LogFault(*outcome.fault)) Print(*outcome.fault, "error");
  FailDevice(NameTensor(outcome.fault->cause));
}

}  // namespace ascendtile
