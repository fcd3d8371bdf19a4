#include "isa/basic/vector/masked_compare.h"

#include "instructions/conversions.h"

namespace ascendtile {
namespace {

using AscendC::CMPMODE;
using AscendC::SELMODE;

// Unlike on the A2, NaN differs from everything.
bool Holds(CMPMODE mode, Number a, Number b) {
  const bool results[] = {(a < b), (a > b), a == b, a <= b, a >= b, a != b};
  return results[int(mode)];
}

// The access of a second source, or of the element that is the scalar, follows that of the first source.
struct SecondSource {
  uint64_t bits;
  bool isTensor, isElement, isFirst;

  const uint8_t* At(const Access* first, uint32_t repeat, uint32_t lane) const {
    if (isTensor) return LaneAt(first[1], repeat, lane);
    return isElement ? first[1].host : reinterpret_cast<const uint8_t*>(&bits);
  }
};

SecondSource AddSecond(Call& call, const Operand* tensor, ScalarOperand scalar, const Repeats& repeats,
                       uint32_t times, uint32_t lanes) {
  if (tensor) AddLanes(call, Mode::kRead, *tensor, repeats, 2, times, lanes);
  if (!tensor && scalar.element) AddElement(call, *scalar.element);
  return {scalar.bits, bool(tensor), bool(scalar.element), !tensor && scalar.isFirst};
}

struct Comparison {
  SecondSource second;
  CMPMODE mode;
  LaneMask* target;  // The register, if the bits go there.
};

void ExecuteCompare(const Instruction& instruction) {
  const Comparison& job = instruction.Params<Comparison>();
  const Access* const src = instruction.accesses + !job.target;
  const DType dtype = src->operand.dtype;
  const uint32_t bytes = LanesPerRepeat(dtype) / 8;
  for (uint32_t repeat = 0; repeat < RepeatsOf(*src); ++repeat) {
    LaneMask bits{};
    ForEachLane(MaskOf(instruction, *src, repeat), [&](uint32_t lane) {
      const Number a = LoadNumber(dtype, LaneAt(*src, repeat, lane)),
                   b = LoadNumber(dtype, job.second.At(src, repeat, lane));
      const bool holds = job.second.isFirst ? Holds(job.mode, b, a) : Holds(job.mode, a, b);
      bits.words[lane / 64] |= uint64_t(holds) << lane % 64;
    });
    if (job.target) return void(*job.target = bits);
    std::memcpy(instruction.accesses[0].host + repeat * bytes, &bits, bytes);
  }
}

struct Choice {
  SecondSource second;
  uint32_t period;  // The bits are used again after so many lanes.
};

// The accesses are the destination, the bits, and then the sources.
void ExecuteSelect(const Instruction& instruction) {
  const Choice& job = instruction.Params<Choice>();
  const Access &dst = instruction.accesses[0], *src = instruction.accesses + 2;
  const uint8_t* const bits = instruction.accesses[1].host;
  const uint32_t size = Bytes(dst.operand.dtype), lanes = LanesPerRepeat(dst.operand.dtype);
  // The scalar is loaded first, and the destination may be where it lies.
  SecondSource second = job.second;
  if (!second.isTensor && std::exchange(second.isElement, false))
    std::memcpy(&second.bits, src[1].host, size);
  for (uint32_t repeat = 0; repeat < RepeatsOf(dst); ++repeat) {
    uint8_t chosen[kRepeatBytes];
    ForEachLane(MaskOf(instruction, dst, repeat), [&](uint32_t lane) {
      const uint32_t bit = (repeat * lanes + lane) % job.period;
      const bool takesTensor = (bits[bit / 8] >> bit % 8 & 1) != second.isFirst;
      std::memcpy(chosen + lane * size,
                  takesTensor ? LaneAt(*src, repeat, lane) : second.At(src, repeat, lane), size);
    });
    ScatterRepeat(dst, MaskOf(instruction, dst, repeat), repeat, chosen);
  }
}

}  // namespace

// The bits of the lanes that the mask or the count leaves out are 0.
void CompareUnderMask(Call& call, const Operand* dst, const Operand& src0, const Operand* src1,
                      ScalarOperand scalar, CMPMODE mode, const Repeats& repeats) {
  const uint32_t lanes = LanesPerRepeat(src0.dtype);
  const uint32_t times = std::min(Cover(call, repeats, lanes).repeats, dst ? UINT32_MAX : 1);
  if (!times) return;
  if (dst) {
    call.Writes(*dst, {uint64_t(times) * lanes / 8});
    call.record.traits |= kPacksBits;
  } else {
    call.record.sets = PipeRegister::kCompareMask;
  }
  AddLanes(call, Mode::kRead, src0, repeats, 1, times, lanes);
  const SecondSource second = AddSecond(call, src1, scalar, repeats, times, lanes);
  call.Issue(RegistersFilled(call, src0.dtype, times), ExecuteCompare,
             Comparison{second, mode, dst ? nullptr : &call.core.ValueOf(PipeRegister::kCompareMask)});
}

void CompareWithScalar(const char* name, const Operand& dst, const TensorAndScalar& sources, CMPMODE mode,
                       const Repeats& repeats, Site site) {
  Call call(opcodes::kCompare.Named(name), site);
  if (!BeginVectorCall(call, {&dst, &sources.tensor, sources.scalar.element})) return;
  call.RequireRange("mode", int(mode), 0, int(CMPMODE::NE));
  call.RequireTypes(sources.tensor.dtype);
  call.RequireType(dst, opcodes::kIntegerTypes);
  CompareUnderMask(call, &dst, sources.tensor, nullptr, sources.scalar, mode, repeats);
}

void SelectWithScalar(const Operand& dst, const Operand& bits, const TensorAndScalar& sources, SELMODE mode,
                      const Repeats& repeats, Site site) {
  Call call(opcodes::kSelect, site);
  const ScalarOperand& scalar = sources.scalar;
  if (!BeginVectorCall(call, {&dst, &bits, &sources.tensor, scalar.element})) return;
  call.RequireAuxiliaryType(bits);
  call.RequireType(dst);
  call.RequireType(sources.tensor, {dst.dtype});
  call.RequireRange("mode", int(mode), 0, 2);
  const bool hasScalar = mode == SELMODE::VSEL_TENSOR_SCALAR_MODE;
  if (!hasScalar && !scalar.element) call.Refuse("takes a scalar only in VSEL_TENSOR_SCALAR_MODE");
  const bool swaps = !hasScalar && scalar.isFirst;
  const Operand &first = swaps ? *scalar.element : sources.tensor, *second = hasScalar ? nullptr
                                                                             : swaps   ? &sources.tensor
                                                                                       : scalar.element;
  const uint32_t lanes = LanesPerRepeat(dst.dtype);
  const Coverage coverage = Cover(call, repeats, lanes);
  if (!coverage.repeats) return;
  const uint32_t period = mode == SELMODE::VSEL_CMPMASK_SPR ? kRepeatBytes / Bytes(dst.dtype) : UINT32_MAX;
  const Access& results = AddLanes(call, Mode::kWrite, dst, repeats, 0, coverage.repeats, lanes);
  call.Reads(bits, {CeilDiv(std::min<uint64_t>(coverage.Reach(lanes), period), 8)});
  AddLanes(call, Mode::kRead, first, repeats, 1, coverage.repeats, lanes);
  const Choice choice{AddSecond(call, second, scalar, repeats, coverage.repeats, lanes), period};
  for (const Access& source : call.record.Accesses()) {
    if (!source.masked || &source == &results) continue;
    CheckPartialOverlap(call, results, source);
    CheckFeedback(call, results, source);
  }
  call.Issue(RegistersFilled(call, dst.dtype, coverage.repeats), ExecuteSelect, choice);
}

}  // namespace ascendtile
