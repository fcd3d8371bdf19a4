#include "machine/report.h"

#include <cstdarg>
#include <cstdio>

#include "machine/names.h"

namespace ascendtile {
namespace {

// Bytes past ASCII pass through; the host decodes them.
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

std::string Json(const Report& report);

template <typename T>
std::string Json(const std::vector<T>& items) {
  std::string json;
  for (const T& item : items) json += (json.empty() ? "" : ",") + Json(item);
  return "[" + json + "]";
}

std::string Json(const Report& report) {
  return "{\"kind\":" + Quote(report.kind) + ",\"cause\":" + Json(report.cause) +
         ",\"notes\":" + Json(report.notes) + ",\"remedy\":" + Quote(report.remedy) + "}";
}

}  // namespace

std::string Outcome::ToJson() const {
  return "{\"fault\":" + (fault ? Json(*fault) : "null") + ",\"output\":" + Quote(output) +
         ",\"interrupted\":" + (interrupted ? "true" : "false") + "}";
}

const char* Name(Fault fault) {
  static constexpr const char* kNames[] = {"overflow", "out-of-bounds", "misaligned", "illegal",
                                           "deadlock", "dangling",      "assertion"};
  return kNames[int(fault)];
}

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
