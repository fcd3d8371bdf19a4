#include "timing/durations.h"

#include "isa/dav2201/cube/multiply.h"
#include "isa/dav2201/cube/unfold.h"
#include "timing/banks.h"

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
  const bool isFullFloat = instruction.accesses[1].operand.dtype == DType::kF32 &&
                           instruction.Params<Product>().hf32 == Hf32::kOff;
  const double ideal = instruction.size * (isFullFloat ? 2 : 1);
  return {ideal + costs.mmadStartCycles, 0, ideal};
}

// The 3D form reads a fractal's 16 pixels at once only if they lie evenly in one row of the image.
double UnfoldCycles(const Instruction& instruction, UnfoldGeometry geometry, double fractalCycles) {
  const uint32_t stride = std::max(geometry.strideW, 1u);
  const uint32_t rows =
      geometry.outputWidth >= kFractalRows ? 0 : CeilDiv(kFractalRows, geometry.outputWidth);
  const bool isEven = stride <= 8 && !(stride & (stride - 1));
  const double reading = isEven ? std::min(2 * stride + rows, kFractalRows) : kFractalRows;
  return double(instruction.size) / kFractalBytes * (reading - 2 + fractalCycles);
}

// A load, a fill or a drain, as far as the core's own side of it goes. A run of them pays one latency.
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
  if (const auto geometry = GeometryOfUnfolding(instruction))
    return {UnfoldCycles(instruction, *geometry, kFractalBytes / rate), costs.unfoldStartCycles};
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
