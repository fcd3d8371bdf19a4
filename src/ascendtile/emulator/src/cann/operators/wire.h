// Messages between C++ and `projects`. C++ writes JSON, and reads what `wire.py` packs:
// 64-bit words, and strings that begin with their length.
#pragma once

#include <unistd.h>
#include <cerrno>
#include <string>
#include <vector>

#include "text/json.h"

namespace ascendtile::wire {

using ascendtile::Json;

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
