#include "machine/report.h"

#include <cinttypes>

#include "text/json.h"

namespace ascendtile {
namespace {

Json RemarkJson(const Remark& remark) {
  std::vector<Json::Field> fields{
      {"file", remark.site.file ? remark.site.file : ""}, {"line", remark.site.line}, {"text", remark.text}};
  if (remark.tensor) {
    fields.push_back({"memory", Name(remark.tensor->space)});
    fields.push_back({"origin", remark.tensor->origin});
    fields.push_back({"address", remark.tensor->address});
    fields.push_back({"element_bytes", Bytes(remark.tensor->dtype)});
    fields.push_back({"sub_block", remark.subBlock});
  }
  return Json::Object(fields);
}

Json ByteRangeJson(const ByteRange& bytes) {
  return Json::Object({{"tensor", RemarkJson(bytes.tensor)}, {"begin", bytes.begin}, {"end", bytes.end}});
}

Json CallJson(const SyncCall& call) {
  static constexpr const char* kKinds[] = {"",        "set_flag",       "wait_flag",
                                           "barrier", "set_cross_flag", "wait_cross_flag"};
  const Flag flag = call.flag;
  return Json::Object(
      {{"kind", call.kind == Kind::kBarrier && flag.mode ? "sync_all" : kKinds[int(call.kind)]},
       {"source", Name(flag.source)},
       {"target", Name(flag.target)},
       {"mode", flag.mode},
       {"id", flag.id},
       {"text", call.text}});
}

}  // namespace

Json ToJson(const Party& party) {
  static constexpr const char* kModes[] = {"read", "write", "update", "atomic"};
  return Json::Object({{"at", RemarkJson({party.site, party.name})},
                       {"pipe", Name(party.pipe)},
                       {"mode", kModes[int(party.mode)]},
                       {"core", party.core.kind->name},
                       {"block", party.core.block},
                       {"sub_block", party.core.subBlock}});
}

Json ToJson(const Report& report) {
  return Json::Object(
      {{"kind", Name(report.kind)},
       {"topic", report.topic},
       {"cause", RemarkJson(report.cause)},
       {"notes", Json::List(report.notes, RemarkJson)},
       {"remedy", report.remedy},
       {"hazard", report.severity != Severity::kWarning},
       {"undefined", report.severity == Severity::kUndefined},
       {"count", report.count},
       {"parties", Json::List(report.parties, [](const Party& party) { return ToJson(party); })},
       {"bytes", report.bytes ? ByteRangeJson(*report.bytes) : Json()},
       {"fix", Json::List(report.fix, CallJson)}});
}

Json ToJson(const std::vector<Report>& reports) {
  return Json::List(reports, [](const Report& report) { return ToJson(report); });
}

Json ToJson(const Outcome& outcome) {
  return Json::Object({{"fault", outcome.fault ? ToJson(*outcome.fault) : Json()},
                       {"findings", ToJson(outcome.findings)},
                       {"output", outcome.output},
                       {"timing", outcome.timing.empty() ? Json() : Json::Raw(outcome.timing)},
                       {"samples", outcome.samples.empty() ? Json() : Json::Raw(outcome.samples)},
                       {"interrupted", outcome.interrupted}});
}

std::string Name(const CoreIdentity& core) {
  if (core.kind->perBlock == 1) return Format("the %s core of block %d", core.kind->name, core.block);
  return Format("%s core %d of block %d", core.kind->name, core.subBlock, core.block);
}

Remark ByteRange::Word(const std::string& subject, const char* verb, const std::string& rest) const {
  const std::string bytes = Format(" %s bytes %" PRId64 " to %" PRId64 " of ", verb, begin, end);
  return {tensor.site, subject + bytes + tensor.text + rest, tensor.tensor};
}

Remark On(const CoreIdentity& core) { return {{}, "on " + Name(core)}; }

std::string NameOfCrossFlag(int id, const CoreKind& kind) {
  return Format("cross-core flag %d%s", NumberOfFlag(id, kind), IsPairFlag(id) ? " of mode 4" : "");
}

std::string Name(Flag flag) { return Format("%s_%s %d", Name(flag.source), Name(flag.target), flag.id); }

}  // namespace ascendtile
