// How an instruction that computes says which values each of its results comes from.
#pragma once

#include "machine/instruction.h"

namespace ascendtile {

// An element that an instruction writes: number `index` of the run `access.At(i, j, k)`.
struct Result {
  const Access& access;
  uint32_t i, j, k, index;
};

class Sources {
 public:
  // `element` points into the bytes of one of the instruction's own accesses. Returns false if no more
  // sources are needed.
  virtual bool Add(const Access& access, const uint8_t* element) = 0;
  // An operand that the kernel's scalar code gave.
  virtual void AddScalar(DType dtype, uint64_t bits) = 0;

 protected:
  ~Sources() = default;
};

// The tracer of an instruction that works on each run of access 1, and the same run of access 0.
inline void TraceRuns(const Instruction& instruction, const Result& result, Sources& sources) {
  const auto add = [&](const Access& access) {
    return sources.Add(access,
                       access.At(result.i, result.j, result.k) + result.index * Bytes(access.operand.dtype));
  };
  if (add(instruction.accesses[1]) && Reads(result.access.mode)) add(result.access);
}

}  // namespace ascendtile
