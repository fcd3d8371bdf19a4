// Messages between C++ and `operators/projects`. C++ writes JSON, and reads what `wire.py` packs:
// 64-bit words, and strings that begin with their length.
#pragma once

#include <unistd.h>
#include <cerrno>
#include <cmath>
#include <string>
#include <type_traits>
#include <vector>

#include "machine/report.h"

namespace ascendtile::wire {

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

  template <typename Items, typename Convert>
  static Json List(const Items& items, Convert convert) {
    return Joined(items, [&](const auto& item) { return Json(convert(item)).text_; }, "[", "]");
  }
  static Json Object(const std::vector<Field>& fields);

  static Json Hex(const void* data, size_t bytes) {
    std::string text;
    for (size_t at = 0; at < bytes; ++at) text += Format("%02x", static_cast<const uint8_t*>(data)[at]);
    return text;
  }

  const std::string& text() const { return text_; }

 private:
  template <typename Items, typename Spell>
  static Json Joined(const Items& items, Spell spell, const char* opener, const char* closer) {
    std::string inner;
    for (const auto& item : items) inner += (inner.empty() ? "" : ",") + spell(item);
    Json joined;
    joined.text_ = opener + inner + closer;
    return joined;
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

// Once the other side has gone, it reads zeros and `failed` is set.
class Reader {
 public:
  explicit Reader(int file) : file_(file) {}

  void Read(void* to, size_t bytes) {
    for (char* next = static_cast<char*>(to); bytes && !failed;) {
      const ssize_t got = read(file_, next, bytes);
      if (got > 0) next += got, bytes -= got;
      failed = got == 0 || (got < 0 && errno != EINTR);
    }
  }

  uint64_t Word() {
    uint64_t word = 0;
    Read(&word, sizeof(word));
    return failed ? 0 : word;
  }

  std::vector<int64_t> Words() {
    std::vector<int64_t> words(Word());
    Read(words.data(), words.size() * sizeof(int64_t));
    return words;
  }

  std::string Text() {
    std::string text(Word(), '\0');
    Read(text.data(), text.size());
    return text;
  }

  bool failed = false;

 private:
  int file_;
};

}  // namespace ascendtile::wire
