// Turns a crash in a kernel's scalar code into a fault, and Ctrl-C into a stop.
#pragma once

#include <csignal>
#include <cstdint>

namespace ascendtile {

// Holds the handlers in place while any launch runs. Signals that are not the emulator's go to the previous
// handlers.
class SignalHandlers {
 public:
  explicit SignalHandlers(bool catchInterrupt);
  ~SignalHandlers();
  SignalHandlers(const SignalHandlers&) = delete;

  // Whether Ctrl-C is to be caught, and has come since this object was made. Safe in a signal handler.
  bool Interrupted() const;

 private:
  const bool catchInterrupt_;
  const uint32_t interruptsBefore_;
};

// Gives this thread's handlers a stack to run on when a fibre has overflowed its own.
class SignalStack {
 public:
  SignalStack();
  ~SignalStack();
  SignalStack(const SignalStack&) = delete;

 private:
  stack_t before_;
  alignas(16) char bytes_[64 * 1024];
};

// Checks this thread's core many times a second, and stops the core if it was cancelled. Otherwise a core
// checks for that only when it issues an instruction, which a scalar loop need never do.
class Watchdog {
 public:
  Watchdog();
  ~Watchdog();
  Watchdog(const Watchdog&) = delete;

 private:
  int timer_ = -1;
};

}  // namespace ascendtile
