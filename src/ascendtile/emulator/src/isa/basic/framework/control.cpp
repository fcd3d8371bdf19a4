// The fields of the register CTRL that kernels may read and write. `Registers` keeps each by its meaning.
#include "instructions/call.h"
#include "isa/basic/registers.h"

namespace ascendtile {
namespace {

constexpr int kAtomicTypeBit = 6, kAtomicOperationBit = 9, kAtomicLastBit = 10, kFloatSaturationBit = 48;
constexpr DType kAtomicTypes[] = {DType::kOther, DType::kF32, DType::kF16,  DType::kI16,
                                  DType::kI32,   DType::kI8,  DType::kBF16, DType::kOther};

struct ControlFlag {
  int bit;
  bool Registers::* flag;
  bool isInverted;
};
constexpr ControlFlag kFlags[] = {
    {45, &Registers::multipliesHiFloat8, false}, {kFloatSaturationBit, &Registers::saturateFloats, true},
    {50, &Registers::saturateFloat8Nans, true},  {53, &Registers::saturateIntegers, false},
    {59, &Registers::saturateCasts, true},       {60, &Registers::saturatesByCall, true}};

// The bits of a field, in their place. Faults unless the chip lets kernels use them.
uint64_t FieldMask(Call& call, int first, int last) {
  const auto isAsked = [&](const ControlFlag& flag) { return flag.bit == first && first == last; };
  if (!call.core.arch().hasVectorFunctions && (first != kFloatSaturationBit || last != first))
    call.Refuse(Format("offers only bit 48 on this chip, not bits %d to %d", first, last));
  const bool isAtomic = kAtomicTypeBit <= first && first <= last && last <= kAtomicLastBit;
  if (!isAtomic && std::none_of(std::begin(kFlags), std::end(kFlags), isAsked))
    call.Refuse(Format("offers bits 6 to 10, 45, 48, 50, 53, 59 and 60, not bits %d to %d", first, last));
  return LowBits(last - first + 1) << first;
}

uint64_t Pack(const Registers& registers) {
  const DType* type = std::find(std::begin(kAtomicTypes), std::end(kAtomicTypes), registers.atomic.dtype);
  uint64_t bits = (type - kAtomicTypes) % 8 << kAtomicTypeBit;
  bits |= int(registers.atomic.operation) << kAtomicOperationBit;
  for (const ControlFlag& it : kFlags) bits |= uint64_t(registers.*it.flag != it.isInverted) << it.bit;
  return bits;
}

}  // namespace

int64_t ReadControl(int first, int last, Site site) {
  Call call("CTRL", PIPE_S, site);
  return (Pack(RegistersOf(call.core)) & FieldMask(call, first, last)) >> first;
}

void WriteControl(int first, int last, int64_t value, Site site) {
  Call call("CTRL", PIPE_S, site);
  Registers& registers = RegistersOf(call.core);
  const uint64_t mask = FieldMask(call, first, last);
  const uint64_t bits = (Pack(registers) & ~mask) | (uint64_t(value) << first & mask);
  for (const ControlFlag& it : kFlags) registers.*it.flag = (bits >> it.bit & 1) != it.isInverted;
  if (first > kAtomicLastBit) return;
  call.RequireRange("atomic operation", bits >> kAtomicOperationBit & 3, 0, int(AtomicOperation::kMin));
  registers.atomic = {kAtomicTypes[bits >> kAtomicTypeBit & 7],
                      AtomicOperation(bits >> kAtomicOperationBit & 3)};
  registers.atomicSite = call.record.site;
}

}  // namespace ascendtile
