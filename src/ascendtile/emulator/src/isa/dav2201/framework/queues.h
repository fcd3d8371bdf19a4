// What the allocators need from queues.
#pragma once

#include "ascendtile/framework/queues.h"

namespace ascendtile {

// Where the tensors of a queue with this path lie.
AscendC::TPosition PositionOf(Path path);

// Waits until the pipe that last used a freed buffer is done with it.
void AwaitFreed(const char* name, Buffer& buffer, Site site);
// Tells the checker that the buffer's memory has been given back.
void ForgetBuffer(Buffer& buffer);

}  // namespace ascendtile
