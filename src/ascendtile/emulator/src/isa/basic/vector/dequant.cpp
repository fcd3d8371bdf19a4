// Conversions that scale by the dequantisation register.
#include <cmath>
#include <utility>

#include "ascendtile/vector/cast.h"
#include "instructions/simd.h"
#include "isa/basic/vector/lanes.h"

namespace ascendtile {
namespace {

using AscendC::RoundMode;
using AscendC::VDEQ_TENSOR_SIZE;

// From int16 to 8 bits: a float scale, a 9-bit offset and whether the result is signed, in one word.
struct Quantiser {
  static constexpr int kOffsetBit = 37, kSignedBit = 46;

  static uint64_t Pack(float scale, int16_t offset, bool isSigned) {
    return BitsOf(scale) | uint64_t(offset & 0x1ff) << kOffsetBit | uint64_t(isSigned) << kSignedBit;
  }

  uint8_t operator()(int16_t value) const {
    const float scale = BitCast<float>(uint32_t(word) & 0xffffe000);  // The chip reads 10 bits of mantissa.
    const int offset = int64_t(word << (55 - kOffsetBit)) >> 55, low = word >> kSignedBit & 1 ? -128 : 0;
    const float result = std::rint(value * scale) + offset;
    return result == result ? uint8_t(int(std::clamp<float>(result, low, low + 255))) : 0;
  }

  uint64_t word;
};

// Each block of the source fills half a block. With a table, accesses[2] holds a word for each lane.
void ExecuteQuantise(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  Quantiser quantisers[VDEQ_TENSOR_SIZE];
  std::fill(std::begin(quantisers), std::end(quantisers), instruction.Params<Quantiser>());
  if (instruction.accessCount > 2) std::memcpy(quantisers, instruction.accesses[2].host, sizeof(quantisers));
  const LaneMask mask = instruction.lanes.last;
  const uint32_t first = FirstLane(mask) / VDEQ_TENSOR_SIZE;
  for (uint32_t repeat = 0; repeat < RepeatsOf(src); ++repeat) {
    uint8_t values[kRepeatBytes];
    GatherRepeat(src, mask, repeat, values);
    for (uint32_t lane = 0; lane < mask.End(); ++lane) {
      const uint32_t slot = lane % VDEQ_TENSOR_SIZE;
      if (mask[lane])
        dst.At(lane / VDEQ_TENSOR_SIZE - first, repeat)[slot] =
            quantisers[slot](simd::LoadRaw<int16_t>(values + 2 * lane));
    }
  }
}

struct Quantisation {
  const Operand &dst, &src;
  bool fromTable, secondHalf;
  Repeats strides;
};

// Issues `times` repeats from repeat `first` on, all with one mask.
void IssueQuantise(Call call, const Quantisation& job, LaneMask mask, uint32_t first, uint32_t times) {
  const int64_t blockStride = job.strides.blockStride[0] * kBlockBytes,
                repeatStride = job.strides.repeatStride[0] * kBlockBytes;
  const uint32_t firstBlock = FirstLane(mask) / VDEQ_TENSOR_SIZE,
                 blocks = CeilDiv(mask.End(), VDEQ_TENSOR_SIZE) - firstBlock;
  const int64_t half = job.dst.address % kBlockBytes ? 0 : job.secondHalf * VDEQ_TENSOR_SIZE;
  call.record.lanes = {mask, mask};
  call.Add(Mode::kWrite, Advance(job.dst, first * repeatStride + firstBlock * blockStride + half),
           {VDEQ_TENSOR_SIZE, {{blocks, blockStride}, {times, repeatStride}}}, half ? half : kBlockBytes);
  AddLanes(call, Mode::kRead, Advance(job.src, int64_t(first) * job.strides.repeatStride[1] * kBlockBytes),
           job.strides, 1, times, kMaxLanes);
  const uint64_t word = ReadDequantRegister(call);
  if (job.fromTable)
    call.Reads(AtUbAddress(call, (word & 0x3fff) * kBlockBytes, DType::kU64),
               {VDEQ_TENSOR_SIZE * sizeof(word)});
  call.record.trace = [](const Instruction&, const Result&, Sources&) {};  // It has only integers.
  call.Issue(times, ExecuteQuantise, Quantiser{word});
}

struct ScaledSum {
  const Operand &dst, &src0, &src1;
  Repeats strides;
  float scale;
  Site site;
};

// Issues the steps of AddDeqRelu for `times` repeats from repeat `first` on.
void IssueScaledSum(const ScaledSum& job, LaneMask lanes, uint32_t first, uint8_t times) {
  const Mask mask(Mask::kBits, lanes.words[0], lanes.words[1]);
  const Repeats& strides = job.strides;
  const Site site = job.site;
  const auto part = [&](const Operand& operand, int index) {
    return Advance(operand, int64_t(first) * strides.repeatStride[index] * kBlockBytes);
  };
  const Operand sums = LibraryScratch(DType::kI32), left = part(job.src0, 1), right = part(job.src1, 2),
                scaled = As(DType::kF32, left), narrow = As(DType::kF16, right);
  Repeats adding = strides;
  adding.mask = mask, adding.times = times, adding.blockStride[0] = 1, adding.repeatStride[0] = 8;
  Elementwise(VectorOp::Add, sums, &left, &right, 0, adding, site);
  Barrier(PIPE_V, site);
  Convert(scaled, sums, RoundMode::CAST_NONE, {mask, times, 1, 1, 8, 8}, site);
  Barrier(PIPE_V, site);
  Elementwise(VectorOp::Muls, scaled, &scaled, nullptr, BitsOf(job.scale), {mask, times, 1, 1, 8, 8}, site);
  Barrier(PIPE_V, site);
  Convert(narrow, scaled, RoundMode::CAST_NONE, {mask, times, 1, 1, 4, 8}, site);
  Barrier(PIPE_V, site);
  Elementwise(VectorOp::Relu, part(job.dst, 0), &narrow, nullptr, 0,
              {mask, times, strides.blockStride[0], 1, strides.repeatStride[0], 4}, site);
  Barrier(PIPE_V, site);
}

}  // namespace

void SetDequantScale(half scale) { RegistersOf(Core::Current()).dequant = BitsOf(scale); }

void SetDequantScale(float scale, int16_t offset, bool isSigned) {
  RegistersOf(Core::Current()).dequant = Quantiser::Pack(scale, offset, isSigned);
}

void SetDequantTable(const Operand& table, const AscendC::VdeqInfo& info, Site site) {
  Call call(opcodes::kSetDequantTable, site);
  if (!BeginVectorCall(call, {&table})) return;
  call.RequireType(table);
  if (table.address % kBlockBytes) call.Reads(table, {sizeof(uint64_t)});  // Raises `misaligned`.
  for (int lane = 0; lane < VDEQ_TENSOR_SIZE; ++lane) {
    const uint64_t word =
        Quantiser::Pack(info.vdeqScale[lane], info.vdeqOffset[lane], info.vdeqSignMode[lane]);
    WriteScalar(table, lane, &word, 8 * sizeof(word), site);
  }
  RegistersOf(call.core).dequant = table.address / kBlockBytes;
}

void Dequantise(const char* name, const Operand& dst, const Operand& src, bool fromTable, bool secondHalf,
                const Repeats& repeats, Site site) {
  Call call(name, PIPE_V, site);
  if (!BeginVectorCall(call, {&dst, &src})) return;
  const bool toHalves = src.dtype == DType::kI32 && dst.dtype == DType::kF16;
  call.RequireTypes({src.dtype, dst.dtype},
                    toHalves || (src.dtype == DType::kI16 && kByteTypes.Has(dst.dtype)));
  if (toHalves) return Convert(dst, src, RoundMode::CAST_RINT, repeats, site);
  const Coverage coverage = Cover(call, repeats, kMaxLanes);
  if (!coverage.repeats) return;
  const Quantisation job{dst, src, fromTable, secondHalf,
                         repeats.strided ? repeats : Repeats(repeats.mask, 1, AscendC::UnaryRepeatParams())};
  IssueQuantise(call, job, coverage.lanes.usual, 0, coverage.repeats - !coverage.IsUniform());
  if (!coverage.IsUniform()) IssueQuantise(call, job, coverage.lanes.last, coverage.repeats - 1, 1);
}

// CANN has no instruction for this. Its sequence uses the library's scratch, and overwrites both sources.
void AddDequantRelu(const Operand& dst, const Operand& src0, const Operand& src1, const Repeats& repeats,
                    Site site) {
  Call call(opcodes::kAddDeqRelu, site);
  if (!BeginVectorCall(call, {&dst, &src0, &src1})) return;
  call.RequireType(dst);
  call.RequireAuxiliaryType(src0);
  const LibraryScope steps;
  const Coverage coverage = Cover(call, repeats, LanesPerRepeat(src0.dtype));
  if (!coverage.repeats) return;
  const uint64_t scale = ReadDequantRegister(call);
  const ScaledSum job{dst,
                      src0,
                      src1,
                      repeats.strided ? repeats : Repeats(repeats.mask, 1, {1, 1, 1, 4, 8, 8}),
                      simd::LoadRaw<half>(&scale),
                      site};
  // The steps differ in their lanes per repeat, so each is given the lanes as bits.
  Registers& registers = RegistersOf(call.core);
  const auto mask = registers.mask;
  const bool counterMode = std::exchange(registers.counterMode, false);
  const uint32_t alike = coverage.repeats - !coverage.IsUniform(),
                 batch = LibraryScratch(src0.dtype).bytes / kRepeatBytes;
  for (uint32_t first = 0; first < alike; first += batch)
    IssueScaledSum(job, coverage.lanes.usual, first, std::min(batch, alike - first));
  if (alike < coverage.repeats) IssueScaledSum(job, coverage.lanes.last, alike, 1);
  registers.mask = mask, registers.counterMode = counterMode;
}

}  // namespace ascendtile
