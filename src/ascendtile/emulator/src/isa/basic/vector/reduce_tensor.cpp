// ReduceSum, ReduceMax and ReduceMin. CANN builds them from reductions of repeats, with the partial
// results in the caller's work tensor, and has scalar code store the answer. The 950 needs neither.
#include "ascendtile/vector/reduce.h"
#include "isa/basic/framework/steps.h"
#include "isa/basic/vector/whole_reduce.h"

namespace ascendtile {
namespace {

using AscendC::ReduceOrder;
using AscendC::ReduceType;

// The bits of a value, and where in the source it is.
struct Found {
  uint32_t value, index = 0;
};

class TensorReducer {
 public:
  TensorReducer(const TensorReduction& job, Site site)
      : job_(job), site_(site), size_(Bytes(job.src.dtype)), lanes_(LanesPerRepeat(job.src.dtype)) {}

  void SumCounted(Mask mask) const {
    SumIntoRegister(job_.src, mask, site_);
    Handshake(PIPE_V, PIPE_S, site_);
    Deliver({uint32_t(ReadVectorResult(VectorResult::kSum, PipeRegister::kNone, site_))});
  }

  void Sum(const Operand& src, Mask mask, uint32_t times, int32_t stride) const {
    Reduce(job_.work, src, mask, times, stride);
    if (times > 1) {
      Barrier(PIPE_V, site_);
      Reduce(job_.work, job_.work, {Mask::kCount, times}, 1);
      Barrier(PIPE_V, site_);
    }
    if (times > lanes_) return Reduce(job_.dst, job_.work, CeilDiv(times, lanes_), 1);
    Handshake(PIPE_V, PIPE_S, site_);
    Deliver({Read(job_.work, 0)});
  }

  // Without a register for sums, the elements past the last whole repeat are added up apart.
  void SumInParts(uint32_t count) const {
    const uint32_t times = count / lanes_, rest = count % lanes_;
    Sum(job_.src, std::min(count, lanes_), std::max(times, 1u), kRepeatBlocks);
    if (!times || !rest) return;
    const Found body = Collect();
    Sum(Advance(job_.src, times * kRepeatBytes), rest, 1, kRepeatBlocks);
    const Found tail = Collect();
    Write(job_.work, 0, body.value);
    Write(job_.work, 1, tail.value);
    Handshake(PIPE_S, PIPE_V, site_);
    Sum(job_.work, 2, 1, kRepeatBlocks);
  }

  void Extreme(const Operand& src, Mask mask, uint32_t times, int32_t stride) const {
    if (job_.withIndex && times == 1) return Reduce(job_.dst, src, mask, 1);
    Reduce(job_.work, src, mask, times, stride);
    Found found = Narrow(job_.work, times);
    if (job_.withIndex)
      found.index = found.index * stride * (kBlockBytes / size_) + Read(job_.work, 2 * found.index + 1);
    Deliver(found);
  }

  // The elements past the last whole repeat are reduced apart, and the two results compared.
  void ExtremeCounted(uint32_t count) const {
    const uint32_t times = count / lanes_, rest = count % lanes_;
    Extreme(job_.src, std::min(count, lanes_), std::max(times, 1u), kRepeatBlocks);
    if (!times || !rest) return;
    const Found body = Collect();
    Extreme(Advance(job_.src, times * kRepeatBytes), rest, 1, kRepeatBlocks);
    const Found tail = Collect();
    Write(job_.work, 0, body.value);
    Write(job_.work, 1, tail.value);
    Handshake(PIPE_S, PIPE_V, site_);
    Extreme(job_.work, 2, 1, kRepeatBlocks);
    if (!job_.withIndex) return;
    const Found winner = Collect();
    Deliver({winner.value, winner.index ? times * lanes_ + tail.index : body.index});
  }

 private:
  // One result for each repeat: a sum, or a value and its lane.
  void Reduce(const Operand& dst, const Operand& src, Mask mask, uint32_t times,
              int32_t stride = kRepeatBlocks) const {
    static constexpr const char* kNames[] = {"WholeReduceSum", "WholeReduceMax", "WholeReduceMin"};
    const int64_t resultBytes = job_.type == ReduceType::SUM ? size_ : 2 * size_;
    for (uint32_t first = 0; first < times; first += kMaxRepeats) {
      const int32_t part = std::min(kMaxRepeats, times - first);
      ReduceLanes({kNames[int(job_.type)], job_.type, ReduceGroup::kRepeat, mask, part, 1, 1, stride,
                   ReduceOrder::ORDER_VALUE_INDEX},
                  Advance(dst, first * resultBytes), Advance(src, int64_t(first) * stride * kBlockBytes),
                  site_);
    }
  }

  // Finds the best of `count` pairs of value and lane. To trace an index back, each level is kept.
  Found Narrow(const Operand& pairs, uint32_t count) const {
    if (count == 1) {
      Handshake(PIPE_V, PIPE_S, site_);
      return {Read(pairs, 0), 0};
    }
    const auto values = [](uint32_t pairs) {
      const LaneMask mask = LaneMask::Prefix(2 * pairs) & LaneMask{{0x5555555555555555, 0x5555555555555555}};
      return Mask(Mask::kBits, mask.words[0], mask.words[1]);
    };
    const uint32_t perRepeat = lanes_ / 2, whole = count / perRepeat, rest = count % perRepeat;
    const Operand next = Advance(pairs, job_.withIndex ? RoundUp(2 * count * size_, kBlockBytes) : 0);
    Barrier(PIPE_V, site_);
    Reduce(next, pairs, values(perRepeat), whole);
    if (whole && rest && !job_.withIndex) Barrier(PIPE_V, site_);
    if (rest) Reduce(Advance(next, 2 * whole * size_), Advance(pairs, whole * kRepeatBytes), values(rest), 1);
    Found found = Narrow(next, whole + !!rest);
    if (job_.withIndex) found.index = found.index * perRepeat + Read(next, 2 * found.index + 1) / 2;
    return found;
  }

  uint32_t Read(const Operand& from, uint32_t index) const { return ReadToRelay(from, index, site_); }
  void Write(const Operand& to, uint32_t index, uint32_t bits) const { WriteRelayed(to, index, bits, site_); }

  Found Collect() const {
    Handshake(PIPE_V, PIPE_S, site_);
    return {Read(job_.dst, 0), job_.withIndex ? Read(job_.dst, 1) : 0};
  }

  void Deliver(Found found) const {
    Write(job_.dst, 0, found.value);
    if (job_.withIndex) Write(job_.dst, 1, found.index);
    Handshake(PIPE_S, PIPE_V, site_);
    Handshake(PIPE_S, PIPE_MTE3, site_);
  }

  const TensorReduction& job_;
  const Site site_;
  const uint32_t size_, lanes_;
};

void ReduceInRegisters(Call& call, const TensorReduction& job, Mask mask, int32_t times, int32_t stride) {
  const uint32_t size = Bytes(job.src.dtype), lanes = LanesPerRepeat(job.src.dtype);
  const Coverage coverage = Cover(call, mask, times, lanes);
  if (!coverage.repeats) return;
  call.Add(Mode::kWrite, job.dst, {job.withIndex ? 2 * size : size}, size);
  const Repeats strides = mask.form == Mask::kCount ? Repeats(0) : Repeats(mask, times, 1, 1, 1, stride);
  IssueWholeReduction(call, job, strides, coverage.repeats);
}

}  // namespace

void ReduceTensor(const TensorReduction& job, Mask mask, int32_t times, int32_t srcRepeatStride, Site site) {
  static constexpr const char* kNames[] = {"ReduceSum", "ReduceMax", "ReduceMin"};
  Call call(opcodes::kReduceRepeat.Named(kNames[int(job.type)]), site);
  const bool counted = mask.form == Mask::kCount || mask.form == Mask::kRegister,
             sums = job.type == ReduceType::SUM;
  const bool inRegister = counted && sums && (!call.core.arch().IsUnified() || mask.form == Mask::kRegister);
  if (!BeginVectorCall(call, {&job.dst, &job.src, inRegister || OnRegisters(call) ? nullptr : &job.work}))
    return;
  call.RequireTypes(job.src.dtype, opcodes::kRealTypes.Has(job.src.dtype));
  call.RequireRange("repeat count", times, 0, INT32_MAX);
  call.RequireRange("stride", srcRepeatStride, 0, UINT16_MAX);
  if (OnRegisters(call)) return ReduceInRegisters(call, job, mask, times, srcRepeatStride);
  if (mask.form == Mask::kCount) call.RequireRange("count", mask.words[0], 0, INT32_MAX);
  if (!counted && RegistersOf(call.core).counterMode)
    call.Refuse("takes a mask only in normal mode", "call SetMaskNorm first");
  if (!counted && !Cover(call, mask, times, LanesPerRepeat(job.src.dtype)).repeats) return;
  if (mask.form == Mask::kCount && !mask.words[0]) return;
  // Checked here, so that a fault names this call and not one of its steps.
  const uint32_t size = Bytes(job.dst.dtype), resultBytes = job.withIndex ? 2 * size : size;
  call.Add(Mode::kWrite, job.dst, {resultBytes}, resultBytes);
  call.Reads(job.src, {mask.form == Mask::kCount ? mask.words[0] * size : size});

  const CallerScope caller(site);
  const LibraryScope steps;
  const TensorReducer reducer(job, site);
  if (inRegister) return reducer.SumCounted(mask);
  if (sums && counted) return reducer.SumInParts(mask.words[0]);
  if (sums) return reducer.Sum(job.src, mask, times, srcRepeatStride);
  if (counted) return reducer.ExtremeCounted(mask.words[0]);
  reducer.Extreme(job.src, mask, times, srcRepeatStride);
}

}  // namespace ascendtile
