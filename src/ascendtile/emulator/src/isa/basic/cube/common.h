// What the cube's instructions share.
#pragma once

#include "instructions/call.h"
#include "isa/basic/opcodes.h"

namespace ascendtile {

// L0C holds panels of 16 columns, whose rows follow one another.
constexpr uint32_t kPanelCols = 16;
constexpr uint32_t kPanelRowBytes = kPanelCols * 4;
constexpr uint32_t kResultFractalBytes = kFractalRows * kPanelRowBytes;

// An address that a register holds: only the memory's own size bounds it.
inline Operand RawOperand(Space space, uint64_t address, DType dtype) {
  return {address, 0, INT32_MAX, space, dtype};
}

// The 950's Fixpipe has every layout for every destination, and units of its own.
inline bool HasFullFixpipe(const Core& core) {
  const int product = kProductOfCore[core.stream().chip.arch][core.kind().index];
  return CallFinder::Find("Fixpipe with FixpipeParamsArch3510", Level::kBasic).on[product].Any();
}

inline void SetUnitFlag(Call& call, uint8_t unitFlag) {
  if (unitFlag == 1 || unitFlag > 3) call.Refuse(Format("takes a unitFlag of 0, 2 or 3, not %d", unitFlag));
  call.record.unitFlag = UnitFlag(unitFlag);
}

// Sparse weights have two bits of index each, in a buffer that no address names. It lies behind L0B; this
// is the distance from the weights at `weights` to their indices.
constexpr uint32_t kWeightsPerIndexByte = 4;
int32_t SparseIndexOffset(const Core& core, const Operand& weights);

// The scales of an MX matrix lie in a memory of their own, at a sixteenth of its address. A block of them is
// for 16 rows or columns, and holds two for each, which serve 32 elements of K apiece.
constexpr uint32_t kScaledDepth = 32, kScaleBlockDepth = 2 * kScaledDepth;
inline Operand ScalesOf(const Operand& matrix) {
  return RawOperand(matrix.space == Space::kL0A ? Space::kL0AMx : Space::kL0BMx, matrix.address / 16,
                    DType::kF8E8M0);
}

enum class Start : uint8_t { kZero, kResult, kBias };
enum class Hf32 : uint8_t { kOff, kTiesToEven, kTiesAway };

struct Product {
  uint32_t m, n, k;
  Start start;
  Hf32 hf32;
  bool saturates;          // For floats. Integers always saturate.
  int32_t indexOffset;     // From B to its indices if it is sparse, or else 0.
  bool isVector = m == 1;  // A is a plain row.
  bool isScaled = false;   // The last two accesses are the scales of A and of B.
  uint32_t stepOfA = 0;    // The bytes from a block of a row of A to the next.
};

// The arithmetic of the matrix unit. Its parameters are a `Product`, and its accesses C by panels, A by rows
// of fractals, B by rows of fractals, and then the bias if there is one.
void ExecuteProduct(const Instruction& instruction);
// The same for a C of float16, whose fractals are half as large.
void ExecuteHalfProduct(const Instruction& instruction);

}  // namespace ascendtile
