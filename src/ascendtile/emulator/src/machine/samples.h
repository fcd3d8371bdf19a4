// The values that a launch's probes have taken. `emulator/probes.py` explains probes, and reads the samples.
#pragma once

#include <mutex>

#include "machine/report.h"

namespace ascendtile {

struct Sample {
  const Probe* probe;
  Party taker;
  Operand tensor;
  std::vector<int64_t> keys;  // The block, and then the iteration.
  std::vector<uint8_t> bytes = {};

  bool IsWanted() const {
    for (size_t at = 0; at < probe->keyCount; ++at) {
      if (probe->keys[at] >= 0 && (at >= keys.size() || probe->keys[at] != keys[at])) return false;
    }
    return true;
  }
};

class Samples {
 public:
  explicit Samples(const Stream& stream) : stream_(stream) {}

  // The probe that takes the dumps with this label, or null.
  const Probe* ForDump(uint32_t label) const;
  // Drops the sample if its probe does not want it, or has used up its limit.
  void Add(const Sample& sample);
  // As JSON; empty if the launch has no probes.
  std::string Take();

 private:
  const Stream& stream_;
  std::mutex mutex_;
  std::string listed_;
  std::vector<uint64_t> used_ = std::vector<uint64_t>(stream_.probeCount);  // By group of probes.
};

}  // namespace ascendtile
