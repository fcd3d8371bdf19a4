// What `kernel<<<blocks, config, stream>>>(args)` becomes for the host compiler.
#pragma once

#include "ascendtile/operand.h"

enum KernelMetaType : uint8_t {
  KERNEL_TYPE_AIV_ONLY,
  KERNEL_TYPE_AIC_ONLY,
  KERNEL_TYPE_MIX_AIV_1_0,
  KERNEL_TYPE_MIX_AIC_1_0,
  KERNEL_TYPE_MIX_AIC_1_1,
  KERNEL_TYPE_MIX_AIC_1_2,
  // Those of other chips, which a launch refuses.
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
  const char* parameters;  // Their names, with commas between.
};

// The first statement of every kernel. A launch learns what a kernel needs by calling it once on no
// core; then this returns true, and the kernel returns at once.
ASCENDTILE_API bool Describe(const KernelTraits& traits);

struct KernelCall {
  void (*body)(void*);  // What each core runs, given `context`.
  void* context;
  const void* const* pointers;  // One for each argument; null for those that are not pointers.
  uint32_t argumentCount;
  int64_t blocks;
  void* stream;
  Site site;
};

// Returns when every block is done.
ASCENDTILE_API void StartKernel(const KernelCall& call);

template <typename T>
const void* AddressIn(const T&) {
  return nullptr;
}
template <typename T>
const void* AddressIn(T* pointer) {
  return (const void*)pointer;
}

template <typename Kernel>
class Launcher {
 public:
  explicit Launcher(Kernel kernel, ASCENDTILE_SITE) : kernel_(kernel), site_(site) {}

  // The second parameter is a size of UB or a pointer, by CANN's version; dav-2201 needs neither.
  template <typename Config = int>
  Launcher& On(int64_t blocks, Config = {}, void* stream = nullptr) {
    blocks_ = blocks;
    stream_ = stream;
    return *this;
  }

  // The arguments are evaluated once, on the host; each core gets its own copy.
  template <typename... Args>
  void operator()(Args... args) const {
    auto body = [&] { kernel_(args...); };
    const void* const pointers[] = {AddressIn(args)..., nullptr};
    StartKernel({Call<decltype(body)>, &body, pointers, sizeof...(args), blocks_, stream_, site_});
  }

 private:
  template <typename Body>
  static void Call(void* body) {
    (*static_cast<Body*>(body))();
  }

  Kernel kernel_;
  Site site_;
  int64_t blocks_ = 0;
  void* stream_ = nullptr;
};

// The arguments of `ACLRT_LAUNCH_KERNEL`: GM has lost its type, and a struct comes by its address.
template <typename Parameter, typename Scalar>
Parameter Retype(Scalar value) {
  return value;
}
template <typename Parameter>
Parameter Retype(void* address) {
  return (Parameter)address;
}
template <typename Parameter>
Parameter Retype(const void* address) {
  return *static_cast<const Parameter*>(address);
}

template <typename... Parameters, typename... Args>
void LaunchUntyped(void (*kernel)(Parameters...), Site site, int64_t blocks, void* stream, Args... args) {
  Launcher(kernel, site).On(blocks, 0, stream)(Retype<Parameters>(args)...);
}

}  // namespace ascendtile
