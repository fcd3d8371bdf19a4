// What the high-level calls are written with: a call's checks and temporary space, and basic instructions
// on operands whose dtype is known only when they run. Each instruction is followed by a barrier.
#pragma once

#include <vector>

#include "ascendtile/library/arguments.h"
#include "ascendtile/vector.h"
#include "instructions/conversions.h"
#include "instructions/losses.h"
#include "isa/basic/opcodes.h"

namespace ascendtile::library {

using AscendC::AlignUp;
using AscendC::DivCeil;
using AscendC::RoundMode;

constexpr uint32_t kFloatsPerBlock = kBlockBytes / sizeof(float);

inline uint32_t PerRepeat(DType dtype) { return kRepeatBytes / Bytes(dtype); }
inline Operand At(const Operand& operand, int64_t index) {
  return Advance(operand, index * Bytes(operand.dtype));
}

inline Operand AsUnsigned(const Operand& operand) { return As(IntegerOf(8 * Bytes(operand.dtype)), operand); }

template <typename T>
AscendC::LocalTensor<T> TensorOf(const Operand& operand) {
  AscendC::LocalTensor<T> tensor;
  tensor.operand = As(kDTypeOf<T>, operand);
  return tensor;
}

// What CANN's own sequence does on this chip if the destination is a source. The emulator's sequences would
// give the right answer in most of these cases, so they are reported.
enum InPlace : uint8_t {
  kAllowed,             // Unless the call refuses all overlap by itself.
  kForbidden,           // The manual forbids it, but today's CANN reads each element before it writes it.
  kWrong,               // CANN writes the destination before it has finished with the source.
  kWrongIn32Bits,       // As `kWrong`, except for 16-bit types, which CANN first widens into temporary space.
  kFirstWrongIn32Bits,  // As `kWrongIn32Bits`, but only for the first source.
};

// The dtypes in which `isReuseSource` lets a call overwrite its source.
enum Reuse : uint8_t { kNeverReuses, kReusesFloat, kAlwaysReuses };

// What CANN's manual and its code say about one high-level call.
struct RoutineSpec {
  const char* name;
  DTypes dtypes;  // Of its main operands.
  InPlace inPlace = kAllowed;
  Reuse reuse = kNeverReuses;
  DTypes auxiliaryDTypes = {};  // Of an operand with types of its own, such as a mask or statistics.
};

// Whether the running chip computes on registers, as the 950 does.
inline bool IsOnRegisters() { return Core::Current().arch().hasVectorFunctions; }

// One high-level call. While it lives, instructions are attributed to its caller's line.
class Routine : public Call {
 public:
  Routine(const RoutineSpec& spec, Temporary temporary, Site site);
  ~Routine();

  // Cube cores skip vector work.
  bool Runs() const { return core.Has(PIPE_V); }

  // Checks that a tensor has `count` elements, and keeps the temporary space from overlapping them.
  void Uses(const char* role, const Operand& tensor, uint64_t count);
  void Releases(const Operand& tensor);
  // These take tensors that were given to `Uses` before.
  bool Overlap(const Operand& a, const Operand& b) const;
  void RequireApart(const Operand& dst, const Operand& src);
  // Reports shared memory as a hazard. This is for overlaps that CANN's manual forbids and its code does not
  // stop.
  void CheckApart(const Operand& dst, const Operand& src);
  // As `CheckApart`, but tensors that begin at the same address go to `CheckInPlace`.
  void CheckApartOrInPlace(const Operand& dst, const Operand& src);
  // Reports a destination that is source number `which`, element for element, unless the call allows that.
  void CheckInPlace(DType dtype, int which = 0);
  // Makes a source undefined after `isReuseSource`, if CANN's sequence does overwrite it.
  void LoseReusedSource(const Operand& src, uint64_t count) const;
  // Reports a matrix whose shape `isBasicBlock` does not allow.
  void CheckBasicBlock(uint64_t rows, uint32_t columns, uint32_t leastColumns);
  void RequireWholeBlocks(const char* what, uint32_t count, DType dtype);

  // For a call that the 950 computes in its registers. The UB that the chip reserves stands for them, unless
  // the kernel has given a larger buffer of its own. Call it after `Uses`.
  void PreferReservedUb();
  // The bytes of temporary space that are left.
  uint32_t Room();
  // As `Room`, but only up to the first operand that lies in it. This is for space that only saves time.
  uint32_t UnsharedRoom();
  // How many pieces of `each` bytes fit in the temporary space, up to `wanted`. Faults if none does.
  uint32_t Fit(uint32_t each, uint32_t wanted);
  Operand Take(DType dtype, uint32_t count);

 private:
  struct Used {
    const char* role;
    uint64_t begin, end;
  };
  void RequireRoom(uint32_t bytes);
  void CheckBufferIsApart();
  void UseSpare(uint32_t address, uint32_t bytes);

  RoutineSpec spec_;
  CallerScope caller_;
  LibraryScope steps_;
  Site site_;
  Temporary temporary_;
  Operand spare_;
  uint32_t taken_ = 0;
  std::vector<Used> used_;
};

// Rounds to nearest even where the conversion can lose anything.
RoundMode NearestMode(DType to, DType from);

// Makes later vector instructions wait for the earlier ones.
void VectorBarrier();
void Apply(VectorOp op, const Operand& dst, const Operand& src, uint32_t count);
void Apply(VectorOp op, const Operand& dst, const Operand& src0, const Operand& src1, uint32_t count);
void Apply(VectorOp op, const Operand& dst, const Operand& src, double scalar, uint32_t count);
void Fill(const Operand& dst, double value, uint32_t count);
void Cast(const Operand& dst, const Operand& src, RoundMode mode, uint32_t count);
// 0, 1, 2 and so on, from `first`.
void Enumerate(const Operand& dst, double first, uint32_t count);
// Copies elements, or converts them if the dtypes differ.
void Move(const Operand& dst, const Operand& src, uint32_t count);
// dst[i] is the element `offsets[i]` bytes into `src`.
void Gather(const Operand& dst, const Operand& src, const Operand& offsets, uint32_t count);
// Of the first `count` elements of each row, keeps the ones that a fixed pattern of `GatherMask` picks.
enum class Pick : uint8_t { kEven = 1, kOdd, kFirstOfFour, kAll = 7 };
void Compact(const Operand& dst, const Operand& src, Pick pick, uint32_t count,
             const AscendC::GatherMaskParams& rows = {1, 1, 8, 0});

// The caller's line is pinned, so instructions need none of their own.
constexpr Site kPinned = {"", 0};

}  // namespace ascendtile::library
