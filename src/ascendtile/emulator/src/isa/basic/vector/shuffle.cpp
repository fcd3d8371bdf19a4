// Instructions of the 950 that move elements between lanes, or that have two destinations.
#include "isa/basic/vector/shuffle.h"

#include "ascendtile/vector/scalar_operands.h"
#include "instructions/conversions.h"
#include "isa/basic/vector/lanes.h"

namespace ascendtile {
namespace {

constexpr size_t kPatternAxes = sizeof(Pattern::axes) / sizeof(Axis);

// Drops the axes of one element, and joins each axis to the one within it where both operands allow that.
void Simplify(std::vector<CopyAxis>& axes) {
  std::vector<CopyAxis> joined{{1, 1, 1}};
  for (const CopyAxis axis : axes) {
    CopyAxis& last = joined.back();
    if (axis.dstStride == last.dstStride * last.count && axis.srcStride == last.srcStride * last.count) {
      last.count *= axis.count;
    } else if (axis.count != 1) {
      joined.push_back(axis);
    }
  }
  axes = std::move(joined);
}

// The first axis is contiguous in both operands.
void IssueCopies(const Call& blank, const Operand& dst, const Operand& src, const CopyAxis* axes,
                 size_t rank) {
  const int64_t size = Bytes(dst.dtype);
  if (rank > 1 + kPatternAxes) {
    const CopyAxis outer = axes[rank - 1];
    for (uint32_t at = 0; at < outer.count; ++at) {
      IssueCopies(blank, Advance(dst, at * outer.dstStride * size), Advance(src, at * outer.srcStride * size),
                  axes, rank - 1);
    }
    return;
  }
  Pattern to{uint64_t(axes[0].count * size)}, from = to;
  uint64_t bytes = to.run;
  for (size_t axis = 1; axis < rank; ++axis) {
    to.axes[axis - 1] = {axes[axis].count, axes[axis].dstStride * size};
    from.axes[axis - 1] = {axes[axis].count, axes[axis].srcStride * size};
    bytes *= axes[axis].count;
  }
  Call call = blank;
  call.Add(Mode::kWrite, dst, to, size);
  call.Add(Mode::kRead, src, from, size);
  call.Issue(CeilDiv(bytes, kRepeatBytes), CopyRuns);
}

// The accesses are the two destinations, and one or two sources.
void ExecutePair(const Instruction& instruction) {
  const PairOp op = instruction.Params<PairOp>();
  const Access* const dst = instruction.accesses;
  const DType dtype = dst->operand.dtype;
  const size_t size = Bytes(dtype), count = dst->pattern.run / size;
  std::vector<uint8_t> joined;
  for (const Access* src = dst + 2; src != instruction.Accesses().end(); ++src)
    joined.insert(joined.end(), src->host, src->host + src->pattern.run);
  const auto move = [&](size_t to, size_t from) {
    std::memcpy(dst[to / count].host + to % count * size, &joined[from * size], size);
  };
  for (size_t at = 0; at < count; ++at) {
    if (op == PairOp::kInterleave) move(2 * at, at), move(2 * at + 1, count + at);
    if (op == PairOp::kDeInterleave) move(at, 2 * at), move(count + at, 2 * at + 1);
    if (op != PairOp::kMultiply) continue;
    const auto factor = [&](size_t index) {
      return uint64_t(int64_t(LoadNumber(dtype, joined.data(), index)));
    };
    const uint64_t low = factor(at) * factor(count + at), high = low >> 8 * size;
    std::memcpy(dst[0].host + at * size, &low, size);
    std::memcpy(dst[1].host + at * size, &high, size);
  }
}

}  // namespace

void CopyAlongAxes(const Operand& dst, const Operand& src, std::vector<CopyAxis> axes, Site site) {
  Call call(opcodes::kCopy, site);
  if (!BeginVectorCall(call, {&dst, &src})) return;
  Simplify(axes);
  if (std::any_of(axes.begin(), axes.end(), [](CopyAxis axis) { return !axis.count; })) return;
  if (axes.size() > 1 && axes[1].srcStride > 1) call.record.rate = VectorRate::kGather;
  IssueCopies(call, dst, src, axes.data(), axes.size());
}

void ComputePair(PairOp op, const Operand& dst0, const Operand& dst1, const Operand& src0,
                 const Operand* src1, int64_t count, Site site) {
  static constexpr const char* kNames[] = {"Interleave", "DeInterleave", "Mull"};
  Call call(opcodes::kShuffle.Named(kNames[int(op)]), site);
  if (!BeginVectorCall(call, {&dst0, &dst1, &src0, src1})) return;
  call.RequireType(dst0);
  call.RequireRange("count", count, 0, INT32_MAX);
  if (op != PairOp::kMultiply && count % 2) call.Refuse(Format("needs an even count, not %d", int(count)));
  if (!count) return;
  const uint64_t srcBytes = count * Bytes(src0.dtype), dstBytes = src1 ? srcBytes : srcBytes / 2;
  const Access &first = call.Writes(dst0, {dstBytes}), &second = call.Writes(dst1, {dstBytes});
  RequireApart(call, first, second);
  for (const Operand* src : {&src0, src1}) {
    if (src) call.Reads(*src, {srcBytes});
  }
  call.Issue(CeilDiv(dstBytes, kRepeatBytes), ExecutePair, op);
}

}  // namespace ascendtile
