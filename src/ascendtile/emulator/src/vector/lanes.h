// Masks, repeats and strides: from a vector call's parameters to its accesses, and over them.
#pragma once

#include "ascendtile/vector/repeats.h"
#include "instructions/call.h"

namespace ascendtile {

// The lanes that a call covers, once the mask register has had its say.
struct Coverage {
  uint32_t repeats;  // Zero if the call does nothing.
  Lanes lanes;
};

// Applies the call's mask to the register, as the chip's library does. `bits` is the widest element.
Coverage Cover(Call& call, const Repeats& repeats, uint32_t bits);

// Adds operand `index` of a call (0 is the destination) as a masked access over `call.record.lanes`.
Access& AddLanes(Call& call, Mode mode, const Operand& operand, const Repeats& repeats, int index,
                 uint32_t times, uint32_t lanesPerRepeat);

// Move the active lanes of one repeat of a masked access to and from a contiguous buffer.
void GatherRepeat(const Instruction& instruction, const Access& access, uint32_t repeat, uint8_t* lanes);
void ScatterRepeat(const Instruction& instruction, const Access& access, uint32_t repeat,
                   const uint8_t* lanes);

// Arithmetic over `count` contiguous elements of each operand.
using SpanKernel = void (*)(uint8_t* dst, const uint8_t* src0, const uint8_t* src1, uint64_t scalar,
                            size_t count);

// An instruction in which each lane of the destination depends only on the same lane of the operands.
struct LanewiseOp {
  SpanKernel kernel;
  uint64_t scalar;
  Mode dstMode;
};

void IssueLanewise(Call& call, const LanewiseOp& op, const Operand& dst, const Operand* src0,
                   const Operand* src1, const Repeats& repeats);

}  // namespace ascendtile
