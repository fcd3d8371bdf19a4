#include "instructions/call.h"

#include <cinttypes>

namespace ascendtile {

void Call::RefuseRange(const char* parameter, int64_t value, int64_t low, int64_t high) {
  Refuse(Format("takes a %s of %" PRId64 " to %" PRId64 ", not %" PRId64, parameter, low, high, value));
}

void Call::RefuseSpace(const Operand& operand, Space wanted) {
  if (operand.space == Space::kGm && !operand.origin) Refuse("was given a tensor that has no memory yet");
  Refuse(Format("needs this operand in %s, not in %s", Name(wanted), Name(operand.space)));
}

void Call::RefuseType(DType dtype) { Refuse(Format("does not take %s on this chip", Name(dtype))); }

void Call::RefusePath(const Operand& dst, const Operand& src) {
  for (const Operand* operand : {&dst, &src}) {
    if (operand->space == Space::kGm && !operand->origin) RefuseSpace(*operand, Space::kUb);
  }
  Refuse(Format("has no path from %s to %s in this form", Name(src.space), Name(dst.space)));
}

void FillWith(uint8_t* dst, size_t bytes, uint64_t value, uint32_t size) {
  for (; size < 8; size *= 2)
    value = (value & ((uint64_t(1) << 8 * size) - 1)) * ((uint64_t(1) << 8 * size) + 1);
  size_t at = 0;
  for (; at + 8 <= bytes; at += 8) std::memcpy(dst + at, &value, 8);
  std::memcpy(dst + at, &value, bytes - at);
}

void CopyRuns(const Instruction& instruction) {
  const Access &dst = instruction.accesses[0], &src = instruction.accesses[1];
  const Axis* axes = src.pattern.axes;
  for (uint32_t k = 0; k < axes[2].count; ++k)
    for (uint32_t j = 0; j < axes[1].count; ++j)
      for (uint32_t i = 0; i < axes[0].count; ++i)
        std::memmove(dst.At(i, j, k), src.At(i, j, k), src.pattern.run);
}

}  // namespace ascendtile
