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
[[noreturn]] ASCENDTILE_API void FailAssertion(const char* format, const PrintArg* args, size_t count,
                                               Site site);
ASCENDTILE_API void Dump(const Operand& tensor, uint32_t label, uint32_t count, const uint32_t* shape,
                         uint32_t rank, Site site);

template <typename... Args>
[[noreturn]] void AssertionFailed(Site site, const char* condition, const char* format = nullptr,
                                  Args... args) {
  const PrintArg all[] = {args..., condition};
  FailAssertion(format ? format : "`%s` is false", all, sizeof...(args) + !format, site);
}

}  // namespace ascendtile

#define ascendc_assert(condition, ...) \
  ((condition) ? void()                \
               : ::ascendtile::AssertionFailed(::ascendtile::Site::Here(), #condition, ##__VA_ARGS__))

namespace AscendC {

struct ShapeInfo {
  ShapeInfo() = default;
  ShapeInfo(uint8_t rank, const uint32_t extents[]) : shapeDim(rank < 8 ? rank : 8) {
    for (int axis = 0; axis < shapeDim; ++axis) shape[axis] = extents[axis];
  }

  uint8_t shapeDim = 0;
  uint32_t shape[8] = {};
};

template <typename... Args>
inline void printf(ascendtile::Located<const char*> format, Args... args) {
  const ascendtile::PrintArg all[] = {args..., 0};
  ascendtile::Print(format.value, all, sizeof...(args), format.site);
}

template <typename T, typename Index>
inline void DumpTensor(const ascendtile::Tensor<T, Index>& tensor, uint32_t desc, uint32_t dumpSize,
                       const ShapeInfo& info = {}, ASCENDTILE_SITE) {
  ascendtile::Dump(tensor.operand, desc, dumpSize, info.shape, info.shapeDim, site);
}

}  // namespace AscendC
