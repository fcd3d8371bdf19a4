// Sizes and printable names of the chip's parts. `emulator/stream.py` defines and explains the structs that
// the host gives a launch: `Stream`, `Chip`, `Costs`, `Region`, `CheckSettings` and `TimingSettings`.
#pragma once

#include "machine/core_kinds.h"

namespace ascendtile {

constexpr uint32_t kCacheLineBytes = 64;  // In the scalar pipe's data cache.

constexpr int kPipeCount = PIPE_ALL;
constexpr int kFlagIds = 16;
// A line is a cross-core flag that joins a block's cube core with just one of its vector cores. The ids of
// lines follow those of the other flags. The first lines stand for the messages of CANN's Matmul, and the
// rest are the pair flags of a chip that has them.
constexpr int kLines = 10, kCrossIds = kFlagIds + (kLines + kFlagIds) * kVectorsPerBlock;
constexpr int LineId(int line, int subBlock) { return kFlagIds + line * kVectorsPerBlock + subBlock; }
constexpr bool IsLine(int id) { return id >= kFlagIds; }
constexpr int PairFlagId(int flag, int subBlock) { return LineId(kLines + flag, subBlock); }
constexpr bool IsPairFlag(int id) { return id >= PairFlagId(0, 0); }
constexpr bool IsMessageLine(int id) { return IsLine(id) && !IsPairFlag(id); }
// The number by which a kernel on this kind of core names a flag. The cube core counts those that it shares
// with its second vector core from 16.
constexpr int NumberOfFlag(int id, const CoreKind& kind) {
  if (!IsPairFlag(id)) return id;
  const int flag = (id - PairFlagId(0, 0)) / kVectorsPerBlock;
  return kind.Has(PIPE_M) ? flag + id % kVectorsPerBlock * kFlagIds : flag;
}
constexpr int kPairMode = 4;  // The mode by which a kernel asks for a pair flag.
// The sub-block at the end of a line that is on a core of this kind.
constexpr int EndOfLine(int id, const CoreKind& kind) { return id % kVectorsPerBlock % kind.perBlock; }
constexpr uint8_t kImplicitFlagId = kFlagIds;  // Keeps the flags that BiSheng adds apart from all others.
constexpr int kMutexIds = 64;  // Twice what a chip has, so that a kernel that needs too many still runs.
constexpr uint32_t kBlockBytes = 32;
constexpr uint32_t kRepeatBytes = 256;
constexpr uint32_t kFractalBytes = 512;
constexpr uint32_t kFractalRows = 16;

constexpr uint32_t kMaxRepeats = 255;

// Files are told apart by their names' addresses, which is quick. The price is that one file may be taken for
// two.
inline bool operator==(Site a, Site b) { return a.line == b.line && a.file == b.file; }

constexpr uint64_t CeilDiv(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit; }
constexpr uint64_t RoundUp(uint64_t value, uint64_t unit) { return CeilDiv(value, unit) * unit; }

inline const char* Name(DType dtype) {
  static constexpr const char* kNames[] = {
      "this type", "bool",        "int4",        "int8",        "uint8",       "int16",
      "uint16",    "int32",       "uint32",      "int64",       "uint64",      "float16",
      "bfloat16",  "float32",     "float64",     "float8_e4m3", "float8_e5m2", "float8_e8m0",
      "hifloat8",  "float4_e2m1", "float4_e1m2", "complex32",   "complex64"};
  return kNames[int(dtype)];
}

inline uint32_t Bits(DType dtype) {
  static constexpr uint8_t kBits[] = {8,  8,  4,  8, 8, 16, 16, 32, 32, 64, 64, 16,
                                      16, 32, 64, 8, 8, 8,  8,  4,  4,  32, 64};
  return kBits[int(dtype)];
}

inline uint32_t Bytes(DType dtype) { return (Bits(dtype) + 7) / 8; }
// The elements in 32 bytes.
inline uint32_t PerBlock(DType dtype) { return kBlockBytes * 8 / Bits(dtype); }

// A chip with vector functions keeps this much UB after the kernel's, for its compiler and its library.
constexpr uint32_t kReservedUbBytes = 8 * 1024;

// The size of an on-chip memory, with what is reserved after it.
inline uint32_t StoredBytes(const Chip& chip, Space space) {
  const bool reserves = space == Space::kUb && ArchOf(chip).hasVectorFunctions;
  return chip.bytes[int(space)] + reserves * kReservedUbBytes;
}

// The bytes from `address` to the end of the region.
inline int64_t BytesLeft(const Region& region, uint64_t address) {
  return region.begin + region.bytes - address;
}

}  // namespace ascendtile
