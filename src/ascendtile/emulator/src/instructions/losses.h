// Bytes that a call leaves without the value that its caller may expect.
//
// Kernels often do this to padding, so the call reports nothing itself. It tells the checker, which
// follows the bytes as undefined ones, and names the call if they reach a result.
#pragma once

#include "instructions/call.h"
#include "machine/loss.h"

namespace ascendtile {

void Lose(const Call& call, const Loss& loss, const Operand& operand, const Pattern& pattern);
// Loses the end of a copy, which is dropped because the copy moves only whole units.
void LoseTail(const Call& call, Mode mode, Operand dst, Operand src, uint64_t movedBytes,
              uint64_t wantedBytes);
// Loses the elements of `dst` whose sources are outside `domain`. `dst` may be `src`, before the call has
// replaced its elements.
void LoseOutside(const Call& call, const Loss& loss, Domain domain, const Operand& dst, const Operand& src,
                 uint32_t count);

}  // namespace ascendtile
