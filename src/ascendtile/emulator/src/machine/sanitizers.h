// Tells the address and thread sanitizers about a fibre's stack. In any other build it does nothing.
#pragma once

#include "machine/pages.h"

// g++ says which sanitizer is on with a macro, and clang with a feature.
#ifndef __has_feature
#define __has_feature(feature) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>

namespace ascendtile {

class SanitizedStack {
 public:
  // An abandoned fibre leaves its frames' red zones behind.
  void Reset(const Pages& stack) { __asan_unpoison_memory_region(stack.data(), stack.size()); }
  void Enter(const Pages& stack) { Switch(stack.data(), stack.size()); }
  void Leave() { Switch(other_, otherBytes_); }

 private:
  void Switch(const void* bottom, size_t bytes) {
    void* frames = nullptr;
    __sanitizer_start_switch_fiber(&frames, bottom, bytes);
    __sanitizer_finish_switch_fiber(frames, &other_, &otherBytes_);
  }

  const void* other_ = nullptr;
  size_t otherBytes_ = 0;
};

}  // namespace ascendtile

#elif defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
#include <sanitizer/tsan_interface.h>

#include <memory>

namespace ascendtile {

class SanitizedStack {
 public:
  // An abandoned fibre never returns from its calls, so the sanitizer's record of those calls cannot be used
  // again.
  void Reset(const Pages&) { own_.reset(__tsan_create_fiber(0)); }

  // Inlined, since a call must begin and end on the same fibre.
  [[gnu::always_inline]] void Enter(const Pages&) {
    caller_ = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(own_.get(), 0);
  }
  [[gnu::always_inline]] void Leave() { __tsan_switch_to_fiber(caller_, 0); }

 private:
  std::unique_ptr<void, void (*)(void*)> own_{nullptr, __tsan_destroy_fiber};
  void* caller_ = nullptr;
};

}  // namespace ascendtile

#else

namespace ascendtile {

class SanitizedStack {
 public:
  void Reset(const Pages&) {}
  void Enter(const Pages&) {}
  void Leave() {}
};

}  // namespace ascendtile

#endif
