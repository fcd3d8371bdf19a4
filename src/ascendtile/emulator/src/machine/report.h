// What a launch tells its host: a fault, findings, and what the kernel printed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "machine/instruction.h"
#include "text/format.h"

namespace ascendtile {

// A sentence about a line. `{tensor}` in the text stands for the name of `tensor`, which only the
// host knows, and `{element}` for that of the element at its address.
struct Remark {
  Site site;
  std::string text;
  std::optional<Operand> tensor = std::nullopt;
  int32_t subBlock = 0;  // Of the core that holds the element.
};

// An instruction that a finding is about.
struct Party {
  Site site;
  const char* name;
  pipe_t pipe;
  Mode mode;
  CoreIdentity core;
  uint32_t serial = 0;  // The instruction's position in its core's program order.
};

// Bytes of a tensor, counted from its start. The remark's text is the tensor's name.
struct ByteRange {
  Remark tensor;
  int64_t begin, end;

  // A sentence that names the bytes, as in "Add reads bytes 0 to 32 of x", and ends with `rest`.
  Remark Word(const std::string& subject, const char* verb, const std::string& rest = {}) const;
};

// A call that the remedy asks for. `text` is how the remedy spells it.
struct SyncCall {
  Kind kind;
  Flag flag;  // A barrier's pipe is the source. A barrier of mode 1 is `SyncAll`.
  std::string text = {};
};

struct Report {
  ErrorKind kind;
  Remark cause;
  std::vector<Remark> notes = {};
  std::string remedy = {};

  // The rest is set only for a finding.
  Severity severity = Severity::kWarning;
  std::vector<Party> parties = {};
  std::optional<ByteRange> bytes = std::nullopt;
  std::vector<SyncCall> fix = {};
  std::string topic = {};  // Tells apart the findings of one kind on the same lines.
  uint64_t count = 1;
  bool awaitsFetch = false;  // It matters only if the host copies `bytes` out of device memory.
};

struct AddressRange {
  uintptr_t begin = 0, end = 0;

  bool Holds(uintptr_t address) const { return address - begin < end - begin; }
};

// What a launch, or a copy of the host's, has touched in GM.
struct Touched {
  AddressRange range;
  Mode mode;
};
// The ranges of one mode are in order, and do not overlap.
using Footprint = std::vector<Touched>;

struct Outcome {
  std::optional<Report> fault;
  std::vector<Report> findings;
  std::string output;
  bool interrupted = false;
  Footprint footprint;  // If it was asked for, and the checker is on.
  // For a timed launch that ran to its end: its record as JSON, and a summary as text.
  std::string timing, timingSummary;
  std::string samples;         // As JSON, if the launch has probes.
  bool neededResults = false;  // The launch stopped because it needed a result that it had skipped.

  bool IsEmpty() const {
    return !fault && findings.empty() && output.empty() && !interrupted && timing.empty() && samples.empty();
  }
};

class Json;
Json ToJson(const Party& party);
Json ToJson(const Report& report);
Json ToJson(const std::vector<Report>& reports);
Json ToJson(const Outcome& outcome);

std::string Name(const CoreIdentity& core);
std::string Name(Flag flag);
// As a core of this kind numbers it.
std::string NameOfCrossFlag(int id, const CoreKind& kind);
// The note that says on which core something happened.
Remark On(const CoreIdentity& core);

}  // namespace ascendtile
