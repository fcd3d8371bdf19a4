// Races in GM, within a block and between blocks, found after the launch.
#pragma once

#include "checker/gm_log.h"
#include "checker/intervals.h"
#include "machine/findings.h"

namespace ascendtile {

// A logged access, and the block that made it.
struct GmAccess {
  const GmLog* log;
  const GmLog::Entry* entry;
  const GmLog::Form* form;
  int32_t block;

  int core() const { return CoreIndex(form->agent); }
  bool SharesCoreWith(const GmAccess& other) const { return block == other.block && core() == other.core(); }
  bool Precedes(const GmAccess& later) const;
  Party ToParty() const;
};

// In an order in which they could have run.
using GmAccesses = std::vector<GmAccess>;

// Bytes in `signals` are left out.
void FindGmRaces(const std::vector<const GmLog*>& logs, const Stream& stream, const Intervals<bool>& signals,
                 Findings& findings);

// Scalar stores by different cores to one line of their data caches.
void FindSharedLines(GmAccesses stores, const Stream& stream, Findings& findings);

}  // namespace ascendtile
