// Zeroed memory that costs nothing until it is touched.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>

#include "machine/names.h"

namespace ascendtile {

// It has a guard page at each end, unless there are to be more of them than the host has mappings for.
class Pages {
 public:
  explicit Pages(size_t bytes, bool isGuarded = true)
      : guard_(isGuarded * sysconf(_SC_PAGESIZE)), size_(RoundUp(bytes, sysconf(_SC_PAGESIZE))) {
    base_ = mmap(nullptr, size_ + 2 * guard_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base_ == MAP_FAILED || mprotect(data(), size_, PROT_READ | PROT_WRITE)) throw std::bad_alloc();
  }
  ~Pages() { munmap(base_, size_ + 2 * guard_); }
  Pages(const Pages&) = delete;

  uint8_t* data() const { return static_cast<uint8_t*>(base_) + guard_; }
  size_t size() const { return size_; }

 private:
  size_t guard_, size_;
  void* base_;
};

struct FreeMemory {
  void operator()(void* memory) const { std::free(memory); }
};

// An array of zeros, without the guard pages.
template <typename T>
using Zeroed = std::unique_ptr<T[], FreeMemory>;

template <typename T>
Zeroed<T> MakeZeroed(size_t count) {
  Zeroed<T> array(static_cast<T*>(std::calloc(count, sizeof(T))));
  if (!array) throw std::bad_alloc();
  return array;
}

}  // namespace ascendtile
