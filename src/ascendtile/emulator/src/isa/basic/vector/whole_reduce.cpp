#include "isa/basic/vector/whole_reduce.h"

#include <vector>

#include "instructions/conversions.h"
#include "instructions/losses.h"

namespace ascendtile {
namespace {

using AscendC::ReduceOrder;
using AscendC::ReduceType;

struct ReduceJob {
  ReduceType type;
  ReduceOrder order;
  bool isWhole, saturates;
  uint64_t* total = nullptr;  // If not null, this register gets the sum too.
};

// Neighbours are added level by level, and each level is rounded to the dtype.
uint64_t SumOfFloats(DType dtype, std::vector<Number>& terms, bool saturates) {
  uint64_t bits = 0;
  StoreNumber(dtype, &bits, 0, terms[0]);
  for (size_t count = terms.size(); count > 1; count = CeilDiv(count, 2)) {
    for (size_t at = 0; at < count; at += 2) {
      const float sum = float(terms[at]) + (at + 1 < count ? float(terms[at + 1]) : 0.f);
      StoreNumber(dtype, &bits, 0, sum, {RoundMode::CAST_RINT, false, saturates});
      terms[at / 2] = LoadNumber(dtype, &bits);
    }
  }
  return bits;
}

uint64_t Sum(const Instruction& instruction, uint32_t first, uint32_t end) {
  const Access& src = instruction.accesses[1];
  const DType dtype = src.operand.dtype;
  const uint32_t lanes = LanesPerRepeat(dtype);
  std::vector<Number> terms((end - first) * lanes);
  for (uint32_t repeat = first; repeat < end; ++repeat) {
    ForEachLane(MaskOf(instruction, src, repeat), [&](uint32_t lane) {
      terms[(repeat - first) * lanes + lane] = LoadNumber(dtype, LaneAt(src, repeat, lane));
    });
  }
  if (!IsInteger(dtype)) return SumOfFloats(dtype, terms, instruction.Params<ReduceJob>().saturates);
  uint64_t sum = 0;
  for (const Number term : terms) sum += term < 0 ? uint64_t(int64_t(term)) : uint64_t(term);
  return sum;
}

// The first element that holds the extreme. NaN beats every number.
const uint8_t* Extreme(const Instruction& instruction, uint32_t first, uint32_t end, uint64_t& index) {
  const Access& src = instruction.accesses[1];
  const ReduceJob& job = instruction.Params<ReduceJob>();
  const uint8_t* winner = nullptr;
  Number best = 0;
  for (uint32_t repeat = first; repeat < end; ++repeat) {
    ForEachLane(MaskOf(instruction, src, repeat), [&](uint32_t lane) {
      const uint8_t* element = LaneAt(src, repeat, lane);
      const Number value = LoadNumber(src.operand.dtype, element);
      if (winner && (best != best || (job.type == ReduceType::MAX ? value <= best : value >= best))) return;
      winner = element, best = value;
      index = job.isWhole ? (element - src.host) / Bytes(src.operand.dtype) : lane;
    });
  }
  return winner;
}

void Reduce(const Instruction& instruction, uint8_t* to, uint32_t first, uint32_t end) {
  const ReduceJob& job = instruction.Params<ReduceJob>();
  const uint32_t size = Bytes(instruction.accesses[0].operand.dtype);
  if (job.type == ReduceType::SUM) {
    const uint64_t sum = Sum(instruction, first, end);
    if (job.total) *job.total = sum;
    return void(std::memcpy(to, &sum, size));
  }
  uint64_t index = 0, value = 0;
  std::memcpy(&value, Extreme(instruction, first, end, index), size);
  if (job.order == ReduceOrder::ORDER_ONLY_INDEX) return void(std::memcpy(to, &index, sizeof(uint32_t)));
  const bool indexFirst = job.order == ReduceOrder::ORDER_INDEX_VALUE;
  std::memcpy(to + indexFirst * size, &value, size);
  if (job.order != ReduceOrder::ORDER_ONLY_VALUE) std::memcpy(to + !indexFirst * size, &index, size);
}

void Execute(const Instruction& instruction) {
  const Access& dst = instruction.accesses[0];
  const uint32_t repeats = RepeatsOf(instruction.accesses[1]);
  if (instruction.Params<ReduceJob>().isWhole) return Reduce(instruction, dst.host, 0, repeats);
  for (uint32_t repeat = 0; repeat < repeats; ++repeat)
    Reduce(instruction, dst.At(repeat), repeat, repeat + 1);
}

void TraceWhole(const Instruction& instruction, const Result&, Sources& sources) {
  const Access& src = instruction.accesses[1];
  bool wantsMore = true;
  for (uint32_t repeat = 0; repeat < RepeatsOf(src) && wantsMore; ++repeat) {
    ForEachLane(MaskOf(instruction, src, repeat),
                [&](uint32_t lane) { wantsMore = wantsMore && sources.Add(src, LaneAt(src, repeat, lane)); });
  }
}

// CANN's sum keeps a partial result for each repeat in the work tensor.
void LoseWork(const Call& call, const TensorReduction& job, uint32_t times) {
  static constexpr Loss kPartials{ErrorKind::kUninitialised, "may overwrite", ", its work tensor",
                                  "give it a work tensor that holds nothing else"};
  const uint64_t bytes = times * Bytes(job.src.dtype);
  if (times > 1 && job.work.space == Space::kUb && job.work.bytes &&
      job.dst.address - job.work.address >= bytes)
    Lose(call, kPartials, job.work, {bytes});
}

}  // namespace

void IssueRepeatReduction(Call& call, const Reduction& reduction, const Operand& src, uint32_t times) {
  const Repeats strides(reduction.mask, 1, 1, reduction.srcBlockStride, 1, reduction.srcRepeatStride);
  AddLanes(call, Mode::kRead, src, strides, 1, times, LanesPerRepeat(src.dtype));
  call.Issue(times, Execute, ReduceJob{reduction.type, reduction.order, false, false});
}

void IssueWholeReduction(Call& call, const TensorReduction& job, const Repeats& repeats, uint32_t times) {
  const DType dtype = job.src.dtype;
  const bool sums = job.type == ReduceType::SUM;
  AddLanes(call, Mode::kRead, job.src, repeats, 1, times, LanesPerRepeat(dtype));
  call.record.trace = TraceWhole;
  if (sums) call.record.sets = PipeRegister::kSum;
  call.Issue(
      RegistersFilled(call, dtype, times), Execute,
      ReduceJob{job.type, job.withIndex ? ReduceOrder::ORDER_VALUE_INDEX : ReduceOrder::ORDER_ONLY_VALUE,
                true, dtype == DType::kF16 && RegistersOf(call.core).saturateFloats,
                sums ? ResultRegister(call, VectorResult::kSum) : nullptr});
  if (sums && !IsInteger(dtype)) LoseWork(call, job, times);
}

}  // namespace ascendtile
