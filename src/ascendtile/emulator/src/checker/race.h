// How a race is told, and what would end it.
#pragma once

#include "machine/findings.h"

namespace ascendtile {

struct Race {
  Party first, second;  // In the order that the program seems to intend.
  Stretch bytes;        // In the second's tensor.
  Remark firstTensor;
  bool onlySharesLine = false;  // The bytes differ, but lie in one line of the scalar cache.
};

// Such as "reads", or "reading".
const char* Verb(Mode mode, bool continuous = false);

Report Describe(const Race& race);

// Puts the races first, and first among them the one whose fix is likeliest to end the others.
void PutCausesFirst(std::vector<Report>& reports);

// The flag ids that a launch has used, as bits.
struct UsedIds {
  uint16_t within[kPipeCount][kPipeCount] = {};
  uint16_t across = 0;

  void Add(const UsedIds& other) {
    across |= other.across;
    for (int source = 0; source < kPipeCount; ++source)
      for (int target = 0; target < kPipeCount; ++target)
        within[source][target] |= other.within[source][target];
  }
};

// Gives the calls of a race's fix an id that the kernel does not use, and words the remedy.
void WordRemedy(Report& report, const UsedIds& used);

}  // namespace ascendtile
