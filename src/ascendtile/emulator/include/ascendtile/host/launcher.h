// What `kernel<<<blocks, config, stream>>>(args)` becomes for the host compiler.
#pragma once

#include "ascendtile/host/launch.h"

#ifdef ASCENDTILE_FOR_CUBE
#include <typeinfo>
#endif

// The linker marks the ends of the lists that `toolchain/sources/variables.py` writes, if there are any.
#define ASCENDTILE_LIST(Item, name)                                                               \
  extern "C" __attribute__((weak, visibility("hidden"))) const ascendtile::Item __start_##name[], \
      __stop_##name[]
ASCENDTILE_LIST(GmVariable, ascendtile_gm);
ASCENDTILE_LIST(CoreLocal, ascendtile_locals);
#undef ASCENDTILE_LIST

namespace ascendtile {

template <typename Body>
void CallBody(void* body) {
  (*static_cast<Body*>(body))();
}

#ifndef ASCENDTILE_FOR_CUBE

template <typename Body>
constexpr void (*CubeBody())(void*) {
  return nullptr;
}

#else

// A source that asks at compile time which core it is for is built twice, as BiSheng builds it. The host
// runs the build for vector cores. Of the build for cube cores, only these entries are constructed, one for
// each launch.
struct CubeEntry {
  const char* file;
  const char* type;
  void (*body)(void*);
  const CubeEntry* next;
};

extern __attribute__((visibility("hidden"))) const CubeEntry* cubeEntries;

#if ASCENDTILE_FOR_CUBE

// It is not a template, since Clang gives a priority only to an object whose type it knows at once.
struct ListedCubeEntry : CubeEntry {
  ListedCubeEntry(const char* file, const char* type, void (*body)(void*))
      : CubeEntry{file, type, body, cubeEntries} {
    cubeEntries = this;
  }
};

template <typename Body>
struct CubeEntryOf {
  static ListedCubeEntry entry;
};
template <typename Body>
__attribute__((init_priority(101))) ListedCubeEntry CubeEntryOf<Body>::entry{
    __BASE_FILE__, typeid(Body).name(), CallBody<Body>};

template <typename Body>
void (*CubeBody())(void*) {
  return CubeEntryOf<Body>::entry.body;
}

#else

__attribute__((weak)) const CubeEntry* cubeEntries = nullptr;

template <typename Body>
void (*CubeBody())(void*) {
  for (const CubeEntry* entry = cubeEntries; entry; entry = entry->next) {
    if (!__builtin_strcmp(entry->file, __BASE_FILE__) && !__builtin_strcmp(entry->type, typeid(Body).name()))
      return entry->body;
  }
  return nullptr;
}

#endif
#endif

template <typename T>
const void* AddressIn(const T&) {
  return nullptr;
}
template <typename T>
const void* AddressIn(T* pointer) {
  return (const void*)pointer;
}

inline uint64_t SizeIn(const void*) { return 0; }
template <typename Integer, typename = decltype(Integer() % 2)>
uint64_t SizeIn(Integer bytes) {
  return bytes;
}

template <typename Kernel>
class Launcher {
 public:
  explicit Launcher(Kernel kernel, ASCENDTILE_SITE) : kernel_(kernel), site_(site) {}

  // The second parameter is a size of UB or a pointer, by CANN's version. Only the 950 needs the size.
  template <typename Config = int>
  Launcher& On(int64_t blocks, Config config = {}, void* stream = nullptr) {
    dynamicUb_ = SizeIn(config);
    blocks_ = blocks;
    stream_ = stream;
    return *this;
  }

  // The arguments are evaluated once, on the host; each core gets its own copy.
  template <typename... Args>
  void operator()(Args... args) const {
    auto body = [&] {
      if (ASCENDTILE_ARCH == 3510) SetDynamicUb(dynamicUb_);
      kernel_(args...);
    };
    const void* const pointers[] = {AddressIn(args)..., nullptr};
    using Body = decltype(body);
    StartKernel({CallBody<Body>,
                 CubeBody<Body>(),
                 &body,
                 pointers,
                 sizeof...(args),
                 blocks_,
                 stream_,
                 site_,
                 {__start_ascendtile_gm, __stop_ascendtile_gm},
                 {__start_ascendtile_locals, __stop_ascendtile_locals}});
  }

 private:
  Kernel kernel_;
  Site site_;
  int64_t blocks_ = 0;
  uint64_t dynamicUb_ = 0;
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

// A kernel may share its name with a function of the C library, such as `abs`, but that returns a value.
template <typename... Parameters>
constexpr auto KernelNamed(void (*kernel)(Parameters...)) {
  return kernel;
}

template <auto kernel, typename... Parameters, typename... Args>
void LaunchUntyped(void (*)(Parameters...), Site site, int64_t blocks, void* stream, Args... args) {
  Launcher([](auto... typed) { kernel(typed...); }, site).On(blocks, 0, stream)(Retype<Parameters>(args)...);
}

}  // namespace ascendtile
