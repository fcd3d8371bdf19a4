// Copy, Brcb and CreateVecIndex.
#include "ascendtile/vector/move.h"

#include "ascendtile/vector/scalar_operands.h"
#include "isa/basic/framework/steps.h"
#include "isa/basic/vector/kernels.h"

namespace ascendtile {
namespace {

template <typename Word>
void CopyTile(const Tile& tile) {
  ForEachStep<8 * sizeof(Word), 8 * sizeof(Word), kLanes>(
      tile, [](uint8_t* dst, const uint8_t* src, const uint8_t*) {
        Native<Word>::Store(dst, Native<Word>::Load(src));
      });
}

Kernel CopyKernel(DType dtype) {
  constexpr Kernel kByWidth[] = {CopyTile<uint8_t>, CopyTile<uint16_t>, CopyTile<uint32_t>,
                                 CopyTile<uint64_t>};
  return kByWidth[__builtin_ctz(Bytes(dtype))];
}

// Copies `run` bytes of each of `blocks` blocks, from block `first` of every repeat.
void IssueBlockCopy(Call call, const Operand& dst, const Operand& src, const Repeats& repeats, uint32_t times,
                    uint32_t first, uint32_t blocks, uint32_t run) {
  if (!blocks || !run) return;
  for (int index = 0; index < 2; ++index) {
    const int64_t blockStride = repeats.blockStride[index] * kBlockBytes;
    call.Add(index ? Mode::kRead : Mode::kWrite, Advance(index ? src : dst, first * blockStride),
             {run, {{blocks, blockStride}, {times, repeats.repeatStride[index] * kBlockBytes}}});
  }
  call.Issue(times * CeilDiv(blocks, kRepeatBlocks), CopyRuns);
}

template <typename Word>
void ExecuteBroadcast(const Instruction& instruction) {
  using Block = simd::Vector<Word, kBlockBytes / sizeof(Word)>;
  const Access dst = instruction.accesses[0];
  const uint8_t* src = instruction.accesses[1].host;
  for (uint32_t repeat = 0; repeat < dst.pattern.axes[1].count; ++repeat) {
    Word words[kRepeatBlocks];
    std::memcpy(words, src + repeat * sizeof(words), sizeof(words));
    for (uint32_t block = 0; block < kRepeatBlocks; ++block) {
      const Block copies = Block{} + words[block];
      std::memcpy(dst.At(block, repeat), &copies, kBlockBytes);
    }
  }
}

// The 950 makes indices in its registers. Integers wrap.
void ExecuteIndices(const Instruction& instruction) {
  const Access& dst = instruction.accesses[0];
  const DType dtype = dst.operand.dtype;
  const Number first = LoadNumber(dtype, instruction.params);
  for (uint32_t repeat = 0; repeat < RepeatsOf(dst); ++repeat) {
    ForEachLane(MaskOf(instruction, dst, repeat), [&](uint32_t lane) {
      StoreNumber(dtype, LaneAt(dst, repeat, lane), 0, first + (repeat * LanesPerRepeat(dtype) + lane),
                  {RoundMode::CAST_RINT, true});
    });
  }
}

// The bits of `first + step`, in the tensor's type.
uint64_t Stepped(DType dtype, uint64_t first, uint32_t step) {
  if (dtype == DType::kF16) return BitsOf(half(simd::LoadRaw<half>(&first) + float(step)));
  return dtype == DType::kF32 ? BitsOf(simd::LoadRaw<float>(&first) + float(step)) : first + step;
}

// Scalar code writes the first indices, and Adds makes each later block and repeat from the one before.
class IndexWriter {
 public:
  IndexWriter(const Operand& dst, uint64_t first, const Repeats& strides, Site site)
      : dst_(dst),
        first_(first),
        site_(site),
        size_(Bytes(dst.dtype)),
        perBlock_(kBlockBytes / size_),
        blockStride_(strides.strided ? strides.blockStride[0] : 1),
        repeatStride_(strides.strided ? strides.repeatStride[0] : kRepeatBlocks) {}

  void Seed(LaneMask mask) const {
    for (uint32_t lane = 0; lane < mask.End(); ++lane) {
      const uint64_t bits = Stepped(dst_.dtype, first_, lane);
      if (mask[lane])
        WriteScalar(dst_, int64_t(lane / perBlock_) * blockStride_ * perBlock_ + lane % perBlock_, &bits,
                    8 * size_, site_);
    }
    Handshake(PIPE_S, PIPE_V, site_);
  }

  void FirstRepeat(uint32_t lanes) const {
    Seed(LaneMask::Prefix(std::min(lanes, perBlock_)));
    for (uint32_t block = 1; block * perBlock_ < lanes; ++block)
      Extend(block, blockStride_, perBlock_, std::min(perBlock_, lanes - block * perBlock_));
  }

  void LaterRepeat(uint32_t repeat, LaneMask mask) const {
    Extend(repeat, repeatStride_, kRepeatBlocks * perBlock_, {Mask::kBits, mask.words[0], mask.words[1]});
  }

 private:
  void Extend(uint32_t index, int64_t stride, uint32_t step, Mask mask) const {
    const Operand before = Advance(dst_, (index - 1) * stride * kBlockBytes);
    Elementwise(VectorOp::Adds, Advance(before, stride * kBlockBytes), &before, nullptr,
                Stepped(dst_.dtype, 0, step), {mask, 1, blockStride_, blockStride_, 8, 8}, site_);
    Barrier(PIPE_V, site_);
  }

  const Operand& dst_;
  const uint64_t first_;
  const Site site_;
  const uint32_t size_, perBlock_;
  const uint16_t blockStride_, repeatStride_;
};

}  // namespace

void CopyLanes(const Operand& dst, const Operand& src, const Repeats& repeats, Site site) {
  Call call(opcodes::kCopy, site);
  if (!BeginVectorCall(call, {&dst, &src})) return;
  call.RequireType(dst);
  for (int index = 0; index < 2; ++index)
    call.RequireRange("repeat stride", repeats.repeatStride[index], 0, 4095);
  const bool counts = RegistersOf(call.core).counterMode;
  // A repeat of 8-bit elements has more of them than a mask has bits.
  const bool isLong = !counts && Bytes(dst.dtype) == 1 && repeats.mask.form == Mask::kPrefix;
  if (!counts && !isLong) return IssueLanewise(call, {CopyKernel(dst.dtype)}, dst, &src, nullptr, repeats);
  if (isLong) call.RequireRange("mask", repeats.mask.words[0], 0, kRepeatBytes);
  // Here, unlike elsewhere, the counter is the length of each repeat.
  const uint32_t lanes = LanesPerRepeat(dst.dtype);
  const Coverage coverage =
      Cover(call, isLong ? Mask(Mask::kCount, repeats.mask.words[0]) : repeats.mask, 1, lanes);
  const uint32_t times = TakeRepeats(call, repeats.times);
  if (!coverage.repeats || !times) return;
  const uint64_t bytes = coverage.Reach(lanes) * Bytes(dst.dtype);
  IssueBlockCopy(call, dst, src, repeats, times, 0, bytes / kBlockBytes, kBlockBytes);
  IssueBlockCopy(call, dst, src, repeats, times, bytes / kBlockBytes, 1, bytes % kBlockBytes);
}

void CopyElements(const Operand& dst, const Operand& src, int64_t count, Site site) {
  if (IsHalfByte(dst.dtype))
    return CopyElements(As(DType::kU8, dst), As(DType::kU8, src), CeilDiv(count, 2), site);
  Call call(opcodes::kCopy, site);
  if (!BeginVectorCall(call, {&dst, &src})) return;
  call.SelectForm("Copy of a count");
  call.RequireType(dst);
  IssueLanewise(call, {CopyKernel(dst.dtype)}, dst, &src, nullptr, Repeats(count));
}

void BroadcastToBlocks(const Operand& dst, const Operand& src, RepeatCount repeats,
                       const AscendC::BrcbRepeatParams& params, Site site) {
  Call call(opcodes::kBrcb, site);
  if (!BeginVectorCall(call, {&dst, &src})) return;
  call.RequireType(dst);
  if (!OnRegisters(call)) RegistersOf(call.core).mask = LaneMask::Prefix(kMaxLanes);
  const uint32_t times = TakeRepeats(call, repeats);
  if (!times) return;
  if (!params.dstBlkStride)
    call.ReportIllegal(Severity::kUndefined, "block stride",
                       "has a dstBlkStride of 0, whose effect is undefined", "use 1 for adjacent blocks");
  const Access& blocks = AddWholeBlocks(call, dst, times, params.dstBlkStride, params.dstRepStride);
  const Access& values = call.Reads(src, {times * kRepeatBlocks * Bytes(src.dtype)});
  if (times == 1 && dst.address == src.address) {
    call.ReportIllegal(Severity::kLatent, "in place",
                       "writes over its source, which CANN's manual forbids, though it seems to work today",
                       "give it a destination of its own");
  } else {
    RequireApart(call, blocks, values);
  }
  constexpr Instruction::Executor kByWidth[] = {ExecuteBroadcast<uint8_t>, ExecuteBroadcast<uint16_t>,
                                                ExecuteBroadcast<uint32_t>, ExecuteBroadcast<uint64_t>};
  call.Issue(times, kByWidth[__builtin_ctz(Bytes(dst.dtype))]);
}

void FillWithIndices(const Operand& dst, uint64_t first, const Repeats& repeats, Site site) {
  Call call(opcodes::kCreateVecIndex, site);
  if (!BeginVectorCall(call, {&dst})) return;
  call.RequireType(dst);
  if (RegistersOf(call.core).counterMode && !OnRegisters(call))
    call.Refuse("works only in normal mask mode", "call SetMaskNorm first");
  const uint32_t lanes = LanesPerRepeat(dst.dtype);
  const Coverage coverage = Cover(call, repeats, lanes);
  if (!coverage.repeats) return;
  AddLanes(call, Mode::kWrite, dst, repeats, 0, coverage.repeats, lanes);  // So that a fault names this call.
  if (OnRegisters(call))
    return call.Issue(RegistersFilled(call, dst.dtype, coverage.repeats), ExecuteIndices, first);
  const IndexWriter writer(dst, first, repeats, site);
  if (repeats.mask.form == Mask::kBits) {
    writer.Seed(coverage.lanes.usual);
  } else {
    writer.FirstRepeat(coverage.lanes.usual.End());
  }
  for (uint32_t repeat = 1; repeat < coverage.repeats; ++repeat)
    writer.LaterRepeat(repeat, repeat + 1 == coverage.repeats ? coverage.lanes.last : coverage.lanes.usual);
}

}  // namespace ascendtile
