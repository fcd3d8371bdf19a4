// Follows NaNs and infinities through one core's scalar code.
//
// That code runs on the host, so only the values that it reads and gives are seen. The host's floating-point
// flags tell whether it has made such a value since its last call, or only passes one on.
#pragma once

#include "values/origins.h"

namespace ascendtile {

class ScalarFlow {
 public:
  // Clears the flags that the emulator's own arithmetic has raised.
  static void DropFlags();
  // Call this when the kernel's code has run, and before any other arithmetic.
  void CollectFlags();
  // Accounts for the code before a call.
  void Reach(const Party& call);

  void NoteRead(float value, Tag tag, Site site);
  // The tag of a value that is not finite, which a call at `site` uses for an element.
  Tag TagOf(float value, Site site, const Operand& element, uint32_t region, Origins& origins);
  // Whether a value that is not finite has been read or made since the last `NoteUse`.
  bool HasFresh() const { return (nan_ && nan_->isFresh) || (infinity_ && infinity_->isFresh); }
  // The code has given its results to a call, so later arithmetic is likely to be on other values.
  void NoteUse();

 private:
  // The latest NaN, or the latest infinity, that the code may hold.
  struct Held {
    Tag tag;
    float value;
    std::optional<Origin> made = std::nullopt;  // Set until a call shows which element the value is for.
    bool followsInfinity = false;
    bool isFresh = true;
  };

  Tag Settle(Held& held, float value, const Operand& element, uint32_t region, Origins& origins);

  int flags_ = 0;
  std::optional<Held> nan_, infinity_;
  std::vector<float> reads_;  // The last few since `NoteUse`.
  Site lastRead_{};
  std::vector<Site> constants_;  // The calls that have been given an infinity when the code held none.
};

}  // namespace ascendtile
