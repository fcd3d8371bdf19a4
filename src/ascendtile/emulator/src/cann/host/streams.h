// The order of a program's launches and copies. Each is done when its call returns, but on the chip it is
// only queued, so two that overlap in memory with no wait between them are a race.
#pragma once

#include "acl/acl.h"
#include "ascendtile/host/launch.h"
#include "machine/report.h"

namespace ascendtile::streams {

// Notes work, and reports any race with work that may be unfinished. Work on `kWaitedFor` is synchronous.
void Submit(aclrtStream stream, const char* name, Site site, Footprint footprint);

// Orders `waiter` after all the work that `awaited` has been given so far. Each is a stream or an event, or
// `kWaitedFor` for the host.
void Follow(void* waiter, void* awaited);
// The host waits for every stream.
void AwaitAll();

}  // namespace ascendtile::streams
