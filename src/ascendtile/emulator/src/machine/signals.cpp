#include "machine/signals.h"

#include "machine/launch.h"
#include "tiling/dangling.h"

namespace ascendtile {
namespace {

constexpr int kCrashSignals[] = {SIGSEGV, SIGBUS, SIGFPE};

std::mutex mutex;
int launches = 0;
struct sigaction before[NSIG];
std::atomic<Launch*> interruptible = nullptr;

void Forward(int signal, siginfo_t* info, void* context) {
  const struct sigaction& old = before[signal];
  if (old.sa_flags & SA_SIGINFO) {
    old.sa_sigaction(signal, info, context);
  } else if (old.sa_handler == SIG_DFL) {
    sigaction(signal, &old, nullptr);
    raise(signal);
  } else if (old.sa_handler != SIG_IGN) {
    old.sa_handler(signal);
  }
}

void OnCrash(int signal, siginfo_t* info, void* context) {
  if (Core* core = Core::Running()) {
    // Neither call returns, and whatever wraps this handler may have blocked more than it asked for.
    pthread_sigmask(SIG_SETMASK, &static_cast<ucontext_t*>(context)->uc_sigmask, nullptr);
    FailIfDangling(*core, info->si_addr);
    core->Abandon(signal);
  }
  Forward(signal, info, context);
}

void OnInterrupt(int signal, siginfo_t* info, void* context) {
  if (Launch* launch = interruptible) launch->Interrupt();
  Forward(signal, info, context);
}

void Install(int signal, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action = {};
  action.sa_sigaction = handler;
  // A signal that is passed on is raised again from inside the handler.
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  sigaction(signal, &action, &before[signal]);
}

}  // namespace

SignalHandlers::SignalHandlers(Launch* launch) {
  const std::lock_guard lock(mutex);
  if (launches++ == 0) {
    for (const int signal : kCrashSignals) Install(signal, OnCrash);
  }
  ownsInterrupt_ = launch && !interruptible;
  if (!ownsInterrupt_) return;
  interruptible = launch;
  Install(SIGINT, OnInterrupt);
}

SignalHandlers::~SignalHandlers() {
  const std::lock_guard lock(mutex);
  if (ownsInterrupt_) {
    sigaction(SIGINT, &before[SIGINT], nullptr);
    interruptible = nullptr;
  }
  if (--launches == 0) {
    for (const int signal : kCrashSignals) sigaction(signal, &before[signal], nullptr);
  }
}

SignalStack::SignalStack() {
  stack_t stack = {};
  stack.ss_sp = bytes_;
  stack.ss_size = sizeof(bytes_);
  sigaltstack(&stack, &before_);
}

SignalStack::~SignalStack() { sigaltstack(&before_, nullptr); }

}  // namespace ascendtile
