// Writes JSON.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "ascendtile/operand.h"
#include "text/format.h"

namespace ascendtile {

// As a JSON string. Bytes past ASCII pass through; the host decodes them.
inline std::string Quote(const std::string& text) {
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

class Json {
 public:
  struct Field;

  Json() : text_("null") {}
  Json(const char* text) : text_(Quote(text)) {}
  Json(const std::string& text) : text_(Quote(text)) {}
  Json(Site site)
      : text_(site.file ? "[" + Quote(site.file) + "," + std::to_string(site.line) + "]" : "null") {}

  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
  Json(T value) {
    if constexpr (std::is_same_v<T, bool>) {
      text_ = value ? "true" : "false";
    } else if constexpr (std::is_enum_v<T>) {
      text_ = std::to_string(int64_t(value));
    } else if constexpr (std::is_integral_v<T>) {
      text_ = std::to_string(value);
    } else {
      // As text in C's hexadecimal form, which is exact and has words for infinity and NaN.
      text_ = Format("\"%a\"", double(value));
    }
  }

  template <typename T>
  Json(const std::vector<T>& items) : Json(List(items, [](const T& item) { return Json(item); })) {}
  template <typename First, typename Second>
  Json(const std::pair<First, Second>& pair) : Json(std::vector<Json>{Json(pair.first), Json(pair.second)}) {}

  // Text that is JSON already.
  static Json Raw(std::string text) {
    Json json;
    json.text_ = std::move(text);
    return json;
  }

  template <typename Items, typename Convert>
  static Json List(const Items& items, Convert convert) {
    return Joined(items, [&](const auto& item) { return Json(convert(item)).text_; }, "[", "]");
  }
  static Json Object(const std::vector<Field>& fields);

  static Json Hex(const void* data, size_t bytes) {
    std::string text(2 * bytes + 2, '"');
    for (size_t at = 0; at < 2 * bytes; ++at)
      text[at + 1] = "0123456789abcdef"[static_cast<const uint8_t*>(data)[at / 2] >> (at % 2 ? 0 : 4) & 15];
    return Raw(std::move(text));
  }

  const std::string& text() const { return text_; }

 private:
  template <typename Items, typename Spell>
  static Json Joined(const Items& items, Spell spell, const char* opener, const char* closer) {
    std::string inner;
    for (const auto& item : items) inner += (inner.empty() ? "" : ",") + spell(item);
    return Raw(opener + inner + closer);
  }

  std::string text_;
};

struct Json::Field {
  std::string name;
  Json value;
};

inline Json Json::Object(const std::vector<Field>& fields) {
  return Joined(
      fields, [](const Field& field) { return Quote(field.name) + ":" + field.value.text_; }, "{", "}");
}

}  // namespace ascendtile
