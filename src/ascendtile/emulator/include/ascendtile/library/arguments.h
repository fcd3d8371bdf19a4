// The arguments that high-level calls share.
#pragma once

#include "ascendtile/framework/tensors.h"

namespace ascendtile::library {

// A call's temporary buffer. Without one, it takes the UB that the `TPipe` has not handed out.
struct Temporary {
  Temporary() = default;
  template <typename T>
  Temporary(const AscendC::LocalTensor<T>& buffer) : start(&buffer.operand), bytes(buffer.GetLength()) {}

  const Operand* start = nullptr;
  uint32_t bytes = 0;
};

// A number of elements that may be left out. Because it is a class, overload resolution prefers a basic call
// of the same name.
struct Count {
  Count() = default;
  Count(int64_t value) : value(value), given(true) {}
  int64_t Or(uint32_t whole) const { return given ? value : whole; }

  int64_t value = 0;
  bool given = false;
};

}  // namespace ascendtile::library

// Defines `Form` without and with the parameter `sharedTmpBuffer`. It gets that parameter, with a comma,
// from the macro that is its first argument, and the `Temporary` as its second.
#define ASCENDTILE_NO_BUFFER()
#define ASCENDTILE_BUFFER() const ::AscendC::LocalTensor<uint8_t>&sharedTmpBuffer,
#define ASCENDTILE_BOTH_FORMS(Form, ...) \
  Form(ASCENDTILE_NO_BUFFER, {}, __VA_ARGS__) Form(ASCENDTILE_BUFFER, sharedTmpBuffer, __VA_ARGS__)
