// Printing and assertions in device code.
#pragma once

#include "ascendtile/framework/tensors.h"

namespace ascendtile {

// One argument of `printf`, with its type, so that a wrong format cannot crash the process.
struct PrintArg {
  PrintArg(const char* text) : kind(kText), text(text) {}
  PrintArg(char* text) : kind(kText), text(text) {}
  PrintArg(double real) : kind(kReal), real(real) {}
  PrintArg(float real) : kind(kReal), real(real) {}
  template <typename Format>
  PrintArg(Float16<Format> real) : kind(kReal), real(float(real)) {}
  template <typename T>
  PrintArg(const ElementReference<T>& element) : PrintArg(T(element)) {}
  template <typename T>
  PrintArg(T* pointer) : kind(kInteger), integer(reinterpret_cast<int64_t>(pointer)) {}
  template <typename T>
  PrintArg(T integer) : kind(kInteger), bytes(sizeof(T) < 4 ? 4 : sizeof(T)), integer(int64_t(integer)) {}

  enum : uint8_t { kInteger, kReal, kText } kind;
  uint8_t bytes = 8;
  union {
    int64_t integer;
    double real;
    const char* text;
  };
};

ASCENDTILE_API void Print(const char* format, const PrintArg* args, size_t count, Site site);
// Returns only if the text begins with "out-of-bounds: ", which makes the failure a finding.
ASCENDTILE_API void FailAssertion(const char* format, const PrintArg* args, size_t count, Site site);
ASCENDTILE_API void Dump(const Operand& tensor, uint32_t label, uint32_t count,
                         const AscendC::ShapeInfo& shape, Site site);
// Dumps what a pointer into `space` points to.
ASCENDTILE_API void DumpAt(Space space, const void* address, DType dtype, uint32_t label, uint32_t count,
                           Site site);
// Whether a pointer points into GM or into UB.
ASCENDTILE_API Space SpaceOfPointer(const void* pointer, Site site);
ASCENDTILE_API void PrintTime(uint32_t label);

template <typename... Args>
void AssertionFailed(Site site, const char* condition, const char* format = nullptr, Args... args) {
  const PrintArg all[] = {args..., condition};
  FailAssertion(format ? format : "`%s` is false", all, sizeof...(args) + !format, site);
}

}  // namespace ascendtile

#define ascendc_assert(condition, ...) \
  ((condition) ? void()                \
               : ::ascendtile::AssertionFailed(::ascendtile::Site::Here(), #condition, ##__VA_ARGS__))

#undef assert
#ifdef NDEBUG
#define assert(...) void()
#else
#define assert(...) ascendc_assert(__VA_ARGS__)
#endif

// <assert.h> redefines `assert` whenever it is included. So its failure handler is replaced too, or else a
// failed assertion would end the process.
#ifdef __GLIBC__
extern "C" ASCENDTILE_API __attribute__((noreturn)) void ascendtile_assert_fail(const char* condition,
                                                                                const char* file,
                                                                                unsigned line,
                                                                                const char*) noexcept;
#define __assert_fail ascendtile_assert_fail
#endif

// CANN's own checks, which only its CPU debug mode compiles.
#ifndef ASSERT
#define ASSERT(...)
#endif
#define ASCENDC_ASSERT(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define KERNEL_LOG(...)

#define ASCENDTILE_DUMP(name, space)                                                                   \
  template <typename T>                                                                                \
  inline void name(const T* address, uint32_t desc, uint32_t count, ASCENDTILE_SITE) {                 \
    ascendtile::DumpAt(ascendtile::Space::space, address, ascendtile::kDTypeOf<T>, desc, count, site); \
  }
ASCENDTILE_DUMP(asc_dump_gm, kGm)
ASCENDTILE_DUMP(asc_dump_ubuf, kUb)
ASCENDTILE_DUMP(asc_dump_l1buf, kL1)
ASCENDTILE_DUMP(asc_dump_cbuf, kL0C)
#undef ASCENDTILE_DUMP

template <typename T>
inline void asc_dump(const T* address, uint32_t desc, uint32_t count, ASCENDTILE_SITE) {
  ascendtile::DumpAt(ascendtile::SpaceOfPointer(address, site), address, ascendtile::kDTypeOf<T>, desc, count,
                     site);
}

inline void asc_time_stamp([[maybe_unused]] uint32_t desc) {
#ifdef ASCENDC_TIME_STAMP_ON
  ascendtile::PrintTime(desc);
#endif
}

// These calls mark a range of code for Huawei's profiler or simulator, and do nothing here.
inline void asc_prof_start() {}
inline void asc_prof_stop() {}
#define TRACE_START(...)
#define TRACE_STOP(...)

namespace AscendC {

template <typename... Args>
inline void printf(ascendtile::Located<const char*> format, Args... args) {
  const ascendtile::PrintArg all[] = {args..., 0};
  ascendtile::Print(format.value, all, sizeof...(args), format.site);
}

template <typename... Args>
inline void PRINTF(ascendtile::Located<const char*> format, Args... args) {
  AscendC::printf(format, args...);
}

template <typename T, typename Index>
inline void DumpTensor(const ascendtile::Tensor<T, Index>& tensor, uint32_t desc, uint32_t dumpSize,
                       const ShapeInfo& info = {}, ASCENDTILE_SITE) {
  ascendtile::Dump(tensor.operand, desc, dumpSize, info, site);
}

template <typename T, template <typename> class Tensor>
inline void DumpAccChkPoint(const Tensor<T>& tensor, uint32_t desc, uint32_t offset, uint32_t dumpSize,
                            ASCENDTILE_SITE) {
  ascendtile::Dump(tensor[offset].operand, desc, dumpSize, {}, site);
}

inline void PrintTimeStamp(uint32_t desc) { ascendtile::PrintTime(desc); }

[[noreturn]] inline void Trap(ASCENDTILE_SITE) {
  ascendtile::FailAssertion("the kernel called Trap", nullptr, 0, site);
  __builtin_unreachable();
}

// These calls mark a range of code for Huawei's profiler, and do nothing here.
inline void MetricsProfStart() {}
inline void MetricsProfStop() {}

}  // namespace AscendC

using AscendC::PRINTF;
[[noreturn]] inline void trap(ASCENDTILE_SITE) { AscendC::Trap(site); }
