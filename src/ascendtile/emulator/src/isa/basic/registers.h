// The state that a core's scalar code sets and its later instructions obey.
#pragma once

#include "ascendtile/framework/atomics.h"
#include "ascendtile/framework/special_registers.h"
#include "ascendtile/framework/sync.h"
#include "machine/core.h"

namespace AscendC {
class TPipe;
}

namespace ascendtile {

// The dtype is the register's own: it need not be that of the tensors.
struct Atomic {
  DType dtype = DType::kOther;
  AtomicOperation operation = AtomicOperation::kAdd;

  bool IsOn() const { return dtype != DType::kOther; }
};

// A flag that one call has set, and that a later call or the `TPipe` waits for. Its id is negative if it is
// clear.
struct OwedFlag {
  AscendC::HardEvent event = AscendC::HardEvent::MAX;
  AscendC::TEventID id = -1;
};

struct CopyRequest;

// What a core's Matmul objects share. CANN keeps it in the `TPipe`.
struct MatmulRegisters {
  static constexpr int kGuards = 20;

  OwedFlag owed[kGuards];
  bool isPlaced = false, isBusy = false, unitFlagsAreSet = false;
  uint8_t l0Half = 1;
  uint32_t l1 = 0, l0c = 0;    // Where their memory starts.
  const void* user = nullptr;  // The object whose data L1 holds.
  // Set on a vector core while it has a server, which then makes its copies into L1.
  void (*relay)(const CopyRequest&, Site) = nullptr;
};

struct HeldMutex {
  bool isLocked = false;
  pipe_t pipe = PIPE_S;
};

// The mutexes, in the order in which the kernel issues their calls.
struct MutexRegisters {
  uint64_t takenIds = 0;
  HeldMutex held[32];
  Site lastLock = {};
};

// Two loops around each copy between GM and UB, the inner one first.
struct CopyLoops {
  uint32_t counts[2] = {1, 1};
  int64_t srcStrides[2] = {}, dstStrides[2] = {};
  Site site = {};

  bool IsOn() const { return counts[0] != 1 || counts[1] != 1; }
};

// The registers of the copy engines, and what CANN keeps for each core.
struct FrameworkRegisters {
  Atomic atomic;
  Site atomicSite = {};
  std::optional<uint64_t> padValue;
  CopyLoops loadLoops, storeLoops;
  AscendC::AtomicDtype storeAtomicType = AscendC::AtomicDtype::ATOMIC_NONE;
  bool saturateFloats = false, saturateCasts = true, saturateIntegers = false;
  // The 950's other bits of CTRL.
  bool saturateFloat8Nans = true, saturatesByCall = false, multipliesHiFloat8 = false;

  AscendC::TPipe* pipe = nullptr;
  uint16_t takenEventIds[kPipeCount][kPipeCount] = {};
  MutexRegisters mutexes;
  uint32_t staticUbBytes = 0, dynamicUbBytes = 0;  // Of `__ubuf__` arrays, and from the launch.
  uint8_t* systemWorkspace = nullptr;
  MatmulRegisters matmul;
};

// The image that a 3D load reads.
struct FeatureMap {
  uint16_t height, width;
  uint8_t left, right, top, bottom;
};

struct Load3DRegisters {
  FeatureMap maps[2] = {};  // By `FmatrixMode`.
  bool mapIsSet[2] = {};
  std::optional<uint32_t> padValue;  // Empty until this kernel sets it.
  uint32_t boundary = 0;             // Addresses in L1 wrap here, unless it is 0.
  uint16_t repeatStride = 0;
  uint8_t repeats = 1;
  bool repeatsAcross = false;
  uint16_t dstStride = 0;  // In fractals. Only an L0A in Nz has it.
};

// An empty register holds what the core's last kernel left in it.
struct FixpipeRegisters {
  std::optional<uint64_t> scale;
  std::optional<uint32_t> scalesAddress;  // In FB.
  uint16_t matrices = 0;
  uint32_t srcMatrixRows = 0, dstMatrixStride = 0;
};

// What the image preprocessor does to each pixel.
struct PixelRecipe {
  int16_t matrix[3][3];  // In 256ths.
  uint8_t biasIn[3], biasOut[3], mean[3];
  uint8_t order[3];               // The source's channel for each channel, after the swaps.
  uint16_t minimum[3], scale[3];  // The bits of halves.
  uint16_t padValues[4], channelPadValue;
  uint8_t format, paddingMode;
  bool convertsColour : 1, fourChannels : 1, singleLine : 1;
};

struct PreprocessRegisters {
  Operand pixels{}, chroma{};
  DType output = DType::kOther;
  PixelRecipe recipe{};
};

struct CubeRegisters {
  bool hf32 = false, hf32TiesAway = false;
  Site hf32Site = {};
  Load3DRegisters load3d;
  FixpipeRegisters fixpipe;
  PreprocessRegisters preprocess;
};

struct MaskRegister {
  MaskRegister(LaneMask bits = LaneMask::Prefix(128)) : bits(bits) {}

  LaneMask bits;
  Site narrowedAt = {};  // The `SetVectorMask` that gave it fewer than all lanes, in normal mode, if one did.
  bool isCount = false;  // Whether `SetVectorMask` meant it for counter mode.
};

// An empty register holds what the core's last kernel left in it.
struct VectorRegisters {
  std::optional<MaskRegister> mask;
  bool counterMode = false;
  Site counterModeSite = {};
  std::optional<uint64_t> dequant;  // A half scale, a packed `Quantiser`, or the block of a table of those.

  // Unlike the others, the vector pipe sets these when its instructions run. The results that it computes
  // from data are the core's `PipeRegister`s.
  uint64_t keptCount = 0, mergedCounts = 0;
  uint64_t squeezedBytes = 0;  // The register AR, of a chip that has vector functions.
};

// An instruction reads these when it is issued, never when it runs: writing them needs no sync.
struct Registers : FrameworkRegisters, CubeRegisters, VectorRegisters {};

inline Registers& RegistersOf(Core& core) { return core.RegistersAs<Registers>(); }

// Whether results of a dtype stop at its largest number, and are 0 in place of NaN.
inline bool Saturates(Core& core, DType dtype) {
  if (dtype == DType::kF32) return core.kind().saturatedBytes >= sizeof(float);
  return (dtype == DType::kF16 || dtype == DType::kBF16) && RegistersOf(core).saturateFloats;
}

// What a launch needs to know of the basic API.
extern const InstructionSet kBasicSet;

}  // namespace ascendtile
