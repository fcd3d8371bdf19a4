// Turns a crash in a kernel's scalar code into a fault, and Ctrl-C into a stop.
#pragma once

#include <csignal>

namespace ascendtile {

class Launch;

// Holds the handlers in place while any launch runs. Signals that are not ours go to the old ones.
class SignalHandlers {
 public:
  // `interruptible` is the launch that Ctrl-C stops, if any.
  explicit SignalHandlers(Launch* interruptible);
  ~SignalHandlers();
  SignalHandlers(const SignalHandlers&) = delete;

 private:
  bool ownsInterrupt_ = false;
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

}  // namespace ascendtile
