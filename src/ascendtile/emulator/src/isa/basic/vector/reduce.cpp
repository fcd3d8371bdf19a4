// Reductions of pairs, blocks and repeats. Neighbours are combined level by level, as on the chip, and
// each level is rounded to the element type.
#include "ascendtile/vector/reduce.h"

#include <utility>

#include "isa/basic/vector/kernels.h"
#include "isa/basic/vector/whole_reduce.h"

namespace ascendtile {
namespace {

using AscendC::ReduceOrder;
using AscendC::ReduceType;

constexpr uint32_t kBatch = 16;  // Repeats that are reduced side by side.

struct ReduceJob {
  ReduceType type;
  ReduceOrder order;
  uint32_t group;  // Lanes to a result.
  bool saturates = false;
  uint64_t* summary = nullptr;  // If not null, this register gets the total or the extreme of all repeats.
  bool fillsEmpty = false;      // Whether a group with no active lane has a result too.
};

template <int first, int... lane>
Floats EveryOther(Floats low, Floats high, std::integer_sequence<int, lane...>) {
  const Ints a = Ints(low), b = Ints(high);
  return Floats(ASCENDTILE_SHUFFLE(a, b, (2 * lane + first)...));
}

// Combines neighbours until each `group` of values has become one, at the front. `to` may be `from`.
template <typename Combine>
void Fold(Floats* to, const Floats* from, uint32_t values, uint32_t group, Combine combine) {
  constexpr auto kEach = std::make_integer_sequence<int, kLanes>();
  for (; group > 1; group /= 2, values /= 2, from = to) {
    for (uint32_t at = 0; at < CeilDiv(values, 2 * kLanes); ++at) {
      const Floats low = from[2 * at], high = from[2 * at + 1];
      to[at] = combine(EveryOther<0>(low, high, kEach), EveryOther<1>(low, high, kEach));
    }
  }
}

template <typename T>
Floats Finite(Floats value) {
  return simd::Saturate(value, kIsNarrowFloat<T> ? 65504 : __FLT_MAX__);
}

template <typename T>
class Reducer {
 public:
  explicit Reducer(const Instruction& instruction)
      : instruction_(instruction),
        job_(instruction.Params<ReduceJob>()),
        src_(instruction.accesses[instruction.accessCount - 1]) {}

  void Run() {
    for (uint32_t first = 0; first < RepeatsOf(src_); first += kBatch) {
      const uint32_t rows = std::min(kBatch, RepeatsOf(src_) - first);
      for (uint32_t row = 0; row < rows; ++row) Load(first + row, values_ + row * kVectors);
      Combine(rows);
      if (instruction_.accessCount == 1) {
        for (uint32_t row = 0; row < rows; ++row)
          best_ = first + row ? Added(best_, Result(row)) : Result(row);
      } else if (job_.group == kCount) {
        StoreWhole(first, rows);
      } else {
        StoreGroups(first, rows);
      }
    }
    if (job_.summary) *job_.summary = BitsOf(T(best_)) | uint64_t(bestIndex_) << 32;
  }

 private:
  static constexpr uint32_t kCount = kRepeatBytes / sizeof(T), kVectors = kCount / kLanes;

  static float At(const Floats* vectors, uint32_t index) {
    return simd::LoadRaw<float>(reinterpret_cast<const uint8_t*>(vectors) + index * sizeof(float));
  }
  float Result(uint32_t index) const { return At(results_, index); }

  // Inactive lanes get the value that changes no result.
  void Load(uint32_t repeat, Floats* to) const {
    const LaneMask mask = MaskOf(instruction_, src_, repeat);
    if (IsWhole(src_, mask)) {
      const uint8_t* from = src_.At(0, repeat);
#pragma GCC unroll 8
      for (uint32_t at = 0; at < kVectors; ++at) to[at] = Native<T>::Load(from + at * kLanes * sizeof(T));
      return;
    }
    alignas(64) uint8_t lanes[kRepeatBytes];
    GatherRepeat(src_, mask, repeat, lanes);
    const Floats neutral = simd::Splat(job_.type == ReduceType::SUM   ? 0.f
                                       : job_.type == ReduceType::MAX ? -__builtin_inff()
                                                                      : __builtin_inff());
    const Ints weights = 1 << simd::LaneNumbers();
    for (uint32_t at = 0; at < kVectors; ++at) {
      const Ints active = weights & int32_t(LaneBits(mask, at * kLanes, kLanes));
      to[at] = active != 0 ? Native<T>::Load(lanes + at * kLanes * sizeof(T)) : neutral;
    }
  }

  void Combine(uint32_t rows) {
    const auto fold = [&](auto combine) { Fold(results_, values_, rows * kCount, job_.group, combine); };
    if (job_.type == ReduceType::MAX) {
      fold([](Floats a, Floats b) { return Greater(a, b); });
    } else if (job_.type == ReduceType::MIN) {
      fold([](Floats a, Floats b) { return Lesser(a, b); });
    } else if (job_.saturates) {
      fold([](Floats a, Floats b) {
        return Finite<T>(kIsNarrowFloat<T> ? Native<half>::Rounded(a + b) : a + b);
      });
    } else {
      fold([](Floats a, Floats b) { return kIsNarrowFloat<T> ? Native<half>::Rounded(a + b) : a + b; });
    }
    for (uint32_t at = 0; job_.saturates && at < CeilDiv(rows * kCount / job_.group, kLanes); ++at)
      results_[at] = Finite<T>(results_[at]);
  }

  float Added(float a, float b) const {
    return job_.saturates ? Finite<T>(simd::Splat(T(a + b)))[0] : float(T(a + b));
  }

  // The first active lane that holds a row's result.
  uint32_t IndexOf(uint32_t repeat, uint32_t row) const {
    const LaneMask mask = MaskOf(instruction_, src_, repeat);
    const float wanted = Result(row);
    LaneMask holders{};
#pragma GCC unroll 8
    for (uint32_t lane = 0; lane < kCount; lane += kLanes) {
      const Floats values = values_[(row * kCount + lane) / kLanes];
      const Ints holds = wanted == wanted ? values == wanted : values != values;
      holders.words[lane / 64] |= uint64_t(simd::PackTruths(holds)) << lane % 64;
    }
    return FirstLane((holders & mask).End() ? holders & mask : mask);
  }

  void NoteExtreme(uint32_t first, uint32_t rows) {
    int winner = -1;
    for (uint32_t row = 0; row < rows; ++row) {
      const float value = Result(row);
      const bool beaten = job_.type == ReduceType::MAX ? value <= best_ : value >= best_;
      if (first + row == 0 || (best_ == best_ && !beaten)) best_ = value, winner = row;
    }
    if (winner >= 0) bestIndex_ = (first + winner) * kCount + IndexOf(first + winner, winner);
  }

  void StoreWhole(uint32_t first, uint32_t rows) {
    using Index = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;
    if (job_.summary) NoteExtreme(first, rows);
    for (uint32_t row = 0; row < rows; ++row) {
      uint8_t* to = instruction_.accesses[0].At(first + row);
      if (job_.order == ReduceOrder::ORDER_ONLY_VALUE) {
        simd::StoreRaw(to, T(Result(row)));
      } else if (job_.order == ReduceOrder::ORDER_ONLY_INDEX) {
        simd::StoreRaw(to, IndexOf(first + row, row));
      } else {
        const bool valueFirst = job_.order == ReduceOrder::ORDER_VALUE_INDEX;
        simd::StoreRaw(to + !valueFirst * sizeof(T), T(Result(row)));
        simd::StoreRaw(to + valueFirst * sizeof(T), Index(IndexOf(first + row, row)));
      }
    }
  }

  // A group with no active lane leaves its result as it was, unless the chip fills it.
  void StoreGroups(uint32_t first, uint32_t rows) const {
    const uint32_t groups = kCount / job_.group, skipped = FirstLane(instruction_.lanes.usual) / job_.group;
    T narrow[kBatch * kCount / 2];
    for (uint32_t at = 0; at < CeilDiv(rows * groups, kLanes); ++at)
      Native<T>::Store(narrow + at * kLanes, results_[at]);
    for (uint32_t row = 0; row < rows; ++row) {
      const LaneMask mask = MaskOf(instruction_, src_, first + row);
      uint8_t* to = instruction_.accesses[0].At(first + row);
      const T* from = narrow + row * groups;
      if (mask.Count() == kCount || job_.fillsEmpty) {
        groups == kRepeatBlocks ? std::memcpy(to, from, kRepeatBlocks * sizeof(T))
                                : std::memcpy(to, from, kRepeatBytes / 2);
        continue;
      }
      for (uint32_t group = skipped; group < groups; ++group) {
        if (LaneBits(mask, group * job_.group, job_.group))
          simd::StoreRaw(to + (group - skipped) * sizeof(T), from[group]);
      }
    }
  }

  const Instruction& instruction_;
  const ReduceJob job_;
  const Access& src_;
  Floats values_[kBatch * kVectors], results_[kBatch * kVectors / 2];
  float best_ = 0;
  uint32_t bestIndex_ = 0;
};

template <typename T>
void Execute(const Instruction& instruction) {
  Reducer<T>(instruction).Run();
}

// The result in a register is given as an element of the source, and comes from all its lanes.
void Trace(const Instruction& instruction, const Result& result, Sources& sources) {
  const Access &dst = result.access, &src = instruction.accesses[instruction.accessCount - 1];
  const ReduceJob& job = instruction.Params<ReduceJob>();
  const uint32_t size = Bytes(src.operand.dtype), perBlock = PerBlock(src.operand.dtype);
  const bool inRegister = &dst == &src, isWhole = job.group == LanesPerRepeat(src.operand.dtype);
  const bool isLast = &dst != instruction.accesses || !dst.pattern.axes[0].stride;
  const uint32_t first = inRegister ? 0 : isLast ? RepeatsOf(src) - 1 : result.i;
  for (uint32_t repeat = first; repeat < (inRegister ? RepeatsOf(src) : first + 1); ++repeat) {
    const LaneMask mask = MaskOf(instruction, src, repeat);
    const uint32_t begin =
        isWhole ? 0 : ((job.fillsEmpty ? 0 : FirstLane(mask) / job.group) + result.index) * job.group;
    for (uint32_t lane = begin; lane < std::min(begin + job.group, kMaxLanes); ++lane) {
      if (mask[lane] && !sources.Add(src, src.At(lane / perBlock, repeat) + lane % perBlock * size)) return;
    }
  }
}

void Issue(Call& call, const Operand& src, const Repeats& strides, uint32_t times, ReduceJob job) {
  const bool isHalf = src.dtype == DType::kF16;
  job.saturates = Saturates(call.core, isHalf ? DType::kF16 : DType::kF32);
  AddLanes(call, Mode::kRead, src, strides, 1, times, LanesPerRepeat(src.dtype));
  call.record.trace = Trace;
  call.Issue(times, isHalf ? Execute<half> : Execute<float>, job);
}

void Check(Call& call, const Reduction& reduction, const Operand& dst, const Operand& src) {
  call.RequireType(src);
  const bool widens = IsInteger(src.dtype) && reduction.type == ReduceType::SUM;
  if (dst.dtype != (widens ? IntegerOf(32, IsSigned(src.dtype)) : src.dtype))
    call.Refuse(Format("cannot write %s from %s", Name(dst.dtype), Name(src.dtype)));
  call.RequireRange("reduction type", int(reduction.type), 0, int(ReduceType::MIN));
  if (reduction.group == ReduceGroup::kPair && reduction.type != ReduceType::SUM) call.Refuse("can only add");
  call.RequireRange("result order", int(reduction.order), 0, int(ReduceOrder::ORDER_ONLY_INDEX));
  call.RequireRange("repeat count", reduction.times, 0, kMaxRepeats);
  for (const int32_t stride :
       {reduction.dstRepeatStride, reduction.srcBlockStride, reduction.srcRepeatStride})
    call.RequireRange("stride", stride, 0, UINT16_MAX);
}

}  // namespace

void ReduceLanes(const Reduction& reduction, const Operand& dst, const Operand& src, Site site) {
  static constexpr Opcode kByGroup[] = {opcodes::kReducePair, opcodes::kReduceBlock, opcodes::kReduceRepeat};
  const bool sumsRepeats = reduction.group == ReduceGroup::kRepeat && reduction.type == ReduceType::SUM;
  Call call((sumsRepeats ? opcodes::kSumRepeat : kByGroup[int(reduction.group)]).Named(reduction.name), site);
  if (!BeginVectorCall(call, {&dst, &src})) return;
  Check(call, reduction, dst, src);
  const uint32_t lanes = LanesPerRepeat(src.dtype), size = Bytes(dst.dtype);
  const Coverage coverage = Cover(call, reduction.mask, reduction.times, lanes);
  if (!coverage.repeats) return;
  ReduceJob job{reduction.type, ReduceOrder::ORDER_ONLY_VALUE, lanes};
  if (reduction.group != ReduceGroup::kRepeat) {
    job.group = reduction.group == ReduceGroup::kPair ? 2 : lanes / kRepeatBlocks;
    job.fillsEmpty = OnRegisters(call) || call.core.arch().number == 3002;
  } else if (reduction.type != ReduceType::SUM) {
    job.order = reduction.order;
    job.summary = ResultRegister(call, VectorResult::kExtreme);
    call.record.sets = PipeRegister::kExtreme;
  }
  const uint32_t resultBytes = job.order == ReduceOrder::ORDER_ONLY_VALUE   ? size
                               : job.order == ReduceOrder::ORDER_ONLY_INDEX ? sizeof(uint32_t)
                                                                            : 2 * size;
  // The destination's stride counts in what one repeat gives.
  const uint32_t unit = lanes / job.group * resultBytes;
  const Coverage whole{coverage.repeats, {LaneMask::Prefix(lanes), LaneMask::Prefix(lanes)}};
  AddResults(call, dst, job.fillsEmpty ? whole : coverage, job.group, resultBytes,
             int64_t(reduction.dstRepeatStride) * unit, std::min(unit, kBlockBytes));
  if (IsInteger(src.dtype)) return IssueRepeatReduction(call, reduction, src, coverage.repeats);
  Issue(call, src, Repeats(reduction.mask, 1, 1, reduction.srcBlockStride, 1, reduction.srcRepeatStride),
        coverage.repeats, job);
}

void SumIntoRegister(const Operand& src, Mask mask, Site site) {
  Call call(opcodes::kSumRepeat.Named("ReduceSum"), site);
  call.record.traits = kRelays;
  call.record.sets = PipeRegister::kSum;
  const uint32_t lanes = LanesPerRepeat(src.dtype), times = Cover(call, mask, 1, lanes).repeats;
  if (!times) return;
  Issue(call, src, Repeats(0), times,
        {ReduceType::SUM, ReduceOrder::ORDER_ONLY_VALUE, lanes, false,
         ResultRegister(call, VectorResult::kSum)});
}

}  // namespace ascendtile
