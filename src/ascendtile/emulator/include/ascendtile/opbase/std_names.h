// The names of the standard library that some of CANN's headers put in scope, and host code relies on.
#pragma once

#include "register/op_def_registry.h"

using std::map, std::string, std::vector;

namespace ge {

using std::function, std::shared_ptr, std::string;

}  // namespace ge
