// Compare and Select, and the register through which they can pass their bits.
#include "ascendtile/vector/compare.h"

#include "instructions/conversions.h"
#include "isa/basic/vector/kernels.h"
#include "isa/basic/vector/masked_compare.h"

namespace ascendtile {
namespace {

using AscendC::CMPMODE;
using AscendC::SELMODE;

constexpr uint32_t kRegisterBytes = sizeof(LaneMask);

// With NaN, even NE is false. The 950 differs, and has `masked_compare.cpp`.
template <typename V>
Ints Holds(CMPMODE mode, V a, V b) {
  switch (mode) {
    case CMPMODE::LT:
      return a < b;
    case CMPMODE::GT:
      return a > b;
    case CMPMODE::LE:
      return a <= b;
    case CMPMODE::GE:
      return a >= b;
    case CMPMODE::EQ:
      return a == b;
    default:
      return (a < b) | (a > b);
  }
}

struct Comparison {
  CMPMODE mode;
  bool withScalar;
  uint64_t scalar;
  LaneMask* target;  // The register, if the bits go there.
};

template <typename T>
void ExecuteCompare(const Instruction& instruction) {
  constexpr uint32_t kCount = kRepeatBytes / sizeof(T);
  const Comparison job = instruction.Params<Comparison>();
  const Access* sources = instruction.accesses + !job.target;
  const LaneMask mask = instruction.lanes.usual;
  alignas(64) uint8_t spares[2][kRepeatBytes] = {};
  FillWith(spares[1], kRepeatBytes, job.scalar, sizeof(T));
  for (uint32_t repeat = 0; repeat < RepeatsOf(sources[0]); ++repeat) {
    const uint8_t *left = ViewRepeat(sources[0], mask, repeat, spares[0]),
                  *right = job.withScalar ? spares[1] : ViewRepeat(sources[1], mask, repeat, spares[1]);
    LaneMask bits{};
#pragma GCC unroll 8
    for (uint32_t lane = 0; lane < kCount; lane += kLanes) {
      const Ints holds = Holds(job.mode, Native<T>::Load(left + lane * sizeof(T)),
                               Native<T>::Load(right + lane * sizeof(T)));
      bits.words[lane / 64] |= uint64_t(simd::PackTruths(holds)) << lane % 64;
    }
    if (job.target) {
      *job.target = bits & mask;
    } else {
      std::memcpy(instruction.accesses[0].host + repeat * kCount / 8, &bits, kCount / 8);
    }
  }
}

// Every lane of every repeat, whatever the mask register holds.
uint32_t CoverWholeRepeats(Call& call, const Repeats& repeats, uint32_t lanes) {
  call.record.lanes = {LaneMask::Prefix(lanes), LaneMask::Prefix(lanes)};
  if (repeats.strided) return TakeRepeats(call, repeats.times);
  const int64_t count = repeats.mask.words[0];
  call.RequireRange("count", count, 0, INT32_MAX);
  if (count % lanes) {
    call.Refuse(Format("compares whole repeats of %u elements, and would leave out the last %u of %u", lanes,
                       uint32_t(count % lanes), uint32_t(count)),
                "round the count, and the buffers, up to 256 bytes");
  }
  return count / lanes;
}

struct Choice {
  SELMODE mode;
  const LaneMask* compareBits;
};

// The accesses are the destination, the sources, and then the bits unless the register holds them.
template <typename Word>
void ExecuteSelect(const Instruction& instruction) {
  constexpr uint32_t kCount = kRepeatBytes / sizeof(Word);
  using Words = Native<Word>;
  const Choice job = instruction.Params<Choice>();
  const Access &dst = instruction.accesses[0], &stream = instruction.accesses[instruction.accessCount - 1];
  const auto weights = __builtin_convertvector(1 << simd::LaneNumbers(), typename Words::Wide);
  alignas(64) uint8_t spares[2][kRepeatBytes];
  FillWith(spares[1], kRepeatBytes, job.compareBits->words[0], sizeof(Word));
  for (uint32_t repeat = 0; repeat < RepeatsOf(dst); ++repeat) {
    const LaneMask mask = MaskOf(instruction, dst, repeat);
    const uint8_t *first = ViewRepeat(instruction.accesses[1], mask, repeat, spares[0]),
                  *second = job.mode == SELMODE::VSEL_TENSOR_SCALAR_MODE
                                ? spares[1]
                                : ViewRepeat(instruction.accesses[2], mask, repeat, spares[1]);
    LaneMask bits = *job.compareBits;
    if (job.mode != SELMODE::VSEL_CMPMASK_SPR)
      std::memcpy(&bits, stream.host + repeat * kCount / 8, kCount / 8);
    alignas(64) uint8_t chosen[kRepeatBytes];
#pragma GCC unroll 8
    for (uint32_t lane = 0, at = 0; lane < kCount; lane += kLanes, at += kLanes * sizeof(Word)) {
      const Word wanted = bits.words[lane / 64] >> lane % 64;
      const auto picks = weights & wanted;
      Words::Store(chosen + at, picks != 0 ? Words::Load(first + at) : Words::Load(second + at));
    }
    if (IsWhole(dst, mask)) {
      std::memcpy(dst.At(0, repeat), chosen, kRepeatBytes);
    } else {
      ScatterRepeat(dst, mask, repeat, chosen);
    }
  }
}

// The register holds the address of the bits once the vector pipe has loaded it.
Operand BitsAtRegister(Call& call) {
  if (OnRegisters(call)) call.core.Drain(PIPE_V, call.record.site);
  if (!call.core.IsIdle(PIPE_V)) {
    call.Refuse("cannot be emulated while the vector pipe waits for a flag that is not yet set",
                "issue that SetFlag before this line");
  }
  return AtUbAddress(call, uint32_t(call.core.ValueOf(PipeRegister::kCompareMask).words[0]), DType::kU8);
}

// CANN checks the type of the bits only in its debug modes, and Huawei's operators pass other integers.
void WarnOfBitsType(Call& call, const char* topic, const Operand& bits) {
  call.ReportIllegal(Severity::kLatent, topic,
                     Format("has its bits in a tensor of %s, which CANN's manual forbids, though it works",
                            Name(bits.dtype)),
                     "use ReinterpretCast<uint8_t>()");
}

bool BeginSelect(Call& call, const Selection& selection) {
  if (!BeginVectorCall(call, {&selection.dst, selection.bits, &selection.src0, selection.src1})) return false;
  call.RequireTypes(selection.dst.dtype, k16Or32BitTypes.Has(selection.dst.dtype));
  if (selection.bits && !opcodes::kUnsignedTypes.Has(selection.bits->dtype)) {
    call.RequireAuxiliaryType(*selection.bits);
    WarnOfBitsType(call, "signed mask", *selection.bits);
  }
  call.RequireRange("mode", int(selection.mode), 0, 2);
  if (!selection.src1 != (selection.mode == SELMODE::VSEL_TENSOR_SCALAR_MODE))
    call.Refuse("takes a scalar as its second source in VSEL_TENSOR_SCALAR_MODE, and a tensor otherwise");
  return true;
}

}  // namespace

void CompareLanes(const char* name, const Operand* dst, const Operand& src0, const Operand* src1,
                  uint64_t scalar, CMPMODE mode, const Repeats& repeats, Site site) {
  Call call(opcodes::kCompare.Named(name), site);
  if (!BeginVectorCall(call, {dst, &src0, src1})) return;
  if (!dst) call.SelectForm("Compare into the mask register");
  call.RequireRange("mode", int(mode), 0, int(CMPMODE::NE));
  call.RequireTypes(src0.dtype);
  if (OnRegisters(call) || (call.core.arch().IsUnified() && IsInteger(src0.dtype))) {
    if (dst) call.RequireType(*dst, opcodes::kIntegerTypes);
    return CompareUnderMask(call, dst, src0, src1, {scalar}, mode, repeats);
  }
  if (!dst || src0.dtype != DType::kI32) {
    call.RequireType(src0);
  } else if (mode != CMPMODE::EQ) {
    call.Refuse("compares int32 only for equality on this chip", "cast to float first");
  }
  if (dst && opcodes::kIntegerTypes.Has(dst->dtype) && Bytes(dst->dtype) > 1) {
    WarnOfBitsType(call, "wide mask", *dst);
  } else if (dst) {
    call.RequireAuxiliaryType(*dst);
  }
  const uint32_t lanes = LanesPerRepeat(src0.dtype);
  const uint32_t times = dst ? CoverWholeRepeats(call, repeats, lanes)
                             : std::min(Cover(call, repeats.mask, 1, lanes).repeats, 1u);
  if (!times) return;
  call.record.lanes.last = call.record.lanes.usual;
  if (dst) call.Writes(*dst, {uint64_t(times) * lanes / 8});
  if (dst) call.record.traits |= kPacksBits;
  if (!dst) call.record.sets = PipeRegister::kCompareMask;
  AddLanes(call, Mode::kRead, src0, repeats, 1, times, lanes);
  if (src1) AddLanes(call, Mode::kRead, *src1, repeats, 2, times, lanes);
  const auto execute = src0.dtype == DType::kF16   ? ExecuteCompare<half>
                       : src0.dtype == DType::kF32 ? ExecuteCompare<float>
                                                   : ExecuteCompare<int32_t>;
  call.Issue(times, execute,
             Comparison{mode, !src1, scalar, dst ? nullptr : &call.core.ValueOf(PipeRegister::kCompareMask)});
}

void LoadCompareRegister(const Operand& src, Site site) {
  Call call("SetCmpMask", PIPE_V, site);
  if (!BeginVectorCall(call, {&src})) return;
  call.Add(Mode::kRead, src, {kRegisterBytes}, kRegisterBytes);
  call.record.sets = PipeRegister::kCompareMask;
  const auto load = [](const Instruction& self) {
    std::memcpy(self.Params<LaneMask*>(), self.accesses[0].host, kRegisterBytes);
  };
  call.Issue(1, load, &call.core.ValueOf(PipeRegister::kCompareMask));
}

void StoreCompareRegister(const Operand& dst, Site site) {
  Call call("GetCmpMask", PIPE_V, site);
  if (!BeginVectorCall(call, {&dst})) return;
  call.Add(Mode::kWrite, dst, {kRegisterBytes}, kRegisterBytes);
  call.record.uses = PipeRegister::kCompareMask;
  call.record.traits |= kPacksBits;
  const auto store = [](const Instruction& self) {
    std::memcpy(self.accesses[0].host, self.Params<LaneMask*>(), kRegisterBytes);
  };
  call.Issue(1, store, &call.core.ValueOf(PipeRegister::kCompareMask));
}

void SelectLanes(const Selection& selection, const Repeats& repeats, Site site) {
  Call call(opcodes::kSelect, site);
  if (!BeginSelect(call, selection)) return;
  const uint32_t lanes = LanesPerRepeat(selection.dst.dtype);
  const Coverage coverage = Cover(call, repeats, lanes);
  if (!coverage.repeats) return;
  const Access& dst = AddLanes(call, Mode::kWrite, selection.dst, repeats, 0, coverage.repeats, lanes);
  const auto read = [&](const Operand& source, int index) {
    const Access& src = AddLanes(call, Mode::kRead, source, repeats, index, coverage.repeats, lanes);
    CheckPartialOverlap(call, dst, src);
    CheckFeedback(call, dst, src);
  };
  read(selection.src0, 1);
  if (selection.src1) read(*selection.src1, 2);
  if (selection.mode != SELMODE::VSEL_TENSOR_TENSOR_MODE) call.record.uses = PipeRegister::kCompareMask;
  const LaneMask& compareBits = call.core.ValueOf(PipeRegister::kCompareMask);
  if (selection.mode != SELMODE::VSEL_CMPMASK_SPR) {
    call.Reads(selection.bits ? *selection.bits : BitsAtRegister(call), {CeilDiv(coverage.Reach(lanes), 8)});
  }
  call.Issue(coverage.repeats, lanes == kMaxLanes ? ExecuteSelect<uint16_t> : ExecuteSelect<uint32_t>,
             Choice{selection.mode, &compareBits});
}

// For a chip whose library keeps no scratch within the kernel's UB.
void FillCompareRegister(DType dtype, uint64_t value, Site site) {
  Call call("Select", PIPE_V, site);
  struct Fill {
    LaneMask *to, value;
  } fill{&call.core.ValueOf(PipeRegister::kCompareMask), {}};
  FillWith(reinterpret_cast<uint8_t*>(&fill.value), kRegisterBytes, value, Bytes(dtype));
  call.record.sets = PipeRegister::kCompareMask;
  call.Issue(1, [](const Instruction& self) { *self.Params<Fill>().to = self.Params<Fill>().value; }, fill);
}

// By mode, the compare register gets the bits, the scalar, or the address of the bits. The last two go
// through the library's scratch.
void PrepareAndSelect(const Selection& selection, uint64_t scalar, const Repeats& repeats, Site site) {
  constexpr uint32_t kCopies = 32;
  Call call(opcodes::kSelect, site);
  if (OnRegisters(call))
    return SelectWithScalar(selection.dst, *selection.bits, {selection.src0, {scalar, selection.src1}},
                            selection.mode, repeats, site);
  if (!BeginSelect(call, selection)) return;
  const CallerScope caller(site);
  const LibraryScope steps;
  const DType dtype = selection.src1 ? DType::kU32 : selection.dst.dtype;
  const uint64_t value = selection.src1 ? selection.bits->address : scalar;
  if (selection.mode == SELMODE::VSEL_CMPMASK_SPR) {
    LoadCompareRegister(*selection.bits, site);
  } else if (!call.core.arch().scratchBytes) {
    FillCompareRegister(dtype, value, site);
  } else {
    Elementwise(VectorOp::Duplicate, LibraryScratch(dtype), nullptr, nullptr, value, {kCopies, 1, 1, 1, 8, 8},
                site);
    Barrier(PIPE_V, site);
    LoadCompareRegister(LibraryScratch(dtype), site);
  }
  Barrier(PIPE_V, site);
  SelectLanes(selection, repeats, site);
  if (selection.src1 && !repeats.strided) Barrier(PIPE_V, site);
}

}  // namespace ascendtile
