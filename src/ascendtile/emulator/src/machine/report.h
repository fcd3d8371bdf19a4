// What a launch tells its host: a fault, and what the kernel printed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ascendtile/operand.h"

namespace ascendtile {

// In the order of their names in `report.cpp`, which are the words in `error[...]`.
enum class Fault : uint8_t {
  kOverflow,
  kOutOfBounds,
  kMisaligned,
  kIllegal,
  kDeadlock,
  kDangling,
  kAssertion
};

// A sentence about a line. `{tensor}` in the text stands for the name of `tensor`, which only the
// host knows.
struct Remark {
  Site site;
  std::string text;
  std::optional<Operand> tensor = std::nullopt;
};

struct Report {
  const char* kind;
  Remark cause;
  std::vector<Remark> notes = {};
  std::string remedy = {};
};

struct Outcome {
  std::optional<Report> fault;
  std::string output;
  bool interrupted = false;

  bool IsEmpty() const { return !fault && output.empty() && !interrupted; }
  std::string ToJson() const;
};

const char* Name(Fault fault);
std::string Format(const char* format, ...) __attribute__((format(printf, 1, 2)));

}  // namespace ascendtile
