// How a race is reported, and which sync would fix it.
#pragma once

#include "machine/findings.h"

namespace ascendtile {

struct Race {
  Party first, second;  // In the order that the program seems to intend.
  ByteRange bytes;      // Counted within the second access's tensor.
  Remark firstTensor;
  bool onlySharesLine = false;  // The bytes differ, but lie in one line of the scalar cache.
  std::string place = {};       // Says whose memory it is, unless that is plain.
  bool hasPairFlags = false;    // Whether the fix can use one.
};

// Such as "reads", or "reading".
const char* Verb(Mode mode, bool continuous = false);

Report Describe(const Race& race);

// Puts the races first, starting with the race whose fix is most likely to fix the others.
void PutCausesFirst(std::vector<Report>& reports);

// The flag ids that a launch has used, as bits.
struct UsedIds {
  uint16_t within[kPipeCount][kPipeCount] = {};
  uint16_t across = 0, pairs = 0;

  void Add(const UsedIds& other) {
    across |= other.across;
    pairs |= other.pairs;
    for (int source = 0; source < kPipeCount; ++source)
      for (int target = 0; target < kPipeCount; ++target)
        within[source][target] |= other.within[source][target];
  }
};

// Gives the calls of a race's fix an id that the kernel does not use, and writes the remedy.
void WriteRemedy(Report& report, const UsedIds& used);

}  // namespace ascendtile
