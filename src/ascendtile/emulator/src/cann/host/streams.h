// The order of a program's launches and copies. Each is done when its call returns, but on the chip it is
// only queued, so one that meets the bytes of another with no wait between them is a race.
#pragma once

#include "acl/acl.h"
#include "ascendtile/host/launch.h"
#include "machine/footprint.h"

namespace ascendtile::streams {

// Notes work, and reports any race with work that may be unfinished. On `kWaitedFor` the host does it itself.
void Submit(aclrtStream stream, const char* name, Site site, Footprint footprint);

// Orders one after all that the other has been given so far. Each is a stream or an event, or `kWaitedFor`
// for the host.
void Follow(void* waiter, void* awaited);
// The host waits for every stream.
void AwaitAll();

}  // namespace ascendtile::streams
