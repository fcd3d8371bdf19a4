// The Python process that runs operator projects for a program: `projects/serving.py`.
//
// A kernel is built for each dtype and tiling key when a call first needs it, which takes the toolchain.
#pragma once

#include <map>

#include "ascendtile/operators/aclnn.h"
#include "cann/operators/wire.h"

namespace ascendtile::aclnn {

struct Answer {
  aclnnStatus status = OK;
  uint64_t workspaceBytes = 0;
  // Of the outputs whose shape the kernel computed, by their number in the request.
  std::map<uint64_t, std::vector<int64_t>> shapes = {};
};

// Starts the process on first use. It reads and writes this program's memory through us until it answers.
Answer Ask(const Source& source, const Json& request);

}  // namespace ascendtile::aclnn
