#include "timing/durations.h"

namespace ascendtile {
namespace {

constexpr uint32_t kSortRun = 32;  // The elements that a sort's `size` counts as one.

double CyclesPerRepeat(const Instruction& instruction, const Costs& costs) {
  const uint32_t bytes = instruction.accessCount ? Bytes(instruction.accesses[0].operand.dtype) : 4;
  const double lanes = kRepeatBytes / std::max(bytes, 2u);
  switch (instruction.rate) {
    case VectorRate::kSpecial:
      return lanes / costs.specialPerCycle;
    case VectorRate::kTwoPass:
      return costs.twoPassCycles;
    case VectorRate::kReduceRepeat:
      return costs.reduceCycles;
    case VectorRate::kReduceBlock:
      return bytes == 2 ? costs.reduceCycles : 1;
    case VectorRate::kGather:
      return lanes / costs.gatherPerCycle;
    case VectorRate::kBlockGather:
      return kRepeatBytes / costs.blockGatherBytesPerCycle;
    case VectorRate::kSort:
      return kSortRun / costs.sortPerCycle;
    default:
      return 1;
  }
}

// Only an instruction that streams its operands is slowed by the banks; a slower one has time to spare.
Duration VectorDuration(const Instruction& instruction, const Costs& costs) {
  const double ideal = instruction.size * CyclesPerRepeat(instruction, costs);
  const bool streams = instruction.rate == VectorRate::kPlain || instruction.rate == VectorRate::kSpecial;
  const double busy = streams ? ideal * BankSlowdown(instruction) : ideal;
  return {busy, costs.vectorStartCycles, ideal, busy - ideal};
}

Duration MmadDuration(const Instruction& instruction, const Costs& costs) {
  const double ideal = instruction.size * (instruction.traits & kFullFloat ? 2 : 1);
  return {ideal + costs.mmadStartCycles, 0, ideal};
}

// Load3D reads a fractal's 16 pixels at once only if they lie evenly in one row of the image.
double Im2colCycles(const Instruction& instruction, double fractalCycles) {
  const Im2colGeometry geometry = instruction.im2col;
  const uint32_t stride = std::max<uint32_t>(geometry.strideW, 1);
  const uint32_t rows =
      geometry.outputWidth >= kFractalRows ? 0 : CeilDiv(kFractalRows, geometry.outputWidth);
  const bool isEven = stride <= 8 && !(stride & (stride - 1));
  const double reading = isEven ? std::min(2 * stride + rows, kFractalRows) : kFractalRows;
  return double(instruction.size) / kFractalBytes * (reading - 2 + fractalCycles);
}

// A load, a fill or a Fixpipe, as far as the core's own side of it goes. A run of them pays one latency.
Duration TransferDuration(const Instruction& instruction, const Costs& costs) {
  const Operand& dst = instruction.accesses[0].operand;
  const double bytes = instruction.size;
  if (dst.space == Space::kBt || dst.space == Space::kFb)
    return {bytes / costs.tableBytesPerCycle, costs.tableStartCycles};
  if (instruction.pipe == PIPE_FIX)
    return {bytes / Bytes(dst.dtype) / costs.fixpipePerCycle, costs.fixpipeStartCycles};
  if (dst.space == Space::kGm) return {};
  if (dst.space == Space::kUb) return {bytes / costs.ubLoadBytesPerCycle};
  const double rate = dst.space == Space::kL0B ? costs.l0bBytesPerCycle : costs.l0aBytesPerCycle;
  if (instruction.traits & kIm2col)
    return {Im2colCycles(instruction, kFractalBytes / rate), costs.unfoldStartCycles};
  return {bytes / rate, costs.l0StartCycles};
}

}  // namespace

Duration DurationOf(const Instruction& instruction, const Costs& costs) {
  if (instruction.pipe == PIPE_V) return VectorDuration(instruction, costs);
  if (!instruction.accessCount) return {};
  if (instruction.pipe == PIPE_M) return MmadDuration(instruction, costs);
  return TransferDuration(instruction, costs);
}

}  // namespace ascendtile
