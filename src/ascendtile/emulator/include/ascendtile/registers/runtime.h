// The registers of a vector function, and what the runtime does with them. The registers lie on the kernel's
// stack.
#pragma once

#include "ascendtile/registers/modes.h"

namespace ascendtile::registers {

using AscendC::CMPMODE;
using AscendC::ReduceType;
using AscendC::RoundMode;
using AscendC::Reg::CastTrait;
using AscendC::Reg::LoadDist;
using AscendC::Reg::MaskDist;
using AscendC::Reg::MaskPattern;
using AscendC::Reg::MemType;
using AscendC::Reg::StoreDist;

constexpr uint32_t kRegisterBytes = 256;

// Which call gave a register its value, for the checker.
using Source = uint64_t;
constexpr Source kUnset = 0;

struct Register {
  // GCC does not give more alignment than this to a result that its caller discards.
  alignas(16) uint8_t bytes[kRegisterBytes];
  Source source;
};

// A bit for each byte of a register. A lane is active if the bit of its first byte is set.
struct Mask {
  uint64_t bits[kRegisterBytes / 64];
  Source source;
};

// A register that carries the bytes of a partial block from one unaligned load or store to the next.
struct Carry {
  uint32_t loadedBlock = UINT32_MAX;  // The block of UB that it holds for a load.
  uint32_t store = 0;                 // The runtime's number for the stores that have used it, or 0.
};

// A `RegTensor`. If it has two registers, they hold the low and the high halves of its elements.
struct Vector {
  Register* parts;
  DType dtype;
  uint8_t count;
};

// A call's name and line.
struct Caller {
  const char* name;
  Site site;
};

// Returns false on a core that has no vector unit, where the function does nothing.
ASCENDTILE_API bool EnterFunction(Site site);
ASCENDTILE_API void LeaveFunction();
ASCENDTILE_API void Barrier(const Caller& caller, MemType earlier, MemType later);

// clang-format off
#define ASCENDTILE_REGISTER_OPS(X)                                                                      \
  X(Abs) X(Exp) X(Ln) X(Log2) X(Log10) X(Neg) X(Not) X(Relu) X(Sqrt) X(Truncate)                        \
  X(AbsSub) X(Add) X(And) X(Div) X(Max) X(Min) X(Mul) X(MulAddDst) X(MulDstAdd) X(Or) X(Prelu)          \
  X(ShiftLeft) X(ShiftRight) X(Sub) X(Xor)                                                              \
  X(Adds) X(Axpy) X(Maxs) X(Mins) X(Muls) X(ShiftLefts) X(ShiftRights) X(LeakyRelu)
#define ASCENDTILE_NAME(name) k##name,
enum class Op : uint8_t { ASCENDTILE_REGISTER_OPS(ASCENDTILE_NAME) };
#undef ASCENDTILE_NAME
// clang-format on

struct Options {
  bool merges = false;  // Inactive lanes keep their values, and do not become 0.
  bool keepsSubnormals = false;
  RoundMode rounding = RoundMode::CAST_NONE;
};

// Arithmetic. In `Compute`, a null `second` stands for `scalar`.
ASCENDTILE_API void Compute(const Caller& caller, Op op, Vector dst, Register* first, Register* second,
                            uint64_t scalar, const Mask& mask, Options options);
ASCENDTILE_API void ComputeModulus(const Caller& caller, Vector dst, Vector src, const Mask& mask);
ASCENDTILE_API void ComputeExpOfDifference(const Caller& caller, Vector dst, Vector first, Vector second,
                                           int layout, const Mask& mask);
ASCENDTILE_API void MultiplyAndConvert(const Caller& caller, Vector dst, Vector src, float scalar, int layout,
                                       const Mask& mask);
ASCENDTILE_API void MultiplyInFull(const Caller& caller, Vector low, Vector high, Vector first, Vector second,
                                   const Mask& mask);
ASCENDTILE_API void AddWithCarry(const Caller& caller, bool subtracts, Mask& carry, Vector dst, Vector first,
                                 Vector second, const Mask* carried, const Mask& mask);
ASCENDTILE_API void Convert(const Caller& caller, Vector dst, Vector src, const Mask& mask,
                            const CastTrait& trait);
ASCENDTILE_API void Compare(const Caller& caller, CMPMODE mode, Mask& dst, Vector first, Register* second,
                            uint64_t scalar, const Mask& mask);

// Reductions. Each `groupBytes` of the source give one result.
ASCENDTILE_API void Reduce(const Caller& caller, ReduceType type, uint32_t groupBytes, Vector dst, Vector src,
                           const Mask& mask, bool merges);
ASCENDTILE_API void CountValues(const Caller& caller, Vector dst, Vector src, const Mask& mask, bool high,
                                bool accumulates);

// Moves between registers. A null mask stands for all lanes.
ASCENDTILE_API void Fill(const Caller& caller, Vector dst, uint64_t scalar, const Mask* mask, bool merges);
ASCENDTILE_API void Broadcast(const Caller& caller, Vector dst, Vector src, bool last, const Mask& mask,
                              bool merges);
ASCENDTILE_API void Count(const Caller& caller, Vector dst, uint64_t lowest, bool descends);
ASCENDTILE_API void Select(const Caller& caller, Vector dst, Vector chosen, Vector other, const Mask* mask);
ASCENDTILE_API void Weave(const Caller& caller, bool apart, Vector dst0, Vector dst1, Vector src0,
                          Vector src1);
ASCENDTILE_API void Pack(const Caller& caller, Vector dst, Vector src, bool high);
ASCENDTILE_API void Unpack(const Caller& caller, Vector dst, Vector src, bool high);
ASCENDTILE_API void Permute(const Caller& caller, Vector dst, Vector src, Vector indices);
ASCENDTILE_API void Squeeze(const Caller& caller, Vector dst, Vector src, const Mask& mask, bool counts);
ASCENDTILE_API void CountActive(const Caller& caller, Vector dst, const Mask& mask);
ASCENDTILE_API void ClearSqueezed(const Caller& caller, bool inFunction);
ASCENDTILE_API int64_t ReadSqueezed(Site site);

// Masks. `width` is the bytes of a lane.
enum class MaskOp : uint8_t { kAnd, kOr, kXor, kNot, kMove, kSelect };
ASCENDTILE_API void MakeMask(const Caller& caller, Mask& dst, uint32_t width, MaskPattern pattern);
ASCENDTILE_API void TakeLanes(const Caller& caller, Mask& dst, uint32_t width, uint32_t& left);
ASCENDTILE_API void CopyVectorMask(const Caller& caller, Mask& dst, uint32_t width);
ASCENDTILE_API void MaskFromRegister(const Caller& caller, Mask& dst, Vector src, int piece);
ASCENDTILE_API void CombineMasks(const Caller& caller, MaskOp op, Mask& dst, const Mask& first,
                                 const Mask& second, const Mask* mask);
ASCENDTILE_API void WeaveMasks(const Caller& caller, bool apart, uint32_t width, Mask& dst0, Mask& dst1,
                               const Mask& src0, const Mask& src1);
ASCENDTILE_API void RepackMask(const Caller& caller, bool unpacks, Mask& dst, const Mask& src, bool high);

// Loads and stores. `second` is for the distributions that take two registers, and `bytes` is how far the
// address moves on. A null `carry` stands for one that serves only this call.
ASCENDTILE_API void Load(const Caller& caller, LoadDist dist, Vector dst, Register* second, const void* from);
ASCENDTILE_API void Store(const Caller& caller, StoreDist dist, void* to, Vector src, Register* second,
                          const Mask& mask);
ASCENDTILE_API void LoadMask(const Caller& caller, MaskDist dist, Mask& dst, const void* from);
ASCENDTILE_API void StoreMask(const Caller& caller, MaskDist dist, void* to, const Mask& src);
ASCENDTILE_API void LoadBlocks(const Caller& caller, Vector dst, const void* from, uint32_t stride,
                               const Mask& mask);
ASCENDTILE_API void StoreBlocks(const Caller& caller, void* to, Vector src, uint32_t stride,
                                const Mask& mask);
ASCENDTILE_API void Gather(const Caller& caller, Vector dst, const void* from, uint32_t width, Vector indices,
                           const Mask& mask);
ASCENDTILE_API void GatherBlocks(const Caller& caller, Vector dst, const void* from, Vector offsets,
                                 const Mask& mask);
ASCENDTILE_API void Scatter(const Caller& caller, void* to, Vector src, Vector indices, const Mask& mask);
ASCENDTILE_API void BeginLoads(const Caller& caller, Carry& carry, const void* from);
ASCENDTILE_API void LoadUnaligned(const Caller& caller, Vector dst, Carry* carry, const void* from,
                                  uint64_t bytes);
ASCENDTILE_API void StoreUnaligned(const Caller& caller, void* to, Vector src, Carry* carry, uint64_t bytes);
ASCENDTILE_API void StoreMaskUnaligned(const Caller& caller, void* to, const Mask& src, uint32_t width,
                                       Carry& carry);
ASCENDTILE_API void StoreSqueezed(const Caller& caller, void* to, Vector src, Carry& carry);
ASCENDTILE_API void EndStores(const Caller& caller, Carry& carry);

ASCENDTILE_API void DumpRegister(const Caller& caller, Vector src, uint32_t label, uint32_t count);

}  // namespace ascendtile::registers
