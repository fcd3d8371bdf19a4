// Putting numbers into words.
#pragma once

#include <cstdint>
#include <string>

namespace ascendtile {

std::string Format(const char* format, ...) __attribute__((format(printf, 1, 2)));
// "once", "2 times" and so on.
std::string Times(uint64_t count);

}  // namespace ascendtile
