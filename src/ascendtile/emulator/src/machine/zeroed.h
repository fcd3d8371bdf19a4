// An array of zeros that costs nothing until it is touched.
#pragma once

#include <cstdlib>
#include <memory>
#include <new>

namespace ascendtile {

struct FreeMemory {
  void operator()(void* memory) const { std::free(memory); }
};

template <typename T>
using Zeroed = std::unique_ptr<T[], FreeMemory>;

template <typename T>
Zeroed<T> MakeZeroed(size_t count) {
  Zeroed<T> array(static_cast<T*>(std::calloc(count, sizeof(T))));
  if (!array) throw std::bad_alloc();
  return array;
}

}  // namespace ascendtile
