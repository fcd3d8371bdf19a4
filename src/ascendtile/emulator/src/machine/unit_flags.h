// The flags on L0C through which Mmad and Fixpipe hand fractals to each other.
#pragma once

#include <bitset>

#include "machine/instruction.h"

namespace ascendtile {

// The chip has a flag for each half of a fractal, but both instructions work on whole ones.
constexpr uint32_t kUnitBytes = 1024;
using Units = std::bitset<256>;

inline Units UnitsOf(const Instruction& instruction) {
  Units units;
  const Access* access = instruction.FindIn(Space::kL0C);
  if (!access) return units;
  ForEachRun(instruction, *access, [&](int64_t offset, uint64_t bytes) {
    const uint64_t begin = access->operand.address + offset;
    for (uint64_t unit = begin / kUnitBytes; unit < CeilDiv(begin + bytes, kUnitBytes); ++unit)
      units[unit % units.size()] = true;
  });
  return units;
}

class UnitFlags {
 public:
  bool Hold(const Instruction& instruction) const {
    return (UnitsOf(instruction) & (instruction.pipe == PIPE_M ? full_ : ~full_)).any();
  }

  void Update(const Instruction& instruction) {
    if (instruction.unitFlag == UnitFlag::kReset) full_.reset();
    if (instruction.unitFlag == UnitFlag::kFlip) full_ ^= UnitsOf(instruction);
  }

 private:
  Units full_;
};

}  // namespace ascendtile
