// The arithmetic of the matrix unit.
#pragma once

#include "machine/instruction.h"

namespace ascendtile {

enum class Start : uint8_t { kZero, kResult, kBias };
enum class Hf32 : uint8_t { kOff, kTiesToEven, kTiesAway };

struct Product {
  uint32_t m, n, k;
  Start start;
  Hf32 hf32;
  bool saturates;       // For floats. Integers always saturate.
  int32_t indexOffset;  // From B to its indices if it is sparse, or else 0.
};

// Its parameters are a `Product`, and its accesses C by panels, A by rows of fractals, B by rows of
// fractals, and then the bias if there is one.
void ExecuteProduct(const Instruction& instruction);

}  // namespace ascendtile
