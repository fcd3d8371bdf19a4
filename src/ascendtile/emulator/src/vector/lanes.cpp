#include "vector/lanes.h"

namespace ascendtile {
namespace {

struct Arithmetic {
  SpanKernel kernel;
  uint64_t scalar;
  uint64_t count;  // Elements in each run, or in each repeat.
};

uint32_t LanesPerRepeat(uint32_t bits) { return kRepeatBytes * 8 >> __builtin_ctz(bits); }

Coverage Counted(uint64_t count, uint32_t lanes) {
  const uint32_t repeats = (count + lanes - 1) >> __builtin_ctz(lanes);
  return {repeats, {LaneMask::Prefix(lanes), LaneMask::Prefix(count - (repeats - 1) * uint64_t(lanes))}};
}

// The library sets counter mode for a count form, and then puts the registers back as they begin.
uint64_t TakeCount(Call& call, const Repeats& repeats) {
  call.RequireRange("count", repeats.mask.words[0], 0, INT32_MAX);
  call.core.registers.mask = Registers().mask;
  call.core.registers.counterMode = false;
  return repeats.mask.words[0];
}

LaneMask MaskOf(const Instruction& instruction, const Access& access, uint32_t repeat) {
  return repeat + 1 == access.pattern.axes[1].count ? instruction.lanes.last : instruction.lanes.usual;
}

template <typename Move>
void MoveLanes(const Instruction& instruction, const Access& access, uint32_t repeat, Move move) {
  const uint32_t bits = Bits(access.operand.dtype), perBlock = kBlockBytes * 8 / bits;
  ForEachLaneRun(MaskOf(instruction, access, repeat), perBlock, [&](uint32_t lane, uint32_t count) {
    const uint32_t offset = lane * bits / 8, bytes = CeilDiv(count * bits, 8);
    uint8_t* memory = access.At(offset / kBlockBytes, repeat) + offset % kBlockBytes;
    bytes == kBlockBytes ? move(memory, offset, kBlockBytes) : move(memory, offset, bytes);
  });
}

void ExecuteRuns(const Instruction& instruction) {
  const auto& op = instruction.Params<Arithmetic>();
  const Access* accesses = instruction.accesses;
  const Access &src0 = accesses[instruction.accessCount > 1], &src1 = accesses[instruction.accessCount - 1];
  for (uint32_t run = 0; run < accesses[0].pattern.axes[0].count; ++run) {
    op.kernel(accesses[0].At(run), src0.At(run), src1.At(run), op.scalar, op.count);
  }
}

// As on the chip, a repeat reads all of its operands before it writes.
void ExecuteRepeats(const Instruction& instruction) {
  const auto& op = instruction.Params<Arithmetic>();
  const Access* accesses = instruction.accesses;
  alignas(64) uint8_t lanes[3][kRepeatBytes] = {};
  for (uint32_t repeat = 0; repeat < accesses[0].pattern.axes[1].count; ++repeat) {
    for (int index = 0; index < instruction.accessCount; ++index) {
      if (accesses[index].mode != Mode::kWrite)
        GatherRepeat(instruction, accesses[index], repeat, lanes[index]);
    }
    op.kernel(lanes[0], lanes[1], lanes[2], op.scalar, op.count);
    ScatterRepeat(instruction, accesses[0], repeat, lanes[0]);
  }
}

// Whether working through `count` elements in order could read what the same call has written.
bool Clashes(const Operand& dst, const Operand* src, uint64_t count) {
  if (!src || (src->address == dst.address && Bits(src->dtype) == Bits(dst.dtype))) return false;
  return dst.address < src->address + count * Bytes(src->dtype) &&
         src->address < dst.address + count * Bytes(dst.dtype);
}

// Whether each repeat is one run of each operand, which the kernel can work on in place.
bool IsRowwise(const Coverage& coverage, const Repeats& repeats, const Operand* const (&operands)[3]) {
  const LaneMask mask = coverage.lanes.last;
  if (!repeats.strided || !mask.IsPrefix()) return false;
  if (coverage.repeats > 1 && mask.End() != coverage.lanes.usual.End()) return false;
  for (int index = 0; index < 3 && operands[index]; ++index) {
    if (repeats.blockStride[index] != 1) return false;
    const Operand &dst = *operands[0], &src = *operands[index];
    const auto reach = [&](int which) {
      return (uint64_t(coverage.repeats - 1) * repeats.repeatStride[which] + 8) * kBlockBytes;
    };
    const bool apart = dst.address >= src.address + reach(index) || src.address >= dst.address + reach(0);
    const bool inStep =
        repeats.repeatStride[index] == repeats.repeatStride[0] && !Clashes(dst, &src, mask.End());
    if (!apart && !inStep) return false;
  }
  return true;
}

}  // namespace

void SetMaskRegister(Mask mask, Site site) {
  Call call("SetVectorMask", PIPE_S, site);
  if (mask.form == Mask::kPrefix) call.RequireRange("mask", mask.words[0], 0, 128);
  call.core.registers.mask =
      mask.form == Mask::kPrefix ? LaneMask::Prefix(mask.words[0]) : LaneMask{{mask.words[0], mask.words[1]}};
}

void SetMaskMode(AscendC::MaskMode mode) {
  Core::Current().registers.counterMode = mode == AscendC::MaskMode::COUNTER;
}

Coverage Cover(Call& call, const Repeats& repeats, uint32_t bits) {
  const uint32_t lanes = LanesPerRepeat(std::max(bits, 16u));
  const Mask& mask = repeats.mask;
  if (mask.form == Mask::kCount) return Counted(TakeCount(call, repeats), lanes);
  Registers& registers = call.core.registers;
  if (mask.form == Mask::kPrefix && !registers.counterMode) {
    call.RequireRange("mask", mask.words[0], 0, lanes);
    registers.mask = LaneMask::Prefix(mask.words[0]);
  } else if (mask.form != Mask::kRegister) {
    registers.mask = {{mask.words[0], mask.words[1]}};
  }
  if (registers.counterMode) return Counted(uint32_t(registers.mask.words[0]), lanes);
  const LaneMask active = registers.mask & LaneMask::Prefix(lanes);
  return {active.End() ? repeats.times : 0u, {active, active}};
}

Access& AddLanes(Call& call, Mode mode, const Operand& operand, const Repeats& repeats, int index,
                 uint32_t times, uint32_t lanesPerRepeat) {
  const uint32_t blocks = CeilDiv(lanesPerRepeat * Bits(operand.dtype), kBlockBytes * 8);
  const int64_t blockStride = repeats.strided ? repeats.blockStride[index] : 1;
  const int64_t repeatStride = repeats.strided ? repeats.repeatStride[index] : blocks;
  const Pattern pattern{kBlockBytes,
                        {{blocks, blockStride * kBlockBytes}, {times, repeatStride * kBlockBytes}}};
  return call.core.Add(call.record, mode, operand, pattern, kBlockBytes, true);
}

void GatherRepeat(const Instruction& instruction, const Access& access, uint32_t repeat, uint8_t* lanes) {
  MoveLanes(instruction, access, repeat, [&](uint8_t* memory, uint32_t offset, uint32_t bytes) {
    std::memcpy(lanes + offset, memory, bytes);
  });
}

void ScatterRepeat(const Instruction& instruction, const Access& access, uint32_t repeat,
                   const uint8_t* lanes) {
  MoveLanes(instruction, access, repeat, [&](uint8_t* memory, uint32_t offset, uint32_t bytes) {
    std::memcpy(memory, lanes + offset, bytes);
  });
}

void IssueLanewise(Call& call, const LanewiseOp& op, const Operand& dst, const Operand* src0,
                   const Operand* src1, const Repeats& repeats) {
  const Operand* const operands[3] = {&dst, src0, src1};
  const int operandCount = 1 + !!src0 + !!src1;
  for (int index = 0; index < operandCount; ++index) call.RequireIn(*operands[index], {Space::kUb});
  const uint32_t bits = std::max({Bits(dst.dtype), src0 ? Bits(src0->dtype) : 0, 16u}),
                 lanes = LanesPerRepeat(bits);
  const auto modeOf = [&](int index) { return index ? Mode::kRead : op.dstMode; };
  const auto issueRuns = [&](uint64_t count, uint32_t runs, uint64_t size) {
    for (int index = 0; index < operandCount; ++index) {
      const uint64_t bytes = CeilDiv(count * Bits(operands[index]->dtype), 8);
      call.Add(modeOf(index), *operands[index], {bytes, {{runs, repeats.repeatStride[index] * kBlockBytes}}},
               kBlockBytes);
    }
    call.Issue(size, ExecuteRuns, Arithmetic{op.kernel, op.scalar, count});
  };

  const uint64_t first = repeats.mask.words[0];
  if (repeats.mask.form == Mask::kCount && !Clashes(dst, src0, first) && !Clashes(dst, src1, first)) {
    if (TakeCount(call, repeats)) issueRuns(first, 1, (first + lanes - 1) >> __builtin_ctz(lanes));
    return;
  }
  const Coverage coverage = Cover(call, repeats, bits);
  if (!coverage.repeats) return;
  if (IsRowwise(coverage, repeats, operands))
    return issueRuns(coverage.lanes.last.End(), coverage.repeats, coverage.repeats);
  call.record.lanes = coverage.lanes;
  for (int index = 0; index < operandCount; ++index) {
    AddLanes(call, modeOf(index), *operands[index], repeats, index, coverage.repeats, lanes);
  }
  call.Issue(coverage.repeats, ExecuteRepeats, Arithmetic{op.kernel, op.scalar, lanes});
}

}  // namespace ascendtile
