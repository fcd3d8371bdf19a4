// What the host gives a launch, and gets back. `emulator/stream.py` mirrors these layouts.
#pragma once

#include "ascendtile/operand.h"
#include "timing/costs.h"

namespace ascendtile {

struct Chip {
  uint32_t cubeCores;
  uint32_t vectorCores;
  uint32_t megahertz;
  uint32_t bytes[kSpaceCount];  // Per core, by `Space`.
  Costs costs;
};

// What a region holds when the kernel starts.
enum class Contents : uint8_t {
  kGiven,
  kFreshOutput,
  kFreshWorkspace,  // Unlike an output, it may be sent padding that was never written.
  kAllocated,       // A program's device memory. It may be either, so what counts is what the host fetches.
};

// A stretch of host memory that the kernel may use as GM.
struct Region {
  uint64_t begin;
  uint64_t bytes;
  const char* name;
  bool writable;
  Contents contents = Contents::kGiven;
  // A bit for each byte, set where it holds a value: `bytes / 64 + 1` words, which the checker keeps up to
  // date. If it is null, fresh contents start wholly unwritten.
  uint64_t* written = nullptr;

  // The bytes from `address` to the end.
  int64_t Left(uint64_t address) const { return begin + bytes - address; }
};

enum class CheckLevel : uint8_t { kOff, kWarn, kUndefined, kError };

struct CheckSettings {
  CheckLevel level = CheckLevel::kOff;
  bool autoSync = true;  // BiSheng's `--cce-auto-sync`.
  bool randomSchedule = false;
  uint32_t pad = 0;  // Bytes of slack behind each region.
  uint64_t seed = 0;
};

enum class TimingMode : uint8_t {
  kOff,
  kCompute,  // The kernel also gives its results.
  kSkip,     // GM is left as it was, and the arithmetic is skipped if it can be.
  kUndo,     // What `kSkip` falls back on: the arithmetic is done, and GM is put back.
};

struct TimingSettings {
  TimingMode mode = TimingMode::kOff;
  const char* tracePath = nullptr;
};

// What an `aclrtStream` points to.
struct Stream {
  Chip chip;
  const Region* regions;
  uint32_t regionCount;
  uint32_t threads;
  bool checkLocalTensors;  // Hold a local access to its tensor's size, not only to its memory's.
  bool stopOnInterrupt;
  char* outcome;  // Set to JSON from `malloc` if the launch has anything to say.
  CheckSettings checks = {};
  TimingSettings timing = {};
};

}  // namespace ascendtile
