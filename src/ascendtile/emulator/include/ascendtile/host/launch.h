// Kernel types, and the description of a launch that the runtime receives.
#pragma once

#include "ascendtile/framework/architecture.h"
#include "ascendtile/operand.h"

enum KernelMetaType : uint8_t {
  KERNEL_TYPE_AIV_ONLY,
  KERNEL_TYPE_AIC_ONLY,
  KERNEL_TYPE_MIX_AIV_1_0,
  KERNEL_TYPE_MIX_AIC_1_0,
  KERNEL_TYPE_MIX_AIC_1_1,
  KERNEL_TYPE_MIX_AIC_1_2,
  // Those of chips whose cores have both units.
  KERNEL_TYPE_AICORE,
  KERNEL_TYPE_VECTORCORE,
  KERNEL_TYPE_MIX_AICORE,
  KERNEL_TYPE_MIX_VECTOR_CORE,
  KERNEL_TYPE_MAX,
};

namespace ascendtile {

template <int cube, int vector>
constexpr KernelMetaType MixOf() {
  static_assert((cube == 1 && vector >= 0 && vector <= 2) || (cube == 0 && vector == 1),
                "__mix__ takes (1, 0), (0, 1), (1, 1) or (1, 2)");
  return cube ? KernelMetaType(KERNEL_TYPE_MIX_AIC_1_0 + vector) : KERNEL_TYPE_MIX_AIV_1_0;
}

struct KernelTraits {
  KernelMetaType type;
  bool declared;           // Whether the source gives the type; if not, it was inferred.
  bool autoSync;           // BiSheng's `--cce-auto-sync`.
  bool perCore;            // Whether this build of it is for one kind of core only.
  const char* parameters;  // Their names, with commas between.
};

// The first statement of every kernel. A launch learns what a kernel needs by calling it once on no
// core; then this returns true, and the kernel returns at once.
ASCENDTILE_API bool Describe(const KernelTraits& traits);

// Stands in for a stream, for synchronous work: the host waits for such work at once.
inline void* const kWaitedFor = reinterpret_cast<void*>(1);

// A variable that a source declares with `__gm__`.
struct GmVariable {
  uint64_t address, bytes;
  const char* name;
  uint64_t isWritable;
};

// A variable that a source declares with `__BLOCK_LOCAL__`.
struct CoreLocal {
  void* (*locate)();  // Gives the calling thread's copy.
  uint64_t bytes;
};

template <typename T>
struct ListOf {
  const T *first = nullptr, *last = nullptr;

  const T* begin() const { return first; }
  const T* end() const { return last; }
};

struct KernelCall {
  void (*body)(void*);      // What each core runs, given `context`.
  void (*cubeBody)(void*);  // What cube cores run instead, if the source was built for each kind.
  void* context;
  const void* const* pointers;  // One for each argument; null for those that are not pointers.
  uint32_t argumentCount;
  int64_t blocks;
  void* stream;
  Site site;
  // These are of the kernel's whole library.
  ListOf<GmVariable> gmVariables = {};
  ListOf<CoreLocal> locals = {};
  int arch = ASCENDTILE_ARCH;  // The architecture that it was built for.
  uint32_t releasedUbBytes = ASCENDTILE_RELEASED_KIB * 1024;
};

// Tells the running core of the size of UB in `<<<...>>>`.
ASCENDTILE_API void SetDynamicUb(uint64_t bytes);

// Returns when every block is done.
ASCENDTILE_API void StartKernel(const KernelCall& call);

}  // namespace ascendtile
