// The record that every Ascend C call becomes. The executor, the checker and the timing model read only this
// record.
#pragma once

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "machine/names.h"

namespace ascendtile {

inline uint64_t LowBits(uint64_t count) { return count >= 64 ? ~uint64_t(0) : (uint64_t(1) << count) - 1; }

// The lanes of a vector repeat that take part.
struct LaneMask {
  uint64_t words[2];

  static LaneMask Prefix(uint64_t lanes) { return {{LowBits(lanes), lanes > 64 ? LowBits(lanes - 64) : 0}}; }
  LaneMask operator&(LaneMask other) const {
    return {{words[0] & other.words[0], words[1] & other.words[1]}};
  }
  LaneMask operator|(LaneMask other) const { return ~(~*this & ~other); }
  LaneMask operator^(LaneMask other) const { return (*this | other) & ~(*this & other); }
  LaneMask operator~() const { return {{~words[0], ~words[1]}}; }
  bool operator[](uint32_t lane) const { return words[lane / 64] >> lane % 64 & 1; }
  uint32_t Count() const { return __builtin_popcountll(words[0]) + __builtin_popcountll(words[1]); }
  // One past the last active lane.
  uint32_t End() const {
    return words[1] ? 128 - __builtin_clzll(words[1]) : words[0] ? 64 - __builtin_clzll(words[0]) : 0;
  }
  bool IsPrefix() const { return Count() == End(); }
};

// Counter mode gives the last repeat a mask of its own.
struct Lanes {
  LaneMask usual, last;
};

// `count` steps of `stride` bytes.
struct Axis {
  uint32_t count = 1;
  int64_t stride = 0;
};

// Runs of `run` bytes, repeated along up to three axes, innermost first.
struct Pattern {
  uint64_t run;
  Axis axes[3] = {};
};

// An update reads and then writes. An atomic update does not race with other atomic updates.
enum class Mode : uint8_t { kRead, kWrite, kUpdate, kAtomic };
inline bool Reads(Mode mode) { return mode != Mode::kWrite; }
inline bool Writes(Mode mode) { return mode != Mode::kRead; }

// Exactly the bytes that an instruction touches through one operand.
struct Access {
  Operand operand;
  Mode mode;
  // If set, axis 0 is the blocks of a vector repeat and axis 1 the repeats, and only the elements in
  // the instruction's `lanes` are touched.
  bool masked;
  uint8_t holder;  // The index of the core whose memory this is. For GM it is the core that makes the access.
  uint32_t region;  // In GM, the index of the stream's region.
  uint8_t* host;    // Where the first run is; valid once the access has been checked.
  Pattern pattern;

  uint8_t* At(uint32_t i, uint32_t j = 0, uint32_t k = 0) const {
    return host + i * pattern.axes[0].stride + j * pattern.axes[1].stride + k * pattern.axes[2].stride;
  }
};

// A `kLock` holds up its pipe until all earlier `kUnlock`s of its mutex have fired. The mutex is its flag's
// id.
enum class Kind : uint8_t {
  kWork,
  kSetFlag,
  kWaitFlag,
  kBarrier,
  kSetCrossFlag,
  kWaitCrossFlag,
  kLock,
  kUnlock
};

struct Flag {
  pipe_t source, target;  // Of a flag within a core.
  uint8_t mode = 0;       // Of a flag between cores.
  uint8_t id = 0;
};

// How an Mmad or a Fixpipe uses the flags on the fractals of its first access to L0C. An Mmad waits for
// them to be clear and a Fixpipe for them to be set.
enum class UnitFlag : uint8_t { kOff, kReset, kKeep, kFlip };

// Which of the chip's `Costs` gives the time of a vector repeat. A plain repeat takes one cycle.
enum class VectorRate : uint8_t {
  kPlain,
  kSpecial,
  kTwoPass,
  kReduceRepeat,
  kReduceBlock,
  kGather,
  kBlockGather,
  kSort,
  kSumRepeat,
  kGatherMask,
  kMerge,
};

// Scalar work that CANN's library does around its instructions. Only the timing model sees such a record.
enum class Chore : uint8_t {
  kNone,
  kMakePipe,
  kMakeBuffer,
  kUseQueue,
  kStartObject,  // This and the rest are the Matmul object's.
  kStartProduct,
  kStartBlock,
  kMultiplyBlock,
  kFetchBlock,
  kStoreBlock,
  kSendMessage,
  kTakeMessage,
};

// What the accesses of a record do not say.
enum Trait : uint16_t {
  kImplicit = 1,         // Sync that BiSheng adds by itself.
  kUncached = 2,         // A scalar access to GM that goes around the data cache.
  kFlushesCache = 4,     // Cleans and invalidates the data cache.
  kAwaitsScalar = 8,     // Waits for the scalar pipe's stores to land.
  kLibrarySync = 16,     // A cross-core flag, or a store or poll in GM, by which CANN's library syncs cores.
  kPacksBits = 32,       // Writes one bit for each lane.
  kLeavesMemory = 64,    // Reaches past the end of a GM region, into its tail padding.
  kRelays = 128,         // Takes a library call's result into a register, or stores it from there.
  kPreloadsCache = 256,  // Brings a line into the data cache.
  kPadsAtRandom = 512,   // The padding that it adds to each row, as its `Padding` says, has no set value.
  kFullFloat = 1024,     // Multiplies float32 values without rounding them to HF32.
  kIm2col = 2048,        // A Load3D, whose record has an `im2col`.
  kProbes = 4096,        // Reads for a probe, to which undefined bytes do no harm.
  kEitherLine = 8192,    // A wait that the twin of its line ends too.
  kFixedTiling = 16384,  // A chore of a Matmul object whose base block is known at compile time.
};

// The registers through which the vector pipe passes on what it computed from data.
enum class PipeRegister : uint8_t { kNone, kCompareMask, kSum, kExtreme };
constexpr int kPipeRegisters = 4;

// A vector function issues its records when it has run. Each `kLine` sums up the calls of one line, and its
// accesses only bound theirs. The `kEnd` record holds the function's `Dataflow`, which has the exact bytes.
// Each `kThreads` has exact bytes that one line of a SIMT function has touched.
enum class FunctionPart : uint8_t { kNone, kLine, kEnd, kThreads };

// What decides how fast a Load3D reads its image.
struct Im2colGeometry {
  uint16_t strideW, outputWidth;
};

// The accesses that an instruction has, for a loop over them.
struct AccessList {
  const Access *first, *last;

  const Access* begin() const { return first; }
  const Access* end() const { return last; }
};

struct Result;
class Sources;

struct Instruction {
  static constexpr int kMaxAccesses = 6;
  using Executor = void (*)(const Instruction&);
  // Lists the sources of one result, as `machine/tracing.h` describes.
  using Tracer = void (*)(const Instruction&, const Result&, Sources&);

  // The other fields stay unset until they are needed, since most instructions use few of them.
  Instruction(const char* name, pipe_t pipe, Site site, Kind kind = Kind::kWork)
      : name(name), site(site), pipe(pipe), kind(kind) {}

  // Keeps what the executor needs besides the accesses.
  template <typename T>
  void SetParams(const T& value) {
    static_assert(sizeof(T) <= sizeof(params) && std::is_trivially_copyable_v<T>);
    std::memcpy(params, &value, sizeof(T));
  }
  template <typename T>
  const T& Params() const {
    return *reinterpret_cast<const T*>(params);
  }

  AccessList Accesses() const { return {accesses, accesses + accessCount}; }

  // The instruction's first access to this memory, or null.
  const Access* FindIn(Space space) const {
    for (const Access& access : Accesses()) {
      if (access.operand.space == space) return &access;
    }
    return nullptr;
  }

  const char* name;  // The Ascend C call.
  Site site;
  pipe_t pipe;
  Kind kind;
  uint8_t accessCount = 0;
  VectorRate rate = VectorRate::kPlain;
  Chore chore = Chore::kNone;
  uint16_t traits = 0;
  // An access through a raw pointer. The kernel's own code moves the bytes, just after the record has run.
  bool isRaw = false;
  UnitFlag unitFlag = UnitFlag::kOff;
  PipeRegister sets = PipeRegister::kNone, uses = PipeRegister::kNone;
  bool isLoss = false;     // It does nothing, and only tells the checker of a `Loss`.
  bool isInOrder = false;  // The chip runs all work of this pipe in order.
  FunctionPart part = FunctionPart::kNone;
  // If the launch has probes, the instructions of one library call share a number that the next lacks.
  uint8_t callerScope = 0;
  Flag flag = {};
  Im2colGeometry im2col;
  uint64_t size = 0;  // In the pipe's own unit: bytes moved, vector repeats, or fractal products.
  Executor execute = nullptr;
  Tracer trace = nullptr;  // Null if the instruction only moves bytes.
  Lanes lanes;
  alignas(8) unsigned char params[64];
  union {
    Access accesses[kMaxAccesses];  // By convention, the destination comes first.
  };
};

// The size of an `Mmad`'s result.
inline uint64_t ResultFractals(const Instruction& product) {
  const Pattern& result = product.accesses[0].pattern;
  return result.run * result.axes[0].count * result.axes[1].count /
         (256 * Bytes(product.accesses[0].operand.dtype));
}

// Whether the pipe finishes with this instruction's bytes before its next instruction gets to them.
// The scalar pipe always does, and an Mmad does if its result has at least ten fractals.
inline bool KeepsOrder(const Instruction& instruction) {
  if (instruction.pipe != PIPE_M || !instruction.accessCount)
    return instruction.pipe == PIPE_S || instruction.isInOrder;
  return ResultFractals(instruction) >= 10;
}

// Whether the instruction's accesses to GM go through the scalar pipe's data cache.
inline bool IsCached(const Instruction& instruction) {
  return instruction.pipe == PIPE_S && !(instruction.traits & kUncached);
}

// Whether this access is small enough to be how one core watches GM for a signal from another.
inline bool CouldPoll(const Access& access) {
  return access.operand.space == Space::kGm && access.mode == Mode::kRead && access.pattern.run <= 2048 &&
         access.pattern.axes[0].count == 1 && access.pattern.axes[1].count == 1;
}

// Calls `visit(first, count)` for each run of active lanes that lies within one block.
template <typename Visit>
void ForEachLaneRun(LaneMask mask, uint32_t lanesPerBlock, Visit visit) {
  const uint32_t end = mask.End();
  if (mask.IsPrefix()) {
    for (uint32_t lane = 0; lane < end; lane += lanesPerBlock)
      visit(lane, std::min(lanesPerBlock, end - lane));
    return;
  }
  for (uint32_t lane = 0; lane < end;) {
    const uint32_t first = lane++;
    if (!mask[first]) continue;
    while (lane < end && lane % lanesPerBlock && mask[lane]) ++lane;
    visit(first, lane - first);
  }
}

// A half-open range of bytes, usually counted from an access's address.
struct Span {
  int64_t begin, end;
  size_t size() const { return end - begin; }
};

template <typename Visit>
void ForEachSpan(const Pattern& pattern, int64_t offset, Visit visit) {
  const Axis* axes = pattern.axes;
  for (uint32_t k = 0; k < axes[2].count; ++k) {
    for (uint32_t j = 0; j < axes[1].count; ++j) {
      int64_t at = offset + j * axes[1].stride + k * axes[2].stride;
      for (uint32_t i = 0; i < axes[0].count; ++i, at += axes[0].stride)
        visit(Span{at, at + int64_t(pattern.run)});
    }
  }
}

// Calls `visit(offset, bytes)` for each contiguous run of an access, with offsets from its address.
template <typename Visit>
void ForEachRun(const Instruction& instruction, const Access& access, Visit visit) {
  if (!access.masked)
    return ForEachSpan(access.pattern, 0, [&](Span span) { visit(span.begin, span.size()); });
  const Axis* axes = access.pattern.axes;
  const uint32_t bits = Bits(access.operand.dtype), perBlock = PerBlock(access.operand.dtype);
  for (uint32_t repeat = 0; repeat < axes[1].count; ++repeat) {
    const LaneMask mask = repeat + 1 == axes[1].count ? instruction.lanes.last : instruction.lanes.usual;
    ForEachLaneRun(mask, perBlock, [&](uint32_t lane, uint32_t count) {
      visit(repeat * axes[1].stride + lane / perBlock * axes[0].stride + lane % perBlock * bits / 8,
            CeilDiv(count * bits, 8));
    });
  }
}

// From the lowest offset that an access touches to one past the highest.
inline Span ExtentOf(const Instruction& instruction, const Access& access) {
  const Axis* axes = access.pattern.axes;
  if (!access.masked) {
    Span extent{0, int64_t(access.pattern.run)};
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t reach = (int64_t(axes[axis].count) - 1) * axes[axis].stride;
      (reach < 0 ? extent.begin : extent.end) += reach;
    }
    return extent;
  }
  const auto end = [&](LaneMask mask, int64_t repeat) {
    const int64_t bytes = CeilDiv(mask.End() * Bits(access.operand.dtype), 8),
                  block = (bytes - 1) / kBlockBytes;
    const int64_t within =
        std::max(block * axes[0].stride + bytes - block * kBlockBytes, std::min<int64_t>(bytes, kBlockBytes));
    return repeat * axes[1].stride + within;
  };
  const int64_t last = axes[1].count - 1;
  return {0, std::max(end(instruction.lanes.last, last), last ? end(instruction.lanes.usual, last - 1) : 0)};
}

}  // namespace ascendtile
