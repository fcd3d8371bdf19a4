// Kernels work in UB itself where each repeat is one run of every operand, and otherwise on copies.
#include "isa/basic/vector/lanewise.h"

#include "instructions/simd.h"

namespace ascendtile {
namespace {

constexpr uint32_t kBatch = 16;  // Repeats that are staged at a time.
// A broadcast block is doubled to fill any host vector.
constexpr uint32_t kBroadcastBytes = 2 * kBlockBytes;

struct LanewiseJob {
  Kernel kernel;
  uint64_t scalar;
  uint64_t count;         // Elements in each run.
  bool repeated[2] = {};  // Whether a source broadcasts one block along each run.
  bool oneByOne = false;  // Whether a repeat may need the one before.
  bool saturates = false;
  bool hasScalar = false;
  bool loadsScalar = false;  // The last access is the scalar.
  Variant variant = {};
};

int TensorsOf(const Instruction& instruction) {
  return instruction.accessCount - instruction.Params<LanewiseJob>().loadsScalar;
}

// The job, with its scalar.
LanewiseJob JobOf(const Instruction& instruction) {
  LanewiseJob job = instruction.Params<LanewiseJob>();
  const Access& last = instruction.accesses[instruction.accessCount - 1];
  if (job.loadsScalar) std::memcpy(&job.scalar, last.host, last.pattern.run);
  return job;
}

const Access& Source(const Instruction& instruction, int index) {
  return instruction.accesses[std::min(index + 1, TensorsOf(instruction) - 1)];
}

// Computes the last elements, which do not fill a host vector, in padded copies.
void RunTail(const Instruction& instruction, Kernel kernel, const Tile& tile, size_t count) {
  uint8_t copies[3][simd::kLanes * sizeof(uint64_t)];
  const uint32_t dstBits = Bits(instruction.accesses[0].operand.dtype),
                 srcBits = Bits(Source(instruction, 0).operand.dtype);
  const size_t done = tile.count;
  uint8_t* const dst = tile.dst + done * dstBits / 8;
  if (instruction.accesses[0].mode == Mode::kUpdate) std::memcpy(copies[0], dst, count * dstBits / 8);
  for (int index = 1; index < TensorsOf(instruction); ++index) {
    const SourceRows& src = index == 1 ? tile.src0 : tile.src1;
    std::memcpy(copies[index], src.first + (done * srcBits / 8 & src.wrap), count * srcBits / 8);
  }
  kernel({copies[0], 0, {copies[1], 0}, {copies[2], 0}, simd::kLanes, 1, tile.scalar, tile.variant});
  std::memcpy(dst, copies[0], count * dstBits / 8);
}

void ExecuteOneRun(const Instruction& instruction) {
  const LanewiseJob job = JobOf(instruction);
  const size_t tail = job.count % simd::kLanes;
  const SourceRows src0{Source(instruction, 0).host, 0}, src1{Source(instruction, 1).host, 0};
  const Tile tile{instruction.accesses[0].host, 0, src0, src1, job.count - tail, 1, job.scalar, job.variant};
  if (tile.count) job.kernel(tile);
  if (tail) RunTail(instruction, job.kernel, tile, tail);
}

void ExecuteRuns(const Instruction& instruction) {
  const LanewiseJob job = JobOf(instruction);
  const Access& dst = instruction.accesses[0];
  const uint32_t runs = dst.pattern.axes[0].count, batch = job.repeated[0] || job.repeated[1] ? kBatch : runs;
  alignas(64) uint8_t copies[2][kBatch][kBroadcastBytes];
  for (uint32_t first = 0; first < runs; first += batch) {
    const uint32_t rows = std::min(batch, runs - first);
    const auto source = [&](int index) -> SourceRows {
      const Access& src = Source(instruction, index);
      if (!job.repeated[index]) return {src.At(first), src.pattern.axes[0].stride};
      for (uint32_t row = 0; row < rows; ++row) {
        std::memcpy(copies[index][row], src.At(first + row), kBlockBytes);
        std::memcpy(copies[index][row] + kBlockBytes, src.At(first + row), kBlockBytes);
      }
      return {copies[index][0], kBroadcastBytes, kBroadcastBytes - 1};
    };
    const size_t tail = job.count % simd::kLanes;
    const Tile tile{
        dst.At(first), dst.pattern.axes[0].stride, source(0), source(1), job.count - tail, rows, job.scalar,
        job.variant};
    if (tile.count) job.kernel(tile);
    if (tail) RunTail(instruction, job.kernel, tile, tail);
  }
}

// An infinity becomes the largest finite value, and NaN becomes 0.
void Saturate(uint8_t* lanes, DType dtype) {
  if (dtype == DType::kF32) {
    for (uint8_t* at = lanes; at != lanes + kRepeatBytes; at += sizeof(simd::Floats))
      simd::StoreRaw(at, simd::Saturate(simd::LoadRaw<simd::Floats>(at), __FLT_MAX__));
    return;
  }
  const uint16_t infinity = dtype == DType::kF16 ? 0x7c00 : 0x7f80;
  for (uint8_t* at = lanes; at != lanes + kRepeatBytes; at += 2) {
    const uint16_t bits = simd::LoadRaw<uint16_t>(at), size = bits & 0x7fff;
    simd::StoreRaw(at, uint16_t(size > infinity ? 0 : bits - (size == infinity)));
  }
}

// A repeat reads all of its operands before it writes.
void ExecuteRepeats(const Instruction& instruction) {
  const LanewiseJob job = JobOf(instruction);
  const Access& dst = instruction.accesses[0];
  const uint32_t batch = job.oneByOne ? 1 : kBatch;
  alignas(64) uint8_t staged[3][kBatch][kRepeatBytes];
  for (uint32_t first = 0; first < RepeatsOf(dst); first += batch) {
    const uint32_t rows = std::min(batch, RepeatsOf(dst) - first);
    for (int index = dst.mode == Mode::kWrite; index < TensorsOf(instruction); ++index) {
      for (uint32_t row = 0; row < rows; ++row)
        GatherRepeat(instruction.accesses[index], MaskOf(instruction, dst, first + row), first + row,
                     staged[index][row]);
    }
    const SourceRows src0{staged[1][0], kRepeatBytes}, src1{staged[2][0], kRepeatBytes};
    job.kernel({staged[0][0], kRepeatBytes, src0, src1, job.count, rows, job.scalar, job.variant});
    for (uint32_t row = 0; row < rows; ++row) {
      if (job.saturates) Saturate(staged[0][row], dst.operand.dtype);
      ScatterRepeat(dst, MaskOf(instruction, dst, first + row), first + row, staged[0][row]);
    }
  }
}

// Where one lane of one repeat lies in an operand; null if the lane is not active.
const uint8_t* LaneOf(const Instruction& instruction, const Access& access, uint32_t repeat, uint32_t lane) {
  const uint32_t offset = lane * Bits(access.operand.dtype) / 8;
  // A run that is shorter than the destination's is a block that is broadcast.
  if (!access.masked)
    return access.At(repeat) + (offset < access.pattern.run ? offset : offset % kBlockBytes);
  if (!MaskOf(instruction, access, repeat)[lane]) return nullptr;
  return LaneAt(access, repeat, lane);
}

void Trace(const Instruction& instruction, const Result& result, Sources& sources) {
  const Access& dst = result.access;
  const uint32_t lane = dst.masked ? result.i * PerBlock(dst.operand.dtype) + result.index : result.index;
  const Access* const tensorsEnd = instruction.accesses + TensorsOf(instruction);
  // Repeats that have one destination accumulate in it.
  const Axis repeats = dst.pattern.axes[dst.masked];
  const uint32_t first = dst.masked ? result.j : result.i, end = repeats.stride ? first + 1 : repeats.count;
  for (uint32_t repeat = first; repeat < end; ++repeat) {
    for (const Access& access : AccessList{instruction.accesses, tensorsEnd}) {
      const uint8_t* element = Reads(access.mode) ? LaneOf(instruction, access, repeat, lane) : nullptr;
      if (element && !sources.Add(access, element)) return;
    }
  }
  const LanewiseJob& job = instruction.Params<LanewiseJob>();
  if (job.loadsScalar) return void(sources.Add(*tensorsEnd, tensorsEnd->host));
  if (job.hasScalar) sources.AddScalar(Source(instruction, 1).operand.dtype, job.scalar);
}

// Adds one run of UB. The general checks would be half the cost of a small instruction, so they are skipped
// for a run that is plainly aligned and in bounds.
inline void AddRun(Call& call, Mode mode, const Operand& operand, uint64_t bytes) {
  const uint64_t address = operand.address, capacity = call.core.Capacity(Space::kUb);
  const uint64_t end = std::min(operand.origin + operand.bytes, capacity);
  if (address % kBlockBytes || address < operand.origin || address > end || bytes > end - address)
    return void(call.Add(mode, operand, {bytes}));
  Access& access = call.record.accesses[call.record.accessCount++];
  access.operand = operand;
  access.mode = mode;
  access.masked = false;
  access.holder = call.core.identity().index;
  access.host = call.core.Memory(Space::kUb) + address;
  access.pattern.run = bytes;
  for (Axis& axis : access.pattern.axes) axis = {};
}

// One call, and the three ways to issue it, fastest first.
class Issuer {
 public:
  Issuer(Call& call, const LanewiseOp& op, const Operand& dst, const Operand* src0, const Operand* src1,
         const Repeats& repeats)
      : call_(call),
        op_(op),
        repeats_(repeats),
        operands_{&dst, src0, src1},
        count_(1 + !!src0 + !!src1),
        widest_(src0 && Bits(src0->dtype) > Bits(dst.dtype) ? src0->dtype : dst.dtype),
        lanes_(LanesPerRepeat(widest_)) {}

  void Issue() {
    if (!repeats_.strided && repeats_.mask.form == Mask::kCount && IsOneRun(repeats_.mask.words[0])) {
      if (const uint64_t count = TakeCount(call_, repeats_.mask)) IssueOneRun(count);
      return;
    }
    const Coverage coverage = Cover(call_, repeats_, lanes_);
    if (!coverage.repeats) return;
    if (IsDense(coverage) && IsOneRun(coverage.Reach(lanes_))) return IssueOneRun(coverage.Reach(lanes_));
    if (IsRowwise(coverage)) return IssueRows(coverage);
    IssueMasked(coverage);
  }

 private:
  Mode ModeOf(int index) const { return index ? Mode::kRead : op_.dstMode; }
  uint64_t BytesOf(int index, uint64_t elements) const {
    return elements * Bits(operands_[index]->dtype) / 8;
  }
  uint64_t RowStride(int index) const { return repeats_.repeatStride[index] * kBlockBytes; }

  bool IsDst(int index) const {
    return operands_[index]->address == operands_[0]->address && BytesOf(index, 8) == BytesOf(0, 8);
  }
  bool IsApart(int index, uint64_t bytes, uint64_t dstBytes) const {
    const uint64_t src = operands_[index]->address, dst = operands_[0]->address;
    return dst >= src + bytes || src >= dst + dstBytes;
  }
  bool Accumulates(int index) const {
    return index == 2 && op_.accumulates && repeats_.strided && !(RowStride(0) && RowStride(2));
  }

  bool IsDense(const Coverage& coverage) const {
    const bool single = coverage.repeats == 1;
    if (!coverage.lanes.last.IsPrefix() || (!single && coverage.lanes.usual.Count() != lanes_)) return false;
    for (int index = 0; repeats_.strided && index < count_; ++index) {
      if (repeats_.blockStride[index] != 1 || (!single && RowStride(index) != BytesOf(index, lanes_)))
        return false;
    }
    return true;
  }

  bool IsOneRun(uint64_t elements) const {
    for (int index = 1; index < count_; ++index) {
      // In place, results that are no wider than their sources never overtake them.
      const bool inPlace =
          operands_[index]->address == operands_[0]->address && BytesOf(index, 8) >= BytesOf(0, 8);
      if (!inPlace && !IsApart(index, BytesOf(index, elements), BytesOf(0, elements))) return false;
    }
    return !op_.saturates;
  }

  bool IsRowwise(const Coverage& coverage) const {
    const uint32_t elements = coverage.lanes.last.End();
    if (!repeats_.strided || op_.saturates || !coverage.lanes.last.IsPrefix() || !coverage.IsUniform())
      return false;
    if (repeats_.blockStride[0] != 1 || (coverage.repeats > 1 && elements % simd::kLanes)) return false;
    const auto reach = [&](int index) {
      return (coverage.repeats - 1) * RowStride(index) + BytesOf(index, elements);
    };
    for (int index = 1; index < count_; ++index) {
      if (repeats_.blockStride[index] > 1 || (!repeats_.blockStride[index] && BytesOf(index, 1) > 4))
        return false;
      const bool inStep = IsDst(index) && repeats_.blockStride[index] && RowStride(index) == RowStride(0) &&
                          (RowStride(0) >= BytesOf(0, elements) || Accumulates(index));
      if (!inStep && !IsApart(index, reach(index), reach(0))) return false;
    }
    return true;
  }

  void Start(uint64_t repeats, Instruction::Executor execute, LanewiseJob job) {
    job.hasScalar = op_.hasScalar;
    job.variant = op_.variant;
    if ((job.loadsScalar = op_.element)) AddElement(call_, *op_.element);
    call_.record.trace = Trace;
    call_.Issue(RegistersFilled(call_, widest_, repeats), execute, job);
  }

  void IssueOneRun(uint64_t elements) {
    for (int index = 0; index < count_; ++index)
      AddRun(call_, ModeOf(index), *operands_[index], BytesOf(index, elements));
    Start((elements + lanes_ - 1) >> __builtin_ctz(lanes_), ExecuteOneRun,
          {op_.kernel, op_.scalar, elements});
  }

  void IssueRows(const Coverage& coverage) {
    LanewiseJob job{op_.kernel, op_.scalar, coverage.lanes.last.End()};
    for (int index = 0; index < count_; ++index) {
      uint64_t bytes = BytesOf(index, job.count);
      if (!repeats_.blockStride[index]) {
        job.repeated[index - 1] = true;
        bytes = std::min<uint64_t>(bytes, kBlockBytes);
      }
      call_.Add(ModeOf(index), *operands_[index], {bytes, {{coverage.repeats, int64_t(RowStride(index))}}},
                kBlockBytes);
    }
    Start(coverage.repeats, ExecuteRuns, job);
  }

  void IssueMasked(const Coverage& coverage) {
    for (int index = 0; index < count_; ++index) {
      const Access& access =
          AddLanes(call_, ModeOf(index), *operands_[index], repeats_, index, coverage.repeats, lanes_);
      if (index) CheckPartialOverlap(call_, call_.record.accesses[0], access);
      if (index && !Accumulates(index)) CheckFeedback(call_, call_.record.accesses[0], access);
    }
    LanewiseJob job{op_.kernel, op_.scalar, RoundUp(coverage.lanes.usual.End(), simd::kLanes)};
    job.oneByOne = op_.dstMode == Mode::kUpdate || Accumulates(2);
    job.saturates = op_.saturates;
    Start(coverage.repeats, ExecuteRepeats, job);
  }

  Call& call_;
  const LanewiseOp& op_;
  const Repeats& repeats_;
  const Operand* const operands_[3];
  const int count_;
  const DType widest_;
  const uint32_t lanes_;
};

}  // namespace

void IssueLanewise(Call& call, const LanewiseOp& op, const Operand& dst, const Operand* src0,
                   const Operand* src1, const Repeats& repeats) {
  Issuer(call, op, dst, src0, src1, repeats).Issue();
}

}  // namespace ascendtile
