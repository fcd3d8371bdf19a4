// The moves of bytes between registers that all other rearrangements are made of.
#pragma once

#include "isa/dav3510/registers/operation.h"

namespace ascendtile::registers {

// Lanes of `width` bytes, which is 1, 2 or 4, taken in turn from the low or the high halves of two registers.
Register Interleaved(const Operation& op, const Register& even, const Register& odd, uint32_t width,
                     bool high);
// The even or the odd lanes of `low`, and then those of `high`.
Register Deinterleaved(const Operation& op, const Register& low, const Register& high, uint32_t width,
                       bool odd);
// The same two on bytes alone. The destination is not a source.
void InterleaveBytes(uint8_t* dst, const uint8_t* even, const uint8_t* odd, uint32_t width, bool high);
void DeinterleaveBytes(uint8_t* dst, const uint8_t* low, const uint8_t* high, uint32_t width, bool odd);

// A register whose bytes are those that the map names, and otherwise 0.
Register Picked(const Operation& op, const Register& src, const ByteMap& map);
// Makes a map from `source(byte)`.
template <typename Formula>
ByteMap MapOf(Formula source, bool isFixed = false) {
  ByteMap map;
  for (uint32_t byte = 0; byte < kRegisterBytes; ++byte) map.sources[byte] = source(byte);
  map.isFixed = isFixed;
  return map;
}
// A use through a map, which is copied unless it is fixed.
Use Through(const Operation& op, Source source, const ByteMap& map);

// The lane at byte `at`, in every lane.
Register Repeated(const Operation& op, const Register& src, uint32_t at, uint32_t width);

// A mask is shuffled as a register that has a byte for each of its bits.
Register AsRegister(const Mask& mask);
inline Mask AsMask(const Register& bytes) { return MaskOf(SignsOf(bytes.bytes), bytes.source); }

// A call on vectors of two registers works on their first and their second 256 bytes of whole elements. An
// operand of narrower elements, or a mask, is widened to go with them. `width` is half an element.
inline Register HalfOf(const Operation& op, Vector vector, uint32_t width, bool second) {
  return Interleaved(op, vector.parts[0], vector.count > 1 ? vector.parts[1] : kZeros, width, second);
}
inline Mask HalfOf(const Operation& op, const Mask& mask, uint32_t width, bool second) {
  return AsMask(Interleaved(op, AsRegister(mask), kZeros, width, second));
}
inline void Join(const Operation& op, Vector dst, const Register* halves, uint32_t width) {
  for (int part = 0; part < dst.count; ++part)
    dst.parts[part] = Deinterleaved(op, halves[0], halves[1], width, part);
}

}  // namespace ascendtile::registers
