// Which conversions this chip has in each rounding mode.
#pragma once

#include "ascendtile/vector/elementwise.h"
#include "instructions/call.h"

namespace ascendtile {

// `isEmulated` says whether the caller has a kernel for the pair.
inline void RequireConversion(Call& call, DType from, DType to, AscendC::RoundMode mode, bool isEmulated) {
  static constexpr const char* kForms[] = {
      "Cast with CAST_NONE",  "Cast with CAST_RINT",  "Cast with CAST_FLOOR", "Cast with CAST_CEIL",
      "Cast with CAST_ROUND", "Cast with CAST_TRUNC", "Cast with CAST_ODD",   "Cast with CAST_HYBRID"};
  const auto nameOf = [](const char* form) { return std::strrchr(form, ' ') + 1; };
  call.RequireRange("rounding mode", int(mode), 0, std::size(kForms) - 1);
  const Signature pair(from, to);
  call.SelectForm(kForms[int(mode)]);
  if (call.Takes(pair)) return call.RequireTypes(pair, isEmulated);
  for (const char* form : kForms) {
    if (!call.TakesInForm(form, pair)) continue;
    call.Refuse(Format("from %s to %s has no mode %s", Name(from), Name(to), nameOf(kForms[int(mode)])) +
                    call.OnThisChip(pair),
                Format("use %s", nameOf(form)));
  }
  call.RefuseTypes(pair);
}

}  // namespace ascendtile
