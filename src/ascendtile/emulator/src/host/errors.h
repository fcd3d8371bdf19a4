// How a call of the host runtime fails.
#pragma once

#include <string>

#include "acl/acl.h"

namespace ascendtile {

// Returns `code`, as CANN would. Programs seldom look at it, so the cause is also printed.
aclError Reject(aclError code, const std::string& cause, Site site = {});

}  // namespace ascendtile
