// Putting numbers into words.
#pragma once

#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <string>

namespace ascendtile {

__attribute__((format(printf, 1, 2))) inline std::string Format(const char* format, ...) {
  va_list args, again;
  va_start(args, format);
  va_copy(again, args);
  std::string text(std::vsnprintf(nullptr, 0, format, args), '\0');
  std::vsnprintf(text.data(), text.size() + 1, format, again);
  va_end(again);
  va_end(args);
  return text;
}

// "once", "2 times" and so on.
inline std::string Times(uint64_t count) { return count == 1 ? "once" : std::to_string(count) + " times"; }

}  // namespace ascendtile
