// Takes the samples of one core for the probes on lines and on elements of GM.
#pragma once

#include <map>

#include "machine/samples.h"
#include "values/step.h"

namespace ascendtile {

class Prober {
 public:
  void Start() { visits_.clear(); }
  // Call this when the instruction has had its effect.
  void After(const ValueStep& step);
  // Hands over the samples that were waiting for the rest of their calls.
  void Finish(Core& core);

 private:
  // The latest call that a probe on a line has seen.
  struct Visit {
    int64_t number = -1;
    uint8_t scope = 0;
    std::optional<Sample> sample;
  };

  void SampleElement(const ValueStep& step, const Probe& probe);
  void SampleLine(const ValueStep& step, const Probe& probe);

  std::map<const Probe*, Visit> visits_;
};

}  // namespace ascendtile
