// Vector calls of other chips. They build here, and are refused if they run.
#pragma once

#include "ascendtile/framework/system.h"

namespace ascendtile {

// Any argument, and its caller's line. It needs a conversion, so overload resolution prefers a user's own
// function of the same name.
struct AnyArgument {
  template <typename T>
  AnyArgument(const T&, ASCENDTILE_SITE) : site(site) {}
  Site site;
};

}  // namespace ascendtile

namespace AscendC {

#define ASCENDTILE_REFUSED(name)                                    \
  template <typename = void, auto..., typename... Rest>             \
  inline void name(ascendtile::AnyArgument first, const Rest&...) { \
    ascendtile::RefuseCall(#name, first.site);                      \
  }
ASCENDTILE_REFUSED(MrgSort4)
ASCENDTILE_REFUSED(ProposalConcat)
ASCENDTILE_REFUSED(ProposalExtract)
ASCENDTILE_REFUSED(RpSort16)
ASCENDTILE_REFUSED(VectorPadding)
#if ASCENDTILE_ARCH != 3510
ASCENDTILE_REFUSED(AbsSub)
ASCENDTILE_REFUSED(Ands)
ASCENDTILE_REFUSED(DeInterleave)
ASCENDTILE_REFUSED(Divs)
ASCENDTILE_REFUSED(ExpSub)
ASCENDTILE_REFUSED(FusedAbsSub)
ASCENDTILE_REFUSED(FusedExpSub)
ASCENDTILE_REFUSED(FusedMulsCast)
ASCENDTILE_REFUSED(Interleave)
ASCENDTILE_REFUSED(Mull)
ASCENDTILE_REFUSED(MulsCast)
ASCENDTILE_REFUSED(Neg)
ASCENDTILE_REFUSED(Ors)
ASCENDTILE_REFUSED(Prelu)
ASCENDTILE_REFUSED(Subs)
ASCENDTILE_REFUSED(Truncate)
#endif
#undef ASCENDTILE_REFUSED

}  // namespace AscendC
