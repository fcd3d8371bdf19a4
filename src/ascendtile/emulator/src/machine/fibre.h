// A function with its own stack, which can pause and let another run on the same thread.
#pragma once

#include "machine/pages.h"
#include "machine/sanitizers.h"

#if defined(__ELF__) && (defined(__x86_64__) || defined(__aarch64__))
#define ASCENDTILE_FAST_SWITCH 1
#else
#include <ucontext.h>
#endif

namespace ascendtile {

class Fibre {
 public:
  Fibre() = default;
  // One of the many that the threads of a SIMT function need.
  explicit Fibre(size_t stackBytes) : stack_(stackBytes, false) {}

  // Makes the next `Resume` start `entry` afresh. It must end with a `Suspend`, never by returning.
  void Reset(void (*entry)());
  void Resume();
  void Suspend();

  bool Holds(uintptr_t address) const { return address - uintptr_t(stack_.data()) < stack_.size(); }

  // A hash of the paused fibre's registers and stack: two hashes are equal if the fibre has come back to the
  // same state.
  uint64_t Fingerprint() const;

 private:
  void Prepare(void (*entry)());
  void SwitchIn();

  Pages stack_{1 << 20};
  SanitizedStack sanitized_;
#ifdef ASCENDTILE_FAST_SWITCH
  void *own_ = nullptr, *caller_ = nullptr;
#else
  ucontext_t own_, caller_;
  void* depth_ = nullptr;
#endif
};

}  // namespace ascendtile
