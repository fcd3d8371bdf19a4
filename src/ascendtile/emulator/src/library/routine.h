// What the high-level calls are written with: a call's checks and temporary space, and basic instructions
// on operands whose dtype is known only when they run. Each instruction is followed by a barrier.
#pragma once

#include <vector>

#include "ascendtile/library/arguments.h"
#include "ascendtile/vector/elementwise.h"
#include "instructions/call.h"
#include "machine/names.h"

namespace ascendtile::library {

using AscendC::AlignUp;
using AscendC::DivCeil;
using AscendC::RoundMode;

constexpr uint32_t kFloatsPerBlock = kBlockBytes / sizeof(float);

inline uint32_t PerRepeat(DType dtype) { return kRepeatBytes / Bytes(dtype); }
inline Operand At(const Operand& operand, int64_t index) {
  return Advance(operand, index * Bytes(operand.dtype));
}

template <typename T>
AscendC::LocalTensor<T> TensorOf(const Operand& operand) {
  AscendC::LocalTensor<T> tensor;
  tensor.operand = As(kDTypeOf<T>, operand);
  return tensor;
}

// One high-level call. While it lives, instructions are attributed to its caller's line.
class Routine : public Call {
 public:
  Routine(const char* name, Temporary temporary, Site site);
  ~Routine();

  // Cube cores pass over vector work.
  bool Runs() const { return !core.identity().isCube; }

  // Checks that a tensor has `count` elements, and keeps the temporary space off them.
  void Uses(const char* role, const Operand& tensor, uint64_t count);
  void Releases(const Operand& tensor);
  // Refuses tensors, given to `Uses` before, that share memory.
  void RequireApart(const Operand& dst, const Operand& src);
  // The same, as a hazard: for overlaps that CANN's manual forbids and its code does not stop.
  void CheckApart(const Operand& dst, const Operand& src);
  // The same, but whether the two may begin together depends on the call.
  void CheckApartOrInPlace(const Operand& dst, const Operand& src);
  void RequireWholeBlocks(const char* what, uint32_t count, DType dtype);

  // The bytes of temporary space that are left.
  uint32_t Room();
  // How many pieces of `each` bytes fit in that: at least one, or else it faults, and at most `wanted`.
  uint32_t Fit(uint32_t each, uint32_t wanted);
  Operand Take(DType dtype, uint32_t count);

 private:
  struct Used {
    const char* role;
    uint64_t begin, end;
  };
  bool Overlap(const Operand& a, const Operand& b) const;
  void RequireRoom(uint32_t bytes);
  void CheckBufferIsApart();

  CallerScope caller_;
  Site site_;
  Temporary temporary_;
  Operand spare_;
  uint32_t taken_ = 0;
  std::vector<Used> used_;
};

// A scalar as the register of an instruction on `dtype` holds it.
uint64_t Encode(DType dtype, double value);
// Rounds to nearest even where the conversion can lose anything.
RoundMode NearestMode(DType to, DType from);

void Settle();
void Apply(VectorOp op, const Operand& dst, const Operand& src, uint32_t count);
void Apply(VectorOp op, const Operand& dst, const Operand& src0, const Operand& src1, uint32_t count);
void Apply(VectorOp op, const Operand& dst, const Operand& src, double scalar, uint32_t count);
void Fill(const Operand& dst, double value, uint32_t count);
void Cast(const Operand& dst, const Operand& src, RoundMode mode, uint32_t count);
// 0, 1, 2 and so on, from `first`.
void Enumerate(const Operand& dst, double first, uint32_t count);
// Copies elements of 16 or 32 bits, or converts them if the dtypes differ.
void Move(const Operand& dst, const Operand& src, uint32_t count);
// dst[i] is the element `offsets[i]` bytes into `src`.
void Gather(const Operand& dst, const Operand& src, const Operand& offsets, uint32_t count);
// Keeps those of `count` elements that one of `GatherMask`'s fixed patterns picks.
enum class Pick : uint8_t { kEven = 1, kOdd, kFirstOfFour };
void Compact(const Operand& dst, const Operand& src, Pick pick, uint32_t count);

// The caller's line is pinned, so instructions need none of their own.
constexpr Site kPinned = {"", 0};

}  // namespace ascendtile::library
