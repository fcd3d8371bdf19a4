#include "machine/report.h"

#include <cstdarg>
#include <cstdio>

#include "machine/names.h"

namespace ascendtile {

std::string Quote(const std::string& text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    if (c < 0x20 || c == '"' || c == '\\') {
      quoted += Format("\\u%04x", c);
    } else {
      quoted += char(c);
    }
  }
  return quoted + '"';
}

namespace {

std::string Json(const Remark& remark) {
  std::string json =
      Format("{\"file\":%s,\"line\":%d,\"text\":%s", Quote(remark.site.file ? remark.site.file : "").c_str(),
             remark.site.line, Quote(remark.text).c_str());
  if (remark.tensor) {
    json += Format(",\"memory\":\"%s\",\"origin\":%llu", Name(remark.tensor->space),
                   static_cast<unsigned long long>(remark.tensor->origin));
  }
  return json + "}";
}

std::string Json(const Party& party) {
  static constexpr const char* kModes[] = {"read", "write", "update", "atomic"};
  return Format(R"({"at":%s,"pipe":"%s","mode":"%s","core":"%s","block":%d,"sub_block":%d})",
                Json(Remark{party.site, party.name}).c_str(), Name(party.pipe), kModes[int(party.mode)],
                party.core.isCube ? "cube" : "vector", party.core.block, party.core.subBlock);
}

std::string Json(const Stretch& bytes) {
  return Format(R"({"tensor":%s,"begin":%lld,"end":%lld})", Json(bytes.tensor).c_str(),
                static_cast<long long>(bytes.begin), static_cast<long long>(bytes.end));
}

std::string Json(const SyncCall& call) {
  static constexpr const char* kKinds[] = {"",        "set_flag",       "wait_flag",
                                           "barrier", "set_cross_flag", "wait_cross_flag"};
  const Flag flag = call.flag;
  return Format(R"({"kind":"%s","source":"%s","target":"%s","mode":%d,"id":%d,"text":%s})",
                call.kind == Kind::kBarrier && flag.mode ? "sync_all" : kKinds[int(call.kind)],
                Name(flag.source), Name(flag.target), flag.mode, flag.id, Quote(call.text).c_str());
}

template <typename T>
std::string Json(const std::vector<T>& items) {
  std::string json;
  for (const T& item : items) json += (json.empty() ? "" : ",") + Json(item);
  return "[" + json + "]";
}

}  // namespace

std::string Json(const Report& report) {
  return "{\"kind\":" + Quote(report.kind) + ",\"topic\":" + Quote(report.topic) +
         ",\"cause\":" + Json(report.cause) + ",\"notes\":" + Json(report.notes) +
         ",\"remedy\":" + Quote(report.remedy) + ",\"hazard\":" + (report.isHazard ? "true" : "false") +
         ",\"count\":" + std::to_string(report.count) + ",\"parties\":" + Json(report.parties) +
         ",\"bytes\":" + (report.bytes ? Json(*report.bytes) : "null") + ",\"fix\":" + Json(report.fix) + "}";
}

std::string Outcome::ToJson() const {
  return "{\"fault\":" + (fault ? Json(*fault) : "null") + ",\"findings\":" + Json(findings) +
         ",\"output\":" + Quote(output) + ",\"timing\":" + (timing.empty() ? "null" : timing) +
         ",\"interrupted\":" + (interrupted ? "true" : "false") + "}";
}

const char* Name(Fault fault) {
  static constexpr const char* kNames[] = {"overflow", "out-of-bounds", "misaligned", "illegal",
                                           "deadlock", "dangling",      "assertion"};
  return kNames[int(fault)];
}

std::string Name(const CoreIdentity& core) {
  if (core.isCube) return Format("the cube core of block %d", core.block);
  return Format("vector core %d of block %d", core.subBlock, core.block);
}

std::string Name(Flag flag) { return Format("%s_%s %d", Name(flag.source), Name(flag.target), flag.id); }

std::string Times(uint64_t count) { return count == 1 ? "once" : std::to_string(count) + " times"; }

std::string Format(const char* format, ...) {
  va_list args, again;
  va_start(args, format);
  va_copy(again, args);
  std::string text(std::vsnprintf(nullptr, 0, format, args), '\0');
  std::vsnprintf(text.data(), text.size() + 1, format, again);
  va_end(again);
  va_end(args);
  return text;
}

}  // namespace ascendtile
