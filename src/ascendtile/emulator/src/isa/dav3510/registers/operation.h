// The steps that every call on registers takes, and the sets of dtypes that they share.
#pragma once

#include "instructions/call.h"
#include "instructions/conversions.h"
#include "isa/dav3510/registers/function.h"

namespace ascendtile::registers {

constexpr DTypes kLongTypes = {DType::kI64, DType::kU64}, kComplexTypes = {DType::kC32, DType::kC64};
constexpr DTypes kIntegerTypes = kByteTypes | kWordTypes | kLongTypes;
constexpr DTypes kRealTypes = kIntegerTypes | kFloatTypes | DTypes{DType::kBF16};

inline ByteSet BitsOf(const Mask& mask) { return {{mask.bits[0], mask.bits[1], mask.bits[2], mask.bits[3]}}; }
inline Mask MaskOf(const ByteSet& bits, Source source) {
  return {{bits.words[0], bits.words[1], bits.words[2], bits.words[3]}, source};
}

// The bytes of an element that lie in one of a vector's registers.
inline uint32_t WidthOf(Vector vector) { return Bytes(vector.dtype) / vector.count; }

// A use in which each active lane of the result comes from the same lane of the operand.
inline Use InLanes(Source source, uint32_t width, const ByteSet& active) {
  return {source, width, active, active};
}
// The use of a mask, which decides every lane of the result.
inline Use Deciding(const Mask& mask, uint32_t width) {
  return {mask.source, width, ByteSet::All(), ByteSet::Firsts(width)};
}

class Operation {
 public:
  Operation(const Caller& caller, RegisterWork work, DType dtype)
      : caller(caller), function(Running(caller)) {
    function.Begin(caller, work, dtype);
  }

  bool isFollowed() const { return function.isFollowed; }
  // If so, the values in registers and in UB mean nothing, and a call may leave them as they are.
  bool skips() const { return function.core.skips(); }
  const Registers& registers() const { return RegistersOf(function.core); }

  [[noreturn]] void Refuse(std::string text, std::string remedy = {}) const;
  [[noreturn]] void Fail(ErrorKind fault, std::string text) const;
  [[noreturn]] void RefusePair(DType to, DType from) const;
  void RequireType(Vector vector, DTypes dtypes) const {
    if (!dtypes.Has(vector.dtype) || vector.count > 1) CheckType(vector, dtypes);
  }
  void RequireSingle(Vector vector) const {
    if (vector.count > 1) Refuse("does not take a RegTensor of two registers in this form");
  }

  // Gives the active lanes of `dst` their values from `result`. The others keep theirs, or become 0.
  void Commit(Register& dst, const Register& result, const Mask& mask, uint32_t width, bool merges) const;

  const Caller& caller;
  Function& function;

 private:
  static Function& Running(const Caller& caller) {
    Core& core = Core::Current();
    if (!core.function || core.function != core.registerUnit.get()) RefuseOutside(caller);
    return static_cast<Function&>(*core.function);
  }
  [[noreturn]] static void RefuseOutside(const Caller& caller);
  void CheckType(Vector vector, DTypes dtypes) const;
};

// Takes the bytes of `chosen` that are in `set`, and the rest from `other`.
void Blend(uint8_t* dst, const uint8_t* chosen, const uint8_t* other, const ByteSet& set);
// The bytes whose highest bit is set.
ByteSet SignsOf(const uint8_t* bytes);
// A register with the scalar in each lane.
Register Splat(const Operation& op, uint64_t scalar, uint32_t width);

inline constexpr Register kZeros{{}, kConstant};
inline constexpr Mask kAllLanes{{~0ull, ~0ull, ~0ull, ~0ull}, kConstant};

}  // namespace ascendtile::registers
